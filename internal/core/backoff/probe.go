package backoff

import (
	"cmp"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
)

// probeEvery is how often a resting type is tried for a need that nothing else can serve.
const probeEvery = time.Minute

// Probe cuts short the rest of one type a minute for each need, and notes when each type's turn falls. A need is
// given as the resting types that could serve it.
func (ts *Types) Probe(needs [][]string) {
	for _, t := range ts.states {
		t.nextTryAt = time.Time{}
	}
	for _, names := range needs {
		queue, first := ts.turns(names)
		if len(queue) > 0 && ts.clock.Reached(first) {
			t := ts.edit(queue[0])
			t.restUntil, t.probedAt, t.nextTryAt = ts.clock.Now(), ts.clock.Now(), time.Time{}
			continue
		}
		for i, name := range queue {
			t, turn := ts.states[name], first.Add(time.Duration(i)*probeEvery)
			turn = clock.Later(turn, t.probeFrom())
			if turn.Before(cmp.Or(t.nextTryAt, t.restUntil)) {
				t.nextTryAt = turn
			}
		}
	}
}

// SetProbeTimers sets the timers for a new plan's needs, without probing.
func (ts *Types) SetProbeTimers(needs [][]string) {
	for _, names := range needs {
		if queue, first := ts.turns(names); len(queue) > 0 && ts.clock.Reached(first) {
			ts.clock.Wake(ts.clock.Now().Add(time.Second))
		}
	}
}

// turns orders a need's types by how long they have rested, and returns when the first may be tried.
func (ts *Types) turns(names []string) (queue []string, first time.Time) {
	var lastTried time.Time
	for _, name := range names {
		if !ts.Resting(name) {
			return nil, first // the plan is out of date
		}
		lastTried = clock.Later(lastTried, ts.states[name].probedAt)
	}
	if len(names) == 0 {
		return nil, first
	}
	queue = slices.Clone(names)
	slices.SortStableFunc(queue, func(a, b string) int {
		x, y := ts.states[a], ts.states[b]
		return cmp.Or(x.probeFrom().Compare(y.probeFrom()), x.restUntil.Compare(y.restUntil))
	})
	return queue, clock.Later(lastTried.Add(probeEvery), ts.states[queue[0]].probeFrom())
}

func (t *typeState) probeFrom() time.Time { return t.failedAt.Add(max(probeEvery, t.leastRest())) }
