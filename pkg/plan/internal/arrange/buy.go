package arrange

import (
	"cmp"
	"math"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

const (
	// searchedClasses is about how many classes stand for shapes that are too many for one search.
	searchedClasses = 160
	// roughRounds bounds how often what is left over is put into classes again.
	roughRounds = 3
)

// buy packs pieces on the nodes at hand and on new ones of some lots, and returns the rest.
//
// With many shapes, each round is rough: it searches on classes, and if those are too many for one search, in turns
// that each get a share of the slots. The next round takes what that leaves over, and the last is exact.
func (l *Layout) buy(pieces []input.Pieces, optional input.Rank, lots []*lot) (left []input.Pieces) {
	r := round{optional: optional, lots: lots}
	for number := 0; len(pieces) > pack.MaxItems; number++ {
		var unbuyable []input.Pieces
		pieces, unbuyable = l.byOffered(pieces, lots)
		left = append(left, l.firstFitEach(unbuyable, optional)...)
		if r.rough = len(pieces) > pack.MaxItems && number < roughRounds; !r.rough {
			break
		}
		pieces, r.rough = l.searchInTurns(l.world.Classify(pieces, searchedClasses), r), false
	}
	return append(left, l.searchInTurns(input.Unclassed(pieces), r)...)
}

// round is one pass over the pieces that are left.
type round struct {
	rough    bool
	optional input.Rank // pieces of an earlier rank come first
	lots     []*lot
}

// byOffered parts the pieces that a node on sale holds from those that can only go to the nodes at hand.
func (l *Layout) byOffered(pieces []input.Pieces, lots []*lot) (offered, others []input.Pieces) {
	lots = l.onSale(lots)
	for _, p := range pieces {
		if slices.ContainsFunc(lots, func(o *lot) bool { return o.Empty.Fit(&p.Piece, 1) > 0 }) {
			offered = append(offered, p)
		} else {
			others = append(others, p)
		}
	}
	return offered, others
}

// onSale returns the lots of which the limits allow one more.
func (l *Layout) onSale(lots []*lot) []*lot {
	slots, funds := l.allowance()
	return slices.DeleteFunc(slices.Clone(lots), func(o *lot) bool { return l.buyable(o, slots, funds) == 0 })
}

// firstFitEach places what fits on the nodes at hand, largest piece first, and returns the rest.
func (l *Layout) firstFitEach(pieces []input.Pieces, optional input.Rank) (left []input.Pieces) {
	pieces = input.LargestFirst(pieces)
	for _, urgent := range [...]bool{true, false} {
		for _, p := range pieces {
			if urgent == (p.Rank < optional) {
				if p.Count = l.firstFit(p.Shape, p.Count, 0, -1); p.Count > 0 {
					left = append(left, p)
				}
			}
		}
	}
	return left
}

// searchInTurns searches for as many classes at a time as package pack takes. The bulk goes last, where it fills the
// gaps that the others leave. In a rough round, a turn may use only its part of them by bulk, so that it does
// not spend on small, cheap nodes what later turns need.
func (l *Layout) searchInTurns(classes []input.Class, r round) []input.Pieces {
	if len(classes) > pack.MaxItems {
		slices.SortStableFunc(classes, func(a, b input.Class) int {
			if (a.Rank < r.optional) != (b.Rank < r.optional) {
				return cmp.Compare(a.Rank, b.Rank)
			}
			return cmp.Compare(a.Bulk(), b.Bulk())
		})
	}
	var left []input.Pieces
	for len(classes) > 0 {
		size := (len(classes)-1)%pack.MaxItems + 1
		turn, later := classes[:size], classes[size:]
		slots, _ := l.allowance()
		if all := bulkOf(classes); r.rough && len(later) > 0 && all > 0 {
			slots = min(slots, int64(math.Ceil(float64(slots)*bulkOf(turn)/all)))
		}
		if classes = later; len(later) == 0 || !l.firstFitAll(membersOf(turn)) {
			for _, p := range l.search(turn, r, slots, len(later) == 0) {
				if p.Count = l.firstFit(p.Shape, p.Count, 0, -1); p.Count > 0 {
					left = append(left, p)
				}
			}
		}
	}
	return left
}

func bulkOf(classes []input.Class) (bulk float64) {
	for i := range classes {
		bulk += float64(classes[i].Bulk())
	}
	return bulk
}

// membersOf returns the workload's own pieces that some classes have left.
func membersOf(classes []input.Class) (pieces []input.Pieces) {
	for _, c := range classes {
		if pieces = append(pieces, c.Members...); c.Index >= 0 && c.Count > 0 {
			pieces = append(pieces, c.Pieces)
		}
	}
	return pieces
}
