package pack

import (
	"encoding/binary"
	"math"
)

// generationBytes bounds the keys of one generation of a Memory. Answers are about as large.
const generationBytes = 1 << 20

// Memory keeps the answers to recent problems. While nodes boot, or a limit leaves work waiting, each plan asks much
// what the last one asked. The zero value is empty, and it serves one caller at a time.
type Memory struct {
	young, old map[string]answer
	bytes      int // of the young keys
	key        []byte
}

type answer struct {
	batches []Batch
	spent   int64
}

// Solve returns just what the function Solve would, effort included, so no plan depends on what is remembered.
// The caller must not modify the batches. A nil Memory keeps nothing.
func (m *Memory) Solve(problem Problem) (batches []Batch, spent int64) {
	if m == nil {
		return Solve(problem)
	}
	m.key = problem.appendKey(m.key[:0])
	if a, found := m.young[string(m.key)]; found {
		return a.batches, a.spent
	}
	a, found := m.old[string(m.key)]
	if !found {
		a.batches, a.spent = Solve(problem)
	}
	if m.young == nil || m.bytes > generationBytes {
		m.young, m.old, m.bytes = map[string]answer{}, m.young, 0
	}
	m.young[string(m.key)], m.bytes = a, m.bytes+len(m.key)
	return a.batches, a.spent
}

// appendKey appends all that Solve reads of a problem.
func (p *Problem) appendKey(key []byte) []byte {
	key = appendFloats(appendInts(key, p.Slots, p.Effort, int64(len(p.Items))), p.Budget)
	key = appendInts(appendInts(key, int64(len(p.Caps))), p.Caps...)
	for _, item := range p.Items {
		var urgent int64
		if item.Urgent {
			urgent = 1
		}
		key = item.Shape.appendKey(appendInts(key, item.Count, urgent))
	}
	for _, supply := range p.Supplies {
		key = supply.Node.AppendKey(appendFloats(appendInts(key, supply.Count, supply.Group), supply.Cost, supply.Price))
		key = appendInts(key, int64(len(supply.Caps)))
		for _, c := range supply.Caps {
			key = appendInts(key, int64(c))
		}
	}
	return key
}

func (s *Shape) appendKey(key []byte) []byte {
	key = s.need.AppendKey(s.filter.AppendKey(appendInts(key, int64(s.layer), int64(len(s.orders)))))
	for _, order := range s.orders {
		key = appendInts(key, int64(len(order)))
		for _, part := range order {
			key = part.Need.AppendKey(appendInts(key, part.Count))
		}
	}
	return key
}

func appendInts(key []byte, values ...int64) []byte {
	for _, v := range values {
		key = binary.AppendVarint(key, v)
	}
	return key
}

func appendFloats(key []byte, values ...float64) []byte {
	for _, v := range values {
		key = binary.BigEndian.AppendUint64(key, math.Float64bits(v))
	}
	return key
}
