package input

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// With fewer shapes or nodes than this, trying every node costs less than an index.
	leastIndexed = 64
	// An index has a scale for each of the resources that the most shapes need.
	mostScales = 4
	mostMarks  = 250
)

// scale is some amounts of one resource that shapes need, in rising order. A node that holds one holds all below it.
type scale struct {
	resource int
	marks    []resources.Need
}

// makeScales puts marks at even steps among what the shapes need, and tells each shape the highest that it reaches.
func (w *Workload) makeScales() {
	if len(w.Shapes) < leastIndexed {
		return
	}
	needed, byUse := make([][]resources.Amount, w.space.Len()), make([]int, w.space.Len())
	for _, s := range w.Shapes {
		for _, u := range s.Uses {
			needed[u.Resource] = append(needed[u.Resource], w.atLeast(s, u))
		}
	}
	for i := range byUse {
		byUse[i] = i
	}
	slices.SortStableFunc(byUse, func(a, b int) int { return cmp.Compare(len(needed[b]), len(needed[a])) })
	for at, resource := range byUse[:min(len(byUse), mostScales)] {
		slices.Sort(needed[resource])
		amounts := slices.Compact(needed[resource])
		marks, sc := make([]resources.Amount, min(len(amounts), mostMarks)), scale{resource: resource}
		for i := range marks {
			marks[i] = amounts[i*len(amounts)/len(marks)]
			if marks[i] > 1<<50 { // only a whole quantity of this size stays exact as a float
				marks[i] -= marks[i] % resources.Unit
			}
			sc.marks = append(sc.marks, w.space.Need(map[string]float64{w.space.Name(resource): marks[i].Float()}))
		}
		w.scales = append(w.scales, sc)
		for _, s := range w.Shapes {
			for _, u := range s.Uses {
				if u.Resource == resource && s.Rank != RankMinimum { // an index knows only the room that work leaves
					reached, _ := slices.BinarySearch(marks, w.atLeast(s, u)+1)
					s.reaches[at] = uint8(reached)
				}
			}
		}
	}
}

// atLeast returns the largest single need of a resource that every node holds which holds a shape.
func (w *Workload) atLeast(s *Shape, u pack.Use) (amount resources.Amount) {
	if !w.isDevice(u.Resource) && u.Amount < 1<<53 { // the sum over its parts is exact
		return resources.Amount(u.Amount)
	}
	for _, part := range s.Parts {
		for i := range part.Need.Len() {
			if resource, one := part.Need.At(i); resource == u.Resource {
				amount = max(amount, one)
			}
		}
	}
	return amount
}

func (w *Workload) isDevice(resource int) bool { return resources.IsDevice(w.space.Name(resource)) }

// Index finds, among numbered nodes, those that may hold a shape. It never leaves out one that does, so it changes how
// long a plan takes and never what it is.
//
// For each mark of each scale, and for each common condition, it has a bit for every node, and so tries 64 at a time.
// For any other resource or condition, which is how work is pinned to a node, it lists the nodes that have it.
type Index struct {
	workload *Workload
	nodes    []indexed
	reaching [mostScales][mostMarks][]uint64
	listedBy [pack.FirstConditions][]uint64
	// The lists are sorted. They may keep a node that no longer belongs.
	byCondition map[int32][]int
	byResource  map[int][]int
	// live has, for shapes that reach the same marks, a bit for each 64 nodes among which one may still hold them.
	// Nodes mostly fill up, so a search that has found a word empty need not be made again.
	live map[[mostScales]uint8][]uint64
}

type indexed struct {
	reaches [mostScales]uint8 // how many marks
	first   uint64            // of its labels
}

// NewIndex returns an empty index, or nil if one would not pay for so many nodes.
func (w *Workload) NewIndex(nodes int) *Index {
	if len(w.Shapes) < leastIndexed || nodes < leastIndexed {
		return nil
	}
	return &Index{workload: w, byCondition: map[int32][]int{}, byResource: map[int][]int{}, live: map[[mostScales]uint8][]uint64{}}
}

