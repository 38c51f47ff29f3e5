// Package backoff remembers what has gone wrong with node types and gangs, so that it is not bought again at once.
//
// Invariant: nothing is written off for good. Every rest and pause ends, by time or by a change to the config.
package backoff

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/dirty"
	"github.com/tickscale/tickscale/internal/core/warnings"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	firstRest = 30 * time.Second
	// longestRest caps the doubling of rests.
	longestRest = 10 * time.Minute
	// recovery is how long a score takes to rise to 1 after a rest.
	recovery = 10 * time.Minute
	// scoreSteps keeps a rising score from changing with every tick.
	scoreSteps = 20
	// probeEvery is how often a resting type is tried for a request that nothing else can serve.
	probeEvery = time.Minute
)

// Types is what has been learnt about the node types.
type Types struct {
	clock  *clock.Clock
	flags  *dirty.Flags
	states map[string]*typeState
}

type typeState struct {
	failure                       *apiv1.Failure
	failedAt, restUntil, probedAt time.Time
	failures                      int32
	sizes
}

// NewTypes resumes from stored states.
func NewTypes(clk *clock.Clock, flags *dirty.Flags, stored map[string]*apiv1.TypeState) *Types {
	ts := &Types{clock: clk, flags: flags, states: map[string]*typeState{}}
	ts.Merge(stored)
	return ts
}

// Merge takes the stored states of the types that nothing is known of.
func (ts *Types) Merge(stored map[string]*apiv1.TypeState) {
	for name, state := range stored {
		if t := ts.states[name]; t == nil || t.blank() {
			*ts.edit(name) = typeState{
				failure:   state.GetFailure(),
				failedAt:  clock.TimeOr(state.GetFailedAt(), time.Time{}),
				restUntil: clock.TimeOr(state.GetRestUntil(), time.Time{}),
				failures:  state.GetFailures(),
				sizes:     sizes{observed: state.GetObservedResources()},
			}
		}
	}
}

func (t *typeState) message() *apiv1.TypeState {
	return &apiv1.TypeState{
		Failure: t.failure, FailedAt: clock.Stamp(t.failedAt), RestUntil: clock.Stamp(t.restUntil),
		Failures: t.failures, ObservedResources: t.observed,
	}
}

func (t *typeState) clearFailure() { *t = typeState{sizes: t.sizes} }

// blank says whether there is nothing to store or show.
func (t *typeState) blank() bool { return t.failure == nil && len(t.observed) == 0 }

func (ts *Types) edit(name string) *typeState {
	if ts.states[name] == nil {
		ts.states[name] = &typeState{}
	}
	ts.flags.Save()
	return ts.states[name]
}

// States returns what is stored and shown.
func (ts *Types) States() map[string]*apiv1.TypeState {
	if len(ts.states) == 0 {
		return nil
	}
	states := make(map[string]*apiv1.TypeState, len(ts.states))
	for name, t := range ts.states {
		if !t.blank() {
			states[name] = t.message()
		}
	}
	return states
}

// Resting says whether a type may not be launched.
func (ts *Types) Resting(name string) bool {
	t := ts.states[name]
	return t != nil && !ts.clock.Reached(t.restUntil)
}

// Availability returns the score of each type that has failed lately: 0 while it rests, and then rising to 1.
func (ts *Types) Availability() (scores map[string]float64) {
	for name, t := range ts.states {
		if t.failure == nil {
			continue
		}
		if scores == nil {
			scores = map[string]float64{}
		}
		if scores[name] = 0; !ts.Resting(name) {
			step := math.Floor(float64(ts.clock.Now().Sub(t.restUntil)) / float64(recovery) * scoreSteps)
			scores[name] = min(max(step, 1), scoreSteps) / scoreSteps
		}
	}
	return scores
}

// Rest takes a type out of use because a launch failed before its node joined. timeout is the one that the launch
// ran into, if it did: a type that fails so slowly rests for three of them.
func (ts *Types) Rest(name string, launchedAt time.Time, cause *apiv1.Failure, timeout time.Duration) {
	const longestTimeout = 50 * 365 * 24 * time.Hour // three longer ones could overflow
	t, now := ts.edit(name), ts.clock.Now()
	// A batch fails many times over; only a launch begun since the last failure is new evidence.
	isNew := launchedAt.After(t.failedAt)
	if !isNew && ts.Resting(name) {
		return
	}
	if isNew || t.failures == 0 {
		t.failures++
	}
	rest := max(min(firstRest<<min(t.failures-1, 10), longestRest), 3*min(timeout, longestTimeout))
	t.failure, t.failedAt, t.restUntil = cause, now, now.Add(rest)
}

