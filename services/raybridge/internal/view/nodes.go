package view

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	headResource = "node:__internal_head__"
	// idleSlack is how far a node's idle_since may lag. Ray gives a duration, from which each poll would
	// work out a slightly different time, and so put every idle node in every delta.
	idleSlack = time.Second
	maxIdle   = 20 * 365 * 24 * time.Hour
)

// Node is one raylet. It never changes.
type Node struct {
	// Reported lacks the usage of single devices, which an Inventory adds.
	Reported *apiv1.ReportedNode

	state    *ray.NodeState
	bundles  []bundle // of devices, the largest first
	partial  []string // device resources of which the sum leaves the layout open, sorted
	fillers  []string
	problems []string
}

// bundle is a placed group's reservation of a device resource.
type bundle struct {
	name, resource string
	amount         resources.Amount
}

// ID returns Ray's id for the node, in hex.
func (n *Node) ID() string { return n.Reported.GetId() }

// Idle says whether Ray shows the node as holding nothing.
func (n *Node) Idle() bool { return n.state.GetStatus() == ray.NodeState_IDLE }

// TakesWork says whether the node is neither draining nor dead.
func (n *Node) TakesWork() bool { return n.Reported.GetStatus() == apiv1.ReportedNode_ALIVE }

func (n *Node) dead() bool { return n.Reported.GetStatus() == apiv1.ReportedNode_DEAD }

func (n *Node) used(resource string) resources.Amount {
	return resources.FromFloat(n.Reported.GetUsed()[resource])
}

func (n *Node) devices(resource string) int { return int(n.Reported.GetTotal()[resource]) }

// name is what an operator knows the node by.
func (n *Node) name() string {
	if machine := n.Reported.GetMachineId(); machine != "" {
		return machine
	}
	return n.ID()
}

func (r *Reading) readNodes(states []*ray.NodeState, previous *Reading) {
	r.byID = make(map[string]*Node, len(states))
	changed := false
	for _, state := range withoutSuperseded(states, previous) {
		id := hex.EncodeToString(state.GetNodeId())
		if !isName(id) || r.byID[id] != nil {
			r.setAside("a node of type %.64q has a missing or repeated id", state.GetRayNodeTypeName())
			continue
		}
		old := previous.byID[id]
		node := renew(old, id, state, r.At)
		if node != old && node.Reported.GetHead() {
			node.Reported.Session = r.Session
		}
		changed = changed || node != old && (old == nil || !sameOffer(old, node))
		r.byID[id] = node
		r.Nodes = append(r.Nodes, node)
		r.Fillers = append(r.Fillers, node.fillers...)
		r.SetAside = append(r.SetAside, node.problems...)
	}
	slices.SortFunc(r.Nodes, func(a, b *Node) int { return strings.Compare(a.ID(), b.ID()) })
	r.members = previous.members
	if changed || len(r.Nodes) != len(previous.Nodes) {
		r.members++
	}
}

// withoutSuperseded keeps a dead node only if it is the one word on its machine. Ray goes on listing the
// dead, also after a new raylet has started on the same machine. One that names no machine is kept if it was seen alive,
// since it may have been linked by its address.
func withoutSuperseded(states []*ray.NodeState, previous *Reading) []*ray.NodeState {
	kept := make([]*ray.NodeState, 0, len(states))
	dead := map[string]*ray.NodeState{}
	for _, state := range states {
		machine := state.GetInstanceId()
		if state.GetStatus() != ray.NodeState_DEAD || machine == "" && previous.byID[hex.EncodeToString(state.GetNodeId())] != nil {
			kept = append(kept, state)
		} else if other := dead[machine]; isName(machine) && (other == nil || string(state.GetNodeId()) < string(other.GetNodeId())) {
			dead[machine] = state
		}
	}
	for _, state := range kept {
		delete(dead, state.GetInstanceId())
	}
	return slices.AppendSeq(kept, maps.Values(dead))
}

func sameOffer(a, b *Node) bool {
	return a.dead() == b.dead() && maps.Equal(a.Reported.GetTotal(), b.Reported.GetTotal()) &&
		maps.Equal(a.Reported.GetLabels(), b.Reported.GetLabels())
}

// renew returns the old node if the new state says nothing new.
func renew(old *Node, id string, state *ray.NodeState, now time.Time) *Node {
	var idleSince *timestamppb.Timestamp
	if old != nil {
		idleSince = old.Reported.GetIdleSince()
	}
	if state.GetStatus() != ray.NodeState_IDLE {
		idleSince = nil
	} else if since := now.Add(-idleFor(state)); idleSince == nil || since.Sub(idleSince.AsTime()) > idleSlack {
		idleSince = timestamppb.New(since)
	}
	if old != nil && idleSince == old.Reported.GetIdleSince() && sameState(old.state, state) {
		return old
	}
	node := translateNode(id, state)
	node.Reported.IdleSince = idleSince
	return node
}

func idleFor(state *ray.NodeState) time.Duration {
	return time.Duration(min(max(state.GetIdleDurationMs(), 0), maxIdle.Milliseconds())) * time.Millisecond
}

