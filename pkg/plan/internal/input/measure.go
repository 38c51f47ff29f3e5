package input

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// measure finds the room on each host and on a new node of each type, in the terms of the shapes.
func (w *World) measure() {
	if len(w.Shapes) == 0 {
		return
	}
	labels := newLabelMatcher(w.filters)
	for _, t := range w.Types {
		t.Empty = w.emptyNode(t.Resources, labels.passes(nil, t.Spec.GetLabels()))
		w.key = t.Empty.AppendKey(w.key[:0])
		t.Key = string(w.key)
	}
	w.Rooms = make([]*Host, 0, len(w.Hosts))
	for _, h := range w.Hosts {
		if h.IsRoom {
			w.measureHost(h, labels)
			w.Rooms = append(w.Rooms, h)
		}
	}
	slices.SortFunc(w.Rooms, compareRooms)
	w.sizeShapes()
}

// Emptied returns the room that a host would have if nothing ran on it.
func (w *World) Emptied(h *Host) pack.Node { return w.emptyNode(h.Size(), h.Room.Passes) }

func (w *World) emptyNode(total map[string]float64, passes string) pack.Node {
	node := pack.Node{Passes: passes}
	node.Rooms[pack.Work] = w.space.Room(total, nil, nil)
	if w.hasMinimum {
		node.Rooms[pack.Floor] = node.Rooms[pack.Work]
	}
	return node
}

func (w *World) measureHost(h *Host, labels *labelMatcher) {
	var typeLabels map[string]string
	if h.Type != nil {
		h.Room, typeLabels = h.Type.Empty, h.Type.Spec.GetLabels()
	}
	if h.Type == nil || len(h.GetLabels()) > 0 {
		h.Room.Passes = labels.passes(h.GetLabels(), typeLabels)
	}
	if h.Type != nil && len(h.GetTotal())+len(h.GetUsed())+len(h.GetDevices())+len(h.GetGangs()) == 0 {
		return
	}
	h.Room.Rooms[pack.Work] = w.space.Room(h.Size(), h.GetUsed(), h.GetDevices())
	w.excludeSpreadGangs(&h.Room.Rooms[pack.Work], h.GetGangs())
	if w.hasMinimum && len(h.GetTotal()) > 0 {
		h.Room.Rooms[pack.Floor] = w.space.Room(h.Size(), nil, nil)
	}
}

// compareRooms puts busy nodes first and the longest idle last, with the hosts of a group side by side.
func compareRooms(a, b *Host) int {
	if a.Tier != b.Tier {
		return cmp.Compare(a.Tier, b.Tier)
	}
	if a.Spare() != b.Spare() {
		if a.Spare() {
			return 1
		}
		return -1
	}
	if order := cmp.Or(strings.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.Idle, b.Idle)); order != 0 {
		return order
	}
	return strings.Compare(a.GetId(), b.GetId())
}

// sizeShapes gives each shape a size by which the hardest to place can go first.
func (w *World) sizeShapes() {
	if len(w.Shapes) < 2 {
		return
	}
	largest := make([]float64, w.space.Len())
	for _, t := range w.Types {
		room := &t.Empty.Rooms[pack.Work]
		for i := range room.Len() {
			resource, amount := room.At(i)
			largest[resource] = max(largest[resource], float64(amount))
		}
	}
	for _, s := range w.Shapes {
		for _, part := range s.Parts {
			share := 0.0
			for i := range part.Need.Len() {
				resource, amount := part.Need.At(i)
				share = max(share, float64(amount)/max(float64(amount), largest[resource]))
			}
			s.Size += float64(share * float64(part.Count))
		}
	}
}

// labelMatcher says which filters a node passes. Nodes that agree on the labels that filters name share the answer.
type labelMatcher struct {
	filters []filter
	labels  []string
	known   map[string]string
	key     []byte
}

func newLabelMatcher(filters []filter) *labelMatcher {
	if len(filters) == 0 {
		return nil
	}
	m := &labelMatcher{filters: filters, known: map[string]string{}}
	for _, f := range filters {
		for _, selector := range f {
			m.labels = append(m.labels, selector.Labels()...)
		}
	}
	slices.Sort(m.labels)
	m.labels = slices.Compact(m.labels)
	return m
}

// passes returns a bit for each filter, as pack.Node wants it.
func (m *labelMatcher) passes(own, ofType map[string]string) string {
	if m == nil {
		return ""
	}
	m.key = m.key[:0]
	for i, label := range m.labels {
		value, has := own[label]
		if !has {
			value, has = ofType[label]
		}
		if has {
			m.key = append(binary.AppendUvarint(binary.AppendUvarint(m.key, uint64(i)), uint64(len(value))), value...)
		}
	}
	passes, known := m.known[string(m.key)]
	if !known {
		bits := make([]byte, (len(m.filters)+7)/8)
		for i, f := range m.filters {
			if f.matches(own, ofType) {
				bits[i/8] |= 1 << (i % 8)
			}
		}
		passes = string(bits)
		m.known[string(m.key)] = passes
	}
	return passes
}