// LowerScore makes the type of a lost node less preferred, without resting it.
func (ts *Types) LowerScore(name string, cause *apiv1.Failure) {
	if !ts.Resting(name) {
		t, now := ts.edit(name), ts.clock.Now()
		t.failure, t.failedAt, t.restUntil = cause, now, now
	}
}

// Joined makes a type fully available if the launch that joined began after its last failure.
func (ts *Types) Joined(name string, launchedAt time.Time) {
	if t := ts.states[name]; t != nil && t.failure != nil && launchedAt.After(t.failedAt) {
		ts.edit(name).clearFailure()
	}
}

// ForgetOldFailures drops the failures of types that have recovered. beingTried says whether a launch of a type that
// began after a given time has yet to join or fail, which can outlast the recovery.
func (ts *Types) ForgetOldFailures(beingTried func(name string, since time.Time) bool) {
	for name, t := range ts.states {
		if t.failure != nil && ts.clock.Elapsed(t.restUntil, recovery) && !beingTried(name, t.failedAt) {
			ts.edit(name).clearFailure()
		}
		if t.blank() && !t.smallNodeSeenOnce {
			delete(ts.states, name)
		}
	}
}

// Probe cuts short the rest of one type a minute for each request that has no other.
func (ts *Types) Probe(unmet []*apiv1.Unmet) {
	for _, row := range unmet {
		if name, due := ts.nextProbe(row); due {
			t := ts.edit(name)
			t.restUntil, t.probedAt = ts.clock.Now(), ts.clock.Now()
		}
	}
}

// SetProbeTimers sets the timers for a new plan's unmet requests, without probing.
func (ts *Types) SetProbeTimers(unmet []*apiv1.Unmet) {
	for _, row := range unmet {
		if _, due := ts.nextProbe(row); due {
			ts.clock.Wake(ts.clock.Now().Add(time.Second))
		}
	}
}

// nextProbe returns the longest-rested type that could serve a request, and whether its turn has come.
func (ts *Types) nextProbe(row *apiv1.Unmet) (longest string, due bool) {
	var lastTried time.Time
	for _, name := range row.GetRestingTypes() {
		if !ts.Resting(name) {
			return "", false // the plan is out of date
		}
		t := ts.states[name]
		lastTried = clock.Later(lastTried, t.probedAt)
		if longest == "" || t.failedAt.Before(ts.states[longest].failedAt) {
			longest = name
		}
	}
	return longest, longest != "" && ts.clock.Elapsed(clock.Later(lastTried, ts.states[longest].failedAt), probeEvery)
}

// ForgetChanged drops what was learnt about types that now launch something else.
func (ts *Types) ForgetChanged(before, after *apiv1.Config) {
	for name := range ts.states {
		was, is := before.GetNodeTypes()[name], after.GetNodeTypes()[name]
		if is == nil || was.GetLaunchDigest() != is.GetLaunchDigest() || !maps.Equal(was.GetResources(), is.GetResources()) {
			delete(ts.states, name)
			ts.flags.Save()
		}
	}
}

// Warn adds the warnings about types. queued counts a type's QUEUED instances.
func (ts *Types) Warn(w *warnings.List, config *apiv1.Config, queued func(name string) int64) {
	number := func(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }
	for _, name := range slices.Sorted(maps.Keys(ts.states)) {
		t := ts.states[name]
		if t.failure.GetClass() == apiv1.Failure_CONFIGURATION {
			w.Add("launch_misconfigured", name, "type %s cannot be launched as configured: %s", name, t.failure.GetMessage())
		}
		if n := queued(name); n > 0 && policy.OnTrial(t.message()) {
			w.Add("type_on_trial", name, "type %s is tried one machine or group at a time, and %d stay queued until one joins; "+
				"it last failed because %s", name, n, t.failure.GetMessage())
		}
		for _, resource := range slices.Sorted(maps.Keys(t.observed)) {
			stated := config.GetNodeTypes()[name].GetResources()[resource]
			w.Add("type_smaller", name, "nodes of type %s join with %s %s, not the %s of the config, and are planned so; "+
				"correct the config", name, number(t.observed[resource]), resource, number(stated))
		}
	}
}
