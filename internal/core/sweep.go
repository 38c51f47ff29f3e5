package core

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/core/backoff"
	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/evidence"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// keepEnded is how long an ended instance stays on show. It outlasts any list that still has its machine.
	keepEnded = evidence.ListLag
	// keepWithdrawn is the same for one that was never sent to the provider.
	keepWithdrawn = 10 * time.Second
)

// sweep does what the passing of time calls for. No time-out runs while the core may not act.
func (c *Core) sweep() {
	c.forgetEnded()
	c.types.ForgetOldFailures(c.settings.Config(), c.underWay)
	c.observe()
	if c.mayAct() != nil {
		c.sweptAt = time.Time{}
		c.noteRooms(nil) // no plan keeps them true
		return
	}
	c.countDeadlines()
	since := cmp.Or(c.sweptAt, c.clock.Now())
	c.sweptAt = c.clock.Now()
	c.trimQueue()
	reportsView := c.evidenceView()
	for _, in := range c.ledger.All() {
		c.passTime(in, since, reportsView)
	}
	groups, gate := c.ledger.Groups(), sync.OnceValue(c.gate)
	c.retire(groups, gate)
	c.advanceReplacing(groups)
	c.settleMoves()
	c.endBrokenGroups(groups, gate)
	c.releaseMachines(groups)
	c.types.Probe(c.restingNeeds())
}

// underWay says whether one of some launches has yet to last or fail.
func (c *Core) underWay(tries backoff.Tries) bool {
	return slices.ContainsFunc(c.ledger.All(), func(in *instance) bool {
		return (policy.Pending(in.State()) || in.Young && in.State() == policy.Running) &&
			!in.Adopted() && in.CreatedAt().After(tries.Since) &&
			(in.Offering() == tries.Offering || tries.WholeType && in.Type() == tries.Offering.Type)
	})
}

// passTime charges an instance with the time since the last sweep, and applies its time-outs.
func (c *Core) passTime(in *instance, since time.Time, reportsView evidence.View) {
	in.Evidence.ExpireExpectation(c.clock)
	c.noteSurvival(in)
	if c.canCancelTermination(in) {
		c.join(in) // its node came alive under a claim that has run out
	}
	if c.outlivedSession(in) {
		c.fail(in, policy.Stop, failure(apiv1.Failure_LOST, "its node had joined a head that has been replaced"))
	}
	if in.Missing() && in.Evidence.NodeGone(c.clock, since, c.reports.ListsNodes(in.Info().GetSource()) && !in.Protected()) {
		c.fail(in, policy.Stop,
			failure(apiv1.Failure_LOST, "its node has been missing from the reports for %v", evidence.PartialViewLasts))
	}
	state, limits := in.State(), c.settings.Timeouts()
	if state == policy.Running || policy.Ended(state) || (policy.Booting(state) && reportsView.Blind) {
		return
	}
	in.Waited += c.clock.Now().Sub(clock.Later(since, in.StateSince()))
	switch state {
	case policy.Requested:
		c.timeOutRequest(in)
	case policy.Allocated, policy.Installing:
		if c.clock.Spent(in.Waited, limits.Join) && c.presence(in, reportsView) == evidence.Absent {
			c.fail(in, policy.Stop, failure(apiv1.Failure_TIMED_OUT, "its machine did not join within %v", limits.Join))
		}
	case policy.StopRequested:
		if !in.Missing() && c.clock.Spent(in.Waited, limits.DrainAnswer) {
			c.resume(in, true)
		}
	case policy.Stopping:
		c.timeOutDrain(in)
	}
}

func (c *Core) timeOutRequest(in *instance) {
	limit := c.settings.Timeouts().Request
	switch timedOut := c.clock.Spent(in.Waited, limit); {
	case c.listing.old(c.clock.Now()):
		// Only a provider that can be listed shows that the launch produced nothing.
	case in.HeldBackBy != policy.NoLimit:
		// The type is not at fault, so it does not rest.
		if timedOut || c.clock.Elapsed(in.Info().GetLaunch().GetAttemptedAt().AsTime(), evidence.ListLag) {
			c.withdraw(in, in.HeldBackBy.Cause(), "its launch gave no machine, and repeating it would exceed a limit")
		}
	case timedOut:
		cause := failure(apiv1.Failure_TIMED_OUT, "the provider gave no machine within %v", limit)
		if last := in.Info().GetFailure().GetMessage(); last != "" {
			cause.Message += "; its last answer: " + last
		}
		c.fail(in, policy.Deny, cause)
	}
}

func (c *Core) forgetEnded() {
	if c.ledger.CountAll(policy.Ended) == 0 {
		return
	}
	// An ended member is what marks the rest of its group as broken, so it stays as long as they do.
	groupExists := map[string]bool{}
	for _, in := range c.ledger.All() {
		if in.Group() != "" && policy.Exists(in.State()) {
			groupExists[in.Group()] = true
		}
	}
	c.forget(func(in *instance) bool {
		if policy.Exists(in.State()) || groupExists[in.Group()] {
			return false
		}
		age := c.clock.Now().Sub(in.StateSince())
		return age >= keepEnded || (age >= keepWithdrawn && in.Info().GetLaunch() == nil && !in.Adopted())
	})
}

// outlivedSession says whether a missing node had joined a run of the framework that has since been replaced.
func (c *Core) outlivedSession(in *instance) bool {
	joined, now := in.Info().GetSession(), c.reports.Session(in.Info().GetSource())
	return in.Missing() && !in.Protected() && joined != "" && now != "" && joined != now
}
