package instancemanager

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// The ledger refuses a whole request for one bad field, so whatever comes from a provider is cut to its limits first.
const (
	maxName       = 512
	maxMessage    = 2000
	maxParameters = 8192
	maxNodeTypes  = 10_000
	maxMachines   = 200_000
)

func fits(s string) bool { return len(s) <= maxName && utf8.ValidString(s) }

func validID(id string) bool { return id != "" && fits(id) }

func clip(s string, limit int) string {
	if len(s) > limit {
		s = s[:limit-3] + "..."
	}
	return strings.ToValidUTF8(s, "")
}

func text(s string) string { return clip(s, maxMessage) }

func storable(parameters map[string]string) bool {
	size := 0
	for k, v := range parameters {
		if !utf8.ValidString(k) || !utf8.ValidString(v) {
			return false
		}
		size += len(k) + len(v)
	}
	return size <= maxParameters
}

func repaired(m *apiv1.Machine) *apiv1.Machine {
	fixed := &apiv1.Machine{
		Id: m.GetId(), NodeType: clip(m.GetNodeType(), maxName), Key: clip(m.GetKey(), maxName), Status: m.GetStatus(),
		Address: clip(m.GetAddress(), maxName), Group: clip(m.GetGroup(), maxName), LaunchDigest: clip(m.GetLaunchDigest(), maxName),
		Offering: clip(m.GetOffering(), maxName),
	}
	if m.GetFailure() != nil {
		fixed.Failure = repairedFailure(m.GetFailure())
	}
	return fixed
}

func repairedFailure(f *apiv1.Failure) *apiv1.Failure {
	class := f.GetClass()
	if _, known := apiv1.Failure_Class_name[int32(class)]; !known {
		class = apiv1.Failure_UNKNOWN_OUTCOME
	}
	shared := slices.DeleteFunc(slices.Clone(f.GetSharedWith()), func(name string) bool { return !validID(name) })
	return &apiv1.Failure{Class: class, Message: text(f.GetMessage()), SharedWith: shared[:min(len(shared), maxNodeTypes)]}
}

func failedResult(key string, f *apiv1.Failure) *apiv1.LaunchResult {
	return &apiv1.LaunchResult{Key: key, Outcome: &apiv1.LaunchResult_Failure{Failure: repairedFailure(f)}}
}

// usableMachines drops only what cannot be named: the ledger takes a machine that a list lacks for gone.
func usableMachines(listed []*apiv1.Machine) (usable []*apiv1.Machine, faults []string) {
	usable = make([]*apiv1.Machine, 0, len(listed))
	seen := make(map[string]bool, len(listed))
	for _, m := range listed {
		id := m.GetId()
		switch {
		case !validID(id):
			faults = append(faults, fmt.Sprintf("a machine has the unusable id %q", clip(id, 40)))
		case seen[id]:
			faults = append(faults, fmt.Sprintf("machine %s is listed twice", id))
		case m.GetFailure() == nil && fits(m.GetNodeType()) && fits(m.GetKey()) && fits(m.GetAddress()) &&
			fits(m.GetGroup()) && fits(m.GetLaunchDigest()) && fits(m.GetOffering()):
			usable = append(usable, m)
		default:
			usable = append(usable, repaired(m))
		}
		seen[id] = true
	}
	return usable, faults
}

// firstOf quotes the first of several problems, and counts the rest.
func firstOf(problems []string) string {
	if len(problems) == 1 {
		return problems[0]
	}
	return fmt.Sprintf("%s (and %d more)", problems[0], len(problems)-1)
}
