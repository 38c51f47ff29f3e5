// Package arrange lays a world's work out on its hosts and on new nodes, in the order of service and within the
// limits, and finds what stands in the way of the rest. Package pack does the searching.
package arrange

import (
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// gangRetries bounds how often a gang that does not fit makes the planner pack all that came before it again.
const gangRetries = 4

// arrangeOn serves a world's work on its hosts and on what may be launched on some terms.
func arrangeOn(world *input.World, t terms, means Means) *Layout {
	l := newLayout(world, newMarket(world, t), &effort{planEffort, means})
	if len(world.Shapes) == 0 {
		return l
	}
	if l = l.serveAll().finish(); l.servesAll() {
		return l
	}
	// Priority is set aside only to serve everything.
	if other := l.onRoomiest(); other != nil && other.servesMoreThan(l) && (!l.market.hasPriorities() || other.servesAll()) {
		return other
	}
	return l
}

// serveAll serves what the limits allow on a blank layout. It returns that layout, or a better one.
func (l *Layout) serveAll() *Layout {
	pieces, gangs := l.unserved()
	if l.serveTogether(pieces, gangs) {
		return l
	}
	return l.serveInOrder(pieces, gangs)
}

// finish compacts a layout. That frees slots and room, which it then offers to what is still unmet.
func (l *Layout) finish() *Layout {
	l.compact()
	before := l.cost()
	l = l.serveUnmet()
	// Nodes that were chosen in two rounds may be dearer than those for the same work in one.
	if before > 0 && l.cost() > before {
		if again := l.repacked(); again != nil {
			l = again.serveUnmet()
		}
	}
	l.admitOnRoomLeft()
	return l
}

// repacked returns a cheaper layout for just what this one serves, or nil.
func (l *Layout) repacked() *Layout {
	var pieces []input.Pieces
	for i, count := range l.served() {
		if count > 0 {
			pieces = append(pieces, l.world.Shapes[i].Times(count))
		}
	}
	again := l.blank()
	if !again.serveWhole(pieces) {
		return nil
	}
	if again.compact(); again.cost() >= l.cost() {
		return nil
	}
	again.admitted = l.admitted
	return again
}

// serveUnmet offers what the limits still allow to the unmet work, in the order of service.
func (l *Layout) serveUnmet() *Layout {
	pieces, gangs := l.unserved()
	l.serve(pieces[input.RankMinimum], input.RankMinimum)
	l = l.admit(gangs, nil, 0)
	l.serve(pieces[input.RankDemand], input.RankDemand)
	l.serve(pieces[input.RankHeadroom], input.RankHeadroom)
	return l
}

// unserved returns the pieces and gangs that are not yet served, less those that plainly cannot be.
func (l *Layout) unserved() (pieces [input.Ranks][]input.Pieces, gangs []*input.Gang) {
	served := l.served()
	for i, s := range l.world.Shapes {
		if s.Rank != input.RankGang && served[i] < s.Total {
			if count := l.capacity(s, s.Total-served[i]); count > 0 {
				pieces[s.Rank] = append(pieces[s.Rank], s.Times(count))
			}
		}
	}
	var verdicts map[string]bool
	for _, g := range l.world.Gangs {
		if g.Invalid != nil || l.admitted[g.Index] || g.AwaitsRetry || l.market.yielding[g] {
			continue
		}
		hope, known := verdicts[g.Key]
		if !known {
			if verdicts == nil {
				verdicts = map[string]bool{}
			}
			hope = l.mayHold(g)
			verdicts[g.Key] = hope
		}
		if hope {
			gangs = append(gangs, g)
		}
	}
	return pieces, gangs
}

func (l *Layout) mayHold(g *input.Gang) bool {
	return !slices.ContainsFunc(g.Pieces, func(w input.Pieces) bool { return l.capacity(w.Shape, w.Count) < w.Count })
}

// serveTogether packs everything as one problem, which is cheapest. That stands if only the last rank comes short,
// since then no choice was made against the order of service. Otherwise it places nothing.
func (l *Layout) serveTogether(pieces [input.Ranks][]input.Pieces, gangs []*input.Gang) bool {
	pieces[input.RankGang] = piecesOf(gangs)
	optional := input.Ranks - 1
	for optional > 0 && len(pieces[optional]) == 0 {
		optional--
	}
	if optional == input.RankGang { // a gang is never served in part
		optional++
	}
	start := l.mark()
	if slices.ContainsFunc(l.serve(slices.Concat(pieces[:]...), optional), func(w input.Pieces) bool { return w.Rank < optional }) {
		l.rollBack(start)
		return false
	}
	for _, g := range gangs {
		l.admitted[g.Index] = true
	}
	return true
}

// serveInOrder serves one rank after another to learn what the limits allow, then tries to pack just that together.
func (l *Layout) serveInOrder(pieces [input.Ranks][]input.Pieces, gangs []*input.Gang) *Layout {
	pieces[input.RankMinimum] = less(pieces[input.RankMinimum], l.serve(pieces[input.RankMinimum], input.RankMinimum))
	l = l.admit(gangs, pieces[input.RankMinimum], gangRetries)
	gangs = slices.DeleteFunc(gangs, func(g *input.Gang) bool { return !l.admitted[g.Index] })
	demand := pieces[input.RankDemand]
	if len(pieces[input.RankHeadroom]) > 0 {
		pieces[input.RankDemand], demand = less(demand, l.serve(demand, input.RankDemand)), nil
	}
	if together := l.blank(); together.serveTogether(pieces, gangs) {
		return together
	}
	l.serve(demand, input.RankDemand)
	l.serve(pieces[input.RankHeadroom], input.RankHeadroom)
	return l
}

// admit serves gangs in their order, each whole or not at all, on a layout that holds `earlier`.
// While they fit it takes them in ever larger runs, so that thousands need few searches.
func (l *Layout) admit(gangs []*input.Gang, earlier []input.Pieces, retries int) *Layout {
	if len(gangs) == 0 {
		return l
	}
	earlier = slices.Clip(earlier)
	refused := map[string]bool{}
	for size := 1; len(gangs) > 0; {
		run := gangs[:min(size, len(gangs))]
		pieces := piecesOf(run)
		fits := false
		if !refused[run[0].Key] {
			fits = l.mayHold(run[0]) && l.serveWhole(pieces)
			if !fits && size == 1 && retries > 0 && len(earlier) > 0 {
				retries--
				if again := l.blank(); again.serveWhole(slices.Concat(earlier, pieces)) {
					again.admitted, l, fits = l.admitted, again, true
				}
			}
		}
		switch {
		case fits:
			for _, g := range run {
				l.admitted[g.Index] = true
			}
			earlier, gangs, size = append(earlier, pieces...), gangs[len(run):], 2*size
		case size > 1:
			size = 1
		default:
			refused[run[0].Key], gangs = true, gangs[1:]
		}
	}
	return l
}

// serveWhole places all of the pieces or none.
func (l *Layout) serveWhole(pieces []input.Pieces) bool {
	start := l.mark()
	if len(l.serve(pieces, input.Ranks)) > 0 {
		l.rollBack(start)
		return false
	}
	return true
}

func piecesOf(gangs []*input.Gang) (pieces []input.Pieces) {
	for _, g := range gangs {
		pieces = append(pieces, g.Pieces...)
	}
	return pieces
}

// less returns the pieces without those that were left over.
func less(pieces, left []input.Pieces) []input.Pieces {
	counts := make(map[*input.Shape]int64, len(left))
	for _, w := range left {
		counts[w.Shape] += w.Count
	}
	var rest []input.Pieces
	for _, w := range pieces {
		if w.Count -= counts[w.Shape]; w.Count > 0 {
			rest = append(rest, w)
		}
	}
	return rest
}

// admitOnRoomLeft serves the gangs that await a retry, if they need no launch.
func (l *Layout) admitOnRoomLeft() {
	for _, g := range l.world.Gangs {
		if g.Invalid == nil && g.AwaitsRetry {
			l.admitted[g.Index] = l.firstFitAll(g.Pieces)
		}
	}
}
