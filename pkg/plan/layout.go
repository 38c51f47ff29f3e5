package plan

import (
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// layout is one way to serve the workload: what each node would take, and which nodes would be bought.
type layout struct {
	*planner
	*market
	bins     []bin
	bought   []int64 // by offer
	admitted []bool  // by the gang's place in the snapshot
	effort   *int64  // what is left of it, shared by the layouts that are tried for one plan

	// Limits that are set aside, to learn what stands in a gang's way.
	ignoreRests, ignorePrice bool

	journal []change
	epoch   int
}

// bin is a node that exists, or a number of new nodes with the same load. One of host, forMinimum and offer is set.
type bin struct {
	host       *host
	forMinimum *nodeType // launched for min_workers, whatever else happens
	offer      *offer
	count      int64
	node       pack.Node // the room that the load leaves on each
	load       pack.Load // its items are shapes
	epoch      int       // if the layout's, the bin is in the journal and owns its memory
}

type change struct {
	at  int
	was bin
}

// mark is a state that a layout can go back to.
type mark struct{ changes, bins int }

func (p *planner) newLayout(m *market, hosts []*host, effort *int64) *layout {
	l := &layout{
		planner: p, market: m, effort: effort, epoch: 1, bins: make([]bin, 0, len(hosts)+2),
		bought: make([]int64, len(m.offers)), admitted: make([]bool, len(p.snapshot.GetGangs())),
	}
	firstIdle := 0
	for _, h := range hosts {
		l.bins = append(l.bins, bin{host: h, count: 1, node: h.node})
		if h.tier < tierIdle {
			firstIdle = len(l.bins)
		}
	}
	for i, count := range m.prepaid {
		if count > 0 {
			l.bins = slices.Insert(l.bins, firstIdle, bin{forMinimum: p.types[i], count: count, node: p.types[i].node})
		}
	}
	return l
}

// blank returns a layout of the same nodes with nothing on them.
func (l *layout) blank() *layout {
	hosts := make([]*host, 0, len(l.bins))
	for i := range l.bins {
		if h := l.bins[i].host; h != nil {
			hosts = append(hosts, h)
		}
	}
	return l.newLayout(l.market, hosts, l.effort)
}

func (b *bin) tier() tier {
	if b.host != nil {
		return b.host.tier
	}
	return tierQueued
}

func (l *layout) mark() mark {
	l.epoch++
	return mark{len(l.journal), len(l.bins)}
}

func (l *layout) rollBack(m mark) {
	for _, c := range slices.Backward(l.journal[m.changes:]) {
		l.resize(&l.bins[c.at], c.was.count)
		l.bins[c.at] = c.was
	}
	for i := m.bins; i < len(l.bins); i++ {
		l.resize(&l.bins[i], 0)
	}
	l.journal, l.bins = l.journal[:m.changes], l.bins[:m.bins]
	l.epoch++
}

// edit returns a bin that may be changed, until the next bin is added.
func (l *layout) edit(at int) *bin {
	b := &l.bins[at]
	if b.epoch != l.epoch {
		l.journal = append(l.journal, change{at, *b})
		b.node, b.load, b.epoch = b.node.Clone(), slices.Clone(b.load), l.epoch
	}
	return b
}

func (l *layout) resize(b *bin, count int64) {
	if b.offer != nil {
		l.bought[b.offer.index] += count - b.count
	}
	b.count = count
}

// add appends a copy of a bin with another count.
func (l *layout) add(b bin, count int64) *bin {
	b.node, b.load, b.epoch, b.count = b.node.Clone(), slices.Clone(b.load), l.epoch, 0
	l.resize(&b, count)
	l.bins = append(l.bins, b)
	return &l.bins[len(l.bins)-1]
}

// split returns some of a bin's nodes as a bin that may be changed.
func (l *layout) split(at int, count int64) *bin {
	b := l.edit(at)
	if count == b.count {
		return b
	}
	l.resize(b, b.count-count)
	return l.add(*b, count)
}

func (b *bin) take(s *shape, count int64) {
	b.load = b.load.With(s.index, b.node.Take(&s.Shape, count))
}

// pour puts pieces into the first bins from `from` on that have room, up to `to` if that is not -1.
// It returns how many are left.
func (l *layout) pour(s *shape, count int64, from, to int) int64 {
	for at := from; count > 0 && at < len(l.bins) && at != to; at++ {
		for count > 0 && l.bins[at].count > 0 {
			each := l.bins[at].node.Fit(&s.Shape, count)
			if each == 0 {
				break
			}
			nodes := min(l.bins[at].count, count/each)
			l.split(at, nodes).take(s, each)
			count -= nodes * each
		}
	}
	return count
}

// allowance returns how many more nodes may be bought in all, and for how much.
func (l *layout) allowance() (slots int64, budget float64) {
	slots, budget = l.slots, l.budget
	for i, o := range l.offers {
		slots -= l.bought[i]
		budget -= float64(float64(l.bought[i]) * o.price)
	}
	if l.ignorePrice {
		budget = infinity
	}
	return slots, budget
}

// buyable returns how many more nodes of an offer may be bought, within an allowance.
func (l *layout) buyable(o *offer, slots int64, budget float64) int64 {
	if o.availability == 0 && !l.ignoreRests {
		return 0
	}
	return pack.Affordable(min(o.limit-l.bought[o.index], slots), budget, o.price, o.group)
}

// capacity returns how many pieces of one shape could be served if nothing else were, up to `most`.
// It may say too many, since it lets each offer use the whole allowance.
func (l *layout) capacity(s *shape, most int64) int64 {
	left := most
	count := func(node *pack.Node, nodes int64) {
		if each := node.Fit(&s.Shape, left); each > 0 {
			left = max(0, left-each*min(nodes, left/each+1))
		}
	}
	slots, budget := l.allowance()
	for _, o := range l.offers {
		if left > 0 {
			count(&o.node, l.buyable(o, slots, budget))
		}
	}
	for at := 0; at < len(l.bins) && left > 0; at++ {
		count(&l.bins[at].node, l.bins[at].count)
	}
	return most - left
}

// served returns the pieces placed, by shape.
func (l *layout) served() []int64 {
	counts := make([]int64, len(l.shapes))
	for i := range l.bins {
		for _, step := range l.bins[i].load {
			counts[step.Item] += step.Count * l.bins[i].count
		}
	}
	return counts
}
