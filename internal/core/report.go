package core

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// CheckReport finds what is wrong with a report whatever the cluster's state. It needs no lock.
func CheckReport(req *apiv1.ReportRequest) error {
	if err := reports.Check(req); err != nil {
		return fmt.Errorf("%w report: %w", ErrInvalid, err)
	}
	return nil
}

func (req Report) apply(c *Core, reply *Reply) error {
	switch err := c.reports.Admit(req.ReportRequest); {
	case errors.Is(err, reports.ErrUnknownBase):
		return fmt.Errorf("%w: %w", ErrPrecondition, err)
	case err != nil:
		return fmt.Errorf("%w report: %w", ErrInvalid, err)
	}
	// Answers come first, since what is observed outranks them.
	for _, answer := range req.GetDrainAnswers() {
		c.answerDrain(answer)
	}
	effects := c.reports.Take(req.ReportRequest)
	if effects.Head && (!c.headReported || c.headSource != req.GetSource()) {
		c.headReported, c.headSource = true, req.GetSource()
		c.flags.Save()
	}
	for _, machine := range effects.NewSpell {
		if in := c.ledger.ByMachine(machine); in != nil {
			in.ActivityTick, in.AwaitsWorkUntil = c.clock.NextTick(), time.Time{}
		}
	}
	c.link(effects.Machines...)
	c.pruneAwaitedSources()
	reply.MoreDemand = effects.MoreDemand
	return nil
}

// link brings each machine's node and instance together, and lets the instance follow what the node does.
func (c *Core) link(machines ...string) {
	for _, machine := range machines {
		in := c.ledger.ByMachine(machine)
		n := c.reports.NodeOf(machine, func(n *reports.Node) bool { return in != nil && predatesLaunch(n, in) })
		if in != nil && n.Head() {
			// The provider lists the head among its workers, and the head is never ours to end.
			c.ledger.Remove(func(other *instance) bool { return other == in })
			in = nil
		}
		c.reports.SetClaimed(machine, in != nil)
		if in != nil {
			c.follow(in, n)
		}
	}
}

func (c *Core) follow(in *instance, n *reports.Node) {
	if in.Node != n {
		in.Node, in.ActivityTick = n, c.clock.NextTick()
		in.Evidence.NodeChanged(c.clock.Now())
	}
	if n == nil || policy.Ended(in.State()) {
		return
	}
	if in.Info().GetSource() != n.Source() {
		c.ledger.Edit(in).Source = n.Source()
	}
	if n.Alive() {
		if session := c.reports.Session(n.Source()); in.Info().GetSession() != session {
			c.ledger.Edit(in).Session = session
		}
		c.followLife(in)
	} else {
		c.followDeath(in)
	}
}

func (c *Core) followLife(in *instance) {
	if policy.Booting(in.State()) || c.canCancelTermination(in) {
		c.join(in)
	}
	if !in.Node.Draining() || !policy.TakesWork(in.State()) {
		return
	}
	if in.State() == policy.Running && !c.recallUnansweredDrain(in) {
		c.interrupt(in, failure(apiv1.Failure_INTERRUPTED, "its node began to drain unasked"))
	}
	c.move(in, policy.Drain)
}

func (c *Core) followDeath(in *instance) {
	switch {
	case policy.Booting(in.State()):
		c.fail(in, policy.Stop, failure(apiv1.Failure_LOST, "its node died as soon as it started"))
	case policy.Active(in.State()):
		c.recallUnansweredDrain(in)
		cause := failure(apiv1.Failure_LOST, "its node died unasked")
		if c.blame(in, cause) {
			c.noteLoss(in, cause) // an idle spot node that drains itself is never seen draining
		}
		c.move(in, policy.Stop)
	}
}

func (c *Core) join(in *instance) {
	c.ledger.CancelEnd(in, false)
	first := in.Info().GetJoinedAt() == nil
	if first {
		c.ledger.Edit(in).JoinedAt = timestamppb.New(c.clock.Now())
	}
	c.move(in, policy.Join)
	if !first {
		return
	}
	c.learnFrom(in)
	if !in.Adopted() {
		in.IdleFloor, in.Young = c.clock.Now(), true
		c.totals.CountJoin(c.sinceDemand(in))
		c.types.Joined(in.Offering(), in.CreatedAt())
	}
}
