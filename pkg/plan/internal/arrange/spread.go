package arrange

import (
	"cmp"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

const (
	// SpotPremium is how much dearer than the chosen spot pool another may be, and still get a share of the launches.
	// The cloud takes a pool's machines back together, so that is the price of not losing them all at once.
	SpotPremium = 0.1
	// mostPools is over how many pools one choice is spread.
	mostPools = 3
)

// spread shares so many launches of a lot among offerings, and adds them to byOffering.
func (l *Layout) spread(o *lot, count int64, tick uint64, byOffering []int64) {
	switch {
	case count == 0:
	case o.IsSpot():
		_, funds := l.allowance()
		for i := range l.bins {
			if b := &l.bins[i]; b.order != nil && b.order.probe != nil {
				funds -= float64(float64(b.count) * b.order.Price)
			}
		}
		l.market.level(l.market.poolsFor(o.Offering, funds, l.spent), count, byOffering)
	default:
		l.market.takeTurns(o, count, tick, byOffering)
	}
}

// standIns returns the offerings that a lot's launches may be spread over, and some that they may not.
func (o *lot) standIns() []*input.Offering {
	if !o.IsSpot() {
		return o.members
	}
	others := slices.DeleteFunc(slices.Clone(o.Type.Offerings), func(t *input.Offering) bool {
		return !t.IsSpot() || t.Key != o.Key || slices.Contains(o.members, t)
	})
	return slices.Concat(o.members, others)
}

// takeTurns shares launches evenly among a lot's offerings, within each one's limit. The tick picks who gets the odd ones.
func (m *market) takeTurns(o *lot, count int64, tick uint64, byOffering []int64) {
	for groups := count / o.GroupSize; groups > 0; {
		var open []*input.Offering
		for _, t := range o.members {
			if byOffering[t.Index] < m.slotsOf(t) {
				open = append(open, t)
			}
		}
		each := max(1, groups/int64(len(open)))
		for i := range open {
			t := open[(tick%uint64(len(open))+uint64(i))%uint64(len(open))]
			more := min(each, groups, (m.slotsOf(t)-byOffering[t.Index])/o.GroupSize)
			byOffering[t.Index] += more * o.GroupSize
			groups -= more
		}
	}
}

// poolsFor returns an offering and, if it is spot, the pools that may stand in for it, the cheapest first. They cost
// the premium at most, on all that is spent, and only if the funds that are left allow that.
func (m *market) poolsFor(o *input.Offering, funds, spent float64) []*input.Offering {
	pools, dearest := []*input.Offering{o}, o.Price
	if !o.IsSpot() || o.Limited() {
		return pools
	}
	if funds >= SpotPremium*spent {
		dearest *= 1 + SpotPremium
	}
	for _, other := range o.Type.Offerings {
		if other != o && other.IsSpot() && !other.Limited() && other.Key == o.Key && other.Availability >= o.Availability &&
			other.Price <= dearest {
			pools = append(pools, other)
		}
	}
	slices.SortStableFunc(pools, func(a, b *input.Offering) int { return cmp.Compare(a.Price, b.Price) })
	return pools[:min(len(pools), mostPools)]
}

// level gives launches to the pools with the fewest workers, and among those to the first.
func (m *market) level(pools []*input.Offering, count int64, byOffering []int64) {
	if m.held == nil && len(pools) > 1 {
		m.held = make([]int64, len(m.world.Offerings))
		for _, h := range m.world.Rooms {
			if h.Offering != nil {
				m.held[h.Offering.Index]++
			}
		}
		for _, o := range m.orders {
			m.held[o.Index] += o.count
		}
	}
	fewer := func(a, b *input.Offering) int {
		return cmp.Compare(m.held[a.Index]+byOffering[a.Index], m.held[b.Index]+byOffering[b.Index])
	}
	for size := pools[0].GroupSize; count > 0; {
		// A small part of the rest at a time keeps the pools level, in few steps for any count.
		more := max(1, count/size/(2*mostPools)) * size
		byOffering[slices.MinFunc(pools, fewer).Index] += more
		count -= more
	}
}
