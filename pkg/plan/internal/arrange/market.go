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
	// A spot pool that has just been interrupted counts as dearer by this share of its price, until it has recovered.
	interruptionWeight = 1
)

// market is what a plan may launch. Its slots and funds are what the orders leave.
type market struct {
	world    *input.World
	yielding map[*input.Gang]bool
	lots     []*lot   // by falling priority
	lotOf    []*lot   // by offering; nil if there are no shapes
	orders   []*order // launched before the search, which takes their nodes as room at hand

	minWorkerLaunches []int64 // by type
	caps              []int64 // two for each type: see typeCap and spotCap
	offeringSlots     []int64 // by offering, how many more it can supply
	slots             int64   // how many more the cluster's max_workers allows
	funds             float64 // what the cap on price leaves
	held              []int64 // by offering, its workers and orders; nil until needed
}

// typeCap is the place in market.caps of what a type's max_workers allows, and spotCap of what its max_spot_share does.
func typeCap(t *input.Type) int { return 2 * t.Index }
func spotCap(t *input.Type) int { return 2*t.Index + 1 }

// order is new nodes that the search does not choose: a gang's batch, a probe, or else some of a type's min_workers.
type order struct {
	*input.Offering
	count int64
	gang  *input.Gang
	probe *input.Shape
}

// lot is the offerings that differ in nothing that matters to this plan. The launches are spread over them afterwards.
type lot struct {
	*input.Offering // the first of them
	index           int
	members         []*input.Offering
	limit           int64
	caps            []int // those that it shares with other lots
	cost            float64
}

// terms is what is on sale, and what earlier arrangements have shown that a plan must keep to.
type terms struct {
	onSale    []*input.Offering // the most favoured first
	spotSlots map[*input.Type]int64
	yielding  map[*input.Gang]bool // nothing is launched for them in this plan
	batches   []*order
	forWork   []int64 // by type, how many of its min_workers are bought for the work; or nil
}

func openTerms(world *input.World) (t terms) {
	if len(world.Shapes) > 0 {
		t.onSale = slices.DeleteFunc(slices.Clone(world.Offerings), func(o *input.Offering) bool { return !o.OnSale })
		slices.SortFunc(t.onSale, func(a, b *input.Offering) int { return cmp.Or(compareOfferings(a, b), a.Index-b.Index) })
	}
	return t
}

// newMarket returns what may be launched once each type is brought up to its min_workers.
func newMarket(world *input.World, terms terms) *market {
	m := &market{
		world: world, yielding: terms.yielding, lotOf: make([]*lot, len(world.Offerings)), minWorkerLaunches: make([]int64, len(world.Types)),
		caps: make([]int64, 2*len(world.Types)), offeringSlots: slices.Clone(world.OfferingSlots), slots: world.Slots, funds: world.Funds,
	}
	for _, t := range world.Types {
		m.caps[typeCap(t)], m.caps[spotCap(t)] = max(0, world.TypeSlots[t.Index]), input.Unlimited
		if slots, capped := terms.spotSlots[t]; capped {
			m.caps[spotCap(t)] = slots
		}
	}
	byPriority := slices.Clone(world.Types)
	slices.SortStableFunc(byPriority, func(a, b *input.Type) int { return cmp.Compare(b.Spec.GetPriority(), a.Spec.GetPriority()) })
	for _, t := range byPriority {
		if terms.forWork == nil {
			m.orderMinWorkers(t, lacking(world, t))
		} else {
			m.orderMinWorkers(t, lacking(world, t)-terms.forWork[t.Index])
		}
	}
	for _, batch := range terms.batches {
		if m.orderable(batch.Offering, batch.count) == batch.count {
			m.place(batch)
		}
	}
	if len(world.Shapes) > 0 {
		m.makeLots(terms.onSale, prefersSmall(world))
	}
	return m
}

// orderable returns how many of so many nodes of an offering the limits allow.
func (m *market) orderable(o *input.Offering, count int64) int64 {
	if o.Availability == 0 {
		return 0
	}
	if o.IsSpot() {
		count = min(count, m.caps[spotCap(o.Type)])
	}
	return pack.Affordable(min(count, m.slotsOf(o), m.slots), m.funds, o.Price, o.GroupSize)
}

