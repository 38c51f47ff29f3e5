package core

import (
	"cmp"
	"slices"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/evidence"
	"github.com/tickscale/tickscale/internal/core/ledger"
	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/core/view"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// shown is what the last snapshot showed.
type shown struct {
	view.View
	unclaimedIDs map[string]string           // by machine, the id under which an unclaimed node stands on its own
	early        map[*instance]*reports.Node // see pairEarlyNodes
	stale        bool
}

// showNodes returns the next snapshot's nodes. Only those that have changed are made anew.
func (c *Core) showNodes() []*apiv1.Node {
	c.pairEarlyNodes()
	reportsView := c.evidenceView()
	for _, in := range c.ledger.All() {
		if derived := c.derive(in, reportsView); derived != in.Shown {
			in.Shown = derived
			c.ledger.Touch(in)
		}
	}
	touched := c.reports.TakeTouched()
	for machine := range touched {
		if id, wasShown := c.shown.unclaimedIDs[machine]; wasShown {
			delete(c.shown.unclaimedIDs, machine)
			c.shown.Remove(id)
		}
		if in := c.ledger.ByMachine(machine); in != nil {
			c.ledger.Touch(in)
		}
	}
	for in, n := range c.shown.early {
		delete(touched, n.MachineID())
		c.ledger.Touch(in)
	}
	for id := range c.ledger.TakeTouched() {
		if in := c.ledger.ByID(id); in != nil {
			c.shown.Put(render(in, in.Shown))
		} else {
			c.shown.Remove(id)
		}
	}
	for machine := range touched {
		if n := c.reports.Unclaimed()[machine]; n != nil {
			c.showUnclaimed(n)
		}
	}
	return c.shown.Nodes()
}

func (c *Core) derive(in *instance, reportsView evidence.View) ledger.Derived {
	return ledger.Derived{
		Drifted:         policy.Exists(in.State()) && c.drifted(in),
		Expected:        expected(in),
		Hold:            c.holdOf(in, reportsView),
		UnansweredDrain: c.unansweredDrain(in).GetDrain(),
		EarlyNode:       c.shown.early[in],
		Room:            in.Room,
	}
}

// render joins an instance with its node.
func render(in *instance, derived ledger.Derived) *apiv1.Node {
	out := in.Record()
	out.Missing, out.Drifted = in.Missing(), derived.Drifted
	out.Hold, out.UnansweredDrain = derived.Hold, derived.UnansweredDrain
	switch {
	case policy.Active(in.State()) && in.Node != nil:
		in.Node.Fill(out)
		if roleOf(in) == apiv1.MovePart_WAITING && in.Node.WorkIsAsFirstReported() {
			out.WorkSince = nil // it was of age under the last leader, and its pieces' own starts would show any new one
		}
		out.IdleSince, out.Room = clock.Stamp(in.IdleSince()), derived.Room
	case derived.Expected:
		// A report from before its join still has its work as waiting, so it counts as empty. It is not idle.
		out.Missing, out.Busy = false, true
	case derived.EarlyNode != nil:
		derived.EarlyNode.Fill(out)
	case policy.Pending(in.State()): // the config no longer tells the size of a delisted offering
		out.Total = in.Info().GetDelisted().GetResources()
	}
	return out
}

// showUnclaimed puts a node that no instance claims into the view.
func (c *Core) showUnclaimed(n *reports.Node) {
	out := &apiv1.Node{
		Id: n.Report().GetId(), NodeType: n.Report().GetNodeType(), State: policy.Running,
		Head: n.Head(), IdleSince: clock.Stamp(n.IdleSince()),
	}
	if c.ledger.ByID(out.GetId()) != nil {
		out.Id = "node/" + out.GetId()
	}
	// A dry run stands beside another autoscaler, and takes that one's workers for its own.
	mirrored := c.opts.DryRun && c.settings.Type(out.GetNodeType()) != nil
	out.Unmanaged = !n.Head() && !mirrored
	if n.Draining() {
		out.State = policy.Stopping
	}
	n.Fill(out)
	c.shown.unclaimedIDs[n.MachineID()] = out.GetId()
	c.shown.Put(out)
}

// pairEarlyNodes matches nodes that joined before their launch call returned with the instances that wait for it, so
// that such a machine is not room twice. The pairs are guesses, and last for one tick.
func (c *Core) pairEarlyNodes() {
	for _, n := range c.shown.early {
		c.reports.Touch(n.MachineID())
	}
	c.shown.early = nil
	var early []*reports.Node
	for _, n := range c.reports.Unclaimed() {
		if !n.Head() && !n.Draining() && c.ledger.HasUnansweredLaunch(n.Report().GetNodeType()) {
			early = append(early, n)
		}
	}
	if len(early) == 0 {
		return
	}
	slices.SortFunc(early, func(a, b *reports.Node) int {
		return cmp.Or(a.Appeared().Compare(b.Appeared()), cmp.Compare(a.MachineID(), b.MachineID()))
	})
	c.shown.early = map[*instance]*reports.Node{}
	waiting := c.ledger.Requested()
	for _, n := range early {
		nodeType := n.Report().GetNodeType()
		if queue := waiting[nodeType]; len(queue) > 0 && !n.Appeared().Before(queue[0].StateSince()) {
			c.shown.early[queue[0]], waiting[nodeType] = n, queue[1:]
			c.reports.Touch(n.MachineID())
		}
	}
}
