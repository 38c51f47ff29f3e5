package core

import (
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// create adds an instance to the ledger, at its offering's present price.
func (c *Core) create(nodeType, group string, state policy.State, info *apiv1.Instance) *instance {
	if c.settings.Type(nodeType) != nil {
		info.PricePerHour = new(policy.Offering{Type: nodeType, Name: info.GetOffering()}.Price(c.settings.Config()))
	}
	return c.ledger.Create(nodeType, group, state, info, c.opts.NewID)
}

// move applies an event. One that the lifecycle does not allow is reported and skipped, so that one instance cannot
// stop the rest.
func (c *Core) move(in *instance, event policy.Event) {
	if err := c.ledger.Move(in, event); err != nil {
		c.noteInvalidTransition(in.ID(), err)
		return
	}
	// A machine that was already on its way out when it was adopted has no cause, and is not counted.
	if in.State() == policy.Terminated && in.HasEndCause() && !in.Counted {
		in.Counted = true
		c.totals.CountTermination(in.Type(), in.Info().GetEndCause())
	}
}

// withdraw drops an instance that has no machine.
func (c *Core) withdraw(in *instance, cause apiv1.Termination_Cause, reason string) {
	c.ledger.SetEndCause(in, cause, reason)
	c.move(in, policy.Withdraw)
}

// forget removes instances. A live node that one of them had becomes unclaimed.
func (c *Core) forget(gone func(*instance) bool) {
	for _, in := range c.ledger.Remove(gone) {
		if in.Node.Alive() && !in.Node.Head() {
			c.link(in.Node.MachineID())
		}
	}
}

func (c *Core) sinceDemand(in *instance) time.Duration {
	now := c.clock.Now()
	return now.Sub(clock.TimeOr(in.Info().GetDemandedAt(), now))
}

func isQueued(s policy.State) bool { return s == policy.Queued }
