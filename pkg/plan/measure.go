package plan

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// measure finds the room on each node that stays and on a new node of each type, in the terms of the shapes.
func (p *planner) measure() {
	if len(p.shapes) == 0 {
		return
	}
	labels := newLabelMatcher(p.filters)
	for _, t := range p.types {
		t.node = p.emptyNode(t.resources, labels.passes(nil, t.spec.GetLabels()))
		p.key = t.node.AppendKey(p.key[:0])
		t.key = string(p.key)
	}
	p.rooms = make([]*host, 0, len(p.hosts))
	for _, h := range p.hosts {
		if !h.ended {
			p.measureHost(h, labels)
			p.rooms = append(p.rooms, h)
		}
	}
	slices.SortFunc(p.rooms, compareRooms)
	p.sizeShapes()
}

func (p *planner) emptyNode(total map[string]float64, passes string) pack.Node {
	node := pack.Node{Passes: passes}
	node.Rooms[pack.Work] = p.space.Room(total, nil, nil)
	if p.floors {
		node.Rooms[pack.Floor] = node.Rooms[pack.Work]
	}
	return node
}

func (p *planner) measureHost(h *host, labels *labelMatcher) {
	var typeLabels map[string]string
	if h.kind != nil {
		h.node, typeLabels = h.kind.node, h.kind.spec.GetLabels()
	}
	if h.kind == nil || len(h.GetLabels()) > 0 {
		h.node.Passes = labels.passes(h.GetLabels(), typeLabels)
	}
	if h.kind != nil && len(h.GetTotal())+len(h.GetUsed())+len(h.GetDevices())+len(h.GetGangs()) == 0 {
		return
	}
	h.node.Rooms[pack.Work] = p.space.Room(h.total(), h.GetUsed(), h.GetDevices())
	p.excludeSpreadGangs(&h.node.Rooms[pack.Work], h.GetGangs())
	if p.floors && len(h.GetTotal()) > 0 {
		h.node.Rooms[pack.Floor] = p.space.Room(h.total(), nil, nil)
	}
}

// compareRooms puts busy nodes first and the longest idle last, with the hosts of a group side by side.
func compareRooms(a, b *host) int {
	if a.tier != b.tier {
		return cmp.Compare(a.tier, b.tier)
	}
	if a.spare() != b.spare() {
		if a.spare() {
			return 1
		}
		return -1
	}
	if order := cmp.Or(strings.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.idle, b.idle)); order != 0 {
		return order
	}
	return strings.Compare(a.GetId(), b.GetId())
}

// sizeShapes gives each shape a size by which the hardest to place can go first.
func (p *planner) sizeShapes() {
	if len(p.shapes) < 2 {
		return
	}
	largest := make([]float64, p.space.Len())
	for _, t := range p.types {
		room := &t.node.Rooms[pack.Work]
		for i := range room.Len() {
			resource, amount := room.At(i)
			largest[resource] = max(largest[resource], float64(amount))
		}
	}
	for _, s := range p.shapes {
		for _, part := range s.needs {
			share := 0.0
			for i := range part.Need.Len() {
				resource, amount := part.Need.At(i)
				share = max(share, float64(amount)/max(float64(amount), largest[resource]))
			}
			s.size += float64(share * float64(part.Count))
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
