package cluster

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/safeguard"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// link brings a machine's node and its instance together, and lets the instance follow what the node does.
func (c *Cluster) link(machine string) {
	r := &c.reports
	r.touched[machine] = struct{}{}
	n, in := r.nodeOf(machine), c.ledger.byMachine[machine]
	if old := r.unclaimed[machine]; old != nil {
		c.hideNode(old)
		delete(r.unclaimed, machine)
	}
	if n != nil && n.report.GetHead() {
		in = nil
		c.disown(machine)
	}
	if in == nil {
		if n.alive() {
			r.unclaimed[machine] = n
		}
		return
	}
	if in.node != n {
		in.node, in.activityTick, in.awaited = n, c.NextTick(), false
		in.missingFor, in.missingSince = 0, c.now
	}
	if n == nil || policy.Ended(in.state) {
		return
	}
	if in.info.GetSource() != n.source.name {
		c.edit(in).Source = n.source.name
	}
	if n.dead() {
		c.followDeath(in)
	} else {
		c.followLife(in)
	}
}

// disown takes the head out of the ledger, where a provider that lists it has put it.
func (c *Cluster) disown(machine string) {
	if in := c.ledger.byMachine[machine]; in != nil {
		c.forget(func(other *instance) bool { return other == in })
	}
}

func (c *Cluster) followLife(in *instance) {
	if policy.Booting(in.state) || c.mayReprieve(in) {
		c.join(in)
	}
	if !in.node.draining() || (in.state != policy.Running && in.state != policy.StopRequested) {
		return
	}
	if in.state == policy.Running && !c.recallLapsedDrain(in) {
		c.interrupt(in, failure(apiv1.Failure_INTERRUPTED, "its node began to drain unasked"))
	}
	c.move(in, policy.Drain)
}

func (c *Cluster) followDeath(in *instance) {
	switch {
	case policy.Booting(in.state):
		c.fail(in, policy.Stop, failure(apiv1.Failure_LOST, "its node died as soon as it started"))
	case policy.Active(in.state):
		c.recallLapsedDrain(in)
		cause := failure(apiv1.Failure_LOST, "its node died unasked")
		if in.info.GetEndCause() == apiv1.Termination_UNSPECIFIED {
			c.lowerScore(in, cause) // an idle spot node that drains itself is never seen draining
		}
		c.fail(in, policy.Stop, cause)
	}
}

// mayReprieve says whether an instance that was given up, with no drain, has a live node while its machine can still be spared.
func (c *Cluster) mayReprieve(in *instance) bool {
	spareable := in.state == policy.Stopped || (in.state == policy.Terminating && in.info.GetTerminateSentTick() == 0)
	return spareable && !in.machineEnding && !in.info.GetDrain().GetForce() && !in.node.draining() && c.has(safeguard.DrainFirst)
}

func (c *Cluster) join(in *instance) {
	first, info := !in.joined(), c.edit(in)
	clearEnd(info)
	in.lapsed = nil
	if first {
		info.JoinedAt = timestamppb.New(c.now)
	}
	c.move(in, policy.Join)
	if first && !in.adopted() {
		in.idleFloor = c.now
		c.countJoin(in)
		c.recover(in)
		c.observeSize(in)
	}
}

// pairEarlyNodes matches nodes that joined before their launch call returned with the instances that wait for it,
// so that such a machine is not room twice. The pairs are guesses, and last for one tick.
func (c *Cluster) pairEarlyNodes() {
	for _, in := range c.view.paired {
		c.reports.touched[in.likelyNode.machineID] = struct{}{}
		c.ledger.unshown[in] = struct{}{}
		in.likelyNode = nil
	}
	c.view.paired = nil
	var early []*node
	for _, n := range c.reports.unclaimed {
		if !n.report.GetHead() && !n.draining() && c.ledger.hasUnansweredLaunch(n.report.GetNodeType()) {
			early = append(early, n)
		}
	}
	if len(early) == 0 || !c.has(safeguard.CountOnce) {
		return
	}
	slices.SortFunc(early, func(a, b *node) int {
		return cmp.Or(a.appeared.Compare(b.appeared), cmp.Compare(a.machineID, b.machineID))
	})
	waiting := c.ledger.requested()
	for _, n := range early {
		nodeType := n.report.GetNodeType()
		if queue := waiting[nodeType]; len(queue) > 0 && !n.appeared.Before(queue[0].info.GetStateSince().AsTime()) {
			queue[0].likelyNode, waiting[nodeType] = n, queue[1:]
			c.view.paired = append(c.view.paired, queue[0])
			c.ledger.unshown[queue[0]] = struct{}{}
		}
	}
}
