package core

import (
	"fmt"

	"github.com/tickscale/tickscale/internal/core/backoff"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func failure(class apiv1.Failure_Class, format string, args ...any) *apiv1.Failure {
	return &apiv1.Failure{Class: class, Message: fmt.Sprintf(format, args...)}
}

// blame records a failure as what ends an instance, and says whether it did. It does not if something else ends the
// instance already, nor in a dry run, where the other autoscaler's ends look just like failures.
func (c *Core) blame(in *instance, cause *apiv1.Failure) bool {
	if in.HasEndCause() || c.opts.DryRun {
		return false
	}
	c.ledger.Edit(in).Failure = &apiv1.Failure{Class: cause.GetClass(), Message: cause.GetMessage()}
	c.ledger.SetEndCause(in, apiv1.Termination_FAILED, cause.GetMessage())
	c.totals.CountFailure(in.Type(), cause.GetClass())
	return true
}

// fail applies an event that the instance did not ask for.
func (c *Core) fail(in *instance, event policy.Event, cause *apiv1.Failure) {
	beforeJoin := policy.Pending(in.State())
	if blamed := c.blame(in, cause); blamed && !beforeJoin && (c.isYoung(in) || c.isSpot(in)) {
		c.noteLoss(in, cause)
	}
	c.move(in, event)
	// Only our own launch, with the type's present settings, says what the next launch would do.
	if beforeJoin && !in.Adopted() && !c.drifted(in) && in.Offering().OnSale(c.settings.Config()) {
		c.restOffering(in, cause)
	}
}

// restOffering takes a failed instance's offering out of use and ends its queue in the same tick, so that the next plan picks
// another.
func (c *Core) restOffering(in *instance, cause *apiv1.Failure) {
	try := backoff.Try{LaunchedAt: in.CreatedAt(), Cause: cause, HadMachine: in.Info().GetMachineId() != ""}
	switch {
	case cause.GetClass() != apiv1.Failure_TIMED_OUT:
	case try.HadMachine:
		try.Timeout = c.settings.Timeouts().Join
	default:
		try.Timeout = c.settings.Timeouts().Request
	}
	c.types.Fail(c.settings.Config(), in.Offering(), try)
	c.decisions.SetTraceparent(in.Info().GetTraceparent()) // the fallback belongs to the same scale-up
	c.withdrawQueued(cause)
}

// withdrawQueued ends the queues of offerings that have begun to rest.
func (c *Core) withdrawQueued(cause *apiv1.Failure) {
	for _, offering := range c.ledger.Offerings(isQueued) {
		if !c.types.Resting(offering.String()) {
			continue
		}
		for _, queued := range c.ledger.All() {
			if queued.State() == policy.Queued && queued.Offering() == offering {
				c.withdraw(queued, apiv1.Termination_UNNEEDED, offering.String()+" is resting: "+cause.GetMessage())
			}
		}
	}
}

// interrupt records that a node is being taken away.
func (c *Core) interrupt(in *instance, cause *apiv1.Failure) {
	if c.blame(in, cause) && (cause.GetClass() == apiv1.Failure_INTERRUPTED || c.isYoung(in) || c.isSpot(in)) {
		c.noteLoss(in, cause)
	}
}

// isSpot says whether an instance's loss is likely the cloud's doing, even with no notice.
func (c *Core) isSpot(in *instance) bool {
	return policy.IsSpot(in.Offering().Listing(c.settings.Config()))
}
