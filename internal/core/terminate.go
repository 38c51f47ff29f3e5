package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core/ledger"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// terminateClaimLasts outlasts a call to the provider and the recording of its answer.
const terminateClaimLasts = time.Minute

// beginTerminations starts those of a plan's terminations that may begin. It returns how many nodes that makes, and
// why each of the others may not.
func (c *Core) beginTerminations(tick uint64, rows []*apiv1.Termination) (begun int64, refused []*apiv1.Hold) {
	if len(rows) == 0 {
		return 0, nil
	}
	groups, gate, ended := c.ledger.Groups(), c.gate(), map[*instance]bool{}
	for _, row := range rows {
		in := c.ledger.ByID(row.GetId())
		if ended[in] {
			continue // with an earlier member of its group
		}
		hold := apiv1.Hold_OVERTAKEN
		if in != nil && policy.Live(in.State()) {
			unit := groups.Unit(in)
			if c.causeStands(tick, row.GetCause(), unit) {
				hold = c.endIfAllowed(gate, unit, row.GetCause(), row.GetReason())
			}
			for _, member := range unit {
				if hold == apiv1.Hold_UNSPECIFIED {
					ended[member] = true
				}
			}
		}
		if hold != apiv1.Hold_UNSPECIFIED {
			refused = append(refused, &apiv1.Hold{Id: row.GetId(), Reason: hold})
		}
	}
	return int64(len(ended)), refused
}

// causeStands checks a termination's cause against what has happened since its tick.
func (c *Core) causeStands(tick uint64, cause apiv1.Termination_Cause, unit []*instance) bool {
	for _, in := range unit {
		switch {
		case in.ActivityTick > tick && in.State() == policy.Running:
			return false // it was picked for a spell of idleness or work that is over
		case cause == apiv1.Termination_UNNEEDED && in.State() != policy.Queued:
			return false
		}
	}
	config, name := c.settings.Config(), unit[0].Type()
	live := c.ledger.Count(name, policy.Live)
	switch cause {
	case apiv1.Termination_IDLE, apiv1.Termination_UNNEEDED:
		return live-int64(len(unit)) >= policy.MinWorkers(config, name)
	case apiv1.Termination_UNSUITED:
		return policy.HasOfferings(c.settings.Type(name)) // min_workers buys another in its place
	case apiv1.Termination_TYPE_LIMIT:
		return live > policy.MaxWorkers(config, name)
	case apiv1.Termination_CLUSTER_LIMIT:
		return c.ledger.CountAll(policy.Live) > policy.ClusterMaxWorkers(config)
	case apiv1.Termination_OUTDATED:
		return c.settings.Type(name) == nil
	case apiv1.Termination_CONSOLIDATED:
		return roleOf(unit[0]) == apiv1.MovePart_LEAVING // checkMoves has passed it
	case apiv1.Termination_DRIFTED:
		return slices.ContainsFunc(unit, c.drifted)
	}
	return false
}

// gate returns the policy's gate as a snapshot cut now would give it.
func (c *Core) gate() *policy.Gate {
	var relevant []*instance
	for _, in := range c.ledger.All() {
		if in.State() == policy.Requested || in.Info().GetDrain() != nil || in.Unanswered() != nil {
			relevant = append(relevant, in)
		}
	}
	return policy.GateOf(&apiv1.Snapshot{
		Config: c.settings.Config(), ConfigUnsettled: c.settings.Unsettled(), Nodes: c.renderNow(relevant...),
	})
}

// renderNow returns instances as a snapshot cut now would show them.
func (c *Core) renderNow(instances ...*instance) []*apiv1.Node {
	nodes, reportsView := make([]*apiv1.Node, len(instances)), c.evidenceView()
	for i, in := range instances {
		nodes[i] = render(in, c.derive(in, reportsView))
	}
	return nodes
}

