package input

import (
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Unlimited stands for a limit that is absent or huge. Sums of it over all types still fit 64 bits.
const Unlimited = 100_000_000_000_000

// Cluster is the node types and nodes of a snapshot.
type Cluster struct {
	Snapshot *apiv1.Snapshot
	Config   *apiv1.Config
	Types    []*Type // by name
	Hosts    []*Host // in the snapshot's order

	groups     map[string][]*Host
	groupNodes map[string][]*apiv1.Node // the same, with the missing members
}

// Type is a node type of the config.
type Type struct {
	Name  string
	Index int // in Cluster.Types
	Spec  *apiv1.NodeType
	// Picture is that of a new node: as configured, or as its nodes were seen to join.
	policy.Picture
	State        *apiv1.TypeState
	Price        float64
	Availability float64 // 0 while it rests
	Unproven     bool    // its last launch failed
	Min, Max     int64
	GroupSize    int64
	IdleTimeout  float64 // in seconds
	// Missing counts its live workers that the reports lack. They may come back, so min_workers does not replace them.
	Missing int64

	// Empty is the room on a new node, and Key is the same for types that hold the same pieces.
	// With no shapes, neither is set.
	Empty pack.Node
	Key   string
	// First is the room on a group's first host, and Hoped the most that a new node might turn out to have. Each is nil
	// unless it differs from Empty.
	First, Hoped *pack.Node
}

// Launchable says whether the type's max_workers could ever allow a launch.
func (t *Type) Launchable() bool { return t.Max >= t.GroupSize }

// readCluster also returns what the workers, in whatever state, take of the limits.
func readCluster(snapshot *apiv1.Snapshot) (*Cluster, *policy.Usage) {
	c := &Cluster{Snapshot: snapshot, Config: snapshot.GetConfig()}
	c.groups, c.groupNodes = map[string][]*Host{}, map[string][]*apiv1.Node{}
	c.readTypes()
	head, usage := c.findHead(), policy.NewUsage(c.Config)
	hosts := make([]Host, 0, len(snapshot.GetNodes())) // never grows, so pointers into it hold
	for _, node := range snapshot.GetNodes() {
		if node == nil {
			continue
		}
		h := Host{Node: node, Type: c.typeNamed(node.GetNodeType()), IsHead: node.GetHead() || node == head}
		if h.IsWorker = policy.IsWorker(node) && !h.IsHead; h.IsWorker {
			usage.Add(node, 1)
		}
		switch {
		case !policy.Live(policy.StateOf(node)):
			continue
		case !node.GetMissing():
			hosts = append(hosts, h)
			c.addHost(&hosts[len(hosts)-1])
		case h.IsWorker && h.Type != nil:
			h.Type.Missing++
		}
		if name := node.GetGroup(); name != "" && h.IsWorker {
			c.groupNodes[name] = append(c.groupNodes[name], node)
		}
	}
	return c, usage
}

func (c *Cluster) readTypes() {
	types := make([]Type, 0, len(c.Config.GetNodeTypes()))
	c.Types = make([]*Type, 0, cap(types))
	states := policy.TypeStates(c.Snapshot)
	for name, spec := range c.Config.GetNodeTypes() {
		t := Type{
			Name: name, Spec: spec, Availability: 1,
			Max:         min(max(0, policy.MaxWorkers(c.Config, name)), Unlimited),
			GroupSize:   min(policy.GroupSize(spec), Unlimited),
			IdleTimeout: policy.IdleTimeout(c.Config, name).Seconds(),
		}
		t.Min = min(policy.MinWorkers(c.Config, name), t.Max)
		if price := policy.Price(spec); price > 0 {
			t.Price = min(price, 1e18)
		}
		if score, listed := c.Snapshot.GetAvailability()[name]; listed && score < 1 {
			t.Availability = max(0, score)
		}
		t.State = states(name)
		t.Unproven = policy.Unproven(c.Snapshot.GetTypeStates()[name])
		t.Picture = policy.Stated(name, spec).Corrected(t.State)
		types = append(types, t)
		c.Types = append(c.Types, &types[len(types)-1])
	}
	slices.SortFunc(c.Types, func(a, b *Type) int { return strings.Compare(a.Name, b.Name) })
	for i, t := range c.Types {
		t.Index = i
	}
}

func (c *Cluster) typeNamed(name string) *Type {
	at, found := slices.BinarySearchFunc(c.Types, name, func(t *Type, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return c.Types[at]
}

// findHead returns the head of a file that marks none: the first node of the head's type that was not launched.
func (c *Cluster) findHead() *apiv1.Node {
	name, nodes := c.Config.GetHeadNodeType(), c.Snapshot.GetNodes()
	if name == "" || slices.ContainsFunc(nodes, (*apiv1.Node).GetHead) {
		return nil
	}
	for _, node := range nodes {
		if node.GetNodeType() == name && node.GetInstance() == nil {
			return node
		}
	}
	return nil
}

func (c *Cluster) addHost(h *Host) {
	h.Index, h.IsRoom, h.IsBusy = len(c.Hosts), policy.IsRoom(h.Node), policy.Busy(h.Node)
	h.Tier = h.tier()
	if !h.IsBusy && !h.Pending() {
		h.Idle = c.idleSeconds(h.Node)
	}
	if name := h.GetGroup(); name != "" && h.IsWorker {
		c.groups[name] = append(c.groups[name], h)
	}
	c.Hosts = append(c.Hosts, h)
}

func (c *Cluster) idleSeconds(node *apiv1.Node) float64 {
	if node.IdleSeconds != nil || node.GetIdleSince() == nil || c.Snapshot.GetTime() == nil {
		return node.GetIdleSeconds()
	}
	return max(0, c.Snapshot.GetTime().AsTime().Sub(node.GetIdleSince().AsTime())).Seconds()
}

// Unit returns the hosts that can only be ended together with this one, itself among them.
func (c *Cluster) Unit(h *Host) []*Host {
	if group := c.groups[h.GetGroup()]; group != nil && h.IsWorker {
		return group
	}
	return []*Host{h}
}

// UnitNodes returns the same as policy.Gate wants it, with the members that are missing.
func (c *Cluster) UnitNodes(h *Host) []*apiv1.Node {
	if group := c.groupNodes[h.GetGroup()]; group != nil && h.IsWorker {
		return group
	}
	return []*apiv1.Node{h.Node}
}

// MaxWorkers returns the cap on all workers.
func (c *Cluster) MaxWorkers() int64 {
	return min(max(0, policy.ClusterMaxWorkers(c.Config)), Unlimited)
}
