package arrange

import (
	"cmp"
	"math"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

var infinity = math.Inf(1)

// serve places as much as it can, as cheaply as it can, and returns the rest.
// Pieces of a rank before `optional` come first.
func (l *Layout) serve(pieces []input.Pieces, optional input.Rank) []input.Pieces {
	pieces = input.Merged(slices.Clone(pieces))
	if l.firstFitAll(pieces) {
		return nil
	}
	if len(l.market.offers) == 0 || l.market.offers[0].Spec.GetPriority() == l.market.offers[len(l.market.offers)-1].Spec.GetPriority() {
		return l.buy(pieces, optional, l.market.offers)
	}
	return l.buyFavoured(pieces, optional)
}

// firstFitAll places everything on the nodes at hand, largest piece first, or else places nothing. Most ticks end here.
func (l *Layout) firstFitAll(pieces []input.Pieces) bool {
	start := l.mark()
	for _, w := range input.LargestFirst(pieces) {
		if l.firstFit(w.Shape, w.Count, 0, -1) > 0 {
			l.rollBack(start)
			return false
		}
	}
	return true
}

// buy packs the pieces on the nodes at hand and on new ones of some offers, and returns the rest.
// Shapes too many for one search go in turns, and the bulk goes last, where it fills the gaps that the others leave.
func (l *Layout) buy(pieces []input.Pieces, optional input.Rank, offers []*offer) (left []input.Pieces) {
	if len(pieces) > pack.MaxItems {
		pieces = slices.Clone(pieces)
		slices.SortStableFunc(pieces, func(a, b input.Pieces) int {
			if (a.Rank < optional) != (b.Rank < optional) {
				return cmp.Compare(a.Rank, b.Rank)
			}
			return cmp.Compare(a.Bulk(), b.Bulk())
		})
	}
	for len(pieces) > 0 {
		size := (len(pieces)-1)%pack.MaxItems + 1
		turn := pieces[:size]
		if pieces = pieces[size:]; len(pieces) > 0 && l.firstFitAll(turn) {
			continue
		}
		for _, w := range l.search(turn, optional, offers, len(pieces) == 0) {
			if w.Count = l.firstFit(w.Shape, w.Count, 0, -1); w.Count > 0 {
				left = append(left, w)
			}
		}
	}
	return left
}
