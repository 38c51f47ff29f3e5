package plan

import (
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/policy/schedule"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// GangHold is how long a gang that waits for a resting type keeps the idle nodes that it would use.
const GangHold = input.GangHold

// NextChange returns the first moment after the snapshot's time at which the clock alone may change its plan: a node
// is idle past its time-out, a gang's hold lapses or a retry falls due, or a schedule begins or ends. It returns the
// zero time if there is no such moment.
func NextChange(snapshot *apiv1.Snapshot) time.Time {
	now, config := snapshot.GetTime().AsTime(), snapshot.GetConfig()
	next := schedule.NextChange(config, now)
	// A deadline takes effect once it has passed, not at the moment itself.
	passes := func(deadline time.Time) {
		if at := deadline.Add(time.Nanosecond); at.After(now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	for _, node := range snapshot.GetNodes() {
		if since := node.GetIdleSince(); since != nil && policy.IsWorker(node) && policy.IsRoom(node) {
			if timeout := policy.OfferingOf(node).IdleTimeout(config); timeout != policy.Never {
				passes(since.AsTime().Add(timeout))
			}
		}
	}
	if at := snapshot.GetConsolidating().GetSearchAt(); at != nil {
		passes(at.AsTime().Add(-time.Nanosecond)) // a search is due at the moment itself
	}
	for _, state := range snapshot.GetTypeStates() {
		if at := state.GetLesson().GetRetryAt(); at != nil {
			passes(at.AsTime())
		}
	}
	for _, gang := range snapshot.GetGangs() {
		if since := gang.GetUnavailableSince(); since != nil {
			passes(since.AsTime().Add(GangHold))
		}
		if at := gang.GetRetryAt(); at != nil {
			passes(at.AsTime())
		}
	}
	return next
}
