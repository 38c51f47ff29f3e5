package plan

import (
	"maps"
	"math"
	"slices"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// unlimited stands for a limit that is absent or huge. Sums of it over all types still fit 64 bits.
const unlimited = 100_000_000_000_000

// cluster is the node types and nodes of a snapshot.
type cluster struct {
	snapshot *apiv1.Snapshot
	config   *apiv1.Config
	types    []*nodeType // by name
	hosts    []*host     // the live nodes
	groups   map[string][]*host

	occupied int64   // workers that count against the cluster's limit
	price    float64 // of all workers that still exist
	draining int64   // busy workers that drain, or will once this plan lands

	terminations  []*apiv1.Termination
	byFrameworkID map[string]*apiv1.Node // once needed
}

// nodeType is a type of the config.
type nodeType struct {
	name         string
	index        int
	spec         *apiv1.NodeType
	resources    map[string]float64 // of a new node
	price        float64
	availability float64
	min, max     int64
	group        int64
	idleTimeout  float64 // in seconds

	occupied int64 // workers that count against its limit
	live     int64 // workers that are room, and that this plan has not ended
	missing  int64

	node pack.Node // a new one
	key  string    // of that node
}

// tier is the order in which nodes are used, so that the later ones can go.
type tier uint8

const (
	tierBusy tier = iota // or never ended
	tierPending
	tierQueued
	tierIdle
)

// host is a node that is room: running or pending.
type host struct {
	*apiv1.Node
	kind   *nodeType // nil if the config lacks its type
	worker bool      // it counts against limits
	head   bool
	busy   bool
	idle   float64 // seconds
	tier   tier

	node    pack.Node
	emptied *pack.Node // the same with nothing running, once needed

	ended  bool
	loaded *pack.Step // the first thing that the plan puts here
	reason string     // why it stays for now, though a rule ends it
	spared string     // why it stays for as long as its group works, though a rule would end it
}

func readCluster(snapshot *apiv1.Snapshot) *cluster {
	c := &cluster{snapshot: snapshot, config: snapshot.GetConfig()}
	c.readTypes()
	head := c.findHead()
	hosts := make([]host, 0, len(snapshot.GetNodes()))
	for _, node := range snapshot.GetNodes() {
		if node == nil {
			continue
		}
		h := host{Node: node, kind: c.typeNamed(node.GetNodeType()), head: node.GetHead() || node == head}
		h.worker = !h.head && !node.GetUnmanaged()
		h.busy = node.GetBusy() || anyUsed(node.GetUsedNow()) || anyUsed(node.GetUsed())
		if h.worker {
			c.account(&h)
		}
		if isRoom(node) {
			hosts = append(hosts, h)
			c.addHost(&hosts[len(hosts)-1])
		}
	}
	return c
}

func (c *cluster) readTypes() {
	types := make([]nodeType, 0, len(c.config.GetNodeTypes()))
	c.types = make([]*nodeType, 0, cap(types))
	for name, spec := range c.config.GetNodeTypes() {
		t := nodeType{
			name: name, spec: spec, resources: spec.GetResources(), availability: 1,
			max: min(max(0, MaxWorkers(c.config, name)), unlimited), group: min(max(1, spec.GetGroupSize()), unlimited),
			idleTimeout: IdleTimeout(c.config, name).Seconds(),
		}
		t.min = min(spec.GetMinWorkers(), t.max)
		if price := Price(spec); price > 0 {
			t.price = min(price, 1e18)
		}
		if score, listed := c.snapshot.GetAvailability()[name]; listed && score < 1 {
			t.availability = max(0, score)
		}
		if observed := c.snapshot.GetTypeStates()[name].GetObservedResources(); len(observed) > 0 {
			t.resources = make(map[string]float64, len(t.resources))
			maps.Copy(t.resources, spec.GetResources())
			maps.Copy(t.resources, observed)
		}
		types = append(types, t)
		c.types = append(c.types, &types[len(types)-1])
	}
	slices.SortFunc(c.types, func(a, b *nodeType) int { return strings.Compare(a.name, b.name) })
	for i, t := range c.types {
		t.index = i
	}
}

func (c *cluster) typeNamed(name string) *nodeType {
	at, found := slices.BinarySearchFunc(c.types, name, func(t *nodeType, name string) int { return strings.Compare(t.name, name) })
	if !found {
		return nil
	}
	return c.types[at]
}

// findHead returns the head of a file that marks none: the first node of the head's type that was not launched.
func (c *cluster) findHead() *apiv1.Node {
	name, nodes := c.config.GetHeadNodeType(), c.snapshot.GetNodes()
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

// account counts a worker, in whatever state, against the limits, the cap on price and the disruption budget.
func (c *cluster) account(h *host) {
	state := h.GetState()
	if state == apiv1.Node_TERMINATED || state == apiv1.Node_ALLOCATION_FAILED {
		return
	}
	if h.kind != nil {
		c.price += h.kind.price
	} else {
		c.price += h.GetInstance().GetPricePerHour()
	}
	if h.busy && (state == apiv1.Node_STOP_REQUESTED || state == apiv1.Node_STOPPING) {
		c.draining++
	}
	if !isLive(state) && state != apiv1.Node_STOP_REQUESTED {
		return
	}
	c.occupied++
	if h.kind == nil {
		return
	}
	h.kind.occupied++
	switch {
	case isRoom(h.Node):
		h.kind.live++
	case isLive(state):
		h.kind.missing++
	}
}

func (c *cluster) addHost(h *host) {
	c.hosts = append(c.hosts, h)
	switch {
	case h.busy || !h.endable():
		h.tier = tierBusy
	case h.GetState() == apiv1.Node_QUEUED:
		h.tier = tierQueued
	case h.pending():
		h.tier = tierPending
	default:
		h.tier = tierIdle
	}
	if !h.busy && !h.pending() {
		h.idle = c.idleSeconds(h.Node)
	}
	if name := h.GetGroup(); name != "" && h.worker {
		if c.groups == nil {
			c.groups = map[string][]*host{}
		}
		c.groups[name] = append(c.groups[name], h)
	}
}

func (c *cluster) idleSeconds(node *apiv1.Node) float64 {
	if node.IdleSeconds != nil || node.GetIdleSince() == nil || c.snapshot.GetTime() == nil {
		return node.GetIdleSeconds()
	}
	return max(0, c.snapshot.GetTime().AsTime().Sub(node.GetIdleSince().AsTime())).Seconds()
}

// unit returns the hosts that can only be ended together with this one, itself among them.
func (c *cluster) unit(h *host) []*host {
	if group := c.groups[h.GetGroup()]; group != nil && h.worker {
		return group
	}
	return []*host{h}
}

func (c *cluster) maxWorkers() int64 { return min(max(0, ClusterMaxWorkers(c.config)), unlimited) }

func (c *cluster) priceCap() float64 {
	if c.config == nil || c.config.MaxPricePerHour == nil {
		return math.Inf(1)
	}
	return *c.config.MaxPricePerHour
}

func (h *host) endable() bool { return h.worker && !h.GetProtected() }

func (h *host) pending() bool { return isPending(h.GetState()) }

// spare says whether the node goes unless it is needed: it is idle past its time-out, or still QUEUED.
func (h *host) spare() bool {
	return h.kind != nil && (h.tier == tierQueued || h.tier == tierIdle && h.idle > h.kind.idleTimeout)
}

func (h *host) total() map[string]float64 {
	if len(h.GetTotal()) > 0 || h.kind == nil {
		return h.GetTotal()
	}
	return h.kind.resources
}

func isPending(state apiv1.Node_State) bool {
	return state >= apiv1.Node_QUEUED && state <= apiv1.Node_INSTALLING
}

func isLive(state apiv1.Node_State) bool {
	return isPending(state) || state == apiv1.Node_RUNNING || state == apiv1.Node_UNSPECIFIED
}

func isRoom(node *apiv1.Node) bool { return isLive(node.GetState()) && !node.GetMissing() }

func anyUsed(used map[string]float64) bool {
	for _, quantity := range used {
		if quantity > 0 {
			return true
		}
	}
	return false
}
