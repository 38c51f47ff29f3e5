package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// missingEndsAfter is how long fresh reports must lack a node before its machine is ended.
	missingEndsAfter = 2 * time.Minute
	// drainShowsWithin is how long a node that agreed to stop may go on being reported alive.
	drainShowsWithin = 2 * time.Minute
	// keepEnded is how long an ended instance stays on show. It outlasts any list that still has its machine.
	keepEnded = 5 * time.Minute
	// keepWithdrawn is the same for one that was never sent to the provider.
	keepWithdrawn = 10 * time.Second
)

// sweep does what the passing of time calls for.
func (c *Cluster) sweep() {
	c.forgetEnded()
	c.forgetOddSizes()
	c.forgetOldFailures()
	c.doubtPending()
	if c.opts.DryRun || c.holdReason() != "" {
		c.sweptAt = time.Time{}
		return
	}
	since := cmp.Or(c.sweptAt, c.now)
	c.sweptAt = c.now
	c.trimQueue()
	for _, in := range c.ledger.all {
		if in.awaited && !in.joinedLately(c.now) {
			in.awaited, c.ledger.unshown[in] = false, struct{}{}
		}
		if in.missing() {
			c.timeOutMissing(in, since)
		}
		if in.state != policy.Running && exists(in.state) && (!policy.Booting(in.state) || !c.blind()) {
			in.waited += c.now.Sub(later(since, in.info.GetStateSince().AsTime()))
			c.timeOut(in)
		}
	}
	groups := c.ledger.groups()
	c.retire(groups)
	c.endBrokenGroups(groups)
	for _, in := range c.ledger.all {
		if in.state == policy.Stopped && !in.protected && !slices.ContainsFunc(groups[in.group], holdsUpGroup) {
			c.move(in, policy.Terminate)
		}
	}
	c.probeRestingTypes()
}

// holdsUpGroup says whether a member keeps its group's machines: ending one host may end them all.
func holdsUpGroup(in *instance) bool {
	return policy.Active(in.state) || in.state == policy.Requested || (in.protected && exists(in.state))
}

// timeOutMissing counts only time in which the node's own source lists other nodes: an empty view ends nothing.
func (c *Cluster) timeOutMissing(in *instance, since time.Time) {
	src := c.reports.sources[in.info.GetSource()]
	if src == nil || !src.nodesSeen.fresh(c.now) || len(src.nodes) == 0 || in.protected {
		in.missingFor = 0
		return
	}
	if in.missingFor += c.now.Sub(later(since, in.missingSince)); in.missingFor >= missingEndsAfter {
		c.fail(in, policy.Stop, failure(apiv1.Failure_LOST, "its node has been missing from the reports for %v", missingEndsAfter))
	}
}

func (c *Cluster) timeOut(in *instance) {
	limits := c.settings.timeouts
	switch in.state {
	case policy.Requested:
		c.timeOutRequest(in)
	case policy.Allocated, policy.Installing:
		if in.waited >= limits.Join && !c.mayHoldWork(in) {
			c.fail(in, policy.Stop, failure(apiv1.Failure_TIMED_OUT, "its machine did not join within %v", limits.Join))
		}
	case policy.StopRequested:
		if in.waited >= limits.DrainAnswer && !in.missing() {
			c.giveUpDrain(in)
		}
	case policy.Stopping:
		c.timeOutDrain(in)
	}
}

func (c *Cluster) timeOutRequest(in *instance) {
	limit := c.settings.timeouts.Request
	switch {
	case c.now.Sub(c.listing.at) >= listCounts:
		// Only a provider that can be listed shows that the launch produced nothing.
	case in.heldBackBy != apiv1.Termination_UNSPECIFIED:
		// The type is not at fault, so it does not rest.
		if in.waited >= limit || c.now.Sub(in.info.GetLaunch().GetAttemptedAt().AsTime()) >= listLag {
			c.withdraw(in, in.heldBackBy, "its launch gave no machine, and repeating it would exceed a limit")
		}
	case in.waited >= limit:
		cause := failure(apiv1.Failure_TIMED_OUT, "the provider gave no machine within %v", limit)
		if last := in.info.GetFailure().GetMessage(); last != "" {
			cause.Message += "; its last answer: " + last
		}
		c.fail(in, policy.Deny, cause)
	}
}

func (c *Cluster) timeOutDrain(in *instance) {
	switch {
	case in.missing():
	case in.overdue(c.now) && !in.protected:
		c.move(in, policy.Stop)
	case in.waited >= drainShowsWithin && !in.node.draining() && !in.machineEnding:
		c.giveUpDrain(in)
	}
}

// endBrokenGroups ends what is left of a group that has lost a member, as soon as none of it is busy.
func (c *Cluster) endBrokenGroups(groups map[string][]*instance) {
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		members := groups[name]
		lost := slices.IndexFunc(members, func(in *instance) bool { return !policy.Pending(in.state) && !policy.Active(in.state) })
		if lost < 0 || countBusy(members) > 0 {
			continue
		}
		cause := cmp.Or(members[lost].info.GetEndCause(), apiv1.Termination_FAILED)
		for _, in := range members {
			if isLive(in.state) && !c.mustStay(in) {
				c.end(in, cause, "its group has lost "+members[lost].id)
			}
		}
	}
}

func (c *Cluster) forgetEnded() {
	if c.ledger.countAll(policy.Ended) == 0 {
		return
	}
	// An ended member is what marks the rest of its group as broken.
	standing := map[string]bool{}
	for _, in := range c.ledger.all {
		if in.group != "" && exists(in.state) {
			standing[in.group] = true
		}
	}
	c.forget(func(in *instance) bool {
		if exists(in.state) || standing[in.group] {
			return false
		}
		age := c.now.Sub(in.info.GetStateSince().AsTime())
		return age >= keepEnded || (age >= keepWithdrawn && in.info.GetLaunch() == nil && !in.adopted())
	})
}

// forget removes instances from the ledger and the view.
func (c *Cluster) forget(gone func(*instance) bool) {
	var machines []string
	ids := c.ledger.removeIf(func(in *instance) bool {
		isGone := gone(in)
		if isGone && in.node.alive() && !in.node.report.GetHead() {
			machines = append(machines, in.node.machineID)
		}
		return isGone
	})
	for _, id := range ids {
		c.view.changes[id] = nil
	}
	for _, machine := range machines {
		c.link(machine)
	}
}
