package cluster

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/safeguard"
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

// typeState is what has been learnt about one node type.
type typeState struct {
	failure                       *apiv1.Failure
	failedAt, restUntil, probedAt time.Time
	failures                      int32
	sizes
}

func typeStateFrom(stored *apiv1.TypeState) *typeState {
	return &typeState{
		failure:   stored.GetFailure(),
		failedAt:  timeOr(stored.GetFailedAt(), time.Time{}),
		restUntil: timeOr(stored.GetRestUntil(), time.Time{}),
		failures:  stored.GetFailures(),
		sizes:     sizes{observed: stored.GetObservedResources()},
	}
}

func (t *typeState) message() *apiv1.TypeState {
	return &apiv1.TypeState{
		Failure: t.failure, FailedAt: stamp(t.failedAt), RestUntil: stamp(t.restUntil),
		Failures: t.failures, ObservedResources: t.observed,
	}
}

func (t *typeState) resting(now time.Time) bool { return t != nil && now.Before(t.restUntil) }

func (t *typeState) score(now time.Time) float64 {
	if t.resting(now) {
		return 0
	}
	step := math.Floor(float64(now.Sub(t.restUntil)) / float64(recovery) * scoreSteps)
	return min(max(step, 1), scoreSteps) / scoreSteps
}

func (t *typeState) clearFailure() { *t = typeState{sizes: t.sizes} }

// blank says whether there is nothing to store or show.
func (t *typeState) blank() bool { return t.failure == nil && len(t.observed) == 0 }

// editType returns a type's state for changing.
func (c *Cluster) editType(name string) *typeState {
	if c.types[name] == nil {
		c.types[name] = &typeState{}
	}
	c.metaChanged()
	return c.types[name]
}

func (c *Cluster) typeStates() map[string]*apiv1.TypeState {
	if len(c.types) == 0 {
		return nil
	}
	states := make(map[string]*apiv1.TypeState, len(c.types))
	for name, t := range c.types {
		if !t.blank() {
			states[name] = t.message()
		}
	}
	return states
}

func (c *Cluster) availability() (scores map[string]float64) {
	for name, t := range c.types {
		if t.failure != nil {
			if scores == nil {
				scores = map[string]float64{}
			}
			scores[name] = t.score(c.now)
		}
	}
	return scores
}

// rest takes a failed instance's type out of use for a while and ends its queue, so that the next plan picks another.
func (c *Cluster) rest(in *instance, cause *apiv1.Failure) {
	if !c.has(safeguard.RestFailedType) || c.nodeType(in.nodeType) == nil || c.drifted(in) {
		return
	}
	t := c.editType(in.nodeType)
	// A batch fails many times over; only a launch begun since the last failure is new evidence.
	if isNew := in.info.GetCreatedAt().AsTime().After(t.failedAt); isNew || !t.resting(c.now) {
		if isNew || t.failures == 0 {
			t.failures++
		}
		rest := min(firstRest<<min(t.failures-1, 10), longestRest)
		if cause.GetClass() == apiv1.Failure_TIMED_OUT {
			rest = max(rest, 3*c.timeoutFor(in))
		}
		t.failure, t.failedAt, t.restUntil = cause, c.now, c.now.Add(rest)
	}
	if traceparent := in.info.GetTraceparent(); traceparent != "" {
		c.SetNews(traceparent) // the fallback belongs to the same scale-up
	}
	if c.ledger.count(in.nodeType, isQueued) == 0 {
		return
	}
	for _, queued := range c.ledger.all {
		if queued.state == policy.Queued && queued.nodeType == in.nodeType {
			c.withdraw(queued, apiv1.Termination_UNNEEDED, "its type is resting: "+cause.GetMessage())
		}
	}
}

// timeoutFor is the time-out that a failed instance ran into.
func (c *Cluster) timeoutFor(in *instance) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // three of them would overflow
	if in.info.GetMachineId() == "" {
		return min(c.settings.timeouts.Request, century/2)
	}
	return min(c.settings.timeouts.Join, century/2)
}

// interrupt records that a node is being taken away. That lowers its type's score without resting it.
func (c *Cluster) interrupt(in *instance, cause *apiv1.Failure) {
	if in.info.GetEndCause() != apiv1.Termination_UNSPECIFIED || c.opts.DryRun {
		return
	}
	c.edit(in).Failure = cause
	c.condemn(in, apiv1.Termination_FAILED, cause.GetMessage())
	c.countFailure(in, cause)
	if cause.GetClass() == apiv1.Failure_INTERRUPTED {
		c.lowerScore(in, cause)
	}
}

// lowerScore makes the type of a lost node less preferred, without resting it.
func (c *Cluster) lowerScore(in *instance, cause *apiv1.Failure) {
	if c.nodeType(in.nodeType) != nil && !c.types[in.nodeType].resting(c.now) && !c.opts.DryRun {
		t := c.editType(in.nodeType)
		t.failure, t.failedAt, t.restUntil = cause, c.now, c.now
	}
}

// recover makes a type fully available once a launch begun after its last failure has joined.
func (c *Cluster) recover(in *instance) {
	if t := c.types[in.nodeType]; t != nil && t.failure != nil && in.info.GetCreatedAt().AsTime().After(t.failedAt) {
		c.editType(in.nodeType).clearFailure()
	}
}

func (c *Cluster) forgetOldFailures() {
	for name, t := range c.types {
		if t.failure != nil && c.now.Sub(t.restUntil) >= recovery && !c.beingTried(name, t) {
			c.editType(name).clearFailure()
		}
		if t.blank() && !t.excused {
			delete(c.types, name)
		}
	}
}

// beingTried says whether a launch begun since a type's last failure has yet to join or fail, which can outlast the recovery.
func (c *Cluster) beingTried(name string, t *typeState) bool {
	return slices.ContainsFunc(c.ledger.all, func(in *instance) bool {
		return in.nodeType == name && policy.Pending(in.state) && !in.adopted() && in.info.GetCreatedAt().AsTime().After(t.failedAt)
	})
}

// probeRestingTypes cuts short the rest of one type a minute for each request that has no other.
func (c *Cluster) probeRestingTypes() {
	for _, unmet := range c.decisions.last.GetPlan().GetUnmet() {
		var longest string
		var lastTried time.Time
		for _, name := range unmet.GetRestingTypes() {
			t := c.types[name]
			if !t.resting(c.now) {
				longest = "" // the decision is out of date
				break
			}
			lastTried = later(lastTried, t.probedAt)
			if longest == "" || t.failedAt.Before(c.types[longest].failedAt) {
				longest = name
			}
		}
		if longest != "" && c.now.Sub(later(lastTried, c.types[longest].failedAt)) >= probeEvery {
			t := c.editType(longest)
			t.restUntil, t.probedAt = c.now, c.now
		}
	}
}

// forgetChangedTypes drops what was learnt about types that now launch something else.
func (c *Cluster) forgetChangedTypes(before, after *apiv1.Config) {
	for name := range c.types {
		was, is := before.GetNodeTypes()[name], after.GetNodeTypes()[name]
		if is == nil || was.GetLaunchDigest() != is.GetLaunchDigest() || !maps.Equal(was.GetResources(), is.GetResources()) {
			delete(c.types, name)
		}
	}
}