// Set records the room on a node.
func (x *Index) Set(at int, node *pack.Node) {
	if at >= len(x.nodes) {
		clear(x.live)
		x.nodes = append(x.nodes, make([]indexed, at+1-len(x.nodes))...)
	}
	n, room := &x.nodes[at], &node.Rooms[pack.Work]
	for i, sc := range x.workload.scales {
		reaches := uint8(sort.Search(len(sc.marks), func(mark int) bool { return room.Fit(sc.marks[mark], 1) == 0 }))
		for mark := min(reaches, n.reaches[i]); mark < max(reaches, n.reaches[i]); mark++ {
			flip(&x.reaching[i][mark], at)
		}
		if reaches > n.reaches[i] && len(x.live) > 0 {
			clear(x.live)
		}
		n.reaches[i] = reaches
	}
	first, rest := node.Labels.Split()
	for changed := first ^ n.first; changed != 0; changed &= changed - 1 {
		flip(&x.listedBy[bits.TrailingZeros64(changed)], at)
	}
	n.first = first
	for _, condition := range rest {
		x.byCondition[condition] = with(x.byCondition[condition], at)
	}
	for i := range room.Len() {
		if resource, _ := room.At(i); x.listsNodesFor(resource) {
			x.byResource[resource] = with(x.byResource[resource], at)
		}
	}
}

func (x *Index) listsNodesFor(resource int) bool {
	return !slices.ContainsFunc(x.workload.scales, func(sc scale) bool { return sc.resource == resource }) &&
		!resources.IsImplicit(x.workload.space.Name(resource))
}

// Next returns the first node from `from` on that may hold a piece of a shape, or a number past the last.
// A nil index rules out none.
func (x *Index) Next(s *Shape, from int) int {
	if x == nil {
		return from
	}
	if list, listed := x.shortestList(s); listed {
		if at, _ := slices.BinarySearch(list, from); at < len(list) {
			return list[at]
		}
		return math.MaxInt
	}
	in, _ := s.Piece.Filter().In.Split()
	notIn, _ := s.Piece.Filter().NotIn.Split()
	live := x.live[s.reaches]
	if live == nil {
		live = slices.Repeat([]uint64{^uint64(0)}, len(x.nodes)/(64*64)+1)
		x.live[s.reaches] = live
	}
	for i := nextBit(live, from/64); i <= (len(x.nodes)-1)/64; i = nextBit(live, i+1) {
		word := ^uint64(0)
		for sc, reaches := range s.reaches {
			if reaches > 0 {
				word &= wordOf(x.reaching[sc][reaches-1], i)
			}
		}
		if word == 0 {
			live[i/64] &^= 1 << (i % 64)
		} else if i == from/64 {
			word &= ^uint64(0) << (from % 64)
		}
		for left := in; left != 0 && word != 0; left &= left - 1 {
			word &= wordOf(x.listedBy[bits.TrailingZeros64(left)], i)
		}
		for left := notIn; left != 0 && word != 0; left &= left - 1 {
			word &^= wordOf(x.listedBy[bits.TrailingZeros64(left)], i)
		}
		if word != 0 {
			return 64*i + bits.TrailingZeros64(word)
		}
	}
	return math.MaxInt
}

// shortestList returns a list that has every node that holds a shape, if one is short enough to beat the bits.
func (x *Index) shortestList(s *Shape) (shortest []int, listed bool) {
	consider := func(list []int) {
		if 8*len(list) <= len(x.nodes) && (!listed || len(list) < len(shortest)) {
			shortest, listed = list, true
		}
	}
	_, rest := s.Piece.Filter().In.Split()
	for _, condition := range rest {
		consider(x.byCondition[condition])
	}
	for _, u := range s.Uses {
		if s.Rank != RankMinimum && x.listsNodesFor(u.Resource) {
			consider(x.byResource[u.Resource])
		}
	}
	return shortest, listed
}

// nextBit returns the first bit from `from` on that is set, or a number past the last.
func nextBit(set []uint64, from int) int {
	for i, mask := from/64, ^uint64(0)<<(from%64); i < len(set); i, mask = i+1, ^uint64(0) {
		if word := set[i] & mask; word != 0 {
			return 64*i + bits.TrailingZeros64(word)
		}
	}
	return math.MaxInt
}

func flip(set *[]uint64, at int) {
	for len(*set) <= at/64 {
		*set = append(*set, 0)
	}
	(*set)[at/64] ^= 1 << (at % 64)
}

func wordOf(set []uint64, i int) uint64 {
	if i < len(set) {
		return set[i]
	}
	return 0
}

func with(sorted []int, n int) []int {
	if at, found := slices.BinarySearch(sorted, n); !found {
		return slices.Insert(sorted, at, n)
	}
	return sorted
}
