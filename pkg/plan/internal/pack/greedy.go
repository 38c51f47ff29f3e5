package pack

import (
	"math"
	"slices"
)

// greedySwaps is how many swaps a pass tries on each load, once the search has begun.
const greedySwaps = 10

// guide steers one greedy pass.
type guide struct {
	values    []float64 // by item
	surcharge bool      // count what the limits add to each supply's cost
	perNode   float64   // added to every supply's cost when choosing, which favours large nodes
	polish    int       // swaps to try on each load
	firstFree int       // where to begin among the free supplies
	firstPaid int       // if not -1, the first node bought is of this supply
	ceiling   float64   // the pass buys nothing that takes the cost above this

	ranking ranking
}

// plainGuide follows the best values known.
func (s *solver) plainGuide() guide {
	g := guide{values: s.values, surcharge: true, firstPaid: -1, ceiling: math.Inf(1)}
	if s.random != nil {
		g.polish = greedySwaps
	}
	return g
}

// complete packs what is left: first on the free nodes, then on the nodes that give the most value for money.
func (s *solver) complete(p *packing, g guide) {
	if g.polish > 0 {
		g.ranking = s.rank(p.waiting, g.values)
	}
	for i := range s.free {
		s.fillFree(p, s.free[(i+g.firstFree)%len(s.free)], &g)
	}
	for _, supply := range s.paid {
		s.offers[supply].draft, s.offers[supply].worth = s.offers[supply].draft[:0], math.Inf(1)
	}
	end := ending{cost: math.Inf(1)}
	for p.pieces > 0 {
		s.findEnding(p, &g, &end)
		supply := s.choose(p, &g)
		if supply < 0 {
			break
		}
		s.use(p, supply, slices.Clone(s.offers[supply].draft), &g)
		g.firstPaid = -1
	}
	if end.load != nil && (p.pieces > 0 || end.cost < p.cost) {
		p.truncate(end.after)
		p.add(end.supply, end.load, 1)
	}
}

func (s *solver) fillFree(p *packing, supply int, g *guide) {
	for p.available(supply) > 0 {
		load := s.fillEmpty(nil, supply, p.waiting, p.left, g.values)
		if len(load) == 0 {
			return
		}
		s.use(p, supply, load, g)
	}
}

// use polishes a load, and gives it to as many nodes as it can.
func (s *solver) use(p *packing, supply int, load Load, g *guide) {
	if g.polish > 0 && load.pieces() < p.pieces {
		load = s.polish(load, supply, p.left, g.ranking, g.polish)
	}
	count, group := min(p.available(supply), s.repeats(load, p.left)), s.Supplies[supply].Group
	switch {
	case supply == g.firstPaid:
		count = 1
	case group > 1 && count > group:
		count -= count % group
	}
	p.add(supply, load, count)
	s.spent += 30
}

// choose returns the supply whose draft gives the most value for money, or -1. As pieces run out a draft can only lose
// worth, so only the leader's is brought up to date, until it stays in the lead.
func (s *solver) choose(p *packing, g *guide) int {
	for {
		best, bestScore := -1, -1.0
		for _, supply := range s.paid {
			if score := s.score(p, g, supply); score > bestScore {
				best, bestScore = supply, score
			}
		}
		s.spent += int64(len(s.paid))
		if best < 0 {
			return -1
		}
		o := &s.offers[best]
		switch {
		case p.available(best) == 0:
			o.worth = -1
		case len(o.draft) > 0 && s.repeats(o.draft, p.left) > 0:
			return best
		default:
			s.redraft(p, g, best)
		}
	}
}

func (s *solver) redraft(p *packing, g *guide, supply int) {
	o := &s.offers[supply]
	if o.draft = s.fillEmpty(o.draft, supply, p.waiting, p.left, g.values); len(o.draft) == 0 {
		o.worth = -1
		return
	}
	o.worth = o.draft.value(g.values)
	if group := s.Supplies[supply].Group; group > 1 { // a group is paid for whole, however few of its nodes are filled
		o.worth *= float64(min(group, s.repeats(o.draft, p.left))) / float64(group)
	}
}

// score is a supply's value for money, or -1 if it cannot be used.
func (s *solver) score(p *packing, g *guide, supply int) float64 {
	o := &s.offers[supply]
	if o.worth < 0 {
		return -1
	}
	bought, cost := p.purchase(supply, 1), s.Supplies[supply].Cost
	switch {
	case p.cost+float64(float64(bought)*cost) > g.ceiling:
		return -1
	case bought == 0 || supply == g.firstPaid:
		return math.Inf(1)
	case g.surcharge:
		cost += o.surcharge
	}
	return o.worth / (cost + g.perNode)
}

// ending is the cheapest way seen to finish with one node for all that was left. Value for money alone would buy a
// large node for the last few pieces, or several small ones.
type ending struct {
	after  int // batches
	supply int
	load   Load
	cost   float64
}

func (s *solver) findEnding(p *packing, g *guide, end *ending) {
	var rest lanes
	for item := range p.waiting.all {
		for i, amount := range s.sizes[item] {
			rest[i] += float64(amount * float64(p.left[item]))
		}
		if s.spent++; !rest.within(&s.largest) {
			return
		}
	}
	for _, supply := range s.paid {
		o := &s.offers[supply]
		cost := p.cost + float64(float64(p.purchase(supply, 1))*s.Supplies[supply].Cost)
		if cost > g.ceiling || cost >= end.cost || !rest.within(&o.size) || p.waiting.and(o.holds) != p.waiting || p.available(supply) == 0 {
			continue
		}
		if s.redraft(p, g, supply); o.draft.pieces() == p.pieces {
			*end, g.ceiling = ending{len(p.batches), supply, slices.Clone(o.draft), cost}, cost
		}
	}
}
