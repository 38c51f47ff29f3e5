// Package pack solves the planner's cutting-stock problem: put counted pieces on nodes that exist or can be bought,
// serve as much as the limits allow, and pay as little as possible.
//
// Solve is pure, and its effort is counted, not timed. Floats only steer the search; every fit is decided by package
// resources. A product that feeds a sum is wrapped in float64(), which forbids a fused multiply-add, so that every
// processor finds the same answer.
package pack

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// MaxItems is the most items that one problem may have.
const MaxItems = 256

// maxFreeSupplies is the most kinds of free node that are searched. Those with the least room are filled greedily.
const maxFreeSupplies = 48

// Item is a number of identical pieces.
type Item struct {
	Shape *Shape
	Count int64
	// Urgent pieces are served before the others where limits force a choice.
	Urgent bool
}

// Supply is a number of identical nodes.
type Supply struct {
	Node  *Node
	Count int64
	// Cost is what the search minimises, for each node. It is 0 for nodes that exist, to which the rest does not apply.
	Cost float64
	// Price is what each node takes from the budget.
	Price float64
	// Group is how many nodes must be bought at a time. Count is a multiple of it.
	Group int64
	// Caps lists the problem's caps that each node counts against.
	Caps []int
}

// Problem is what to pack, and on what. The order of its lists breaks ties.
type Problem struct {
	Items    []Item
	Supplies []Supply
	// Slots is how many nodes may be bought in all.
	Slots int64
	// Budget caps the sum of their prices.
	Budget float64
	// Caps is how many nodes may be bought of sets of supplies.
	Caps []int64
	// Effort bounds the search, in steps of a few nanoseconds. With none, the answer is greedy.
	Effort int64
}

// Step is some pieces of one item.
type Step struct {
	Item  int
	Count int64
}

// Load is what one node takes. Taken in this order, it fits; an item may occur more than once.
type Load []Step

// With returns the load with more pieces at its end.
func (l Load) With(item int, count int64) Load {
	if last := len(l) - 1; last >= 0 && l[last].Item == item {
		l[last].Count += count
		return l
	}
	return append(l, Step{item, count})
}

// Batch is a number of nodes of one supply with the same load.
type Batch struct {
	Supply int
	Load   Load
	Count  int64
}

// Solve returns the best packing that it finds, and the effort that it spent.
// No piece is left out that an unused node within the limits would hold.
func Solve(problem Problem) (batches []Batch, spent int64) {
	s := newSolver(problem)
	start := s.newPacking()
	batches = s.fillScraps(start)
	s.spent = 0

	best := start.clone()
	s.complete(best, s.plainGuide())
	best = s.priceSlots(start, best)
	if s.worthSearching(start, best) {
		best = s.shed(start, s.search(start, best))
	}
	return append(batches, best.batches...), s.spent
}

type solver struct {
	Problem
	spent  int64
	random *rand.Rand

	free, paid []int   // the supplies that are searched
	offers     []offer // by supply
	lanes      []lane
	largest    lanes   // the most that any paid supply has
	dearest    float64 // the highest cost of a supply

	// By item:
	sizes    []lanes
	smaller  []itemSet // the items that can take its place
	most     []int64   // the most pieces that one node holds
	estimate []float64 // the cost of a piece on nodes that hold nothing else
	values   []float64 // the best guess at what a piece adds to the bill

	bound float64 // the cost of the relaxation; a packing that reaches it ends the search

	bench
}

// offer is what the solver has learnt about a supply.
type offer struct {
	holds     itemSet // the items of which it holds a piece
	size      lanes
	emphasis  lanes   // how much each lane weighs when a node is filled
	surcharge float64 // what the limits add to its cost in the relaxation

	draft Load    // the load that its next node would take
	worth float64 // of the draft; +Inf before the first, and -1 if there is none
}

func newSolver(problem Problem) *solver {
	s := &solver{Problem: problem, offers: make([]offer, len(problem.Supplies))}
	s.chooseLanes()
	for i, supply := range s.Supplies {
		s.offers[i] = offer{size: s.freeLanes(supply.Node), emphasis: lanes{1, 1, 1, 1}}
		if supply.Cost > 0 {
			s.paid = append(s.paid, i)
			for lane, amount := range s.offers[i].size {
				if amount < endless {
					s.largest[lane] = max(s.largest[lane], amount)
				}
			}
		} else {
			s.free = append(s.free, i)
		}
		s.dearest = max(s.dearest, supply.Cost)
	}
	if s.dearest == 0 {
		s.dearest = 1
	}
	for lane, amount := range s.largest {
		s.largest[lane] = cmp.Or(amount, endless)
	}
	s.appraise()
	s.dropBeaten()
	s.values = s.estimate
	s.taken, s.candidates = make([]int64, len(s.Items)), make([]int, 0, len(s.Items))
	return s
}

// appraise finds which supplies hold which items, and a first estimate of each item's value.
func (s *solver) appraise() {
	s.most, s.estimate = make([]int64, len(s.Items)), make([]float64, len(s.Items))
	for i, item := range s.Items {
		estimate := math.Inf(1)
		for j, supply := range s.Supplies {
			fit := supply.Node.Fit(item.Shape, item.Count)
			if fit == 0 {
				continue
			}
			s.offers[j].holds.add(i)
			s.most[i] = max(s.most[i], fit)
			if supply.Cost > 0 {
				estimate = min(estimate, supply.Cost/float64(s.alone(j, i)))
			}
		}
		if math.IsInf(estimate, 1) { // no node can be bought for it, so it has the first claim on those that exist
			estimate = 10 * s.dearest / float64(max(1, s.most[i]))
		}
		s.estimate[i] = estimate
	}
}

