package arrange

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// A gang that gets only some of its machines pays for them and cannot start. So where the provider can, a gang's new
// nodes are a batch: they come from one zone, and those of one offering are asked for all or none.

const (
	// oneCallPremium is how many times the price of a mixture a batch of one paid offering may cost. Only such a batch
	// is a single call, which costs nothing if it fails.
	oneCallPremium = 1.25
	// These bound the work of one plan. Gangs that are alike share a search, and those past the bound get no batch.
	batchSearches = 16
	mostZones     = 8
	batchEffort   = 200_000
)

// source is where a batch comes from: some lots in one zone.
type source struct {
	zone  string
	lots  []*lot
	score float64 // their cost, with the premium for a mixture
}

// inBatches returns a layout in which the gangs that this one buys nodes for have batches, unless that serves less.
func (l *Layout) inBatches(t terms) *Layout {
	if !l.launchesAny() || !slices.ContainsFunc(l.world.Types, func(t *input.Type) bool { return t.Spec.GetAllOrNothing() }) {
		return l
	}
	if t.batches = l.batches(); len(t.batches) == 0 {
		return l
	}
	if first := l.othersFirst(t); first != nil {
		return first
	}
	batched := arrangeOn(l.world, t, l.effort.Means)
	if !batched.servesAsWellAs(l) {
		return l
	}
	return batched.withSmallerBatches(t, l.cost())
}

func (l *Layout) servesAsWellAs(other *Layout) bool {
	gain := other.gainOver(l)
	return gain[input.RankMinimum] <= 0 && gain[input.RankGang] <= 0 && (l.servesAll() || !other.servesAll()) &&
		l.launchesAsMany(other.minWorkersReached())
}

// othersFirst returns a layout without the gangs whose batches may well be refused, if other work or min_workers then
// needs a launch. Such work would otherwise count on the batch's spare room, and fail with it each time.
func (l *Layout) othersFirst(t terms) *Layout {
	others := terms{onSale: t.onSale, spotSlots: t.spotSlots, yielding: map[*input.Gang]bool{}}
	maps.Copy(others.yielding, t.yielding)
	for _, o := range t.batches {
		if refusedLately(o.Type) {
			others.yielding[o.gang] = true
		}
	}
	if len(others.yielding) == len(t.yielding) {
		return nil
	}
	first, settled := arrangeOn(l.world, others, l.effort.Means).withMinWorkersAtWork(others)
	if !slices.ContainsFunc(first.bins, func(b bin) bool { return b.isLaunched() }) {
		return nil
	}
	return first.inBatches(settled)
}

func refusedLately(t *input.Type) bool {
	return slices.ContainsFunc(t.Offerings, func(o *input.Offering) bool { return o.Unproven })
}

// batches serves the layout's gangs again, each by itself and in their order, and returns what that buys.
func (l *Layout) batches() (orders []*order) {
	b := batcher{Layout: newLayout(l.world, l.market, &effort{Means: l.effort.Means}), known: map[string]*source{}}
	b.ordered = make([]int64, len(l.world.Offerings))
	// Other work keeps the nodes that were launched ahead of a batch. If the gang took them, it would be bought one by one.
	if slices.ContainsFunc(l.world.Types, refusedLately) {
		pieces, _ := b.unserved()
		b.firstFitEach(pieces[input.RankDemand], input.Ranks)
	}
	for _, g := range l.world.Gangs {
		if l.admitted[g.Index] && !g.AwaitsRetry && (len(g.Pieces) > 1 || g.Pieces[0].Count > 1) {
			orders = append(orders, b.batchFor(g)...)
		}
	}
	return orders
}

type batcher struct {
	*Layout
	known    map[string]*source // by the gang's key, the last that served
	searches int
	ordered  []int64 // by offering
}

// batchFor places a gang and returns its orders. A gang that one new node holds needs no batch, and is not placed.
func (b *batcher) batchFor(g *input.Gang) (orders []*order) {
	start := b.mark()
	left := b.firstFitEach(g.Pieces, input.Ranks)
	if len(left) == 0 {
		return nil
	}
	home, from := b.zoneSince(start), b.known[g.Key]
	first := len(b.bins)
	if from == nil || home != "" && from.zone != home || !b.buyFrom(from, left) {
		if from = b.bestSource(left, home); from == nil || !b.buyFrom(from, left) {
			b.rollBack(start)
			return nil
		}
	}
	b.known[g.Key] = from
	counts, all := b.boughtSince(first)
	if all < 2 && home == "" {
		b.rollBack(start)
		return nil
	}
	for _, o := range from.lots {
		for _, member := range o.members {
			count := min(counts[o], b.market.slotsOf(member)-b.ordered[member.Index])
			if count > 0 && batchable(member, from.zone) {
				orders = append(orders, &order{Offering: member, count: count, gang: g})
				counts[o], b.ordered[member.Index] = counts[o]-count, b.ordered[member.Index]+count
			}
		}
	}
	return orders
}

