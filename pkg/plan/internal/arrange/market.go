package arrange

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

const (
	// The search minimises one number. These weights are small enough to break only ties of price, and in this order.
	availabilityWeight = 1e-4
	nodeWeight         = 2e-7
	// A node that costs nothing still counts, at this share of the lowest price.
	freeNodeWeight = 1e-3
)

// market is what a plan may launch.
type market struct {
	offers            []*offer // by falling priority
	offerOf           []*offer // by type; nil if there are no shapes
	minWorkerLaunches []int64  // by type, the launches that min_workers calls for
	typeSlots         []int64  // by type, how many more its max_workers allows
	slots             int64    // how many more the cluster's max_workers allows
	funds             float64  // what the cap on price leaves
}

// offer is the types that differ in nothing that matters to this plan. The launches are spread over them afterwards.
type offer struct {
	*input.Type // the first of them
	index       int
	members     []*input.Type
	limit       int64
	cost        float64
}

// newMarket returns what may be launched once each type is brought up to its min_workers.
func newMarket(world *input.World) *market {
	m := &market{
		offerOf: make([]*offer, len(world.Types)), minWorkerLaunches: make([]int64, len(world.Types)),
		typeSlots: slices.Clone(world.TypeSlots), slots: world.Slots, funds: world.Funds,
	}
	byPriority := slices.Clone(world.Types)
	slices.SortStableFunc(byPriority, func(a, b *input.Type) int { return cmp.Compare(b.Spec.GetPriority(), a.Spec.GetPriority()) })
	for _, t := range byPriority {
		m.launchMinWorkers(t, t.Min-world.RoomWorkers[t.Index]-t.Missing)
	}
	if len(world.Shapes) > 0 {
		m.makeOffers(byPriority, prefersSmall(world))
	}
	return m
}

// launchMinWorkers brings a type up to its min_workers, as far as the limits allow.
func (m *market) launchMinWorkers(t *input.Type, lacking int64) {
	var count int64
	if lacking > 0 && t.Availability > 0 {
		count = pack.Affordable(min(pack.RoundUp(lacking, t.GroupSize), m.typeSlots[t.Index], m.slots), m.funds, t.Price, t.GroupSize)
	}
	m.minWorkerLaunches[t.Index] = count
	m.typeSlots[t.Index] = max(0, m.typeSlots[t.Index]-count) / t.GroupSize * t.GroupSize
	m.slots -= count
	m.funds -= float64(float64(count) * t.Price)
}

// prefersSmall says whether a tie in price goes to more nodes rather than to fewer. Small nodes strand less room, and
// are easier to empty. They use up slots, though, so only while half of those are free.
func prefersSmall(world *input.World) bool {
	return policy.ConsolidationOf(world.Config).Moves && 2*world.Slots > world.MaxWorkers()
}

func (m *market) makeOffers(types []*input.Type, preferSmall bool) {
	slices.SortStableFunc(types, compareTypes)
	lowest := math.Inf(1)
	for _, t := range types {
		if t.Price > 0 {
			lowest = min(lowest, t.Price)
		}
	}
	if math.IsInf(lowest, 1) {
		lowest = 1
	}
	perNode := float64(nodeWeight * lowest)
	if preferSmall {
		perNode = -perNode
	}
	offers := make([]offer, 0, len(types))
	m.offers = make([]*offer, 0, len(types))
	for first, next := 0, 0; first < len(types); first = next {
		o := offer{Type: types[first], index: len(offers)}
		for ; next < len(types) && compareTypes(types[first], types[next]) == 0; next++ {
			o.limit += m.typeSlots[types[next].Index]
		}
		o.members = types[first:next]
		price := max(o.Price, freeNodeWeight*lowest)
		o.cost = float64(price*(1+float64(availabilityWeight*(1-o.Availability)))) + perNode
		offers = append(offers, o)
		m.offers = append(m.offers, &offers[o.index])
		for _, t := range o.members {
			m.offerOf[t.Index] = &offers[o.index]
		}
	}
}

func (m *market) hasPriorities() bool {
	return len(m.offers) > 0 && m.offers[0].Spec.GetPriority() != m.offers[len(m.offers)-1].Spec.GetPriority()
}

// compareTypes is 0 for types that are equal for this plan.
func compareTypes(a, b *input.Type) int {
	if order := cmp.Or(cmp.Compare(b.Spec.GetPriority(), a.Spec.GetPriority()), cmp.Compare(a.Price, b.Price)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(b.Availability, a.Availability), cmp.Compare(a.GroupSize, b.GroupSize), strings.Compare(a.Key, b.Key))
}

// spread shares launches evenly among an offer's types, within each one's limit. The tick picks who gets the odd ones.
func (m *market) spread(o *offer, count int64, tick uint64, byType []int64) {
	for groups := count / o.GroupSize; groups > 0; {
		var open []*input.Type
		for _, t := range o.members {
			if byType[t.Index] < m.typeSlots[t.Index] {
				open = append(open, t)
			}
		}
		each := max(1, groups/int64(len(open)))
		for i := range open {
			t := open[(tick%uint64(len(open))+uint64(i))%uint64(len(open))]
			more := min(each, groups, (m.typeSlots[t.Index]-byType[t.Index])/o.GroupSize)
			byType[t.Index] += more * o.GroupSize
			groups -= more
		}
	}
}
