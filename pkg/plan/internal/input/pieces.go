package input

import (
	"cmp"
	"math"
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

// NodesFor returns how many new nodes of an offering some pieces would fill by first fit, or 0 if one fits on none.
func NodesFor(o *Offering, pieces []Pieces) (nodes int64) {
	if slices.ContainsFunc(pieces, func(w Pieces) bool { return o.Empty.Fit(&w.Piece, 1) == 0 }) {
		return 0
	}
	if len(pieces) == 1 {
		each := o.Empty.Fit(&pieces[0].Piece, pieces[0].Count)
		return (pieces[0].Count + each - 1) / each
	}
	left, taken := LargestFirst(pieces), make([]int64, len(pieces))
	for len(left) > 0 {
		node, repeats := o.Empty.Clone(), int64(math.MaxInt64)
		for i, w := range left {
			if taken[i] = node.Take(&w.Piece, w.Count); taken[i] > 0 {
				repeats = min(repeats, w.Count/taken[i])
			}
		}
		for i := range left {
			left[i].Count -= taken[i] * repeats
		}
		left = slices.DeleteFunc(left, func(w Pieces) bool { return w.Count == 0 })
		nodes += repeats
	}
	return nodes
}