// zoneSince returns the zone of a host that has got a load since a mark, if any has one.
func (b *batcher) zoneSince(start mark) string {
	for _, c := range b.journal[start.changes:] {
		if h := c.was.host; h != nil && h.Offering != nil && h.Offering.Listing.GetZone() != "" {
			return h.Offering.Listing.GetZone()
		}
	}
	return ""
}

// boughtSince counts the new nodes with a load from one bin on: by lot, and in all.
func (b *batcher) boughtSince(first int) (counts map[*lot]int64, all int64) {
	counts = map[*lot]int64{}
	for _, added := range b.bins[first:] {
		if added.lot != nil && added.count > 0 {
			counts[added.lot], all = counts[added.lot]+added.count, all+added.count
		}
	}
	return counts, all
}

// batchable says whether an offering can be part of a batch in a zone. A group is all or nothing by itself.
func batchable(o *input.Offering, zone string) bool {
	return o.Type.Spec.GetAllOrNothing() && o.GroupSize == 1 && (o.Listing.GetZone() == "" || o.Listing.GetZone() == zone)
}

// buyFrom places all of some pieces on new nodes of a source, or none.
func (b *batcher) buyFrom(from *source, pieces []input.Pieces) bool {
	start := b.mark()
	b.effort.left = batchEffort
	if len(b.buyByPriority(slices.Clone(pieces), input.Ranks, from.lots)) > 0 {
		b.rollBack(start)
		return false
	}
	return true
}

// bestSource returns the best source in the home zone or else in any, or nil if no one zone can supply the pieces.
func (b *batcher) bestSource(pieces []input.Pieces, home string) (best *source) {
	if b.searches++; b.searches > batchSearches {
		return nil
	}
	lots := slices.DeleteFunc(b.onSale(b.market.lots), func(o *lot) bool { return !holds(o.Offering, pieces...) })
	for _, zone := range zonesOf(lots, home) {
		local := slices.DeleteFunc(slices.Clone(lots), func(o *lot) bool {
			return !slices.ContainsFunc(o.members, func(member *input.Offering) bool { return batchable(member, zone) })
		})
		mixture := b.try(zone, local, pieces)
		if mixture == nil {
			continue
		}
		for _, s := range []*source{mixture, b.try(zone, b.onePaidLot(local, mixture.priority(), pieces), pieces)} {
			if s != nil && (best == nil || cmp.Or(cmp.Compare(best.priority(), s.priority()), cmp.Compare(s.score, best.score)) < 0) {
				best = s
			}
		}
		if zone == home && home != "" {
			break
		}
	}
	return best
}

func (s *source) priority() int64 { return s.lots[len(s.lots)-1].Priority() }

// zonesOf lists the home zone, and then those of the most favoured lots. It has "" if no lot names one.
func zonesOf(lots []*lot, home string) []string {
	zones := []string{home}
	for _, o := range lots {
		for _, member := range o.members {
			if zone := member.Listing.GetZone(); zone != "" && len(zones) <= mostZones && !slices.Contains(zones, zone) {
				zones = append(zones, zone)
			}
		}
	}
	if home == "" && len(zones) > 1 {
		return zones[1:]
	}
	return zones
}

// onePaidLot returns the free lots, and the paid one of a priority that holds all the pieces for the least.
func (b *batcher) onePaidLot(lots []*lot, priority int64, pieces []input.Pieces) []*lot {
	var best *lot
	least := infinity
	slots, funds := b.allowance()
	for _, o := range lots {
		if o.Price == 0 || o.Priority() != priority || o.cost >= least {
			continue
		}
		if nodes := input.NodesFor(o.Offering, pieces); nodes > 0 && nodes <= b.buyable(o, slots, funds) && float64(nodes)*o.cost < least {
			best, least = o, float64(nodes)*o.cost
		}
	}
	return slices.DeleteFunc(slices.Clone(lots), func(o *lot) bool { return o.Price > 0 && o != best })
}

// try returns the source that a search among some lots comes to, or nil. It leaves the layout as it was.
func (b *batcher) try(zone string, lots []*lot, pieces []input.Pieces) *source {
	start := b.mark()
	defer b.rollBack(start)
	if !b.buyFrom(&source{lots: lots}, pieces) {
		return nil
	}
	counts, _ := b.boughtSince(start.bins)
	s, paid := &source{zone: zone}, 0
	for _, o := range lots {
		if counts[o] > 0 {
			s.lots, s.score = append(s.lots, o), s.score+float64(float64(counts[o])*o.cost)
			if o.Price > 0 {
				paid++
			}
		}
	}
	if paid > 1 {
		s.score *= oneCallPremium
	}
	if len(s.lots) == 0 {
		return nil
	}
	return s
}
