package explain

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/pkg/resources"
)

// mostListed bounds the names in one fact.
const mostListed = 8

// lessons says what a type's own nodes have shown it to be.
func (e *explainer) lessons(name string) (facts []string) {
	state := policy.TypeStates(e.snapshot)(name)
	lesson := state.GetLesson()
	if observed := state.GetObservedResources(); len(observed) > 0 {
		facts = append(facts, "is planned with "+resources.Describe(observed)+", since its nodes joined with less than the config says")
	}
	if extra := lesson.GetExtraResources(); len(extra) > 0 {
		facts = append(facts, "is planned with "+resources.Describe(extra)+", since its nodes joined with more than the config says")
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(lesson.GetLabels())) {
		labels = append(labels, key+"="+lesson.GetLabels()[key])
	}
	if len(labels) > 0 {
		facts = append(facts, "is planned with the labels that its nodes joined with: "+render.List(labels, mostListed))
	}
	if absent := lesson.GetAbsentLabels(); len(absent) > 0 {
		facts = append(facts, "is planned without the labels that its nodes lack: "+render.List(absent, mostListed))
	}
	if at := lesson.GetRetryAt(); at != nil {
		facts = append(facts, "may be tried again from "+at.AsTime().Format(time.RFC3339)+", for work that needs what the config says")
	}
	if misses := e.snapshot.GetTotals().GetTypes()[name].GetMisses(); misses > 0 {
		facts = append(facts, fmt.Sprintf("has had %s lost young or passed over by waiting work", render.Plural(int(misses), "node")))
	}
	return facts
}

// hardwareLessons says what the nodes of a type's offerings have shown of their instance types.
func (e *explainer) hardwareLessons(name string) (facts []string) {
	keys := map[string]bool{}
	for offering := range e.snapshot.GetConfig().GetNodeTypes()[name].GetOfferings() {
		keys[policy.Offering{Type: name, Name: offering}.HardwareKey(e.snapshot.GetConfig())] = true
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if observed := e.snapshot.GetTypeStates()[key].GetObservedResources(); len(observed) > 0 && len(facts) < mostListed {
			facts = append(facts, fmt.Sprintf("plans %s with %s, since its nodes joined with less than was listed", key, resources.Describe(observed)))
		}
	}
	return facts
}
