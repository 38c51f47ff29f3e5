package core

import (
	"strconv"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// askAgainAfter keeps a framework that refuses from being asked at every tick.
	askAgainAfter = 10 * time.Second
	// unansweredDrainCounts is how long after we gave up on a drain it still explains a node's stopping.
	unansweredDrainCounts = 2 * time.Minute
	// drainShowsWithin is how long a node that agreed to stop may go on being reported alive.
	drainShowsWithin = 2 * time.Minute
)

func (c *Core) setDrain(in *instance, force bool, reason string) {
	drain := &apiv1.Drain{Id: in.ID() + "@" + strconv.FormatUint(c.clock.NextTick(), 10), Force: force, Reason: reason}
	if force && (!policy.OnlySaves(in.Info().GetEndCause()) || in.Info().GetRetiring()) {
		drain.Deadline = c.newDeadline(in)
	}
	c.ledger.SetDrain(in, drain)
}

func (c *Core) answerDrain(answer *apiv1.DrainAnswer) {
	switch in := c.ledger.ByID(answer.GetNodeId()); {
	case in == nil || in.State() != policy.StopRequested || in.Info().GetDrain().GetId() != answer.GetDrainId():
	case answer.GetAccepted():
		c.move(in, policy.Drain)
	case in.Missing() && in.Info().GetRetiring():
		// The framework cannot speak for a node that it does not list. The deadline stands.
	default:
		c.resume(in, false)
	}
}

// resume puts a node back to work, and restarts its idle clock. A drain that was not refused may yet take effect.
func (c *Core) resume(in *instance, drainUnanswered bool) {
	c.ledger.CancelEnd(in, drainUnanswered)
	now := c.clock.Now()
	in.IdleFloor, in.AskAgainAt, in.ActivityTick = now, now.Add(askAgainAfter), c.clock.NextTick()
	c.move(in, policy.Resume)
}

// unansweredDrain returns the instance's record under a drain that was given up a short while ago, or nil.
func (c *Core) unansweredDrain(in *instance) *apiv1.Instance {
	if in.Unanswered() == nil || c.clock.Elapsed(in.StateSince(), unansweredDrainCounts) {
		return nil
	}
	return in.Unanswered()
}

// recallUnansweredDrain takes a node's stopping as the late effect of our own drain, if there was one.
func (c *Core) recallUnansweredDrain(in *instance) bool {
	old := c.unansweredDrain(in)
	if old.GetDrain() == nil {
		return false
	}
	c.ledger.SetDrain(in, old.GetDrain())
	c.ledger.SetEndCause(in, old.GetEndCause(), old.GetEndReason())
	return true
}

func (c *Core) timeOutDrain(in *instance) {
	switch {
	case in.Missing():
	case c.overdue(in) && !in.Protected():
		c.move(in, policy.Stop)
	case !in.Node.Draining() && !in.MachineEnding && c.clock.Spent(in.Waited, drainShowsWithin):
		c.resume(in, true)
	}
}
