package arrange

import (
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Layout is one way to serve the workload: what each node would take, and which nodes would be bought.
type Layout struct {
	world    *input.World
	market   *market
	bins     []bin
	bought   []int64 // by lot
	capped   []int64 // by cap of the market
	admitted []bool  // by the gang's place in the snapshot
	effort   *effort
	only     *lot // if set, nothing else may be bought

	// What the bought nodes take of the limits, if summed is set.
	slotsTaken int64
	spent      float64
	summed     bool

	// deferred is the shapes for which nothing is bought until the gangs have been placed.
	deferred map[*input.Shape]bool

	// Limits that are set aside, to learn what stands in a gang's way.
	ignoreRests, ignorePrice bool

	// The journal has what each bin was before its first change since a mark. The epoch counts marks and roll-backs.
	journal []change
	epoch   int

	// The index is made once it pays. It is up to date but for the bins that are listed as changed.
	index   *input.Index
	changed []int

	key []byte // scratch
}

// bin is a node that exists, or a number of new nodes with the same load. One of host, order and lot is set.
type bin struct {
	host  *input.Host
	order *order
	lot   *lot
	count int64
	first bool      // each of its new nodes is the first host of a group
	room  pack.Node // the room that the load leaves on each
	load  pack.Load // its items are shapes
	epoch int       // if the layout's, the bin is in the journal and owns its memory
}

type change struct {
	at  int
	was bin
}

// mark is a state that a layout can go back to.
type mark struct{ changes, bins int }

func newLayout(world *input.World, m *market, effort *effort) *Layout {
	l := &Layout{
		world: world, market: m, effort: effort, epoch: 1, bins: make([]bin, 0, len(world.Rooms)+2),
		bought: make([]int64, len(m.lots)), admitted: make([]bool, len(world.Snapshot.GetGangs())),
		capped: make([]int64, len(m.caps)),
	}
	firstIdle := 0
	for _, h := range world.Rooms {
		l.bins = append(l.bins, bin{host: h, count: 1, room: h.Room})
		if h.Tier < input.TierIdle {
			firstIdle = len(l.bins)
		}
	}
	var ordered []bin
	for _, o := range slices.Backward(m.orders) {
		if groups := o.count / o.GroupSize; o.First == nil {
			ordered = append(ordered, bin{order: o, count: o.count, room: o.Empty})
		} else {
			ordered = append(ordered, bin{order: o, count: o.count - groups, room: o.Empty}, bin{order: o, count: groups, room: *o.First, first: true})
		}
	}
	l.bins = slices.Insert(l.bins, firstIdle, ordered...)
	return l
}

// blank returns a layout of the same nodes with nothing on them.
func (l *Layout) blank() *Layout {
	b := newLayout(l.world, l.market, l.effort)
	b.only = l.only
	return b
}

// isLaunched says whether a bin's nodes are new, and are launched. A batch does without those that turn out empty.
func (b *bin) isLaunched() bool {
	return b.host == nil && b.count > 0 && (!b.inBatch() || len(b.load) > 0)
}

func (b *bin) inBatch() bool { return b.order != nil && b.order.gang != nil }

func (b *bin) tier() input.Tier {
	switch {
	case b.host != nil:
		return b.host.Tier
	case b.lot != nil && b.lot.Unproven, b.order != nil && b.order.Unproven:
		return input.TierUnproven
	}
	return input.TierQueued
}

func (l *Layout) mark() mark {
	l.epoch++
	return mark{len(l.journal), len(l.bins)}
}

func (l *Layout) rollBack(m mark) {
	for _, c := range slices.Backward(l.journal[m.changes:]) {
		l.resize(&l.bins[c.at], c.was.count)
		l.bins[c.at] = c.was
		l.touch(c.at)
	}
	for i := m.bins; i < len(l.bins); i++ {
		l.resize(&l.bins[i], 0)
	}
	l.journal, l.bins = l.journal[:m.changes], l.bins[:m.bins]
	l.epoch++
}

// edit returns a bin that may be changed, until a bin is added or looked for.
func (l *Layout) edit(at int) *bin {
	b := &l.bins[at]
	l.touch(at)
	if b.epoch != l.epoch {
		l.journal = append(l.journal, change{at, *b})
		b.room, b.load, b.epoch = b.room.Clone(), slices.Clone(b.load), l.epoch
	}
	return b
}

func (l *Layout) resize(b *bin, count int64) {
	if b.lot != nil {
		l.bought[b.lot.index] += count - b.count
		for _, c := range b.lot.caps {
			l.capped[c] += count - b.count
		}
		l.summed = false
	}
	b.count = count
}

// add appends a copy of a bin with another count.
func (l *Layout) add(b bin, count int64) *bin {
	b.room, b.load, b.epoch, b.count = b.room.Clone(), slices.Clone(b.load), l.epoch, 0
	l.resize(&b, count)
	l.bins = append(l.bins, b)
	l.touch(len(l.bins) - 1)
	return &l.bins[len(l.bins)-1]
}

// split returns some of a bin's nodes as a bin that may be changed.
func (l *Layout) split(at int, count int64) *bin {
	b := l.edit(at)
	if count == b.count {
		return b
	}
	l.resize(b, b.count-count)
	return l.add(*b, count)
}

func (b *bin) take(s *input.Shape, count int64) {
	b.load = b.load.With(s.Index, b.room.Take(&s.Piece, count))
}

// touch tells the index that a bin's room may have changed.
func (l *Layout) touch(at int) {
	if l.index != nil {
		l.changed = append(l.changed, at)
	}
}

// next returns the first bin from `from` on that may have room for a shape, or a place past the last.
func (l *Layout) next(s *input.Shape, from int) int {
	if l.index == nil {
		if l.index, l.changed = l.world.NewIndex(len(l.bins)), l.changed[:0]; l.index == nil {
			return from
		}
		for at := range l.bins {
			l.index.Set(at, &l.bins[at].room)
		}
	}
	for _, at := range l.changed {
		if at < len(l.bins) {
			l.index.Set(at, &l.bins[at].room)
		}
	}
	l.changed = l.changed[:0]
	return l.index.Next(s, from)
}

// firstFit puts pieces into the first bins from `from` on that have room, up to `to` if that is not -1.
// It returns how many are left.
func (l *Layout) firstFit(s *input.Shape, count int64, from, to int) int64 {
	for at := l.next(s, from); at < len(l.bins) && (to < 0 || at < to); at = l.next(s, at+1) {
		for count > 0 && l.bins[at].count > 0 {
			each := l.bins[at].room.Fit(&s.Piece, count)
			if each == 0 {
				break
			}
			nodes := min(l.bins[at].count, count/each)
			l.split(at, nodes).take(s, each)
			count -= nodes * each
		}
		if count == 0 {
			break
		}
	}
	return count
}

// allowance returns how many more nodes may be bought in all, and for how much.
func (l *Layout) allowance() (slots int64, funds float64) {
	if !l.summed { // summed afresh, so that rounding errors do not pile up over roll-backs
		l.slotsTaken, l.spent, l.summed = 0, 0, true
		for i, o := range l.market.lots {
			l.slotsTaken += l.bought[i]
			l.spent += float64(float64(l.bought[i]) * o.Price)
		}
	}
	slots, funds = l.market.slots-l.slotsTaken, l.market.funds-l.spent
	if l.ignorePrice {
		funds = infinity
	}
	return slots, funds
}

// allowanceOf returns what the limits leave for an offering. For nil, only the cluster's are set.
func (l *Layout) allowanceOf(t *input.Offering) (left policy.Allowance) {
	left.ClusterSlots, left.Funds = l.allowance()
	if t == nil {
		return left
	}
	left.TypeSlots, left.OfferingSlots, left.SpotSlots = l.capLeft(typeCap(t.Type)), l.market.offeringSlots[t.Index], input.Unlimited
	if t.IsSpot() {
		left.SpotSlots = l.capLeft(spotCap(t.Type))
	}
	switch o := l.market.lotOf[t.Index]; {
	case o == nil:
	case t.Listing == nil:
		left.TypeSlots = min(l.market.slotsOf(t), o.limit-l.bought[o.index])
	case t.Limited():
		left.OfferingSlots -= l.bought[o.index]
	}
	return left
}

func (l *Layout) capLeft(c int) int64 { return l.market.caps[c] - l.capped[c] }

// buyable returns how many more nodes of a lot may be bought, within an allowance.
func (l *Layout) buyable(o *lot, slots int64, funds float64) int64 {
	if o.Availability == 0 && !l.ignoreRests || l.only != nil && o != l.only {
		return 0
	}
	for _, c := range o.caps {
		slots = min(slots, l.capLeft(c))
	}
	return pack.Affordable(min(o.limit-l.bought[o.index], slots), funds, o.Price, o.GroupSize)
}

// capacity returns how many pieces of one shape could be served if nothing else were, up to `most`.
// It may say too many, since it lets each lot use the whole allowance.
func (l *Layout) capacity(s *input.Shape, most int64) int64 {
	left := most
	count := func(node *pack.Node, nodes int64) {
		if each := node.Fit(&s.Piece, left); each > 0 {
			left = max(0, left-each*min(nodes, left/each+1))
		}
	}
	slots, funds := l.allowance()
	for _, o := range l.market.lots {
		if nodes := l.buyable(o, slots, funds); left > 0 && nodes > 0 {
			count(&o.Empty, nodes)
		}
		if left > 0 && o.First != nil {
			count(o.First, l.buyable(o, slots, funds)/o.GroupSize)
		}
	}
	for at := 0; left > 0; at++ {
		if at = l.next(s, at); at >= len(l.bins) {
			break
		}
		count(&l.bins[at].room, l.bins[at].count)
	}
	return most - left
}

// served returns the pieces placed, by shape.
func (l *Layout) served() []int64 {
	counts := make([]int64, len(l.world.Shapes))
	for i := range l.bins {
		for _, step := range l.bins[i].load {
			counts[step.Item] += step.Count * l.bins[i].count
		}
	}
	return counts
}
