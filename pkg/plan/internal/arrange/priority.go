package arrange

import (
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// buyFavoured buys by priority, and sets priority aside only if that is the one way to serve everything.
func (l *Layout) buyFavoured(pieces []input.Pieces, optional input.Rank) []input.Pieces {
	start := l.mark()
	left := l.buyByPriority(pieces, optional, l.market.lots)
	if len(left) == 0 {
		return nil
	}
	// Work that could have gone to a favoured type may have taken the only nodes that suit what is left.
	l.rollBack(start)
	var short, rest []input.Pieces
	cameShort := make([]bool, len(l.world.Shapes))
	for _, w := range left {
		cameShort[w.Index] = true
	}
	for _, w := range pieces {
		if cameShort[w.Index] {
			short = append(short, w)
		} else {
			rest = append(rest, w)
		}
	}
	if len(rest) > 0 && len(l.buyByPriority(short, optional, l.market.lots)) == 0 && len(l.buyByPriority(rest, optional, l.market.lots)) == 0 {
		return nil
	}
	// Or the favoured types may have used up a limit within which other types would do.
	l.rollBack(start)
	if len(l.buy(pieces, optional, l.market.lots)) == 0 {
		return nil
	}
	l.rollBack(start)
	return l.buyByPriority(pieces, optional, l.market.lots)
}

// buyByPriority gives the types of each priority all that they can hold before it turns to the next.
func (l *Layout) buyByPriority(pieces []input.Pieces, optional input.Rank, lots []*lot) []input.Pieces {
	for len(lots) > 0 && len(pieces) > 0 {
		level := 1
		for level < len(lots) && lots[level].Priority() == lots[0].Priority() {
			level++
		}
		// Work that these types cannot hold waits for its own, or it would share out the nodes at hand blindly.
		var held, later []input.Pieces
		for _, w := range pieces {
			if level == len(lots) || slices.ContainsFunc(lots[:level], func(o *lot) bool { return o.Empty.Fit(&w.Piece, 1) > 0 }) {
				held = append(held, w)
			} else {
				later = append(later, w)
			}
		}
		pieces, lots = input.Merged(append(later, l.buy(held, optional, lots[:level])...)), lots[level:]
	}
	return pieces
}
