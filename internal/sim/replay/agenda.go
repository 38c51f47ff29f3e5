package replay

import (
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/policy/schedule"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// patience is how long a replay goes on after the last piece of work arrived, started or ended,
	// for work that still waits and for idle nodes. A schedule may take a week to come round.
	patience         = 24 * time.Hour
	schedulePatience = 8 * 24 * time.Hour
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

// await keeps the replay going until a time that others have a timer for, if that matters and is within the horizon.
func (a *agenda) await(until time.Time, matters bool) {
	a.unfinished = a.unfinished || matters && !until.Before(a.now) && !until.After(a.horizon)
}

// agenda gathers the timers. The core and the planner each know their own, so the replay only adds the world's, and
// says what is worth waiting for.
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
	for _, s := range r.scenario.Stock {
		a.note(r.scenario.Start.Add(s.From), false)
		a.note(r.scenario.Start.Add(s.Until), false)
	}
	a.note(r.last.Wake, r.last.Unfinished || workWaits && r.stepper.AwaitsType())
	a.note(schedule.NextChange(r.config, r.now), workWaits)
	r.noteNodes(&a, workWaits)
	return a
}

// noteNodes keeps the replay going while a node that has to do with the work is on its way in or out.
func (r *run) noteNodes(a *agenda, workWaits bool) {
	for _, node := range r.stepper.Snapshot().GetNodes() {
		matters := workWaits || r.boughtForWork(node)
		switch state := node.GetState(); {
		case node.GetInstance() == nil:
		case state == policy.Queued && !policy.AwaitsTrial(r.stepper.Snapshot(), node):
			a.note(r.now.Add(time.Second), workWaits) // upscaling_speed holds it, for a few seconds
		case policy.Booting(state):
			boot := min(policy.TimeoutsOf(r.config).Join, r.scenario.BootTimeOf(node.GetNodeType()))
			a.await(node.GetInstance().GetStateSince().AsTime().Add(boot), matters)
		case state == policy.Stopping && node.GetInstance().GetDrain().GetDeadline() != nil:
			a.await(policy.EndOf(node.GetInstance().GetDrain()), true)
		case state == policy.Running && node.GetIdleSince() != nil:
			timeout := min(policy.IdleTimeout(r.config, node.GetNodeType()), maxSpan)
			a.await(node.GetIdleSince().AsTime().Add(timeout), matters)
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
