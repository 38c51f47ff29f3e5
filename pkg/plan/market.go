package plan

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

const (
	// The search minimises one number. These weights are small enough to break only ties of price, and in this order.
	availabilityWeight = 1e-4
	nodeWeight         = 2e-7
	// A node that costs nothing still counts, at this share of the lowest price.
	freeNodeWeight = 1e-3
	// priceSlack lets prices that add up to the cap exactly pass, whatever floats make of the sum.
	priceSlack = 1e-9
)

// market is what a plan may launch.
type market struct {
	offers   []*offer // by falling priority
	prepaid  []int64  // by type, the launches that min_workers calls for
	headroom []int64  // by type, how many more its max_workers allows
	slots    int64    // how many more the cluster's max_workers allows
	budget   float64  // what the cap on price leaves
}

// offer is the types that differ in nothing that matters to this plan. The launches are spread over them afterwards.
type offer struct {
	*nodeType // the first of them
	index     int
	members   []*nodeType
	limit     int64
	cost      float64
}

// newMarket returns what may be launched, as if some hosts did not exist.
func (p *planner) newMarket(without []*host) *market {
	counts := make([]int64, 2*len(p.types))
	m := &market{
		prepaid: counts[:len(p.types)], headroom: counts[len(p.types):],
		slots: p.maxWorkers() - p.occupied, budget: p.priceCap() - p.price + priceSlack,
	}
	for i, t := range p.types {
		m.headroom[i], m.prepaid[i] = t.max-t.occupied, t.min-t.live-t.missing
	}
	for _, h := range without {
		m.headroom[h.kind.index]++
		m.prepaid[h.kind.index]++
		m.slots++
		m.budget += h.kind.price
	}
	byPriority := slices.Clone(p.types)
	slices.SortStableFunc(byPriority, func(a, b *nodeType) int { return cmp.Compare(b.spec.GetPriority(), a.spec.GetPriority()) })
	for _, t := range byPriority {
		m.prepay(t)
	}
	if len(p.shapes) > 0 {
		m.makeOffers(byPriority)
	}
	return m
}

// prepay brings a type up to its min_workers, as far as the limits allow.
func (m *market) prepay(t *nodeType) {
	var count int64
	if lacking := m.prepaid[t.index]; lacking > 0 && t.availability > 0 {
		count = pack.Affordable(min(pack.RoundUp(lacking, t.group), m.headroom[t.index], m.slots), m.budget, t.price, t.group)
	}
	m.prepaid[t.index] = count
	m.headroom[t.index] = max(0, m.headroom[t.index]-count) / t.group * t.group
	m.slots -= count
	m.budget -= float64(float64(count) * t.price)
}

func (m *market) makeOffers(types []*nodeType) {
	slices.SortStableFunc(types, compareTypes)
	lowest := math.Inf(1)
	for _, t := range types {
		if t.price > 0 {
			lowest = min(lowest, t.price)
		}
	}
	if math.IsInf(lowest, 1) {
		lowest = 1
	}
	offers := make([]offer, 0, len(types))
	m.offers = make([]*offer, 0, len(types))
	for first, next := 0, 0; first < len(types); first = next {
		o := offer{nodeType: types[first], index: len(offers)}
		for ; next < len(types) && compareTypes(types[first], types[next]) == 0; next++ {
			o.limit += m.headroom[types[next].index]
		}
		o.members = types[first:next]
		price := max(o.price, freeNodeWeight*lowest)
		o.cost = float64(price*(1+float64(availabilityWeight*(1-o.availability)))) + float64(nodeWeight*lowest)
		offers = append(offers, o)
		m.offers = append(m.offers, &offers[o.index])
	}
}

// compareTypes is 0 for types that are equal for this plan.
func compareTypes(a, b *nodeType) int {
	if order := cmp.Or(cmp.Compare(b.spec.GetPriority(), a.spec.GetPriority()), cmp.Compare(a.price, b.price)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(b.availability, a.availability), cmp.Compare(a.group, b.group), strings.Compare(a.key, b.key))
}

// spread shares launches evenly among an offer's types, within each one's limit. The tick picks who gets the odd ones.
func (m *market) spread(o *offer, count int64, tick uint64, byType []int64) {
	for groups := count / o.group; groups > 0; {
		var open []*nodeType
		for _, t := range o.members {
			if byType[t.index] < m.headroom[t.index] {
				open = append(open, t)
			}
		}
		each := max(1, groups/int64(len(open)))
		for i := range open {
			t := open[(tick%uint64(len(open))+uint64(i))%uint64(len(open))]
			more := min(each, groups, (m.headroom[t.index]-byType[t.index])/o.group)
			byType[t.index] += more * o.group
			groups -= more
		}
	}
}
