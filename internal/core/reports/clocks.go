package reports

import (
	"time"

	"github.com/tickscale/tickscale/internal/core/warnings"
)

// clocksAgreeWithin is how far the demand's stamps may trail those of the nodes before that delays scaling noticeably.
const clocksAgreeWithin = 15 * time.Second

// warnOfClock names a source whose demand is stamped well before the nodes that arrive with it. Work that has started
// counts as waiting until the demand's clock has caught up, and so hides new work.
func (r *Reports) warnOfClock(w *warnings.List, src *source) {
	now := r.clock.Now()
	if src.demand == nil || !src.demandSeen.fresh(now) {
		return
	}
	var lag time.Duration
	for _, other := range r.sources {
		if other.nodesSeen.fresh(now) {
			lag = max(lag, src.demandSeen.at.Sub(src.demandSeen.asOf)-other.nodesSeen.at.Sub(other.nodesSeen.asOf))
		}
	}
	if lag > clocksAgreeWithin {
		w.Add("clock_behind", src.name, "source %q stamps its demand about %v behind the clock of the nodes' reports, "+
			"so new work may wait that long for a node; set its clock right", src.name, lag.Round(10*time.Second))
	}
}
