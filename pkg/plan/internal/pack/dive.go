package pack

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// dive turns the relaxation into whole nodes: it fixes the nodes that the relaxation is surest of, solves it again for
// the rest, and so on. It completes each stage greedily, and returns the best of those and the packing to beat.
func (s *solver) dive(p, best *packing) *packing {
	s.random = rand.New(rand.NewPCG(1, 2))
	r := s.relax(p, slices.Concat(best.batches, s.pureLoads(p)), int64(float64(s.Effort)*P[5]))
	s.learn(r)
	debug("root", r.objective(), best.cost, s.spent, len(r.basis))
	until := int64(float64(s.Effort) * P[6])
	for s.fix(p, r) {
		candidate := p.clone()
		g := s.plainGuide()
		s.complete(candidate, g)
		if s.compare(candidate, best) < 0 {
			best = candidate
		}
		debug("dive", p.cost, candidate.cost, s.spent, p.pieces)
		if p.pieces == 0 || s.spent >= until || s.reachesBound(best) {
			break
		}
		r = s.relax(p, append(r.loads(), candidate.batches[min(len(p.batches), len(candidate.batches)):]...), s.spent+int64(float64(until-s.spent)*P[7]))
		debug("  lp", p.cost+r.objective(), s.spent)
	}
	return best
}

// pureLoads returns, for each item, the cheapest node that is full of it alone.
func (s *solver) pureLoads(p *packing) (batches []Batch) {
	for item := range p.waiting.all {
		var best Batch
		var bestYield float64
		for _, supply := range s.paid {
			if s.holds[supply].has(item) {
				fit := s.Supplies[supply].Node.Fit(s.Items[item].Shape, p.left[item])
				if yield := float64(fit) / s.Supplies[supply].Cost; yield > bestYield {
					best, bestYield = Batch{Supply: supply, Load: Load{{item, fit}}}, yield
				}
			}
		}
		if best.Load != nil {
			batches = append(batches, best)
		}
	}
	return batches
}

// learn keeps what the first relaxation says of values and limits.
func (s *solver) learn(r *relaxation) {
	s.bound = r.objective()
	s.values = make([]float64, len(s.Items))
	for item, estimate := range s.estimate {
		// A piece that rides for free in the relaxation still needs a place.
		s.values[item] = float64((1-P[8])*r.values[item]) + float64(P[8]*estimate)
	}
	s.surcharge = make([]float64, len(s.Supplies))
	for _, supply := range r.supplies {
		s.surcharge[supply] = r.surcharge(supply)
	}
}

func (s *solver) reachesBound(p *packing) bool {
	return p.pieces == 0 && (p.bought == 0 || p.cost <= s.bound*(1+tolerance) && p.cost >= s.bound*(1-1e-6))
}

// fix adds the whole nodes of the relaxation to the packing or, if it has none, rounds up its largest fractions.
// It says whether it added any.
func (s *solver) fix(p *packing, r *relaxation) bool {
	var rows []int
	for row, c := range r.basis {
		if c.load != nil && r.amounts[row] > 1e-6 {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(r.amounts[b], r.amounts[a]) })
	before := len(p.batches)
	for _, row := range rows {
		c := r.basis[row]
		whole := int64(min(r.amounts[row]+1e-6, 1e18))
		if count := min(whole, p.available(c.supply), s.repeats(c.load, p.left)); count > 0 {
			p.add(c.supply, c.load, count)
		}
	}
	if len(p.batches) > before {
		return true
	}
	for _, row := range rows {
		c := r.basis[row]
		if added := len(p.batches) - before; added > 0 && (r.amounts[row] < P[9] || float64(added) >= P[10]*float64(len(rows))) {
			break
		}
		if p.available(c.supply) > 0 && s.repeats(c.load, p.left) > 0 {
			load := s.replay(nil, c.supply, c.load, -1, p.left)
			if load = s.fill(load, p.waiting.and(s.holds[c.supply]), p.left, s.values); len(load) > 0 {
				p.add(c.supply, load, 1)
			}
		}
	}
	return len(p.batches) > before
}