func sameState(a, b *ray.NodeState) bool {
	return a.GetStatus() == b.GetStatus() && a.GetInstanceId() == b.GetInstanceId() && a.GetRayNodeTypeName() == b.GetRayNodeTypeName() &&
		maps.Equal(a.GetAvailableResources(), b.GetAvailableResources()) && maps.Equal(a.GetTotalResources(), b.GetTotalResources()) &&
		maps.Equal(a.GetDynamicLabels(), b.GetDynamicLabels()) && maps.Equal(a.GetLabels(), b.GetLabels())
}

// translateNode leaves out what is wrong with a node, and never the node itself: one that the reports
// lack would be ended, whatever runs on it.
func translateNode(id string, state *ray.NodeState) *Node {
	n := &Node{state: state, Reported: &apiv1.ReportedNode{Id: id, Status: apiv1.ReportedNode_ALIVE}}
	n.Reported.MachineId = n.checkedName("instance id", state.GetInstanceId())
	n.Reported.NodeType = n.checkedName("type", state.GetRayNodeTypeName())
	if state.GetStatus() == ray.NodeState_DEAD {
		n.Reported.Status = apiv1.ReportedNode_DEAD
		return n
	}
	n.Reported.Address = n.checkedName("address", state.GetNodeIpAddress())
	n.readResources()
	n.readLabels()
	n.Reported.Busy = state.GetStatus() != ray.NodeState_IDLE
	switch state.GetStatus() {
	case ray.NodeState_RUNNING, ray.NodeState_IDLE:
	case ray.NodeState_DRAINING:
		n.Reported.Status = apiv1.ReportedNode_DRAINING
	default:
		n.complain("has the unknown status %d, and counts as full", state.GetStatus())
		n.Reported.Used, n.partial = n.Reported.GetTotal(), nil
	}
	return n
}

func (n *Node) complain(format string, args ...any) {
	n.problems = append(n.problems, "node "+n.name()+" "+fmt.Sprintf(format, args...))
}

func (n *Node) checkedName(what, text string) string {
	if text != "" && !isName(text) {
		n.complain("has the unusable %s %.64q", what, text)
		return ""
	}
	return text
}

func (n *Node) readResources() {
	offered, available := n.state.GetTotalResources(), n.state.GetAvailableResources()
	total, used := make(map[string]float64, len(offered)), map[string]float64{}
	filled := n.readBundles()
	use := func(name string, amount resources.Amount) {
		if amount > 0 && len(used) < maxEntries {
			used[name] = amount.Float()
		}
	}
	for name, quantity := range offered {
		if _, grouped := parseGroupResource(name); grouped {
			continue // what a bundle reserves is missing from the plain resource already
		}
		if !isName(name) || len(total) == maxEntries || resources.ValidateTotal(map[string]float64{name: quantity}) != nil {
			n.complain("offers %v of the resource %.64q, which is left out", quantity, name)
			continue
		}
		amount := resources.FromFloat(quantity)
		total[name] = amount.Float()
		taken := amount - resources.FromFloat(available[name]) - filled[name]
		use(name, taken)
		if resources.IsDevice(name) && amount >= 2*resources.Unit && taken > 0 && taken < amount {
			n.partial = append(n.partial, name)
		}
	}
	for name, quantity := range available {
		if _, listed := offered[name]; !listed && resources.IsImplicit(name) && isName(name) {
			use(name, resources.Unit-resources.FromFloat(quantity))
		}
	}
	slices.Sort(n.partial)
	n.Reported.Total, n.Reported.Used, n.Reported.Head = total, used, total[headResource] > 0
}

// readBundles notes the devices that groups reserve, and returns what fillers do.
func (n *Node) readBundles() (filled map[string]resources.Amount) {
	for name, quantity := range n.state.GetTotalResources() {
		g, ok := parseGroupResource(name)
		switch {
		case !ok || !g.indexed || !resources.IsDevice(g.base):
		case IsFiller(g.group):
			if filled == nil {
				filled = map[string]resources.Amount{}
			}
			filled[g.base] += deviceAmount(quantity)
		default:
			n.bundles = append(n.bundles, bundle{name, g.base, deviceAmount(quantity)})
		}
	}
	slices.SortFunc(n.bundles, func(a, b bundle) int {
		if a.amount != b.amount {
			return int(b.amount - a.amount)
		}
		return strings.Compare(a.name, b.name)
	})
	return filled
}

// deviceAmount is small enough to be summed.
func deviceAmount(quantity float64) resources.Amount {
	return min(resources.FromFloat(quantity), resources.MaxDevices*resources.Unit)
}

func (n *Node) readLabels() {
	labels := n.state.GetLabels()
	n.Reported.Labels = make(map[string]string, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if isName(key) && isValue(labels[key]) && len(n.Reported.Labels) < maxLabels {
			n.Reported.Labels[key] = labels[key]
		} else {
			n.complain("has the label %.64q, which is left out", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(n.state.GetDynamicLabels())) {
		switch id, ok := strings.CutPrefix(key, groupLabel); {
		case !ok || !isName(id) || len(n.Reported.Gangs) == maxEntries:
		case IsFiller(id):
			n.fillers = append(n.fillers, id)
		default:
			n.Reported.Gangs = append(n.Reported.Gangs, id)
		}
	}
}
