package input

import (
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Unlimited stands for a limit that is absent or huge. Sums of it over all types still fit 64 bits.
const Unlimited = 100_000_000_000_000

// Cluster is the node types and nodes of a snapshot.
type Cluster struct {
	Snapshot  *apiv1.Snapshot
	Config    *apiv1.Config
	Types     []*Type     // by name
	Offerings []*Offering // by type and name
	Hosts     []*Host     // in the snapshot's order

	groups     map[string][]*Host
	groupNodes map[string][]*apiv1.Node // the same, with the missing members
}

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
		if h.Type != nil {
			h.Offering = h.Type.offeringNamed(node.GetInstance().GetOffering())
		}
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
	if h.Offering != nil && !h.Offering.hasHosts {
		h.Offering.IdleTimeout, h.Offering.hasHosts = h.Offering.ID.IdleTimeout(c.Config).Seconds(), true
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
