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

// leastPooled is how many bins a search is given before it stops at those that are enough.
const leastPooled = 256

// Means are what the caller gives the searches. Both are optional.
type Means struct {
	// Hurry, once it is closed, makes the remaining searches greedy.
	Hurry  <-chan struct{}
	Memory *pack.Memory
}

// effort is what is left for the searches of one arrangement. The layouts that are tried for it share one.
type effort struct {
	left int64
	Means
}

// forSearch grows with the square of the items. A turn that is not the last leaves enough for that one.
func (e *effort) forSearch(items int, last bool) int64 {
	if hurried(e.Hurry) {
		return 0
	}
	steps := min(mostEffort, 5_000_000+1000*int64(items*items))
	if !last {
		return min(steps, e.left-mostEffort) / 4
	}
	return min(steps, e.left*2/3)
}

func hurried(hurry <-chan struct{}) bool {
	select {
	case <-hurry:
		return true
	default:
		return false
	}
}

// pool is the bins that have the same room.
type pool struct {
	key  string
	room pack.Node
	bins []int
}

// search hands one packing problem to package pack, applies its answer, and returns what is left.
// It uses up the classes.
func (l *Layout) search(classes []input.Class, r round, slots int64, last bool) []input.Pieces {
	problem := pack.Problem{Slots: slots, Effort: l.effort.forSearch(len(classes), last)}
	_, problem.Budget = l.allowance()
	for _, c := range classes {
		problem.Items = append(problem.Items, pack.Item{Shape: &c.Piece, Count: c.Count, Urgent: c.Rank < r.optional})
	}
	pools := l.pools(classes)
	lots := slices.DeleteFunc(l.onSale(r.lots), func(o *lot) bool {
		return !slices.ContainsFunc(classes, func(c input.Class) bool { return o.Empty.Fit(&c.Piece, 1) > 0 })
	})
	problem.Supplies = make([]pack.Supply, 0, len(pools)+len(lots))
	for _, p := range pools {
		supply := pack.Supply{Node: &p.room}
		for _, at := range p.bins {
			supply.Count += l.bins[at].count
		}
		problem.Supplies = append(problem.Supplies, supply)
	}
	for _, o := range lots {
		problem.Supplies = append(problem.Supplies, pack.Supply{
			Node: &o.Empty, Count: o.limit - l.bought[o.index], Cost: o.cost, Price: o.Price, Group: o.GroupSize, Caps: o.caps,
		})
		if problem.Caps == nil && len(o.caps) > 0 {
			for c := range l.market.caps {
				problem.Caps = append(problem.Caps, l.capLeft(c))
			}
		}
	}
	if len(problem.Supplies) > 0 {
		batches, spent := l.effort.Memory.Solve(problem)
		l.effort.left = max(0, l.effort.left-spent)
		l.apply(batches, classes, pools, lots)
	}
	return membersOf(classes)
}

// pools groups the bins that have room for any of the classes. Among many, it stops once each class has as many nodes
// to itself as it has pieces. The order of the pools does not depend on the nodes' ids or states.
func (l *Layout) pools(classes []input.Class) (pools []*pool) {
	byKey, pooled, count := map[string]*pool{}, make([]bool, len(l.bins)), 0
	for _, c := range classes {
		for at := l.next(c.Shape, 0); at < len(l.bins) && (c.Count > 0 || count < leastPooled); at = l.next(c.Shape, at+1) {
			b := &l.bins[at]
			if pooled[at] || b.count == 0 || b.room.Fit(&c.Piece, 1) == 0 {
				continue
			}
			pooled[at], count, c.Count = true, count+1, c.Count-b.count
			l.key = b.room.AppendKey(l.key[:0])
			p := byKey[string(l.key)]
			if p == nil {
				p = &pool{key: string(l.key), room: b.room}
				byKey[p.key], pools = p, append(pools, p)
			}
			p.bins = append(p.bins, at)
		}
	}
	for _, p := range pools {
		slices.Sort(p.bins)
	}
	slices.SortFunc(pools, func(a, b *pool) int { return strings.Compare(a.key, b.key) })
	return pools
}

func holdsAny(node *pack.Node, pieces []input.Pieces) bool {
	return slices.ContainsFunc(pieces, func(p input.Pieces) bool { return node.Fit(&p.Piece, 1) > 0 })
}

// apply loads the bins and buys the nodes of a search's answer. Its supplies are the pools, and then the lots.
func (l *Layout) apply(batches []pack.Batch, classes []input.Class, pools []*pool, lots []*lot) {
	d := dealer{classes: classes}
	for _, batch := range batches {
		for batch.Count > 0 {
			var from bin
			at, most := -1, batch.Count
			if batch.Supply < len(pools) {
				at = pools[batch.Supply].bins[0]
				from, most = l.bins[at], min(most, l.bins[at].count)
			} else {
				from = bin{lot: lots[batch.Supply-len(pools)], room: lots[batch.Supply-len(pools)].Empty}
			}
			// A new node that cannot be loaded as planned is not worth its price. Its pieces wait for the next round.
			load, count := d.deal(&from.room, batch.Load, most, at < 0)
			if count == 0 {
				break
			}
			var b *bin
			if at < 0 {
				b = l.add(from, count)
			} else if b = l.split(at, count); count == from.count {
				pools[batch.Supply].bins = pools[batch.Supply].bins[1:]
			}
			for _, p := range load {
				b.take(p.Shape, p.Count)
			}
			batch.Count -= count
		}
	}
	for _, o := range lots {
		if spare := pack.RoundUp(l.bought[o.index], o.GroupSize) - l.bought[o.index]; spare > 0 {
			l.add(bin{lot: o, room: o.Empty}, spare)
		}
	}
}
