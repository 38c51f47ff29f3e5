package arrange

import (
	"math"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

var infinity = math.Inf(1)

// serve places as much as it can, as cheaply as it can, and returns the rest.
// Pieces of a rank before `optional` come first.
func (l *Layout) serve(pieces []input.Pieces, optional input.Rank) []input.Pieces {
	pieces = input.Merged(slices.Clone(pieces))
	if l.firstFitAll(pieces) {
		return nil
	}
	pieces = l.buyFirstHosts(pieces)
	if !l.market.hasPriorities() {
		return l.buy(pieces, optional, l.market.lots)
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
