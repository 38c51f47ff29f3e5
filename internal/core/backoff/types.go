// Package backoff remembers what has gone wrong with node types and gangs, so that it is not bought again at once.
//
// Invariant: nothing is written off for good. Every rest and pause ends, by time or by a change to the config.
package backoff

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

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
	// promptTries is how many wasted tries in a row are followed by no more than an ordinary rest.
	promptTries = 2
)

// Types is what has been learnt about the node types. A name is that of an offering, as policy.Offering spells it, or
// a key under which a lesson is kept.
type Types struct {
	clock  *clock.Clock
	flags  *dirty.Flags
	states map[string]*typeState
	named  names
}

type typeState struct {
	failure                       *apiv1.Failure
	failedAt, restUntil, probedAt time.Time
	failures                      int32
	wasted                        int32     // tries in a row that were paid for in vain
	wastedAt                      time.Time // when the last of them was counted
	diedYoung                     bool      // a node was lost soon after it joined, and none has lasted since
	byHearsay                     bool      // the failure was another type's
	siblingOf                     string    // the type, if the failure was a wasted machine of another of its instance types
	nextTryAt                     time.Time
	learnt                        *apiv1.TypeState // its observed resources and lesson; replaced, never modified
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
				wasted:    state.GetWastedTries(),
				wastedAt:  clock.TimeOr(state.GetFailedAt(), time.Time{}),
				diedYoung: state.GetDiedYoung(),
				byHearsay: state.GetByHearsay(),
				siblingOf: state.GetSiblingOf(),
				learnt:    storedLesson(state, ts.clock.Now()),
			}
		}
	}
}

func (t *typeState) message() *apiv1.TypeState {
	return &apiv1.TypeState{
		Failure: t.failure, FailedAt: clock.Stamp(t.failedAt), RestUntil: clock.Stamp(t.restUntil),
		Failures: t.failures, WastedTries: t.wasted, DiedYoung: t.diedYoung, NextTryAt: clock.Stamp(t.nextTryAt),
		ObservedResources: t.learnt.GetObservedResources(), Lesson: t.learnt.GetLesson(), ByHearsay: t.byHearsay, SiblingOf: t.siblingOf,
	}
}

func (t *typeState) clearFailure() { *t = typeState{learnt: t.learnt} }

// blank says whether there is nothing to store or show.
func (t *typeState) blank() bool { return t.failure == nil && t.learnt == nil }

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

// Availability returns the score of each offering that has failed lately: 0 while it rests, and then rising to 1.
// A type whose offerings have all failed gets the best of their scores.
func (ts *Types) Availability(config *apiv1.Config) (scores map[string]float64) {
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
	for _, name := range ts.failedTypes(config) {
		best := 0.0
		for _, key := range ts.names(config).offerings[name] {
			score, failed := scores[key]
			if !failed {
				score = 1
			}
			best = max(best, score)
		}
		if best < 1 {
			scores[name] = best
		}
	}
	return scores
}

// Try is a launch that came to nothing.
type Try struct {
	LaunchedAt time.Time
	Cause      *apiv1.Failure
	// Timeout is the one that it ran into, if it did. A type that fails so slowly rests for three of them.
	Timeout time.Duration
	// HadMachine says that a machine was started, and Joined that its node had come too.
	HadMachine, Joined bool
}

// wasted says whether the try was paid for, and says something against the next.
func (try Try) wasted() bool { return try.HadMachine && !policy.LacksCapacity(try.Cause.GetClass()) }

// Fail takes an offering out of use because a launch gave no node, or one that was soon lost. It also rests the
// others that are likely to fail in the same way.
func (ts *Types) Fail(config *apiv1.Config, offering policy.Offering, try Try) {
	ts.rest(offering.String(), try)
	if offering.Name != "" && try.wasted() && try.Cause.GetClass() != apiv1.Failure_INTERRUPTED {
		ts.shareWaste(config, offering, try)
	}
	if !try.Joined {
		ts.shareRefusal(config, offering, try.Cause)
	}
}

func (ts *Types) rest(name string, try Try) {
	const longestTimeout = 50 * 365 * 24 * time.Hour // three longer ones could overflow
	t, now := ts.edit(name), ts.clock.Now()
	t.diedYoung, t.siblingOf = t.diedYoung || try.Joined, ""
	// A batch fails many times over; only a launch begun since the last failure is new evidence.
	isNew := try.LaunchedAt.After(t.failedAt)
	isNewWaste := try.LaunchedAt.After(t.wastedAt) && try.wasted()
	if isNewWaste {
		t.wasted, t.wastedAt = t.wasted+1, now
	}
	if try.Joined && t.wasted == 1 { // one such loss may be bad luck
		ts.LowerScore(name, try.Cause)
		return
	}
	if !isNew && !isNewWaste && ts.Resting(name) && !t.byHearsay {
		return
	}
	if isNew || t.failures == 0 {
		t.failures++
	}
	t.failure, t.byHearsay = &apiv1.Failure{Class: try.Cause.GetClass(), Message: try.Cause.GetMessage()}, false
	rest := max(min(firstRest<<min(t.failures-1, 10), longestRest), 3*min(try.Timeout, longestTimeout))
	t.failedAt, t.restUntil = now, now.Add(max(rest, t.leastRest()))
}

// leastRest is the part of a rest that no probe may cut short. It grows fast once several tries have been paid for in
// vain, which bounds the machines that a broken type can cost.
func (t *typeState) leastRest() time.Duration {
	if t.wasted <= promptTries || policy.LacksCapacity(t.failure.GetClass()) {
		return 0
	}
	return policy.RetryAfter(t.wasted - promptTries - 1)
}

