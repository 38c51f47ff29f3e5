package backoff

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/warnings"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Learn lets a node that has just joined teach its type. Otherwise work that needs what the config wrongly states
// would buy one useless node after another, and work that needs what it leaves out would buy none.
func (ts *Types) Learn(config *apiv1.Config, offering policy.Offering, node policy.Picture, framework *apiv1.Framework) {
	stated := policy.Stated(offering.Type, offering.Spec(config))
	if offering.Name == "" {
		ts.learn(offering.Type, stated, node, framework)
		return
	}
	hardware, rest := policy.SplitHardware(stated, node)
	ts.learn(offering.HardwareKey(config), hardware[0], hardware[1], framework)
	ts.learn(offering.Type, rest[0], rest[1], framework)
}

func (ts *Types) learn(name string, stated, node policy.Picture, framework *apiv1.Framework) {
	var known *apiv1.TypeState
	if t := ts.states[name]; t != nil {
		known = t.learnt
	}
	learnt, now := stated.Learn(known, node, framework), ts.clock.Now()
	switch lesson := learnt.GetLesson(); {
	case !stated.FallsShort(learnt):
		lesson.RetryAt, lesson.Retries = nil, 0
		// That a type is just as stated is worth keeping only if its size would otherwise be unknown.
		if _, unknown := stated.Hoped(nil, framework); !unknown && proto.Size(lesson) == 0 {
			learnt = nil
		}
	case lesson.GetRetryAt() == nil:
		lesson.RetryAt = clock.Stamp(now.Add(policy.RetryAfter(0)))
	case now.After(lesson.GetRetryAt().AsTime()): // this node was the retry
		lesson.Retries++
		lesson.RetryAt = clock.Stamp(now.Add(policy.RetryAfter(lesson.GetRetries())))
	}
	if !proto.Equal(learnt, known) {
		ts.edit(name).learnt = learnt
	}
}

// storedLesson returns the part of a stored state that Learn made, or nil.
func storedLesson(state *apiv1.TypeState, now time.Time) *apiv1.TypeState {
	lesson := state.GetLesson()
	if lesson == nil && len(state.GetObservedResources()) == 0 {
		return nil
	}
	// A store from before there were lessons has only the sizes.
	lesson = cmp.Or(lesson, &apiv1.Lesson{RetryAt: clock.Stamp(now.Add(policy.RetryAfter(0)))})
	return &apiv1.TypeState{ObservedResources: state.GetObservedResources(), Lesson: lesson}
}

// warnOfLesson names each way in which a type's nodes fall short of the config.
func warnOfLesson(w *warnings.List, name string, spec *apiv1.NodeType, learnt *apiv1.TypeState) {
	stated, lesson := policy.Stated(name, spec), learnt.GetLesson()
	number := func(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }
	for _, resource := range slices.Sorted(maps.Keys(learnt.GetObservedResources())) {
		w.Add("type_smaller", name, "nodes of type %s join with %s %s, not the %s of the config, and are planned so; "+
			"correct the config", name, number(learnt.GetObservedResources()[resource]), resource, number(stated.Resources[resource]))
	}
	// A label that was only predicted is no fault of the config's.
	for _, key := range slices.Sorted(maps.Keys(spec.GetLabels())) {
		if value, differs := lesson.GetLabels()[key]; differs {
			w.Add("type_mislabelled", name, "nodes of type %s join with the label %s=%s, not the %s of the config, "+
				"and are planned so; correct the config", name, key, value, stated.Labels[key])
		} else if slices.Contains(lesson.GetAbsentLabels(), key) {
			w.Add("type_mislabelled", name, "nodes of type %s join without the label %s of the config, and are planned so; "+
				"correct the config", name, key)
		}
	}
}