// endIfAllowed begins to end a unit, or returns what holds it.
func (c *Core) endIfAllowed(gate *policy.Gate, unit []*instance, cause apiv1.Termination_Cause, reason string) apiv1.Hold_Reason {
	nodes := c.renderNow(unit...)
	hold := gate.Hold(nodes, cause)
	if hold == apiv1.Hold_UNSPECIFIED {
		gate.Begin(nodes)
		c.empty(unit, cause, reason)
	}
	return hold
}

// end takes the first step toward ending a live instance that has passed the gate. A node that has joined is always
// drained first.
func (c *Core) end(in *instance, cause apiv1.Termination_Cause, reason string) {
	c.ledger.SetEndCause(in, cause, reason)
	switch {
	case in.State() == policy.Queued:
		c.move(in, policy.Withdraw)
	case policy.Booting(in.State()):
		c.move(in, policy.Stop)
	default:
		c.setDrain(in, !in.Node.Idle(), reason)
		c.move(in, policy.AskToStop)
	}
}

// endBrokenGroups ends what is left of a group that has lost a member, as soon as none of it is busy.
func (c *Core) endBrokenGroups(groups ledger.Groups, gate func() *policy.Gate) {
	isLost := func(in *instance) bool { return !policy.Pending(in.State()) && !policy.Active(in.State()) }
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		members := groups[name]
		i := slices.IndexFunc(members, isLost)
		if i < 0 {
			continue
		}
		lost, rest := members[i], groups.Unit(members[i])
		if policy.CountBusy(c.renderNow(rest...)) > 0 {
			continue
		}
		for _, in := range rest {
			if gate().Hold(c.renderNow(in), apiv1.Termination_FAILED) == apiv1.Hold_UNSPECIFIED {
				c.end(in, cmp.Or(lost.Info().GetEndCause(), apiv1.Termination_FAILED), "its group has lost "+lost.ID())
			}
		}
	}
}

// releaseMachines hands the machines of stopped instances to the instance-manager.
func (c *Core) releaseMachines(groups ledger.Groups) {
	// Ending one host of a group may end them all.
	holdsUpGroup := func(in *instance) bool {
		return policy.Active(in.State()) || in.State() == policy.Requested || (in.Protected() && policy.Exists(in.State()))
	}
	for _, in := range c.ledger.All() {
		if in.State() == policy.Stopped && !in.Protected() && !slices.ContainsFunc(groups[in.Group()], holdsUpGroup) {
			c.move(in, policy.Terminate)
		}
	}
}

// deservesReprieve says whether an instance that was given up without a forced drain has a live node after all, and
// a machine that the provider has not agreed to end.
func deservesReprieve(in *instance) bool {
	return policy.Down(in.State()) && in.Info().GetTerminateSentTick() == 0 && !in.MachineEnding &&
		!in.Info().GetDrain().GetForce() && in.Node.Alive() && !in.Node.Draining()
}

// canCancelTermination says whether such an instance may go back to work: no call to end it can be under way.
func (c *Core) canCancelTermination(in *instance) bool {
	return deservesReprieve(in) && c.clock.Elapsed(in.TerminateClaimedAt, terminateClaimLasts)
}

// claimTerminate comes before a call that ends machines. From then on the instances cannot go back to work, so the
// call cannot end one that the ledger calls RUNNING.
func (c *Core) claimTerminate(step *internalv1.ClaimTerminate, reply *Reply) error {
	if err := c.mayAct(); err != nil {
		return err
	}
	for _, id := range step.GetInstanceIds() {
		switch in := c.ledger.ByID(id); {
		case in != nil && policy.Ended(in.State()):
		case in == nil || in.State() != policy.Terminating || deservesReprieve(in):
			reply.Spared = append(reply.Spared, id)
		default:
			in.TerminateClaimedAt = c.clock.Now()
		}
	}
	return nil
}

func (c *Core) terminateSent(step *internalv1.TerminateSent) {
	for _, id := range step.GetInstanceIds() {
		in := c.ledger.ByID(id)
		if in != nil && in.State() == policy.Terminating && in.Info().GetTerminateSentTick() == 0 {
			c.ledger.Edit(in).TerminateSentTick = c.clock.NextTick()
		}
	}
}
