package pack

import (
	"math"
	"slices"
)

// urgency is how much more an urgent piece counts than another of its size.
const urgency = 100

// guide steers one greedy pass.
type guide struct {
	values    []float64 // by item
	surcharge []float64 // by supply, added to its cost when choosing; may be nil
	perNode   float64   // likewise, for every supply: favours large nodes
	firstFree int       // where to begin among the free supplies
	firstPaid int       // if not -1, the first node bought is of this supply
	ceiling   float64   // the pass buys nothing that takes the cost above this
}

// plainGuide follows the best values known, and puts urgent pieces first if the limits may bind.
func (s *solver) plainGuide() guide {
	return guide{values: s.values, surcharge: s.surcharge, firstPaid: -1, ceiling: math.Inf(1)}
}

// draft is the load that a supply's next node would take.
type draft struct {
	load  Load
	fresh bool
}

// complete packs what is left: first on the free nodes, then on the nodes that give the most value for money.
func (s *solver) complete(p *packing, g guide) {
	for i := range s.free {
		s.fillFree(p, s.free[(i+g.firstFree)%len(s.free)], g.values)
	}
	for _, supply := range s.paid {
		s.drafts[supply].fresh = false
	}
	end := ending{cost: math.Inf(1)}
	for p.pieces > 0 {
		supply, count := s.choose(p, g, &end)
		if supply < 0 {
			break
		}
		p.add(supply, slices.Clone(s.drafts[supply].load), count)
		g.firstPaid, g.ceiling = -1, min(g.ceiling, end.cost)
	}
	if end.load != nil && (p.pieces > 0 || end.cost < p.cost) {
		p.truncate(end.after)
		p.add(end.supply, end.load, 1)
	}
}

// ending is the cheapest way seen to finish with one node for all that was left. Value for money alone would buy a
// large node for the last few pieces, or several small ones.
type ending struct {
	after  int // batches
	supply int
	load   Load
	cost   float64
}

func (s *solver) fillFree(p *packing, supply int, values []float64) {
	for p.available(supply) > 0 {
		load := s.fillEmpty(nil, supply, p.waiting, p.left, values)
		if len(load) == 0 {
			return
		}
		p.add(supply, load, min(p.available(supply), s.repeats(load, p.left)))
	}
}

// choose returns the supply whose draft gives the most value for money and how many nodes to give it, or -1.
func (s *solver) choose(p *packing, g guide, end *ending) (best int, bestCount int64) {
	best = -1
	bestScore := -1.0
	for _, supply := range s.paid {
		s.spent += 2
		bought := float64(p.purchase(supply, 1))
		after := p.cost + float64(bought*s.Supplies[supply].Cost)
		if after > g.ceiling {
			continue
		}
		count := s.redraft(p, supply, g.values)
		if count == 0 {
			continue
		}
		load := s.drafts[supply].load
		if load.pieces() == p.pieces && after < end.cost {
			*end = ending{len(p.batches), supply, slices.Clone(load), after}
		}
		if supply == g.firstPaid {
			return supply, 1
		}
		cost := s.Supplies[supply].Cost + g.perNode
		if g.surcharge != nil {
			cost += g.surcharge[supply]
		}
		// A group is paid for whole, however few of its nodes are filled.
		score := load.value(g.values) * min(float64(count), max(1, bought)) / (bought * cost)
		if score > bestScore {
			best, bestCount, bestScore = supply, count, score
		}
	}
	if best >= 0 && bestCount > s.Supplies[best].Group {
		bestCount -= bestCount % s.Supplies[best].Group
	}
	return best, bestCount
}

// redraft brings a supply's draft up to date, and returns how many nodes could take it.
func (s *solver) redraft(p *packing, supply int, values []float64) int64 {
	available := p.available(supply)
	if available == 0 {
		return 0
	}
	d := &s.drafts[supply]
	if !d.fresh || s.repeats(d.load, p.left) == 0 {
		d.load, d.fresh = s.fillEmpty(d.load, supply, p.waiting, p.left, values), true
	}
	if len(d.load) == 0 {
		return 0
	}
	return min(available, s.repeats(d.load, p.left))
}
