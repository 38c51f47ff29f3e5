package input

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// measure finds the room on each host and on a new node of each type, in the terms of the shapes.
func (w *World) measure() {
	if len(w.Shapes) == 0 {
		return
	}
	var filters []*pack.Filter // each once
	seen := map[string]bool{}
	for _, s := range w.Shapes {
		if w.key = s.Piece.Filter().AppendKey(w.key[:0]); !seen[string(w.key)] {
			seen[string(w.key)], filters = true, append(filters, s.Piece.Filter())
		}
	}
	for _, t := range w.Offerings {
		w.measureOffering(t, filters)
	}
	w.Rooms = make([]*Host, 0, len(w.Hosts))
	for _, h := range w.Hosts {
		if h.IsRoom {
			w.measureHost(h)
			w.Rooms = append(w.Rooms, h)
		}
	}
	slices.SortFunc(w.Rooms, compareRooms)
	w.sizeShapes()
}

// NoRoom returns the room of a node that can take nothing.
func (w *World) NoRoom() pack.Node { return w.emptyNode(nil, pack.Labels{}) }

// Emptied returns the room that a host would have if nothing ran on it.
func (w *World) Emptied(h *Host) pack.Node {
	if h.Offering != nil && len(h.GetTotal()) == 0 {
		return pack.Node{Rooms: h.Offering.Empty.Rooms, Labels: h.Room.Labels}
	}
	return w.emptyNode(h.Size(), h.Room.Labels)
}

func (w *World) emptyNode(total map[string]float64, labels pack.Labels) pack.Node {
	node := pack.Node{Labels: labels}
	node.Rooms[pack.Work] = w.space.Room(total, nil, nil)
	if w.hasMinimum {
		node.Rooms[pack.Floor] = node.Rooms[pack.Work]
	}
	return node
}

func (w *World) measureHost(h *Host) {
	var picture policy.Picture
	var first bool
	if h.Offering != nil {
		if picture, first = w.pictureOf(h); first {
			h.Room, h.assumed = *h.Offering.First, picture.Resources
		} else {
			h.Room = h.Offering.Empty
		}
	}
	if h.Offering == nil || len(h.GetLabels()) > 0 || w.hasMisses {
		h.Room.Labels = w.conditions.labelsOf(w.labelsOf(h, picture))
	}
	if h.Offering != nil && len(h.GetTotal())+len(h.GetUsed())+len(h.GetDevices())+len(h.GetGangs()) == 0 {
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
	for _, t := range w.Offerings {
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
