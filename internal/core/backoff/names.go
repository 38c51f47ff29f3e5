package backoff

import (
	"maps"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// names says what the keys of the type states stand for under one config.
type names struct {
	config *apiv1.Config
	// meaning has each type, each offering, and for each instance type its first offering.
	meaning map[string]policy.Offering
	// offerings has the names of what may be bought of each type.
	offerings map[string][]string
}

func namesOf(config *apiv1.Config) names {
	n := names{config, map[string]policy.Offering{}, map[string][]string{}}
	for _, offering := range slices.Backward(policy.Offerings(config)) {
		n.meaning[offering.HardwareKey(config)], n.meaning[offering.String()] = offering, offering
		n.offerings[offering.Type] = append(n.offerings[offering.Type], offering.String())
	}
	for name := range config.GetNodeTypes() {
		n.meaning[name] = policy.Offering{Type: name}
		slices.Reverse(n.offerings[name])
	}
	return n
}

// names works them out once for each config.
func (ts *Types) names(config *apiv1.Config) *names {
	if ts.named.config != config {
		ts.named = namesOf(config)
	}
	return &ts.named
}

// spec returns what is stated under a name, or nil. That of an instance type has no labels, which differ by zone.
func (n *names) spec(name string) *apiv1.NodeType {
	offering, known := n.meaning[name]
	if !known {
		return nil
	}
	spec := offering.Spec(n.config)
	if offering.String() != name {
		return &apiv1.NodeType{Resources: spec.GetResources(), LaunchDigest: spec.GetLaunchDigest()}
	}
	return spec
}

// failedTypes lists the types that have an offering with a failure, by name.
func (ts *Types) failedTypes(config *apiv1.Config) []string {
	failed := map[string]bool{}
	for name, t := range ts.states {
		if offering, known := ts.names(config).meaning[name]; known && t.failure != nil {
			failed[offering.Type] = true
		}
	}
	return slices.Sorted(maps.Keys(failed))
}

// RestingTypes lists the types that have an offering at rest, by name.
func (ts *Types) RestingTypes(config *apiv1.Config) []string {
	return slices.DeleteFunc(ts.failedTypes(config), func(name string) bool { return len(ts.RestingOfferings(config, name)) == 0 })
}

// RestingOfferings names the offerings of a type that rest.
func (ts *Types) RestingOfferings(config *apiv1.Config, typeName string) []string {
	return slices.DeleteFunc(slices.Clone(ts.names(config).offerings[typeName]), func(name string) bool { return !ts.Resting(name) })
}
