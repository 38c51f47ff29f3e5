package plan

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

var infinity = math.Inf(1)

// merged returns the wants with one entry a shape, in the order of the shapes. It reuses their memory.
func merged(wants []want) []want {
	slices.SortFunc(wants, func(a, b want) int { return cmp.Or(cmp.Compare(a.index, b.index), strings.Compare(a.key, b.key)) })
	result := wants[:0]
	for _, w := range wants {
		if last := len(result) - 1; last >= 0 && result[last].shape == w.shape {
			result[last].count += w.count
		} else if w.count > 0 {
			result = append(result, w)
		}
	}
	return result
}

// serve places as much as it can, as cheaply as it can, and returns the rest. Wants of a rank before `optional` come first.
func (l *layout) serve(wants []want, optional rank) []want {
	wants = merged(slices.Clone(wants))
	if l.pourAll(wants) {
		return nil
	}
	if len(l.offers) == 0 || l.offers[0].spec.GetPriority() == l.offers[len(l.offers)-1].spec.GetPriority() {
		return l.buy(wants, optional, l.offers)
	}
	return l.buyFavoured(wants, optional)
}

// pourAll places everything on the nodes at hand, largest piece first, or else places nothing. Most ticks end here.
func (l *layout) pourAll(wants []want) bool {
	start := l.mark()
	for _, w := range largestFirst(wants) {
		if l.pour(w.shape, w.count, 0, -1) > 0 {
			l.rollBack(start)
			return false
		}
	}
	return true
}

func largestFirst(wants []want) []want {
	if len(wants) > 1 {
		wants = slices.Clone(wants)
		slices.SortStableFunc(wants, func(a, b want) int { return cmp.Compare(b.size, a.size) })
	}
	return wants
}

// buy packs the wants on the nodes at hand and on new ones of some offers, and returns the rest.
// Shapes too many for one search go in turns, and the bulk goes last, where it fills the gaps that the others leave.
func (l *layout) buy(wants []want, optional rank, offers []*offer) (left []want) {
	if len(wants) > pack.MaxItems {
		wants = slices.Clone(wants)
		slices.SortStableFunc(wants, func(a, b want) int {
			if (a.rank < optional) != (b.rank < optional) {
				return cmp.Compare(a.rank, b.rank)
			}
			return cmp.Compare(a.bulk(), b.bulk())
		})
	}
	for len(wants) > 0 {
		size := (len(wants)-1)%pack.MaxItems + 1
		turn := wants[:size]
		if wants = wants[size:]; len(wants) > 0 && l.pourAll(turn) {
			continue
		}
		for _, w := range l.search(turn, optional, offers, len(wants) == 0) {
			if w.count = l.pour(w.shape, w.count, 0, -1); w.count > 0 {
				left = append(left, w)
			}
		}
	}
	return left
}

func (w want) bulk() float64 { return w.size * float64(w.count) }
