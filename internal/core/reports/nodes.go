package reports

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/clock"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

func checkNodes(section *apiv1.NodesSection) error {
	if section.GetAsOf() != nil && !section.GetAsOf().IsValid() {
		return errors.New("nodes.as_of is not a valid time")
	}
	if len(section.GetRemovedIds()) > 0 && section.BaseVersion == nil {
		return errors.New("nodes.removed_ids needs a base_version")
	}
	seen := make(map[string]bool, len(section.GetNodes()))
	for _, id := range section.GetRemovedIds() {
		if seen[id] {
			return fmt.Errorf("node id %q is repeated", id)
		}
		seen[id] = true
	}
	for _, n := range section.GetNodes() {
		if seen[n.GetId()] {
			return fmt.Errorf("node id %q is repeated", n.GetId())
		}
		seen[n.GetId()] = true
		if err := resources.ValidateTotal(n.GetTotal()); err != nil {
			return fmt.Errorf("node %q: %w", n.GetId(), err)
		}
		if err := checkWork(n, section.BaseVersion != nil); err != nil {
			return fmt.Errorf("node %q: %w", n.GetId(), err)
		}
		if n.GetIdleSince() != nil && !n.GetIdleSince().IsValid() {
			return fmt.Errorf("node %q: idle_since is not a valid time", n.GetId())
		}
	}
	return nil
}

func (r *Reports) takeNodes(src *source, section *apiv1.NodesSection, effects *Effects) {
	now := r.clock.Now()
	asOf := clock.TimeOr(section.GetAsOf(), now)
	if src.nodesSeen.outdates(asOf, now) {
		return
	}
	for _, reported := range section.GetNodes() {
		n := src.nodes[reported.GetId()]
		if reported = n.withKeptWork(reported); n == nil || !proto.Equal(n.report, reported) {
			r.putNode(src, reported, asOf, effects)
		}
	}
	gone := slices.Clone(section.GetRemovedIds())
	if section.BaseVersion == nil && len(src.nodes) > len(section.GetNodes()) {
		lacking := maps.Clone(src.nodes)
		for _, reported := range section.GetNodes() {
			delete(lacking, reported.GetId())
		}
		gone = slices.Collect(maps.Keys(lacking))
	}
	src.nodesSeen, src.version, src.hasVersion = arrival{now, asOf}, section.GetVersion(), true
	effects.Machines = append(r.dropNodes(src, gone), effects.Machines...)
}

// putNode adds or updates a node.
func (r *Reports) putNode(src *source, reported *apiv1.ReportedNode, asOf time.Time, effects *Effects) {
	machine, now := cmp.Or(reported.GetMachineId(), reported.GetId()), r.clock.Now()
	n := r.nodes[reported.GetId()]
	if n != nil && (n.source != src || n.namedMachine != machine) {
		n.source.hasVersion = false // whoever held it must send its nodes whole
		r.remove(n)
		effects.Machines, n = append(effects.Machines, n.machineID), nil
	}
	if n == nil {
		// Before it was reported, the node counts as empty.
		n = &Node{source: src, machineID: machine, namedMachine: machine, firstSeen: now, history: []usage{{}}}
		if !src.nodesSeen.at.IsZero() {
			n.appeared = now
		}
		r.nodes[reported.GetId()], src.nodes[reported.GetId()] = n, n
		r.byMachine[machine] = append(r.byMachine[machine], n)
	}
	idleSince := n.nextIdleSince(reported, asOf, now)
	if !idleSince.Equal(n.idleSince) {
		effects.NewSpell = append(effects.NewSpell, n.machineID)
	}
	if !n.continuesIdle(reported) {
		n.idleFirst = reported.GetIdleSince()
	}
	if !samePieces(n.work(), reported.GetWork()) {
		n.workSince, n.workChanged = now, !n.workSince.IsZero()
	}
	r.pieces += len(reported.GetWork()) - len(n.report.GetWork())
	src.listsWork = src.listsWork || len(reported.GetWork()) > 0
	n.report, n.idleSince = reported, idleSince
	if n.noteUsage(asOf, now) {
		r.unsettled[n] = struct{}{}
	}
	if reported.GetHead() && n.Alive() {
		src.session = reported.GetSession()
	}
	effects.Head = effects.Head || reported.GetHead()
	effects.Machines = append(effects.Machines, n.machineID)
}

