package input

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Labels that no node has, by which a request that has missed is kept away from nodes and types.
const (
	nodeLabel = "\x00node"
	typeLabel = "\x00type"
	newLabel  = "\x00new" // on a node that is yet to be launched
)

// MayProbe says whether a node of a type with a Hoped room may be launched now, to find out.
func (w *World) MayProbe(t *Offering) bool {
	if t.State.GetLesson() == nil {
		return len(t.State.GetObservedResources()) == 0
	}
	at := t.State.GetLesson().GetRetryAt()
	return at != nil && w.Snapshot.GetTime().AsTime().After(at.AsTime())
}

// measureOffering finds the room on an offering's new nodes.
func (w *World) measureOffering(t *Offering, filters []*pack.Filter) {
	var marks map[string]string
	if w.hasMisses {
		marks = map[string]string{typeLabel: t.Type.Name, newLabel: ""}
	}
	room := func(p policy.Picture) pack.Node {
		return w.emptyNode(p.Resources, w.conditions.labelsOf(marks, p.Labels))
	}
	if w.conditions.listing != nil && t.Listing != nil {
		t.Picture = w.stated(t).Corrected(t.State)
	}
	t.Empty = room(t.Picture)
	w.key = appendKey(w.key[:0], &t.Empty, filters)
	if t.GroupSize > 1 {
		if first, differs := t.FirstHost(t.ID.Spec(w.Config)); differs {
			t.First = new(room(first))
			w.key = appendKey(append(w.key, 0), t.First, filters)
		}
	}
	t.Key = string(w.key)
	if framework := w.Snapshot.GetFramework(); t.State != nil || framework.GetDetectsSize() {
		if hoped, isMore := w.stated(t).Hoped(t.State, framework); isMore {
			t.Hoped = new(room(hoped))
		}
	}
}

// appendKey names a new node's room. Labels that no whole selector tells apart make no difference.
func appendKey(key []byte, node *pack.Node, filters []*pack.Filter) []byte {
	key = node.Rooms[pack.Work].AppendKey(key)
	for i, f := range filters {
		if f.Passes(&node.Labels) {
			key = binary.AppendUvarint(key, uint64(i)+1)
		}
	}
	return key
}

// pictureOf returns what a host is taken to be where its own report is silent, and whether that is its group's first.
func (w *World) pictureOf(h *Host) (p policy.Picture, first bool) {
	if h.Offering.First == nil || len(h.GetTotal()) > 0 {
		return h.Offering.Picture, false
	}
	// Until the first host has joined, one that has not stands for it.
	var standIn *Host
	for _, member := range w.Unit(h) {
		if policy.IsFirstHost(member.GetTotal()) {
			return h.Offering.Picture, false
		}
		if standIn == nil && len(member.GetTotal()) == 0 {
			standIn = member
		}
	}
	if standIn != h {
		return h.Offering.Picture, false
	}
	return h.Offering.FirstHost(h.Offering.ID.Spec(w.Config))
}

// labelsOf returns a host's own labels, and those that count where it has none of its own.
func (w *World) labelsOf(h *Host, p policy.Picture) (own, assumed map[string]string) {
	if own, assumed = h.GetLabels(), p.Labels; len(own) > 0 && w.Snapshot.GetFramework().GetListsAllLabels() {
		assumed = nil
	}
	if w.hasMisses {
		own = map[string]string{nodeLabel: h.GetId(), typeLabel: h.GetNodeType()}
		maps.Copy(own, h.GetLabels())
	}
	return own, assumed
}

// Miss returns what has been tried in vain for the request or its gang, or nil.
func (a *Request) Miss() *apiv1.Miss {
	if a.Gang != nil {
		return a.Gang.GetMiss()
	}
	return a.GetMiss()
}

// withMiss returns the request with constraints that keep it from where it has missed.
func (w *Workload) withMiss(a *Request) *apiv1.Request {
	miss := a.Miss()
	if miss == nil {
		return a.Request
	}
	w.hasMisses = true
	constraints := slices.Clip(a.GetConstraints())
	avoid := func(key string, values ...string) {
		if len(values) > 0 {
			constraints = append(constraints, &apiv1.LabelConstraint{Key: key, Values: values, Negated: true})
		}
	}
	avoid(nodeLabel, append(slices.Clip(miss.GetAvoidNodes()), "")...) // never empty, so its shape is its own
	avoid(typeLabel, miss.GetAvoidTypes()...)
	if miss.GetRetryAt() != nil {
		avoid(newLabel, "")
	}
	return &apiv1.Request{Selector: a.GetSelector(), Constraints: constraints}
}

// Packed is how many of a plain request's pieces are planned. After a miss that is one, until it has started.
func (a *Request) Packed() int64 {
	if a.Miss().GetCount() > 0 {
		return 1
	}
	return a.Wanted
}

// HasMisses says whether any request or gang has missed.
func (w *Workload) HasMisses() bool { return w.hasMisses }
