package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// sameIdleWithin is how far two copies of a reporter may differ on when a node became idle.
const sameIdleWithin = 2 * time.Second

// node is one node of the framework's.
type node struct {
	source    *source
	report    *apiv1.ReportedNode
	machineID string
	appeared  time.Time              // zero if it was in its source's first report, and so may be of any age
	idleSince time.Time              // on our clock
	idleFirst *timestamppb.Timestamp // what was reported as the start of this spell of idleness, when it began
	history   []usage                // oldest first; the last is the newest report's
	settled   usage
	shownAs   string // its id in the view, if it stands there on its own
}

func (n *node) dead() bool { return n.report.GetStatus() == apiv1.ReportedNode_DEAD }

func (n *node) draining() bool { return n.report.GetStatus() == apiv1.ReportedNode_DRAINING }

func (n *node) alive() bool { return n != nil && !n.dead() }

func (n *node) idle() bool { return !n.idleSince.IsZero() }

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
		if n.GetIdleSince() != nil && !n.GetIdleSince().IsValid() {
			return fmt.Errorf("node %q: idle_since is not a valid time", n.GetId())
		}
	}
	return nil
}

func (c *Cluster) takeNodes(src *source, section *apiv1.NodesSection) {
	asOf := timeOr(section.GetAsOf(), c.now)
	if src.nodesSeen.outdates(asOf, c.now) {
		return
	}
	var changed []string
	for _, reported := range section.GetNodes() {
		if n := src.nodes[reported.GetId()]; n == nil || !proto.Equal(n.report, reported) {
			changed = append(changed, c.putNode(src, reported, asOf)...)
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
	src.nodesSeen, src.version, src.hasVersion = arrival{c.now, asOf}, section.GetVersion(), true
	// Only now that the whole section is in: a machine's dead node may be listed before its live one.
	c.dropNodes(src, gone)
	for _, machine := range changed {
		c.link(machine)
	}
}

// putNode adds or updates a node, and returns the machines that this concerns.
func (c *Cluster) putNode(src *source, reported *apiv1.ReportedNode, asOf time.Time) (machines []string) {
	r, machine := &c.reports, cmp.Or(reported.GetMachineId(), reported.GetId())
	n := r.nodes[reported.GetId()]
	if n != nil && (n.source != src || n.machineID != machine) {
		n.source.hasVersion = false // whoever held it must send its nodes whole
		c.unlistNode(n)
		machines, n = append(machines, n.machineID), nil
	}
	if n == nil {
		// Before it was reported, the node counts as empty.
		n = &node{source: src, machineID: machine, history: []usage{{}}}
		if !src.nodesSeen.at.IsZero() {
			n.appeared = c.now
		}
		r.nodes[reported.GetId()], src.nodes[reported.GetId()] = n, n
		r.byMachine[machine] = append(r.byMachine[machine], n)
	}
	idleSince := n.nextIdleSince(reported, asOf, c.now)
	if in := c.ledger.byMachine[machine]; in != nil && !idleSince.Equal(n.idleSince) {
		in.activityTick = c.NextTick()
	}
	if !n.continuesIdle(reported) {
		n.idleFirst = reported.GetIdleSince()
	}
	n.report, n.idleSince = reported, idleSince
	if reported.GetHead() && !c.headReported {
		c.headReported = true
		c.metaChanged()
	}
	if n.noteUsage(asOf, c.now) {
		r.unsettled[n] = struct{}{}
	}
	return append(machines, machine)
}

// continuesIdle compares with the spell's first report, so that work in short bursts cannot creep past unnoticed.
func (n *node) continuesIdle(reported *apiv1.ReportedNode) bool {
	return n.idle() && reported.GetIdleSince().AsTime().Sub(n.idleFirst.AsTime()).Abs() <= sameIdleWithin
}

// nextIdleSince moves a reported idle time onto our clock. It is zero for a node that is not idle.
func (n *node) nextIdleSince(reported *apiv1.ReportedNode, asOf, now time.Time) time.Time {
	for _, amount := range reported.GetUsed() {
		if amount > 0 {
			return time.Time{}
		}
	}
	switch {
	case reported.GetBusy() || len(reported.GetGangs()) > 0:
		return time.Time{}
	case n.continuesIdle(reported):
		return n.idleSince
	default:
		return now.Add(-max(0, asOf.Sub(timeOr(reported.GetIdleSince(), asOf))))
	}
}

func (c *Cluster) dropNodes(src *source, ids []string) {
	slices.Sort(ids)
	var machines []string
	for _, id := range ids {
		if n := src.nodes[id]; n != nil {
			c.unlistNode(n)
			machines = append(machines, n.machineID)
		}
	}
	for _, machine := range machines {
		c.link(machine)
	}
}

func (c *Cluster) unlistNode(n *node) {
	r := &c.reports
	delete(r.nodes, n.report.GetId())
	delete(n.source.nodes, n.report.GetId())
	delete(r.unsettled, n)
	r.byMachine[n.machineID] = slices.DeleteFunc(r.byMachine[n.machineID], func(other *node) bool { return other == n })
	if len(r.byMachine[n.machineID]) == 0 {
		delete(r.byMachine, n.machineID)
	}
}

// nodeOf picks a machine's node. After a restart of the node there are several; the one with most life in it counts.
func (r *reports) nodeOf(machine string) (best *node) {
	life := func(n *node) int {
		switch {
		case n.dead():
			return 0
		case n.draining():
			return 1
		case n.idle():
			return 2
		}
		return 3
	}
	for _, n := range r.byMachine[machine] {
		if best == nil || life(n) >= life(best) {
			best = n
		}
	}
	return best
}
