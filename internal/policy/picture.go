package policy

import (
	"maps"
	"slices"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Labels that a raylet gives itself.
const (
	nodeGroupLabel   = "ray.io/node-group"
	acceleratorLabel = "ray.io/accelerator-type"
	slicePodLabel    = "ray.io/tpu-pod-type"
	sliceHostLabel   = "ray.io/tpu-worker-id"
)

// acceleratorPrefix begins the name of the resource by which a node tells its model of accelerator.
const acceleratorPrefix = "accelerator_type:"

// Picture is what a new node of a type is expected to be. Its maps may be shared, and must not be changed.
type Picture struct {
	Resources map[string]float64
	Labels    map[string]string
}

// sliceOf returns the TPU slice that a resource such as TPU-v4-16-head stands for. Only a slice's first host has it.
func sliceOf(resource string) (slice string, isHead bool) {
	slice, isTPU := strings.CutPrefix(resource, "TPU-")
	slice, isHead = strings.CutSuffix(slice, "-head")
	return slice, isTPU && isHead
}

// Stated returns the picture that the config gives of a type, with the labels that a raylet gives itself. In a type
// with groups it is that of any host but the first.
func Stated(name string, spec *apiv1.NodeType) Picture {
	p := Picture{Resources: spec.GetResources(), Labels: map[string]string{nodeGroupLabel: name}}
	var telling []string // few resources imply a label
	for resource := range spec.GetResources() {
		if _, isHead := sliceOf(resource); isHead || strings.HasPrefix(resource, acceleratorPrefix) {
			telling = append(telling, resource)
		}
	}
	slices.Sort(telling)
	for _, resource := range telling {
		if model, ok := strings.CutPrefix(resource, acceleratorPrefix); ok {
			p.Labels[acceleratorLabel] = model
		}
		if slice, isHead := sliceOf(resource); isHead {
			if p.Labels[slicePodLabel] = slice; GroupSize(spec) == 1 {
				p.Labels[sliceHostLabel] = "0"
			} else {
				p.Resources = maps.Clone(p.Resources)
				delete(p.Resources, resource)
			}
		}
	}
	maps.Copy(p.Labels, spec.GetLabels())
	return p
}

// FirstHost returns the picture of a group's first host, if that differs from p, which is that of the others.
func (p Picture) FirstHost(spec *apiv1.NodeType) (first Picture, differs bool) {
	if GroupSize(spec) == 1 {
		return p, false
	}
	for resource, amount := range spec.GetResources() {
		if _, isHead := sliceOf(resource); isHead {
			p.Resources, differs = overlay(p.Resources, map[string]float64{resource: amount}), true
			p.Labels = overlay(p.Labels, map[string]string{sliceHostLabel: "0"})
		}
	}
	return p, differs
}

// IsFirstHost says whether a node's resources show it to be the first host of its group.
func IsFirstHost(total map[string]float64) bool {
	for resource := range total {
		if _, isHead := sliceOf(resource); isHead {
			return true
		}
	}
	return false
}

// Corrected returns a stated picture as the type's nodes have shown it to be.
func (p Picture) Corrected(state *apiv1.TypeState) Picture {
	lesson := state.GetLesson()
	p.Resources = overlay(overlay(p.Resources, lesson.GetExtraResources()), state.GetObservedResources())
	p.Labels = overlay(p.Labels, lesson.GetLabels())
	if len(lesson.GetAbsentLabels()) > 0 {
		p.Labels = maps.Clone(p.Labels)
		for _, key := range lesson.GetAbsentLabels() {
			delete(p.Labels, key)
		}
	}
	return p
}

// FallsShort says whether a type's nodes have lacked something of a stated picture.
func (p Picture) FallsShort(state *apiv1.TypeState) bool {
	for key := range state.GetLesson().GetLabels() {
		if _, stated := p.Labels[key]; stated {
			return true
		}
	}
	return len(state.GetObservedResources())+len(state.GetLesson().GetAbsentLabels()) > 0
}

// Hoped returns the most that the next node of a type might turn out to be, if that is more than the corrected
// picture: all that is stated, and plenty of what nobody has stated or seen.
func (p Picture) Hoped(state *apiv1.TypeState, framework *apiv1.Framework) (hoped Picture, isMore bool) {
	if p.FallsShort(state) {
		lesson := state.GetLesson()
		return Picture{overlay(p.Resources, lesson.GetExtraResources()), overlay(lesson.GetLabels(), p.Labels)}, true
	}
	if !framework.GetDetectsSize() || state.GetLesson() != nil {
		return p, false
	}
	const plentyOfBytes, plentyOfUnits = 1 << 46, 1024
	plenty := map[string]float64{"memory": plentyOfBytes, ObjectStore: plentyOfBytes}
	if _, sized := p.Resources["CPU"]; !sized {
		plenty["CPU"], plenty["GPU"] = plentyOfUnits, plentyOfUnits
	}
	hoped = Picture{overlay(plenty, p.Resources), p.Labels}
	return hoped, len(hoped.Resources) > len(p.Resources)
}

// overlay returns base with the entries of over. It changes neither.
func overlay[V any](base, over map[string]V) map[string]V {
	if len(over) == 0 {
		return base
	}
	merged := make(map[string]V, len(base)+len(over))
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}
