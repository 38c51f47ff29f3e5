package core

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/policy"
)

// storeCountEvery bounds the extra time that a restart gives to a drain.
const storeCountEvery = 10 * time.Second

// deadlineCount is how far time has counted against the deadlines of drains. It stands still while the core may not
// act, since work cannot then get room elsewhere.
type deadlineCount struct{ to, storedTo time.Time }

// newDeadline returns the deadline for work that must leave an instance from now on.
func (c *Core) newDeadline(in *instance) *timestamppb.Timestamp {
	allowed := c.settings.Timeouts().Drain
	if within := in.Info().GetRetireWithin(); within != nil {
		allowed = within.AsDuration()
	}
	from := c.clock.Now()
	if c.sweptAt.IsZero() && !c.deadlines.to.IsZero() {
		from = c.deadlines.to // the next count adds the rest
	}
	c.flags.Save() // a deadline is stored with the count
	return timestamppb.New(from.Add(allowed))
}

// giveTime sets how long a retired instance's work has, also if its time is running already.
func (c *Core) giveTime(in *instance, within *durationpb.Duration) {
	info := c.ledger.Edit(in)
	info.RetireWithin = within
	if policy.Leaving(in.State()) && info.GetDrain().GetDeadline() != nil {
		info.Drain.Deadline = c.newDeadline(in)
	}
}

// countDeadlines comes first in each sweep that may act. After a pause or an outage it gives the lost time back.
func (c *Core) countDeadlines() {
	now, count := c.clock.Now(), &c.deadlines
	if c.ledger.CountAll(policy.Leaving) > 0 {
		halted := c.sweptAt.IsZero() && !count.to.IsZero()
		for i := 0; halted && i < len(c.ledger.All()); i++ {
			c.postpone(c.ledger.All()[i], now.Sub(count.to))
		}
		if halted || now.Sub(count.storedTo) >= storeCountEvery {
			count.storedTo = now
			c.flags.Save()
		}
	}
	count.to = now
}

func (c *Core) postpone(in *instance, by time.Duration) {
	if deadline := in.Info().GetDrain().GetDeadline(); deadline != nil && policy.Leaving(in.State()) && by > 0 {
		c.ledger.Edit(in).Drain.Deadline = timestamppb.New(deadline.AsTime().Add(by))
	}
}

// overdue says whether a forced drain has run out of time.
func (c *Core) overdue(in *instance) bool {
	drain := in.Info().GetDrain()
	return drain.GetDeadline() != nil && c.clock.Reached(policy.EndOf(drain))
}
