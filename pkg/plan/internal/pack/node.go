package pack

import "github.com/tickscale/tickscale/pkg/resources"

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
	filter int
	need   resources.Need
	// A piece of several parts is tried largest part first, then in the order given, and `need` is unused.
	orders [][]Part
	size   []usage
}

// Part is some of a piece that must share one node with the rest.
type Part struct {
	// ID is the caller's number for the part.
	ID    int
	Need  resources.Need
	Count int64
}

// usage is a rough amount of one resource.
type usage struct {
	resource int
	amount   float64
}

// NoFilter is the filter of a shape that may go to any node.
const NoFilter = -1

// NewShape returns the shape of a plain piece. The filter is an index into Node.Passes.
func NewShape(layer Layer, filter int, need resources.Need) Shape {
	s := Shape{layer: layer, filter: filter, need: need, size: make([]usage, 0, need.Len())}
	s.grow(need, 1)
	return s
}

// NewCompound returns the shape of a piece of several parts, which are tried in each of the given orders.
func NewCompound(filter int, orders ...[]Part) Shape {
	s := Shape{filter: filter, orders: orders}
	for _, part := range orders[0] {
		s.grow(part.Need, part.Count)
	}
	return s
}

func (s *Shape) grow(need resources.Need, count int64) {
	before := len(s.size)
next:
	for i := range need.Len() {
		resource, amount := need.At(i)
		more := usage{resource, float64(float64(amount) * float64(count))}
		for j := range s.size[:before] {
			if s.size[j].resource == more.resource {
				s.size[j].amount += more.amount
				continue next
			}
		}
		s.size = append(s.size, more)
	}
}

// Node is the room on one node. Assigning a Node shares its memory; use Clone for a copy.
type Node struct {
	Rooms [2]resources.Room
	// Passes has a bit for each filter, set if the node's labels pass it.
	Passes string
}

// Clone returns a copy.
func (n *Node) Clone() Node {
	return Node{[2]resources.Room{n.Rooms[Work].Clone(), n.Rooms[Floor].Clone()}, n.Passes}
}

func (n *Node) set(other *Node) {
	n.Rooms[Work].Set(&other.Rooms[Work])
	n.Rooms[Floor].Set(&other.Rooms[Floor])
	n.Passes = other.Passes
}

// AppendKey appends bytes that are the same for nodes that hold the same pieces.
func (n *Node) AppendKey(key []byte) []byte {
	return append(n.Rooms[Floor].AppendKey(n.Rooms[Work].AppendKey(key)), n.Passes...)
}

// Admits says whether the node's labels suit a shape.
func (n *Node) Admits(s *Shape) bool {
	return s.filter == NoFilter || n.Passes[s.filter/8]&(1<<(s.filter%8)) != 0
}

// Fit returns how many pieces fit, up to `most`.
func (n *Node) Fit(s *Shape, most int64) int64 {
	switch {
	case !n.Admits(s):
		return 0
	case s.orders == nil:
		return n.Rooms[s.layer].Fit(s.need, most)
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
