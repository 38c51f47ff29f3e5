package cluster

import (
	"math"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/safeguard"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// beginTerminations starts those of a plan's terminations that still hold, and returns how many.
// The rest are dropped; a later plan asks again if it should.
func (c *Cluster) beginTerminations(tick uint64, rows []*apiv1.Termination) (begun int64) {
	if len(rows) == 0 {
		return 0
	}
	groups, draining := c.ledger.groups(), c.busyDraining()
	for _, row := range rows {
		in := c.ledger.byID[row.GetId()]
		if in == nil || !isLive(in.state) {
			continue
		}
		members := liveMembers(in, groups)
		busy := countBusy(members)
		if c.has(safeguard.CheckCommit) && !c.stillHolds(tick, row.GetCause(), members) {
			continue
		}
		if slices.ContainsFunc(members, c.mustStay) || (busy > 0 && !c.mayDisrupt(row.GetCause(), draining+busy)) {
			continue
		}
		for _, member := range members {
			c.end(member, row.GetCause(), row.GetReason())
		}
		draining += busy
		begun += int64(len(members))
	}
	return begun
}

// liveMembers returns the instances that end together with in.
func liveMembers(in *instance, groups map[string][]*instance) []*instance {
	if in.group == "" {
		return []*instance{in}
	}
	return slices.DeleteFunc(slices.Clone(groups[in.group]), func(member *instance) bool { return !isLive(member.state) })
}

func countBusy(members []*instance) (n int64) {
	for _, in := range members {
		if in.state == policy.Running && !in.idle() {
			n++
		}
	}
	return n
}

// stillHolds checks a termination's cause against what has happened since its tick.
func (c *Cluster) stillHolds(tick uint64, cause apiv1.Termination_Cause, members []*instance) bool {
	for _, in := range members {
		switch {
		case in.activityTick > tick && in.state == policy.Running:
			return false // it was picked for a spell of idleness or work that is over
		case cause == apiv1.Termination_UNNEEDED && in.state != policy.Queued:
			return false
		}
	}
	name := members[0].nodeType
	live := c.ledger.count(name, isLive)
	switch cause {
	case apiv1.Termination_IDLE, apiv1.Termination_UNNEEDED:
		return live-int64(len(members)) >= min(c.nodeType(name).GetMinWorkers(), c.typeLimit(name))
	case apiv1.Termination_TYPE_LIMIT:
		return live > c.typeLimit(name) && c.countIsKnown(members[0])
	case apiv1.Termination_CLUSTER_LIMIT:
		return c.ledger.countAll(isLive) > c.clusterLimit() && c.countIsKnown(members[0])
	case apiv1.Termination_OUTDATED:
		return c.nodeType(name) == nil
	case apiv1.Termination_DRIFTED:
		return slices.ContainsFunc(members, c.drifted)
	}
	return false
}

// countIsKnown says whether a limit may end an instance: an unanswered launch may have started nothing.
func (c *Cluster) countIsKnown(in *instance) bool {
	return in.state == policy.Queued || !c.ledger.hasUnansweredLaunch(in.nodeType) || !c.has(safeguard.CountOnce)
}

// mustWait says whether an instance cannot be ended now, even by an operator.
func (c *Cluster) mustWait(in *instance) bool {
	return in.protected || in.state == policy.Requested || c.now.Before(in.askAgainAt)
}

// mustStay says whether no rule may end an instance now.
func (c *Cluster) mustStay(in *instance) bool {
	return c.mustWait(in) || in.missing() || (policy.Booting(in.state) && c.mayHoldWork(in))
}

// mayDisrupt says whether a cause may drain busy nodes, bringing those that drain to the given number.
func (c *Cluster) mayDisrupt(cause apiv1.Termination_Cause, draining int64) bool {
	config, budget := c.settings.effective, int64(math.MaxInt64)
	switch cause {
	case apiv1.Termination_TYPE_LIMIT, apiv1.Termination_CLUSTER_LIMIT, apiv1.Termination_OUTDATED, apiv1.Termination_RETIRED:
	case apiv1.Termination_DRIFTED:
		if config.GetReplaceDrifted() != apiv1.Config_WITHIN_BUDGET {
			return false
		}
		budget = 1
	default:
		return false
	}
	if config.MaxBusyDraining != nil {
		budget = config.GetMaxBusyDraining()
	}
	return draining <= budget && (cause == apiv1.Termination_RETIRED || c.configHasSettled())
}

// busyDraining counts the nodes that use up the disruption budget.
func (c *Cluster) busyDraining() (n int64) {
	for _, in := range c.ledger.all {
		if policy.Active(in.state) && (in.info.GetDrain().GetForce() || c.lapsedDrain(in).GetDrain().GetForce()) {
			n++
		}
	}
	return n
}

// end takes the first step toward ending a live instance that is not REQUESTED.
func (c *Cluster) end(in *instance, cause apiv1.Termination_Cause, reason string) {
	c.condemn(in, cause, reason)
	switch {
	case in.state == policy.Queued:
		c.move(in, policy.Withdraw)
	case policy.Booting(in.state) || !c.has(safeguard.DrainFirst):
		c.move(in, policy.Stop)
	default:
		c.setDrain(in, !in.idle(), reason)
		c.move(in, policy.AskToStop)
	}
}
