package input

import (
	"cmp"
	"slices"
	"strings"
)

// Pieces is a number of pieces of one shape.
type Pieces struct {
	*Shape
	Count int64
}

// Times returns so many pieces of the shape.
func (s *Shape) Times(count int64) Pieces { return Pieces{s, count} }

// Bulk is roughly how many of the largest nodes the pieces would fill.
func (w Pieces) Bulk() float64 { return w.Size * float64(w.Count) }

// Merged returns the pieces with one entry a shape, in the order of the shapes. It reuses their memory.
func Merged(pieces []Pieces) []Pieces {
	slices.SortFunc(pieces, func(a, b Pieces) int {
		if a.Index != b.Index {
			return a.Index - b.Index
		}
		return strings.Compare(a.key, b.key) // while a workload is read, every Index is 0
	})
	result := pieces[:0]
	for _, w := range pieces {
		if last := len(result) - 1; last >= 0 && result[last].Shape == w.Shape {
			result[last].Count += w.Count
		} else if w.Count > 0 {
			result = append(result, w)
		}
	}
	return result
}

// LargestFirst returns the pieces by falling size, and leaves its argument as it was.
func LargestFirst(pieces []Pieces) []Pieces {
	if len(pieces) > 1 {
		pieces = slices.Clone(pieces)
		slices.SortFunc(pieces, func(a, b Pieces) int { return cmp.Or(cmp.Compare(b.Size, a.Size), a.Index-b.Index) })
	}
	return pieces
}
