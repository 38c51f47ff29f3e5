package arrange

import (
	"cmp"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// holds says whether a new node of a type, or the first host of a new group, has room for any of some pieces.
func holds(t *input.Offering, pieces ...input.Pieces) bool {
	return holdsAny(&t.Empty, pieces) || t.First != nil && holdsAny(t.First, pieces)
}

// newRoom returns the room on a new node of a type.
func newRoom(t *input.Offering, first bool) pack.Node {
	if first {
		return *t.First
	}
	return t.Empty
}

// buyFirstHosts buys whole groups for the pieces that only a group's first host can hold, and returns the rest. The
// search takes all nodes of a lot to be alike, so it gets the other hosts of these groups as room at hand.
func (l *Layout) buyFirstHosts(pieces []input.Pieces) []input.Pieces {
	lots := slices.DeleteFunc(slices.Clone(l.market.lots), func(o *lot) bool { return o.First == nil })
	if len(lots) == 0 {
		return pieces
	}
	slices.SortStableFunc(lots, func(a, b *lot) int {
		return cmp.Or(
			cmp.Compare(b.Priority(), a.Priority()),
			cmp.Compare(a.cost*float64(a.GroupSize), b.cost*float64(b.GroupSize)),
		)
	})
	for i := range pieces {
		w := &pieces[i]
		if slices.ContainsFunc(l.market.lots, func(o *lot) bool { return o.Launchable() && o.Empty.Fit(&w.Piece, 1) > 0 }) {
			continue
		}
		w.Count = l.firstFit(w.Shape, w.Count, 0, -1)
		for _, o := range lots {
			each := o.First.Fit(&w.Piece, w.Count)
			if each == 0 {
				continue
			}
			slots, funds := l.allowance()
			if groups := min((w.Count+each-1)/each, l.buyable(o, slots, funds)/o.GroupSize); groups > 0 {
				from := len(l.bins)
				l.add(bin{lot: o, room: *o.First, first: true}, groups)
				l.add(bin{lot: o, room: o.Empty}, groups*(o.GroupSize-1))
				w.Count = l.firstFit(w.Shape, w.Count, from, -1)
			}
		}
	}
	return input.Merged(pieces)
}
