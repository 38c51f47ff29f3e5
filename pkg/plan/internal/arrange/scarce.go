package arrange

import (
	"cmp"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// onRoomiest returns a layout that buys only the type that holds the most within the limits, and turns to the others
// for what is left, or nil if there is no choice of type. Serving step by step may spend scarce slots on small, cheap
// nodes, and this layout cannot.
func (l *Layout) onRoomiest() *Layout {
	other := newLayout(l.world, l.market, &effort{planEffort, l.effort.Means})
	lots := other.onSale(l.market.lots)
	if len(lots) < 2 {
		return nil
	}
	pieces, gangs := other.unserved()
	pieces[input.RankGang] = piecesOf(gangs)
	if other.only = other.roomiest(lots, input.Merged(slices.Concat(pieces[:]...))); other.only == nil {
		return nil
	}
	other = other.serveAll()
	other.only = nil
	return other.finish()
}

// roomiest returns the lot that would serve the most if pieces could be split, and of those the one that needs the
// fewest nodes.
func (l *Layout) roomiest(lots []*lot, pieces []input.Pieces) (best *lot) {
	var bestServed, bestNodes float64
	slots, funds := l.allowance()
	needed := make([]float64, l.world.Resources())
	for _, o := range lots {
		var held, nodes float64
		clear(needed)
		for _, p := range pieces {
			if o.Empty.Fit(&p.Piece, 1) > 0 {
				held += worth(p)
				for _, u := range p.Uses {
					needed[u.Resource] += float64(u.Amount * float64(p.Count))
				}
			}
		}
		for room, i := &o.Empty.Rooms[pack.Work], 0; i < room.Len(); i++ {
			if resource, amount := room.At(i); amount > 0 {
				nodes = max(nodes, needed[resource]/float64(amount))
			}
		}
		served := held * min(1, float64(l.buyable(o, slots, funds))/nodes)
		if served > bestServed || served == bestServed && nodes < bestNodes {
			best, bestServed, bestNodes = o, served, nodes
		}
	}
	return best
}

// worth weighs pieces against others of their rank. Even one that needs nothing counts.
func worth(p input.Pieces) float64 { return float64((p.Size + 1e-6) * float64(p.Count)) }

// servesMoreThan compares two layouts of one world in the order of service.
func (l *Layout) servesMoreThan(other *Layout) bool {
	gain := l.gainOver(other)
	return cmp.Or(gain[:]...) > 0
}

// gainOver is, by rank, positive where the layout serves more than another of the same world.
func (l *Layout) gainOver(other *Layout) (gain [input.Ranks]float64) {
	theirs := other.served()
	for i, ours := range l.served() {
		s := l.world.Shapes[i]
		gain[s.Rank] += worth(s.Times(ours - theirs[i]))
	}
	gain[input.RankGang] = 0
	for i, admitted := range slices.Backward(l.admitted) { // the first gang on which they differ decides
		if admitted && !other.admitted[i] {
			gain[input.RankGang] = 1
		} else if !admitted && other.admitted[i] {
			gain[input.RankGang] = -1
		}
	}
	return gain
}

// downsize moves the load of each new node to the cheapest lot of the same priority that holds it.
func (l *Layout) downsize() {
	var room pack.Node
	holds := func(o *lot, load pack.Load) bool {
		if o.Empty.Fit(&l.world.Shapes[load[0].Item].Piece, load[0].Count) < load[0].Count {
			return false
		}
		room.Set(&o.Empty)
		return !slices.ContainsFunc(load, func(step pack.Step) bool {
			return room.Take(&l.world.Shapes[step.Item].Piece, step.Count) < step.Count
		})
	}
	for at := range l.bins {
		b := &l.bins[at]
		if b.lot == nil || b.lot.GroupSize > 1 || b.count == 0 || len(b.load) == 0 {
			continue
		}
		for _, o := range l.market.lots[:b.lot.index] { // within a priority, they rise in price
			if o.Priority() != b.lot.Priority() || o.cost >= b.lot.cost || o.GroupSize > 1 || !holds(o, b.load) {
				continue
			}
			count := b.count
			l.resize(l.edit(at), 0) // the two may share a cap
			cheaper := l.buyable(o, count, infinity) == count
			if cheaper {
				b.lot, b.room = o, room.Clone()
			}
			if l.resize(b, count); cheaper {
				break
			}
		}
	}
}