// dropBeaten takes out of the search each paid supply for which a cheaper one, that cannot run out first, has all its room
// and holds all that it holds. Of a catalogue with zones and markets, that leaves a fraction.
func (s *solver) dropBeaten() {
	var pieces int64
	for _, item := range s.Items {
		pieces += item.Count
	}
	var ample []int
	s.paid = slices.DeleteFunc(s.paid, func(supply int) bool {
		a, holds := &s.Supplies[supply], s.offers[supply].holds
		for _, other := range slices.Backward(ample) { // the later ones are larger, and so beat more
			b := &s.Supplies[other]
			if b.Cost < a.Cost && b.Price <= a.Price && holds.and(s.offers[other].holds) == holds && b.Node.covers(a.Node) &&
				!slices.ContainsFunc(b.Caps, func(c int) bool { return s.Caps[c] < min(pieces, s.Slots) && !slices.Contains(a.Caps, c) }) {
				return true
			}
		}
		if a.Group <= 1 && a.Count >= min(pieces, s.Slots) {
			ample = append(ample, supply)
		}
		return false
	})
}

// priceSlots returns a better packing than a greedy one that ran out of slots, if it can. It charges ever more for each
// slot, which favours large nodes, until everything is served. The search then starts from that charge.
func (s *solver) priceSlots(start, best *packing) *packing {
	if best.pieces == 0 || len(s.paid) < 2 || !best.shortOfSlots() {
		return best
	}
	var bestCharge float64
	for charge := s.dearest / 256; charge <= 16*s.dearest && best.pieces > 0; charge *= 4 {
		s.charge(charge)
		p := start.clone()
		if s.complete(p, s.plainGuide()); s.compare(p, best) < 0 {
			best, bestCharge = p, charge
		}
	}
	s.charge(bestCharge)
	return best
}

// charge adds an amount to the cost of every paid node, and values each item by what it then costs.
func (s *solver) charge(amount float64) {
	s.values = slices.Clone(s.estimate)
	for _, supply := range s.paid {
		s.offers[supply].surcharge = amount
	}
	for item := range s.Items {
		least := math.Inf(1)
		for _, supply := range s.paid {
			if o := &s.offers[supply]; o.holds.has(item) {
				least = min(least, (s.Supplies[supply].Cost+amount)/float64(s.alone(supply, item)))
			}
		}
		if !math.IsInf(least, 1) {
			s.values[item] = least
		}
	}
}

// alone returns how many pieces of an item a node would hold, however many there are.
func (s *solver) alone(supply, item int) int64 {
	shape, most := s.Items[item].Shape, s.Items[item].Count
	if shape.orders == nil && len(shape.uses) > 0 {
		most = math.MaxInt64
	}
	return s.Supplies[supply].Node.Fit(shape, most)
}

// fillScraps orders the free supplies from the least room to the most, and fills those that are too many to search.
func (s *solver) fillScraps(p *packing) []Batch {
	if len(s.free) < 2 {
		return nil
	}
	worth := make([]float64, len(s.Supplies))
	for _, supply := range s.free {
		for item := range s.offers[supply].holds.all {
			worth[supply] += s.estimate[item]
		}
		worth[supply] *= float64(s.Supplies[supply].Count)
	}
	slices.SortStableFunc(s.free, func(a, b int) int { return cmp.Compare(worth[a], worth[b]) })

	scraps := max(0, len(s.free)-maxFreeSupplies)
	g := s.plainGuide()
	for _, supply := range s.free[:scraps] {
		s.fillFree(p, supply, &g)
	}
	s.free = s.free[scraps:]
	batches := p.batches
	p.batches = nil
	return batches
}

// worthSearching says whether anything could beat the greedy packing.
func (s *solver) worthSearching(start, greedy *packing) bool {
	oneChoice := len(s.Items) == 1 && len(s.paid) <= 1
	if s.Effort <= 0 || start.pieces <= 1 || oneChoice {
		return false
	}
	// With nothing to buy and most of a long backlog left, a search would only change which pieces wait.
	oneRank := !slices.ContainsFunc(s.Items, func(item Item) bool { return item.Urgent != s.Items[0].Urgent })
	if len(s.paid) == 0 && len(s.Items) > manyItems && oneRank && 2*greedy.pieces > start.pieces {
		return false
	}
	return greedy.pieces > 0 || greedy.cost > s.unavoidable(start)*(1+tolerance)
}

// unavoidable returns the cost of the dearest single node that some item cannot do without.
func (s *solver) unavoidable(p *packing) (cost float64) {
	for item := range p.waiting.all {
		cheapest := math.Inf(1)
		for _, supplies := range [...][]int{s.free, s.paid} {
			for _, supply := range supplies {
				if s.offers[supply].holds.has(item) {
					cheapest = min(cheapest, s.Supplies[supply].Cost)
				}
			}
		}
		cost = max(cost, cheapest)
	}
	return cost
}