// RetrySoon cuts short the long waits that follow wasted machines, for an operator who has mended their cause.
func (ts *Types) RetrySoon() {
	now := ts.clock.Now()
	for name, t := range ts.states {
		if t.wasted > promptTries {
			ts.edit(name).wasted = promptTries
			t.restUntil = slices.MinFunc([]time.Time{t.restUntil, now.Add(longestRest)}, time.Time.Compare)
		}
		if t.learnt.GetLesson().GetRetryAt().AsTime().After(now) {
			ts.edit(name).learnt = proto.CloneOf(t.learnt)
			t.learnt.Lesson.RetryAt, t.learnt.Lesson.Retries = clock.Stamp(now), 0
		}
	}
}

// Lasted makes a type whose nodes died young fully available, since one has now outlived its youth.
func (ts *Types) Lasted(offering policy.Offering) {
	ts.clear(offering, func(t *typeState) bool { return t.diedYoung })
}

// clear forgets the failure of an offering that has done better, and those that its type's others only took from a sibling.
func (ts *Types) clear(offering policy.Offering, disproved func(*typeState) bool) {
	own := offering.String()
	if t := ts.states[own]; t != nil && disproved(t) {
		ts.edit(own).clearFailure()
	}
	if offering.Name == "" {
		return
	}
	for name, t := range ts.states {
		if t.siblingOf == offering.Type && disproved(t) {
			ts.edit(name).clearFailure()
		}
	}
}

// LowerScore makes the type of a lost node less preferred, without resting it.
func (ts *Types) LowerScore(name string, cause *apiv1.Failure) {
	if t := ts.states[name]; !ts.Resting(name) && (t == nil || t.wasted <= 1) {
		t, now := ts.edit(name), ts.clock.Now()
		t.failure, t.failedAt, t.restUntil = cause, now, now
	}
}

// Joined makes a type fully available if the launch that joined began after its last failure.
func (ts *Types) Joined(offering policy.Offering, launchedAt time.Time) {
	ts.clear(offering, func(t *typeState) bool { return t.failure != nil && !t.diedYoung && launchedAt.After(t.failedAt) })
}

// Tries picks some launches: those of an offering, or of any of its type, that began after a time.
type Tries struct {
	Offering  policy.Offering
	WholeType bool
	Since     time.Time
}

// ForgetOldFailures drops the failures of offerings that have recovered. underWay says whether one of some launches has
// yet to join or fail, which can outlast the recovery. A wasted machine is remembered through any try of its type.
func (ts *Types) ForgetOldFailures(config *apiv1.Config, underWay func(Tries) bool) {
	known := map[Tries]bool{}
	beingTried := func(name string, t *typeState) bool {
		tries := Tries{Offering: ts.names(config).meaning[name], WholeType: t.wasted > 0, Since: t.failedAt}
		if tries.WholeType {
			tries.Offering.Name = ""
		}
		if _, asked := known[tries]; !asked {
			known[tries] = underWay(tries)
		}
		return known[tries]
	}
	for name, t := range ts.states {
		if t.failure != nil && ts.clock.Elapsed(t.restUntil, recovery) && !beingTried(name, t) {
			ts.edit(name).clearFailure()
		}
		if t.blank() {
			delete(ts.states, name)
		}
	}
}

// ForgetChanged drops what was learnt about offerings that now launch something else.
func (ts *Types) ForgetChanged(before, after *apiv1.Config) {
	if len(ts.states) == 0 {
		return
	}
	old := namesOf(before)
	for name := range ts.states {
		was, is := old.spec(name), ts.names(after).spec(name)
		if is == nil || was.GetLaunchDigest() != is.GetLaunchDigest() || !maps.Equal(was.GetResources(), is.GetResources()) ||
			!maps.Equal(was.GetLabels(), is.GetLabels()) || policy.HasOfferings(was) != policy.HasOfferings(is) {
			delete(ts.states, name)
			ts.flags.Save()
		}
	}
	ts.passOnWaste(&old, ts.names(after))
}

// Warn adds the warnings about types, each kind once for a type. queued counts an offering's QUEUED instances.
func (ts *Types) Warn(w *warnings.List, config *apiv1.Config, queued func(policy.Offering) int64) {
	warned := map[[2]string]bool{}
	for _, name := range slices.Sorted(maps.Keys(ts.states)) {
		t, offering := ts.states[name], ts.names(config).meaning[name]
		subject := cmp.Or(offering.Type, name)
		warn := func(code, format string, args ...any) {
			if key := [2]string{code, subject}; !warned[key] {
				warned[key] = true
				w.Add(code, subject, format, args...)
			}
		}
		if t.failure.GetClass() == apiv1.Failure_CONFIGURATION && (offering.Name == "" || !t.byHearsay && t.siblingOf == "") {
			warn("launch_misconfigured", "type %s cannot be launched as configured: %s", name, t.failure.GetMessage())
		}
		if n := queued(offering); n > 0 && policy.OnTrial(t.message()) {
			warn("type_on_trial", "type %s is tried one machine or group at a time, and %d stay queued until one joins; "+
				"it last failed because %s", name, n, t.failure.GetMessage())
		}
		if t.diedYoung && t.siblingOf == "" && policy.LostYoung(t.message()) {
			warn("type_short_lived", "a node of type %s was lost soon after it joined, and none has lasted since: %s",
				name, t.failure.GetMessage())
		}
		if spec := offering.Spec(config); t.learnt != nil && !policy.HasOfferings(spec) { // its instance types warn instead
			warnOfLesson(w, name, spec, t.learnt)
		}
	}
}
