package core

import (
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/evidence"
	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// evidenceView describes the reports as a whole. It leaves out whether they are stale, which only observe needs.
func (c *Core) evidenceView() evidence.View {
	return evidence.View{
		Blind:     c.blind(),
		Unclaimed: c.reports.HasUnclaimedWorker(),
	}
}

// observe notes, for each machine that may be joining, how far the present reports can be trusted.
func (c *Core) observe() {
	if c.ledger.CountAll(policy.Pending) == 0 {
		return
	}
	reportsView := c.evidenceView()
	reportsView.Stale = c.staleReason() != ""
	var lastLoss time.Time
	busy := c.lookalikes(func(n *reports.Node) bool { return !n.Idle() })
	for _, in := range c.ledger.All() {
		if in.State() == policy.Running && in.Missing() {
			lastLoss = clock.Later(lastLoss, in.Evidence.MissingSince())
		}
	}
	for _, in := range c.ledger.All() {
		if in.State() == policy.Requested || policy.Booting(in.State()) {
			in.Evidence.Observe(c.clock.Now(), reportsView, lastLoss)
			if busy.of(in) != nil {
				in.Evidence.SawLookalike(c.clock.Now())
			}
		}
	}
}

func (c *Core) presence(in *instance, reportsView evidence.View) evidence.Presence {
	boot := evidence.Boot{Adopted: in.Adopted(), Waited: in.Waited, Timeout: c.settings.Timeouts().Join}
	return in.Evidence.Presence(c.clock, reportsView, boot)
}

// expected says whether a node joined just before a change of leader, and no report has shown it since.
func expected(in *instance) bool { return in.State() == policy.Running && in.Evidence.Expected() }

// holdOf returns what only the ledger knows to keep an instance from being ended. policy.Gate adds the rest.
func (c *Core) holdOf(in *instance, reportsView evidence.View) apiv1.Hold_Reason {
	switch {
	case in.State() == policy.Running && !c.clock.Reached(in.AskAgainAt):
		return apiv1.Hold_DRAIN_REFUSED
	case in.State() == policy.Running && in.Node.Idle() && !c.clock.Reached(in.AwaitsWorkUntil):
		return apiv1.Hold_AWAITS_WORK
	case expected(in):
		return apiv1.Hold_UNSEEN
	case !policy.Booting(in.State()):
		return apiv1.Hold_UNSPECIFIED
	}
	switch presence := c.presence(in, reportsView); {
	case presence == evidence.Absent:
		return apiv1.Hold_UNSPECIFIED
	case presence == evidence.MayBeUnclaimed && in.Waited >= c.settings.Timeouts().Join:
		return apiv1.Hold_UNLINKED // this may last for ever, so the machine must stop standing in for a launch
	}
	return apiv1.Hold_UNSEEN
}
