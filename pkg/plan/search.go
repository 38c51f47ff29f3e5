package plan

import (
	"slices"
	"strings"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Effort is counted in steps of a few nanoseconds.
const (
	planEffort = 72_000_000 // for all the searches of one arrangement
	mostEffort = 24_000_000 // for one of them
)

// searchEffort grows with the square of the shapes. A turn that is not the last leaves enough for that one.
func (l *layout) searchEffort(shapes int, last bool) int64 {
	effort := min(mostEffort, 5_000_000+1000*int64(shapes*shapes))
	if !last {
		return min(effort, *l.effort-mostEffort) / 4
	}
	return min(effort, *l.effort*2/3)
}

// stock is the bins that have the same room.
type stock struct {
	key  string
	node pack.Node
	bins []int
}

// search hands one packing problem to package pack, applies its answer, and returns what is left.
func (l *layout) search(wants []want, optional rank, offers []*offer, last bool) []want {
	problem := pack.Problem{Items: make([]pack.Item, len(wants)), Effort: l.searchEffort(len(wants), last)}
	for i, w := range wants {
		problem.Items[i] = pack.Item{Shape: &w.Shape, Count: w.count, Urgent: w.rank < optional}
	}
	stocks := l.stocks(wants)
	problem.Supplies = make([]pack.Supply, 0, len(stocks)+len(offers))
	for _, s := range stocks {
		supply := pack.Supply{Node: &s.node}
		for _, at := range s.bins {
			supply.Count += l.bins[at].count
		}
		problem.Supplies = append(problem.Supplies, supply)
	}
	problem.Slots, problem.Budget = l.allowance()
	var onSale []*offer
	for _, o := range offers {
		if l.buyable(o, problem.Slots, problem.Budget) > 0 && holdsAny(&o.node, wants) {
			onSale = append(onSale, o)
			problem.Supplies = append(problem.Supplies, pack.Supply{
				Node: &o.node, Count: o.limit - l.bought[o.index], Cost: o.cost, Price: o.price, Group: o.group,
			})
		}
	}
	if len(problem.Supplies) == 0 {
		return wants
	}
	batches, spent := pack.Solve(problem)
	*l.effort = max(0, *l.effort-spent)
	return l.apply(batches, wants, stocks, onSale)
}

// stocks groups the bins that have room for any of the wants. Their order does not depend on the nodes' ids or states.
func (l *layout) stocks(wants []want) (stocks []*stock) {
	var byKey map[string]*stock
	for at := range l.bins {
		b := &l.bins[at]
		if b.count == 0 || !holdsAny(&b.node, wants) {
			continue
		}
		l.key = b.node.AppendKey(l.key[:0])
		s := byKey[string(l.key)]
		if s == nil {
			if byKey == nil {
				byKey = map[string]*stock{}
			}
			s = &stock{key: string(l.key), node: b.node}
			byKey[s.key], stocks = s, append(stocks, s)
		}
		s.bins = append(s.bins, at)
	}
	slices.SortFunc(stocks, func(a, b *stock) int { return strings.Compare(a.key, b.key) })
	return stocks
}

func holdsAny(node *pack.Node, wants []want) bool {
	for _, w := range wants {
		if node.Fit(&w.Shape, 1) > 0 {
			return true
		}
	}
	return false
}

func (l *layout) apply(batches []pack.Batch, wants []want, stocks []*stock, offers []*offer) []want {
	left := slices.Clone(wants)
	load := func(b *bin, steps pack.Load) {
		for _, step := range steps {
			b.take(left[step.Item].shape, step.Count)
			left[step.Item].count -= step.Count * b.count
		}
	}
	for _, batch := range batches {
		if batch.Supply >= len(stocks) {
			o := offers[batch.Supply-len(stocks)]
			load(l.add(bin{offer: o, node: o.node}, batch.Count), batch.Load)
			continue
		}
		for s := stocks[batch.Supply]; batch.Count > 0; {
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
		if spare := pack.RoundUp(l.bought[o.index], o.group) - l.bought[o.index]; spare > 0 {
			l.add(bin{offer: o, node: o.node}, spare)
		}
	}
	return slices.DeleteFunc(left, func(w want) bool { return w.count == 0 })
}
