package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/safeguard"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// view is the last snapshot's nodes, and the changes that the next will show.
type view struct {
	nodes       []*apiv1.Node          // sorted by id; shared with the snapshot
	changes     map[string]*apiv1.Node // nil removes
	paired      []*instance
	stale       bool
	eventsAtCut int
}

// Cut lets time pass and returns the next snapshot. Nodes that have not changed are the same pointers as in the last.
func (c *Cluster) Cut(now time.Time) *apiv1.Snapshot {
	c.now = now
	c.events = c.events[c.view.eventsAtCut:] // nobody is taking them
	c.applySchedules()
	c.expireSources()
	c.gatherDemand()
	c.settleUsage()
	c.sweep()
	c.pairEarlyNodes()
	c.updateView()

	if c.tick >= c.reserved {
		c.reserveTicks()
	}
	c.tick++
	c.noteCut()
	if c.holdReason() != "" {
		c.voidPlans()
	}
	staleReason := c.staleReason()
	c.changed, c.view.stale, c.view.eventsAtCut = false, staleReason != "", len(c.events)
	return &apiv1.Snapshot{
		Tick:            c.tick,
		Time:            timestamppb.New(now),
		LedgerId:        c.ledgerID,
		Config:          c.settings.effective,
		ConfigDigest:    c.settings.digest,
		Nodes:           c.view.nodes,
		Demand:          c.shownDemand(),
		Gangs:           c.reports.demand.gangs,
		Minimum:         c.reports.demand.minimum,
		Availability:    c.availability(),
		TypeStates:      c.typeStates(),
		LastDecision:    c.decisions.last,
		RecentDecisions: c.decisions.recent,
		Totals:          c.totals.share(),
		Stale:           staleReason != "",
		StaleReason:     staleReason,
		Paused:          c.paused,
		PauseReason:     c.pauseReason,
		DryRun:          c.opts.DryRun,
		Warnings:        c.warnings(),
		Framework:       c.reports.framework,
		Traceparent:     c.decisions.news,
	}
}

func (c *Cluster) reserveTicks() {
	c.reserved = max(c.reserved, c.tick+tickBlock)
	c.metaChanged()
}

func (c *Cluster) updateView() {
	for machine := range c.reports.touched {
		if in := c.ledger.byMachine[machine]; in != nil {
			c.ledger.unshown[in] = struct{}{}
		} else if n := c.reports.unclaimed[machine]; n != nil {
			c.showNode(n)
		}
	}
	for _, in := range c.view.paired {
		c.hideNode(in.likelyNode)
	}
	for in := range c.ledger.unshown {
		if c.ledger.byID[in.id] == in {
			c.view.changes[in.id] = c.render(in)
		}
	}
	if len(c.view.changes) > 0 {
		c.view.nodes = merge(c.view.nodes, c.view.changes)
		c.view.changes, c.ledger.unshown = map[string]*apiv1.Node{}, map[*instance]struct{}{}
	}
	if len(c.reports.touched) > 0 {
		c.reports.touched = map[string]struct{}{}
	}
}

// merge returns a copy of a sorted list of nodes with the changes applied.
func merge(nodes []*apiv1.Node, changes map[string]*apiv1.Node) []*apiv1.Node {
	merged := make([]*apiv1.Node, 0, len(nodes)+len(changes))
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		i, found := slices.BinarySearchFunc(nodes, id, func(n *apiv1.Node, id string) int { return cmp.Compare(n.GetId(), id) })
		merged, nodes = append(merged, nodes[:i]...), nodes[i:]
		if found {
			nodes = nodes[1:]
		}
		if changes[id] != nil {
			merged = append(merged, changes[id])
		}
	}
	return append(merged, nodes...)
}

// render joins an instance with its node.
func (c *Cluster) render(in *instance) *apiv1.Node {
	out := in.record()
	out.Missing, out.Drifted = in.missing(), exists(in.state) && c.drifted(in)
	switch {
	case policy.Active(in.state) && in.node != nil:
		in.node.fill(out)
		out.IdleSince = stamp(in.idleSince())
	case in.awaited && in.state == policy.Running:
		// A report from before its join still has its work as waiting, so it counts as empty. It is not idle.
		out.Missing, out.Busy = false, true
	case in.likelyNode != nil:
		in.likelyNode.fill(out)
	case policy.Booting(in.state) && !c.has(safeguard.CountOnce):
		out.Missing = true
	}
	return out
}

// showNode puts a node that no instance claims into the view.
func (c *Cluster) showNode(n *node) {
	n.shownAs = n.report.GetId()
	if c.ledger.byID[n.shownAs] != nil {
		n.shownAs = "node/" + n.shownAs
	}
	out := &apiv1.Node{
		Id: n.shownAs, NodeType: n.report.GetNodeType(), State: policy.Running,
		Head: n.report.GetHead(), IdleSince: stamp(n.idleSince),
	}
	// A dry run stands beside another autoscaler, and takes that one's workers for its own.
	mirrored := c.opts.DryRun && c.nodeType(out.GetNodeType()) != nil
	out.Unmanaged = !out.GetHead() && !mirrored
	if n.draining() {
		out.State = policy.Stopping
	}
	n.fill(out)
	c.view.changes[n.shownAs] = out
}

func (c *Cluster) hideNode(n *node) {
	if n.shownAs != "" {
		c.view.changes[n.shownAs], n.shownAs = nil, ""
	}
}

// fill copies what the framework says of a node.
func (n *node) fill(out *apiv1.Node) {
	r := n.report
	out.FrameworkId, out.Total, out.Labels, out.Busy = r.GetId(), r.GetTotal(), r.GetLabels(), !n.idle()
	out.Used, out.Devices, out.Gangs = n.settled.used, n.settled.devices, n.settled.gangs
	if !maps.Equal(r.GetUsed(), n.settled.used) {
		out.UsedNow = r.GetUsed()
	}
	if !sameMessages(r.GetDevices(), n.settled.devices) {
		out.DevicesNow = r.GetDevices()
	}
}