func (r *Reports) dropNodes(src *source, ids []string) (machines []string) {
	slices.Sort(ids)
	for _, id := range ids {
		if n := src.nodes[id]; n != nil {
			r.remove(n)
			machines = append(machines, n.machineID)
		}
	}
	return machines
}

func (r *Reports) remove(n *Node) {
	delete(r.nodes, n.report.GetId())
	delete(n.source.nodes, n.report.GetId())
	delete(r.unsettled, n)
	r.pieces -= len(n.report.GetWork())
	r.unindex(n)
}

func (r *Reports) unindex(n *Node) {
	r.byMachine[n.machineID] = slices.DeleteFunc(r.byMachine[n.machineID], func(other *Node) bool { return other == n })
	if len(r.byMachine[n.machineID]) == 0 {
		delete(r.byMachine, n.machineID)
	}
}

// Relink makes a node that of another machine than its reporter names, for as long as it is listed.
func (r *Reports) Relink(n *Node, machine string) {
	r.unindex(n)
	n.machineID = machine
	r.byMachine[machine] = append(r.byMachine[machine], n)
}

// LiveAddresses counts the live nodes at each address.
func (r *Reports) LiveAddresses() map[string]int {
	counts := map[string]int{}
	for _, n := range r.nodes {
		if n.Alive() {
			counts[n.report.GetAddress()]++
		}
	}
	return counts
}

// Empty says whether no source lists any node.
func (r *Reports) Empty() bool { return len(r.nodes) == 0 }

// Session names the run of the framework that a source's head was last in, or is empty.
func (r *Reports) Session(sourceName string) string {
	if src := r.sources[sourceName]; src != nil {
		return src.session
	}
	return ""
}

// Node finds a node by the framework's id.
func (r *Reports) Node(id string) *Node { return r.nodes[id] }

// NodeOf picks a machine's node. After a restart of the node there are several; the one with most life in it counts.
// It passes over those that skip picks, if that is not nil.
func (r *Reports) NodeOf(machine string, skip func(*Node) bool) (best *Node) {
	for _, n := range r.byMachine[machine] {
		if (skip == nil || !skip(n)) && (best == nil || n.life() >= best.life()) {
			best = n
		}
	}
	return best
}

// Unclaimed has, by machine, the live nodes that no instance claims. The caller must not change it.
func (r *Reports) Unclaimed() map[string]*Node { return r.unclaimed }

// HasUnclaimedWorker says whether any unclaimed node is not the head.
func (r *Reports) HasUnclaimedWorker() bool {
	for _, n := range r.unclaimed {
		if !n.Head() {
			return true
		}
	}
	return false
}

// SetClaimed records whether an instance claims a machine, which has changed or whose node has.
func (r *Reports) SetClaimed(machine string, claimed bool) {
	r.Touch(machine)
	delete(r.unclaimed, machine)
	if n := r.NodeOf(machine, nil); !claimed && n.Alive() {
		r.unclaimed[machine] = n
	}
}

// Touch has a machine's node shown again.
func (r *Reports) Touch(machine string) { r.touched[machine] = struct{}{} }

// Touched says whether any machine's node has changed since TakeTouched.
func (r *Reports) Touched() bool { return len(r.touched) > 0 }

// TakeTouched returns the machines whose nodes have changed since the last call.
func (r *Reports) TakeTouched() (machines map[string]struct{}) {
	if r.Touched() {
		machines, r.touched = r.touched, map[string]struct{}{}
	}
	return machines
}
