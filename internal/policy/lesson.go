package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// SizeSlack is half the smallest amount, so that rounding never makes a node smaller or larger.
	SizeSlack = 0.00005
	// mostLearnt bounds the unlisted resources, and the unlisted labels, that are kept of one type.
	mostLearnt = 64
)

// RetryAfter is how long a try that costs a machine waits after so many have failed: 4 minutes, then four times as
// long each time, up to a day. So at most five fall in the first day, and one in each day after it.
func RetryAfter(failedTries int32) time.Duration {
	return min(4*time.Minute<<(2*min(max(failedTries, 0), 5)), 24*time.Hour)
}

// Learn returns what is known of a type once one more of its nodes has been seen. The newest node decides whether the
// type is what is stated. The result has only ObservedResources and Lesson, which keeps the timing of retries.
func (p Picture) Learn(known *apiv1.TypeState, node Picture, framework *apiv1.Framework) *apiv1.TypeState {
	old := known.GetLesson()
	learnt := &apiv1.TypeState{Lesson: &apiv1.Lesson{RetryAt: old.GetRetryAt(), Retries: old.GetRetries()}}
	if len(node.Resources) > 0 {
		p.learnResources(learnt, known, node.Resources)
	} else {
		learnt.ObservedResources, learnt.Lesson.ExtraResources = known.GetObservedResources(), old.GetExtraResources()
	}
	p.learnLabels(learnt.Lesson, old, node.Labels, framework.GetListsAllLabels())
	return learnt
}

func (p Picture) learnResources(learnt, known *apiv1.TypeState, total map[string]float64) {
	for name, stated := range p.Resources {
		if size := max(total[name], known.GetObservedResources()[name]); size < stated-SizeSlack {
			learnt.ObservedResources = overlay(learnt.ObservedResources, map[string]float64{name: size})
		}
	}
	extra := map[string]float64{}
	for _, name := range slices.Sorted(maps.Keys(total)) {
		_, isHead := sliceOf(name)
		if isHead || NamesOneNode(name) || total[name] <= p.Resources[name]+SizeSlack || len(extra) == mostLearnt {
			continue
		}
		// Nodes of one type detect slightly different amounts, and only the least can be counted on.
		extra[name] = min(total[name], cmp.Or(known.GetLesson().GetExtraResources()[name], total[name]))
	}
	learnt.Lesson.ExtraResources = overlay(nil, extra)
}

// NamesOneNode says whether a resource, such as node:10.0.0.7, marks one node and is no part of its size.
func NamesOneNode(resource string) bool { return strings.HasPrefix(resource, "node:") }

// labelsOfOneNode lists the labels that are known to differ between the nodes of a type.
var labelsOfOneNode = []string{"ray.io/node-id", "ray.io/tpu-slice-name", sliceHostLabel}

func (p Picture) learnLabels(lesson, old *apiv1.Lesson, labels map[string]string, complete bool) {
	learnt := map[string]string{}
	lesson.VaryingLabels = slices.Clone(old.GetVaryingLabels())
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		value := labels[key]
		stated, isStated := p.Labels[key]
		before, wasSeen := old.GetLabels()[key]
		switch {
		case isStated && value != stated:
			learnt[key] = value
		case isStated || slices.Contains(labelsOfOneNode, key) || slices.Contains(lesson.VaryingLabels, key):
		case len(learnt)+len(lesson.VaryingLabels) >= mostLearnt:
		case wasSeen && before != value:
			lesson.VaryingLabels = append(lesson.VaryingLabels, key)
		default:
			learnt[key] = value
		}
	}
	lesson.Labels = overlay(nil, learnt)
	for _, key := range slices.Sorted(maps.Keys(p.Labels)) {
		if _, has := labels[key]; complete && !has {
			lesson.AbsentLabels = append(lesson.AbsentLabels, key)
		}
	}
}

// TypeStates returns what is known of each type: what the ledger has learnt or, without one, what the nodes show.
func TypeStates(snapshot *apiv1.Snapshot) func(name string) *apiv1.TypeState {
	var fromNodes map[string]*apiv1.TypeState
	if snapshot.GetLedgerId() == "" || snapshot.GetDryRun() {
		fromNodes = learnFromNodes(snapshot)
	}
	return func(name string) *apiv1.TypeState {
		state := snapshot.GetTypeStates()[name]
		if state.GetLesson() != nil || len(state.GetObservedResources()) > 0 {
			return state
		}
		return cmp.Or(fromNodes[name], state)
	}
}

// learnFromNodes returns what the running nodes in a snapshot show of their types, for a snapshot that no ledger has
// taught: a hand-written file, or a dry run's. Without their order, one node that is as stated vouches for its type.
func learnFromNodes(snapshot *apiv1.Snapshot) map[string]*apiv1.TypeState {
	learnt, vouched := map[string]*apiv1.TypeState{}, map[string]bool{}
	for _, node := range snapshot.GetNodes() {
		name := node.GetNodeType()
		spec := snapshot.GetConfig().GetNodeTypes()[name]
		if spec == nil || HasOfferings(spec) || !IsWorker(node) || StateOf(node) != Running || node.GetDrifted() || len(node.GetTotal()) == 0 {
			continue
		}
		stated := Stated(name, spec)
		state := stated.Learn(learnt[name], Picture{node.GetTotal(), node.GetLabels()}, snapshot.GetFramework())
		if short := stated.FallsShort(state); !short || !vouched[name] {
			learnt[name], vouched[name] = state, !short
		}
	}
	return learnt
}