func (m *market) place(o *order) {
	m.orders = append(m.orders, o)
	if m.caps[typeCap(o.Type)] -= o.count; o.IsSpot() {
		m.caps[spotCap(o.Type)] -= o.count
	}
	m.offeringSlots[o.Index] -= o.count
	m.slots -= o.count
	m.funds -= float64(float64(o.count) * o.Price)
	m.held = nil
}

// slotsOf returns how many more of an offering may be launched if nothing else is, in whole groups.
func (m *market) slotsOf(o *input.Offering) int64 {
	return max(0, min(m.offeringSlots[o.Index], m.caps[typeCap(o.Type)])) / o.GroupSize * o.GroupSize
}

// prefersSmall says whether a tie in price goes to more nodes rather than to fewer. Small nodes strand less room, and
// are easier to empty. They use up slots, though, so only while half of those are free.
func prefersSmall(world *input.World) bool {
	return policy.ConsolidationOf(world.Config).Moves && 2*world.Slots > world.MaxWorkers()
}

func (m *market) makeLots(offerings []*input.Offering, preferSmall bool) {
	lowest := math.Inf(1)
	for _, o := range offerings {
		if o.Price > 0 {
			lowest = min(lowest, o.Price)
		}
	}
	if math.IsInf(lowest, 1) {
		lowest = 1
	}
	perNode := float64(nodeWeight * lowest)
	if preferSmall {
		perNode = -perNode
	}
	lots := make([]lot, 0, len(offerings))
	m.lots = make([]*lot, 0, len(offerings))
	for first, next := 0, 0; first < len(offerings); first = next {
		o := lot{Offering: offerings[first], index: len(lots)}
		for ; next < len(offerings) && compareOfferings(offerings[first], offerings[next]) == 0; next++ {
			o.limit += m.slotsOf(offerings[next])
		}
		o.members, o.caps = offerings[first:next], m.capsOf(o.Offering)
		price := max(riskedPrice(o.Offering), freeNodeWeight*lowest)
		o.cost = float64(price*(1+float64(availabilityWeight*(1-o.Availability)))) + perNode
		lots = append(lots, o)
		m.lots = append(m.lots, &lots[o.index])
		for _, member := range o.members {
			m.lotOf[member.Index] = &lots[o.index]
		}
	}
}

// capsOf returns the limits that an offering shares with the others of its type.
func (m *market) capsOf(o *input.Offering) (caps []int) {
	if o.Listing != nil && o.Type.Max < input.Unlimited {
		caps = append(caps, typeCap(o.Type))
	}
	if o.IsCappedSpot() {
		caps = append(caps, spotCap(o.Type))
	}
	return caps
}

// riskedPrice is an offering's price, and more if its nodes are likely to be taken back.
func riskedPrice(o *input.Offering) float64 {
	if !o.Interrupted {
		return o.Price
	}
	return float64(o.Price * (1 + float64(interruptionWeight*(1-o.Availability))))
}

func (m *market) hasPriorities() bool {
	return len(m.lots) > 0 && m.lots[0].Priority() != m.lots[len(m.lots)-1].Priority()
}

// compareOfferings is 0 for offerings that are equal for this plan.
func compareOfferings(a, b *input.Offering) int {
	if x, y := a.Priority(), b.Priority(); x != y {
		return cmp.Compare(y, x)
	}
	if a.Price != b.Price {
		return cmp.Compare(a.Price, b.Price)
	}
	return cmp.Or(
		cmp.Compare(b.Availability, a.Availability), cmp.Compare(riskedPrice(a), riskedPrice(b)), cmp.Compare(a.GroupSize, b.GroupSize),
		strings.Compare(a.Key, b.Key), cmp.Compare(limitsOf(a), limitsOf(b)),
	)
}

// limitsOf is the same for offerings that can share a lot: types as they are written, whose limits add up, or listed
// offerings that count against the same caps and have no limit of their own.
func limitsOf(o *input.Offering) int {
	switch {
	case o.Listing == nil:
		return 0
	case o.Limited():
		return -o.Index
	case o.IsSpot():
		return 1 + spotCap(o.Type)
	}
	return 1 + typeCap(o.Type)
}
