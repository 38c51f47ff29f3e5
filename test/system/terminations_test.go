package system

import (
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// unseen is how long a node can have joined without a fresh report showing it.
const unseen = longestPartialView + longestDelay + staleAfter + longestWrite

// checkTermination checks a machine as the cloud is asked to end it.
func (j *judge) checkTermination(m *simworld.Machine) {
	j.checkPause(m, "ended")
	in := j.byMachine[m.ID]
	if in == nil || in.doomed == nil {
		j.fail(sparesWork, "%s was ended, and the ledger had never given it up", m.ID)
		return
	}
	// No order of calls can spare a node that joins while the call to end its machine is on its way.
	raced := in.doomed.GetJoinedAt() == nil && m.JoinsAt.After(in.doomedAt.Add(-unseen))
	deadline := in.doomed.GetDrain().GetDeadline()
	overdue := deadline != nil && !time.Now().Before(deadline.AsTime())
	switch {
	case raced:
	case in.GetProtected():
		j.fail(obeys, "%s was ended while protected", m.ID)
	case m.Phase == simworld.Alive && !overdue:
		j.fail(sparesWork, "%s was ended with no drain (busy: %v)", m.ID, m.Busy())
	case m.Phase == simworld.Draining && !overdue:
		j.fail(sparesWork, "%s was ended before its drain's deadline", m.ID)
	}
}

// checkDrain checks a node as it agrees to stop.
func (j *judge) checkDrain(m *simworld.Machine) {
	if j.onNotice[m.ID] {
		return
	}
	// A drain that was asked for before the protection, and got no answer, may still be on its way.
	if in := j.owner(m); in != nil && in.GetProtected() && time.Since(in.askedAt) > inFlight {
		j.fail(obeys, "%s was drained while protected", m.ID)
	}
	if j.settings.budget == 0 || !m.Busy() {
		return
	}
	draining := 0
	for _, other := range j.world.Machines() {
		if in := j.owner(other); other.Phase == simworld.Draining && !j.onNotice[other.ID] && in != nil && !doomed(in.GetState()) {
			draining++
		}
	}
	if draining > j.settings.budget {
		j.fail(obeys, "%d busy nodes drain, and the budget is %d", draining, j.settings.budget)
	}
}

// checkForce lets only a settled limit, a removed type, drift or an operator drain a busy node.
func (j *judge) checkForce(transitions []transition) {
	for _, t := range transitions {
		drain := t.GetInstance().GetDrain()
		if !drain.GetForce() || j.drains[drain.GetId()] {
			continue
		}
		j.drains[drain.GetId()] = true
		if j.retired[t.GetInstance().GetMachineId()] || j.retired[t.GetGroup()] {
			continue
		}
		if age := time.Since(j.configs[len(j.configs)-1].at); age < configSettles-longestWrite {
			j.fail(sparesWork, "%s is drained by force under a config %v old", t.GetId(), age)
		}
		if !j.mustGo(t, transitions) {
			j.fail(sparesWork, "%s is drained by force, and no limit calls for it", t.GetId())
		}
	}
}

func (j *judge) mustGo(t transition, together []transition) bool {
	r := j.rules()
	digest := t.GetInstance().GetLaunchDigest()
	if r.GetReplaceDrifted() == apiv1.Config_WITHIN_BUDGET && digest != r.GetNodeTypes()[t.GetNodeType()].GetLaunchDigest() {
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
