package pack

import "math/rand/v2"

const (
	attempts = 6
	// A packing this close to the relaxation is not worth another attempt.
	closeEnough = 0.007
)

// search returns a packing that is no worse than the greedy one. Each attempt carries the relaxation further, rounds it
// to whole nodes and improves that locally; what it finds gives the next attempt more columns.
func (s *solver) search(start, greedy *packing) *packing {
	s.random = rand.New(rand.NewPCG(1, 0))
	best, loads := s.correct(start, greedy)
	s.findSmaller()
	root := s.relax(start, append(loads, s.pureLoads(start)...))
	items := int64(len(s.Items))
	for attempt := range min(attempts, items) {
		// The pivots that a relaxation needs grow with its rows, and each costs their square.
		root.solve(s.spent + min((s.Effort-s.spent)*7/10, 400_000+3*items*items*items))
		if s.learn(root); s.reachesBound(best) {
			break
		}
		p := s.dive(start.clone(), root)
		if attempt == 0 && s.compare(best, p) < 0 {
			p = best
		}
		s.improve(p, min(s.Effort, s.spent+s.Effort/25))
		if s.compare(p, best) < 0 {
			best = p
		}
		if s.spent >= s.Effort*85/100 || s.within(best, closeEnough) {
			break
		}
		for _, b := range p.batches {
			root.addKnown(b)
		}
	}
	return best
}

// pureLoads returns, for each item, the cheapest node that is full of it alone.
func (s *solver) pureLoads(p *packing) (batches []Batch) {
	for item := range p.waiting.all {
		var best Batch
		var bestYield float64
		for _, supply := range s.paid {
			fit := s.Supplies[supply].Node.Fit(s.Items[item].Shape, p.left[item])
			if yield := float64(fit) / s.Supplies[supply].Cost; yield > bestYield {
				best, bestYield = Batch{Supply: supply, Load: Load{{item, fit}}}, yield
			}
		}
		if best.Load != nil {
			batches = append(batches, best)
		}
	}
	return batches
}

// learn keeps what the relaxation of the whole problem says of values and limits.
func (s *solver) learn(r *relaxation) {
	s.bound = r.objective()
	for item, earlier := range s.values {
		// A piece that rides for free in the relaxation still needs a place, so it keeps a little value.
		s.values[item] = float64(0.95*r.values[item]) + float64(0.05*earlier)
	}
	for _, supply := range r.supplies {
		s.offers[supply].surcharge = r.surcharge(supply)
	}
}

// within says whether a packing serves everything for at most a share more than the relaxation.
func (s *solver) within(p *packing, share float64) bool {
	return p.pieces == 0 && p.cost <= s.bound*(1+share)
}

// reachesBound says whether nothing is left to gain. A packing below the bound shows only that columns were missing.
func (s *solver) reachesBound(p *packing) bool {
	return p.pieces == 0 && p.bought == 0 || s.within(p, tolerance) && p.cost >= s.bound*(1-1e-6)
}
