package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// A node of an offering teaches its instance type, in every zone and market. What the instance types of a node type
// agree on comes from its image or its commands, and is expected of its untried instance types too. So one wrong
// statement costs a machine or two, and not one for each offering.

// HardwareKey returns the key in a snapshot's type states under which an offering's instance type has its lesson.
func (o Offering) HardwareKey(config *apiv1.Config) string {
	return Offering{o.Type, cmp.Or(o.Listing(config).GetInstanceType(), o.Name)}.String()
}

// Taught is what is stated of one instance type, and what its nodes have shown.
type Taught struct {
	Stated Picture
	Learnt *apiv1.TypeState
}

// leastWitnesses is how many instance types must fall short in the same way before the others are expected to.
const leastWitnesses = 2

// Generalise returns what some instance types agree on, with no time for a retry.
func Generalise(taught []Taught) *apiv1.TypeState {
	statesResource := func(t Taught, name string) bool { return t.Stated.Resources[name] > 0 }
	statesLabel := func(t Taught, key string) bool { _, stated := t.Stated.Labels[key]; return stated }
	extra := agreed(taught, statesResource, func(t Taught) map[string]float64 { return t.Learnt.GetLesson().GetExtraResources() })
	maps.DeleteFunc(extra, func(name string, _ float64) bool { return isHardware(name) })
	absent := agreed(taught, statesLabel, func(t Taught) map[string]bool {
		keys := map[string]bool{}
		for _, key := range t.Learnt.GetLesson().GetAbsentLabels() {
			keys[key] = true
		}
		return keys
	})
	return &apiv1.TypeState{
		ObservedResources: agreed(taught, statesResource, func(t Taught) map[string]float64 { return t.Learnt.GetObservedResources() }),
		Lesson: &apiv1.Lesson{
			ExtraResources: extra, AbsentLabels: slices.Sorted(maps.Keys(absent)),
			Labels: agreed(taught, statesLabel, func(t Taught) map[string]string { return t.Learnt.GetLesson().GetLabels() }),
		},
	}
}

// agreed returns the findings that every instance type which could have shown them has shown alike. One that
// contradicts a statement needs several witnesses.
func agreed[V comparable](taught []Taught, states func(Taught, string) bool, findings func(Taught) map[string]V) map[string]V {
	all, found := map[string]V{}, make([]map[string]V, len(taught))
	for i, t := range taught {
		found[i] = findings(t)
		maps.Copy(all, found[i])
	}
	maps.DeleteFunc(all, func(key string, value V) bool {
		contradicts, witnesses := slices.ContainsFunc(taught, func(t Taught) bool { return states(t, key) }), 0
		for i, t := range taught {
			if shown, has := found[i][key]; has && shown == value {
				witnesses++
			} else if !contradicts || states(t, key) {
				return true
			}
		}
		return contradicts && witnesses < leastWitnesses
	})
	return all
}

func isHardware(resource string) bool {
	return resource == "CPU" || resource == "memory" || resource == ObjectStore || resources.IsDevice(resource) ||
		strings.HasPrefix(resource, acceleratorPrefix)
}

// Learnt returns the observed resources and the lesson of an offering, given the states by key, or nil. The time for a
// retry is the type's, so that its instance types take turns.
func (o Offering) Learnt(config *apiv1.Config, states func(key string) *apiv1.TypeState) *apiv1.TypeState {
	ofType := states(o.Type)
	if o.Name == "" || ofType.GetLesson() == nil {
		return ofType
	}
	if own := states(o.HardwareKey(config)); own.GetLesson() != nil {
		lesson := shallow.Copy(own.GetLesson())
		lesson.RetryAt, lesson.Retries = ofType.GetLesson().GetRetryAt(), ofType.GetLesson().GetRetries()
		return &apiv1.TypeState{ObservedResources: own.GetObservedResources(), Lesson: lesson}
	}
	if len(ofType.GetObservedResources()) == 0 {
		return ofType
	}
	observed, stated := maps.Clone(ofType.GetObservedResources()), o.Resources(config)
	maps.DeleteFunc(observed, func(name string, amount float64) bool { return amount >= stated[name] })
	return &apiv1.TypeState{ObservedResources: observed, Lesson: ofType.GetLesson()}
}
