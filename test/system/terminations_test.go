package system

import (
	"cmp"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// longestUnseen is how long a node can have joined without a fresh report showing it.
const longestUnseen = longestPartialView + longestDelay + staleAfter + longestWrite

// checkTermination checks a machine as the cloud is asked to end it.
func (j *judge) checkTermination(m *simworld.Machine) {
	j.checkPause(m, "ended")
	in := j.byMachine[m.ID]
	if in == nil || in.givenUp == nil || counts(in.GetState()) {
		j.fail(sparesWork, "%s was ended, and the ledger has not given it up", m.ID)
		return
	}
	deadline := in.givenUp.GetDrain().GetDeadline()
	overdue := deadline != nil && !time.Now().Before(deadline.AsTime())
	switch {
	case in.GetProtected():
		j.fail(obeys, "%s was ended while protected", m.ID)
	case m.Phase == simworld.Booting || m.Phase == simworld.Dead || overdue:
	case in.givenUp.GetJoinedAt() == nil && j.couldNotHaveSeenJoin(in, m):
	default:
		j.fail(sparesWork, "%s was ended while %s, before any deadline (busy: %v)", m.ID, m.Phase, m.Busy())
	}
}

func (j *judge) couldNotHaveSeenJoin(in *record, m *simworld.Machine) bool {
	unseen := cmp.Or(in.endClaimedAt, time.Now()).Sub(m.JoinsAt)
	if unseen < promptly {
		return j.allows(joinedTooLate, ever)
	}
	return unseen <= longestUnseen && j.allows(joinedUnseen, time.Since(m.JoinsAt)+longestDelay)
}

// noteClaims is told of each Transition as a leader gets it.
func (r *run) noteClaims(req *internalv1.TransitionRequest) {
	r.sim.Do(func(_ *simworld.World, now time.Time) {
		for _, step := range req.GetSteps() {
			for _, id := range step.GetClaimTerminate().GetInstanceIds() {
				if in := r.judge.instances[id]; in != nil && in.endClaimedAt.IsZero() {
					in.endClaimedAt = now
				}
			}
		}
	})
}

// checkDrain checks a node as it agrees to stop.
func (j *judge) checkDrain(m *simworld.Machine) {
	if j.onNotice[m.ID] {
		return
	}
	// A drain that was asked for before the protection, and got no answer, may still be on its way.
	if in := j.owner(m); in != nil && in.GetProtected() && !j.wasInFlight(in.askedAt) {
		j.fail(obeys, "%s was drained while protected", m.ID)
	}
	if j.settings.budget == 0 || !m.Busy() {
		return
	}
	draining := 0
	for _, other := range j.world.Machines() {
		if in := j.owner(other); other.Phase == simworld.Draining && !j.onNotice[other.ID] && in != nil && !isGivenUp(in.GetState()) {
			draining++
		}
	}
	if draining > j.settings.budget {
		j.fail(obeys, "%d busy nodes drain, and the budget is %d", draining, j.settings.budget)
	}
}

// checkForce lets only a settled limit, a removed type, drift, a move or an operator drain a busy node.
func (j *judge) checkForce(transitions []transition) {
	for _, t := range transitions {
		drain := t.GetInstance().GetDrain()
		if !drain.GetForce() || j.drains[drain.GetId()] {
			continue
		}
		j.drains[drain.GetId()], t.forcedAt = true, append(t.forcedAt, time.Now())
		if j.retired[t.GetInstance().GetMachineId()] || j.retired[t.GetGroup()] {
			continue
		}
		if t.GetInstance().GetEndCause() == apiv1.Termination_CONSOLIDATED {
			j.checkMoveDrain(t)
			continue
		}
		if age := time.Since(j.editedAt); age < configSettles-longestWrite {
			j.fail(sparesWork, "%s is drained by force under a config %v old", t.GetId(), age)
		}
		if !j.mustGo(t, transitions) {
			j.fail(sparesWork, "%s is drained by force, and no limit calls for it", t.GetId())
		}
	}
}

func (j *judge) mustGo(t transition, together []transition) bool {
	r := j.rules()
	if r.GetReplaceDrifted() == apiv1.Config_WITHIN_BUDGET && t.driftedFrom(r) {
		return true
	}
	// The cluster must have been over a limit before this write.
	ofType, workers := 0, 0
	count := func(in *record) {
		workers++
		if in.GetNodeType() == t.GetNodeType() {
			ofType++
		}
	}
	for _, in := range j.instances {
		if isRoom(in.GetState()) {
			count(in)
		}
	}
	for _, other := range together {
		if !isRoom(other.GetState()) && isRoom(other.was.GetState()) {
			count(other.record)
		}
	}
	return ofType > r.maxOf(t.GetNodeType()) || workers > int(r.GetMaxWorkers())
}
