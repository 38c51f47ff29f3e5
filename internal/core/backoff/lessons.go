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
	key, stated := offering.HardwareKey(config), policy.Stated(offering.Type, offering.Spec(config))
	learnt := stated.Learn(ts.learnt(key), node, framework)
	short := stated.FallsShort(learnt)
	if offering.Name != "" {
		ts.keep(key, learnt)
		ts.generalise(config, offering.Type, short)
		return
	}
	if lesson := learnt.GetLesson(); short {
		ts.scheduleRetry(lesson)
	} else {
		lesson.RetryAt, lesson.Retries = nil, 0
		// That a type is just as stated is worth keeping only if its size would otherwise be unknown.
		if _, unknown := stated.Hoped(nil, framework); !unknown && proto.Size(lesson) == 0 {
			learnt = nil
		}
	}
	ts.keep(key, learnt)
}

// generalise gives a type what its instance types agree on, and one schedule of retries for all that fall short.
func (ts *Types) generalise(config *apiv1.Config, typeName string, newestFellShort bool) {
	var taught []policy.Taught
	for key, t := range ts.states {
		if offering := ts.names(config).meaning[key]; t.learnt != nil && offering.Type == typeName && offering.Name != "" {
			taught = append(taught, policy.Taught{Stated: policy.Stated(typeName, offering.Spec(config)), Learnt: t.learnt})
		}
	}
	common, old := policy.Generalise(taught), ts.learnt(typeName).GetLesson()
	if newestFellShort || slices.ContainsFunc(taught, func(t policy.Taught) bool { return t.Stated.FallsShort(t.Learnt) }) {
		common.Lesson.RetryAt, common.Lesson.Retries = old.GetRetryAt(), old.GetRetries()
	}
	if newestFellShort {
		ts.scheduleRetry(common.GetLesson())
	}
	ts.keep(typeName, common)
}

// scheduleRetry notes that a node has fallen short.
func (ts *Types) scheduleRetry(lesson *apiv1.Lesson) {
	switch now := ts.clock.Now(); {
	case lesson.GetRetryAt() == nil:
		lesson.RetryAt = clock.Stamp(now.Add(policy.RetryAfter(0)))
	case now.After(lesson.GetRetryAt().AsTime()): // this node was the retry
		lesson.Retries++
		lesson.RetryAt = clock.Stamp(now.Add(policy.RetryAfter(lesson.GetRetries())))
	}
}

func (ts *Types) learnt(key string) *apiv1.TypeState {
	if t := ts.states[key]; t != nil {
		return t.learnt
	}
	return nil
}

func (ts *Types) keep(key string, learnt *apiv1.TypeState) {
	if !proto.Equal(learnt, ts.learnt(key)) {
		ts.edit(key).learnt = learnt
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
