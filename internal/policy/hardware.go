package policy

import (
	"cmp"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// A node of an offering teaches two things. The size of its hardware holds for its instance type, in every zone and
// market. All else comes from the image and the commands, and holds for its whole node type. So one wrong statement
// costs one machine, and not one for each offering.

// HardwareKey returns the key in a snapshot's type states under which the size of an offering's instance type is kept.
func (o Offering) HardwareKey(config *apiv1.Config) string {
	return Offering{o.Type, cmp.Or(o.Listing(config).GetInstanceType(), o.Name)}.String()
}

// SplitHardware parts what is stated of an offering, and what its node has, into the hardware's share and the rest.
// Hardware that the node lacks altogether is the image's fault.
func SplitHardware(stated, node Picture) (hardware, rest [2]Picture) {
	for i, p := range [...]Picture{stated, node} {
		hardware[i].Resources, rest[i] = map[string]float64{}, Picture{map[string]float64{}, p.Labels}
		for name, amount := range p.Resources {
			if isHardware(name) && (node.Resources[name] > 0 || strings.HasPrefix(name, acceleratorPrefix)) {
				hardware[i].Resources[name] = amount
			} else {
				rest[i].Resources[name] = amount
			}
		}
	}
	if len(node.Resources) > 0 {
		rest[1].Resources["node:"] = 1 // an empty list would mean that the node has not told its size
	}
	return hardware, rest
}

func isHardware(resource string) bool {
	return resource == "CPU" || resource == "memory" || resource == ObjectStore || resources.IsDevice(resource) ||
		strings.HasPrefix(resource, acceleratorPrefix)
}

// Learnt returns the observed resources and the lesson of an offering, given the states by key, or nil.
func (o Offering) Learnt(config *apiv1.Config, states func(key string) *apiv1.TypeState) *apiv1.TypeState {
	ofType := states(o.Type)
	if o.Name == "" {
		return ofType
	}
	hardware := states(o.HardwareKey(config))
	a, b := ofType.GetLesson(), hardware.GetLesson()
	if a == nil || b == nil {
		if b != nil {
			return hardware
		}
		return ofType
	}
	later := a
	if a.GetRetryAt() == nil || b.GetRetryAt().AsTime().After(a.GetRetryAt().AsTime()) {
		later = b
	}
	return &apiv1.TypeState{
		ObservedResources: overlay(hardware.GetObservedResources(), ofType.GetObservedResources()),
		Lesson: &apiv1.Lesson{
			ExtraResources: overlay(a.GetExtraResources(), b.GetExtraResources()),
			Labels:         a.GetLabels(), AbsentLabels: a.GetAbsentLabels(), VaryingLabels: a.GetVaryingLabels(),
			RetryAt: later.GetRetryAt(), Retries: later.GetRetries(),
		},
	}
}
