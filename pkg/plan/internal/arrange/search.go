package arrange

import (
	"slices"
	"strings"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Effort is counted in steps of a few nanoseconds.
const (
	planEffort = 72_000_000 // for all the searches of one arrangement
	mostEffort = 24_000_000 // for one of them
)

// searchEffort grows with the square of the shapes. A turn that is not the last leaves enough for that one.
func (l *Layout) searchEffort(shapes int, last bool) int64 {
	effort := min(mostEffort, 5_000_000+1000*int64(shapes*shapes))
	if !last {
		return min(effort, *l.effort-mostEffort) / 4
	}
	return min(effort, *l.effort*2/3)
}

// pool is the bins that have the same room.
type pool struct {
	key  string
	room pack.Node
	bins []int
}

// search hands one packing problem to package pack, applies its answer, and returns what is left.
func (l *Layout) search(pieces []input.Pieces, optional input.Rank, offers []*offer, last bool) []input.Pieces {
	problem := pack.Problem{Items: make([]pack.Item, len(pieces)), Effort: l.searchEffort(len(pieces), last)}
	for i, w := range pieces {
		problem.Items[i] = pack.Item{Shape: &w.Piece, Count: w.Count, Urgent: w.Rank < optional}
	}
	pools := l.pools(pieces)
	problem.Supplies = make([]pack.Supply, 0, len(pools)+len(offers))
	for _, s := range pools {
		supply := pack.Supply{Node: &s.room}
		for _, at := range s.bins {
			supply.Count += l.bins[at].count
		}
		problem.Supplies = append(problem.Supplies, supply)
	}
	problem.Slots, problem.Budget = l.allowance()
	var onSale []*offer
	for _, o := range offers {
		if l.buyable(o, problem.Slots, problem.Budget) > 0 && holdsAny(&o.Empty, pieces) {
			onSale = append(onSale, o)
			problem.Supplies = append(problem.Supplies, pack.Supply{
				Node: &o.Empty, Count: o.limit - l.bought[o.index], Cost: o.cost, Price: o.Price, Group: o.GroupSize,
			})
		}
	}
	if len(problem.Supplies) == 0 {
		return pieces
	}
	batches, spent := pack.Solve(problem)
	*l.effort = max(0, *l.effort-spent)
	return l.apply(batches, pieces, pools, onSale)
}

// pools groups the bins that have room for any of the pieces. Their order does not depend on the nodes' ids or states.
func (l *Layout) pools(pieces []input.Pieces) (pools []*pool) {
	var byKey map[string]*pool
	for at := range l.bins {
		b := &l.bins[at]
		if b.count == 0 || !holdsAny(&b.room, pieces) {
			continue
		}
		l.key = b.room.AppendKey(l.key[:0])
		s := byKey[string(l.key)]
		if s == nil {
			if byKey == nil {
				byKey = map[string]*pool{}
			}
			s = &pool{key: string(l.key), room: b.room}
			byKey[s.key], pools = s, append(pools, s)
		}
		s.bins = append(s.bins, at)
	}
	slices.SortFunc(pools, func(a, b *pool) int { return strings.Compare(a.key, b.key) })
	return pools
}

func holdsAny(node *pack.Node, pieces []input.Pieces) bool {
	for _, w := range pieces {
		if node.Fit(&w.Piece, 1) > 0 {
			return true
		}
	}
	return false
}

func (l *Layout) apply(batches []pack.Batch, pieces []input.Pieces, pools []*pool, offers []*offer) []input.Pieces {
	left := slices.Clone(pieces)
	load := func(b *bin, steps pack.Load) {
		for _, step := range steps {
			b.take(left[step.Item].Shape, step.Count)
			left[step.Item].Count -= step.Count * b.count
		}
	}
	for _, batch := range batches {
		if batch.Supply >= len(pools) {
			o := offers[batch.Supply-len(pools)]
			load(l.add(bin{offer: o, room: o.Empty}, batch.Count), batch.Load)
			continue
		}
		for s := pools[batch.Supply]; batch.Count > 0; {
			at := s.bins[0]
			count := min(batch.Count, l.bins[at].count)
			if count == l.bins[at].count {
				s.bins = s.bins[1:]
			}
			load(l.split(at, count), batch.Load)
			batch.Count -= count
		}
	}
	for _, o := range offers {
		if spare := pack.RoundUp(l.bought[o.index], o.GroupSize) - l.bought[o.index]; spare > 0 {
			l.add(bin{offer: o, room: o.Empty}, spare)
		}
	}
	return slices.DeleteFunc(left, func(w input.Pieces) bool { return w.Count == 0 })
}
