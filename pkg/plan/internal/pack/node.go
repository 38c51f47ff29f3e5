package pack

import (
	"math"

	"github.com/tickscale/tickscale/pkg/resources"
)

// Layer is one of a node's two separate accounts of room.
type Layer uint8

const (
	// Work is what running work leaves free.
	Work Layer = iota
	// Floor is the node's total, which a minimum counts whatever runs there.
	Floor
)

// Shape is what one piece needs of one node. It never changes.
type Shape struct {
	layer  Layer
	filter Filter
	need   resources.Need
	// A piece of several parts is tried largest part first, then in the order given, and `need` is unused.
	orders [][]Part
	uses   []Use
}

// Part is some of a piece that must share one node with the rest.
type Part struct {
	// ID is the caller's number for the part.
	ID    int
	Need  resources.Need
	Count int64
}

// Use is roughly how much of one resource a piece needs over all its parts, in the unit of resources.Amount.
type Use struct {
	Resource int
	Amount   float64
}

// NewShape returns the shape of a plain piece.
func NewShape(layer Layer, filter Filter, need resources.Need) Shape {
	s := Shape{layer: layer, filter: filter, need: need, uses: make([]Use, 0, need.Len())}
	s.grow(need, 1)
	return s
}

// NewCompound returns the shape of a piece of several parts, which are tried in each of the given orders.
func NewCompound(filter Filter, orders ...[]Part) Shape {
	s := Shape{filter: filter, orders: orders}
	for _, part := range orders[0] {
		s.grow(part.Need, part.Count)
	}
	return s
}

// Uses returns what a piece needs of each resource.
func (s *Shape) Uses() []Use { return s.uses }

// Filter returns what the shape asks of a node's labels.
func (s *Shape) Filter() *Filter { return &s.filter }

func (s *Shape) grow(need resources.Need, count int64) {
	before := len(s.uses)
next:
	for i := range need.Len() {
		resource, amount := need.At(i)
		more := Use{resource, float64(float64(amount) * float64(count))}
		for j := range s.uses[:before] {
			if s.uses[j].Resource == more.Resource {
				s.uses[j].Amount += more.Amount
				continue next
			}
		}
		s.uses = append(s.uses, more)
	}
}

// Node is the room on one node. Assigning a Node shares its memory; use Clone for a copy.
type Node struct {
	Rooms  [2]resources.Room
	Labels Labels
}

// Clone returns a copy.
func (n *Node) Clone() Node {
	return Node{[2]resources.Room{n.Rooms[Work].Clone(), n.Rooms[Floor].Clone()}, n.Labels}
}

// Set makes the node a copy of another, reusing its own memory.
func (n *Node) Set(other *Node) {
	n.Rooms[Work].Set(&other.Rooms[Work])
	n.Rooms[Floor].Set(&other.Rooms[Floor])
	n.Labels = other.Labels
}

// AppendKey appends bytes that are the same for nodes that hold the same pieces.
func (n *Node) AppendKey(key []byte) []byte {
	return n.Labels.appendKey(n.Rooms[Floor].AppendKey(n.Rooms[Work].AppendKey(key)))
}

// covers says whether an empty node has at least as much of everything as another.
func (n *Node) covers(other *Node) bool {
	ours, theirs, at := &n.Rooms[Work], &other.Rooms[Work], 0
	for i := range theirs.Len() {
		resource, amount := theirs.At(i)
		var has resources.Amount
		for ; at < ours.Len(); at++ {
			if own, free := ours.At(at); own > resource {
				break
			} else if own == resource {
				has = free
			}
		}
		if has < amount {
			return false
		}
	}
	return true
}

// Admits says whether the node's labels suit a shape.
func (n *Node) Admits(s *Shape) bool {
	return s.filter.Passes(&n.Labels)
}

// Fit returns how many pieces fit, up to `most`.
func (n *Node) Fit(s *Shape, most int64) int64 {
	switch {
	case !n.Admits(s):
		return 0
	case s.orders == nil:
		return n.Rooms[s.layer].Fit(s.need, most)
	case len(s.orders[0]) == 1:
		part := &s.orders[0][0]
		return n.Rooms[Work].Fit(part.Need, min(most, math.MaxInt64/part.Count)*part.Count) / part.Count
	}
	for i := range s.orders[0] { // most nodes fail this, which copies nothing
		if part := &s.orders[0][i]; n.Rooms[Work].Fit(part.Need, part.Count) < part.Count {
			return 0
		}
	}
	trial := *n // Take replaces the room of a compound shape, and so leaves n alone
	return trial.Take(s, most)
}

// Take takes room for as many pieces as fit, up to `most`, and returns how many that was.
func (n *Node) Take(s *Shape, most int64) int64 {
	switch {
	case !n.Admits(s):
		return 0
	case s.orders == nil:
		return n.Rooms[s.layer].Take(s.need, most)
	}
	var count int64
	for ; count < most; count++ {
		after, order := n.afterCompound(s)
		if order == nil {
			break
		}
		n.Rooms[Work] = after
	}
	return count
}

// afterCompound returns the room that one more piece would leave, and the order of parts that fits, if any does.
func (n *Node) afterCompound(s *Shape) (resources.Room, []Part) {
	var after resources.Room
next:
	for _, order := range s.orders {
		if first := order[0]; n.Rooms[Work].Fit(first.Need, first.Count) < first.Count {
			break
		}
		after.Set(&n.Rooms[Work])
		for _, part := range order {
			if after.Take(part.Need, part.Count) < part.Count {
				continue next
			}
		}
		return after, order
	}
	return after, nil
}

// NoDevice is the device of a piece that is no fraction of one.
const NoDevice = -1

// Trace takes room for pieces that are known to fit, just as Take does, and tells `on` where each part went.
func (n *Node) Trace(s *Shape, count int64, on func(part, device int, count int64)) {
	if s.orders == nil {
		trace(&n.Rooms[s.layer], Part{Need: s.need, Count: count}, on)
		return
	}
	for range count {
		_, order := n.afterCompound(s)
		for _, part := range order {
			trace(&n.Rooms[Work], part, on)
		}
	}
}

func trace(room *resources.Room, part Part, on func(part, device int, count int64)) {
	told := false
	room.TakeOn(part.Need, part.Count, func(device int, count int64) {
		told = true
		on(part.ID, device, count)
	})
	if !told {
		on(part.ID, NoDevice, part.Count)
	}
}
