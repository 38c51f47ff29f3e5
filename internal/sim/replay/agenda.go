package replay

import (
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/policy/schedule"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

const (
	// patience is how long a replay goes on after the last piece of work arrived, started or ended,
	// for work that still waits and for idle nodes. A schedule may take a week to come round.
	patience          = 24 * time.Hour
	schedulePatience  = 8 * 24 * time.Hour
	restingTypeProbed = time.Minute
	planRetried       = 10 * time.Second
)

// agenda is the times at which something may happen without a cause in the present.
type agenda struct {
	now, horizon time.Time
	// first is the earliest of them, or zero.
	first time.Time
	// unfinished says that the replay must not end before one of them.
	unfinished bool
}

// note adds a time, if it is still to come. One that matters keeps the replay going, up to the horizon.
func (a *agenda) note(at time.Time, matters bool) {
	if !at.After(a.now) {
		return
	}
	if a.first.IsZero() || at.Before(a.first) {
		a.first = at
	}
	a.unfinished = a.unfinished || matters && !at.After(a.horizon)
}

func (r *run) agenda() agenda {
	counts := r.world.Counts()
	workWaits := counts.Waiting > 0
	a := agenda{now: r.now, horizon: r.horizon(workWaits)}
	if r.arrived < len(r.scenario.Jobs) {
		a.note(r.scenario.Start.Add(r.scenario.Jobs[r.arrived].Arrival), true)
		a.unfinished = true
	}
	if at, due := r.world.NextEvent(); due {
		a.note(at, false)
		a.unfinished = a.unfinished || counts.Running > 0
	}
	if r.restless {
		a.note(r.now.Add(time.Second), true)
	} else if len(r.plan.GetLaunch())+len(r.plan.GetTerminate()) > 0 {
		a.note(r.now.Add(planRetried), true)
	}
	for _, s := range r.scenario.Stock {
		a.note(r.scenario.Start.Add(s.From), false)
		a.note(r.scenario.Start.Add(s.Until), false)
	}
	a.note(schedule.NextChange(r.config, r.now), workWaits)
	for _, state := range r.snapshot.GetTypeStates() {
		if state.GetFailure() != nil {
			a.note(state.GetRestUntil().AsTime(), workWaits)
			a.note(state.GetFailedAt().AsTime().Add(restingTypeProbed), workWaits)
		}
	}
	if workWaits && slices.ContainsFunc(r.plan.GetUnmet(), func(u *apiv1.Unmet) bool { return u.GetCause() == apiv1.Unmet_UNAVAILABLE }) {
		a.note(r.now.Add(restingTypeProbed), true) // types take turns at being probed
	}
	r.noteNodes(&a, workWaits)
	return a
}

func (r *run) noteNodes(a *agenda, workWaits bool) {
	joinTimeout := policy.TimeoutsOf(r.config).Join
	for _, node := range r.snapshot.GetNodes() {
		switch instance := node.GetInstance(); {
		case instance == nil:
		case node.GetState() == apiv1.Node_QUEUED:
			a.note(r.now.Add(time.Second), workWaits)
		case policy.Booting(node.GetState()):
			a.note(instance.GetStateSince().AsTime().Add(min(joinTimeout, r.scenario.BootTimeOf(node.GetNodeType()))), workWaits || r.boughtForWork(node))
		case node.GetState() == apiv1.Node_STOPPING && instance.GetDrain().GetDeadline() != nil:
			a.note(instance.GetDrain().GetDeadline().AsTime(), true)
		case node.GetState() == apiv1.Node_RUNNING && node.GetIdleSince() != nil:
			// The planner ends a node that is idle for longer than its time-out.
			timeout := min(plan.IdleTimeout(r.config, node.GetNodeType()), maxSpan)
			a.note(node.GetIdleSince().AsTime().Add(timeout+time.Microsecond), workWaits || r.boughtForWork(node))
		}
	}
}

// boughtForWork says whether a node was bought while there was work, rather than by a schedule after it.
func (r *run) boughtForWork(node *apiv1.Node) bool {
	return !node.GetInstance().GetCreatedAt().AsTime().After(r.meter.progressAt)
}

// horizon is when the replay gives up on work that waits, and on idle nodes.
func (r *run) horizon(workWaits bool) time.Time {
	from := r.meter.progressAt
	if !workWaits {
		return from.Add(patience)
	}
	for _, s := range r.scenario.Stock {
		if restocked := r.scenario.Start.Add(s.Until); restocked.After(from) {
			from = restocked
		}
	}
	if len(r.config.GetSchedules()) > 0 {
		return from.Add(schedulePatience)
	}
	return from.Add(patience)
}
