package pack

import "slices"

const (
	draftSwaps   = 6
	basisSwaps   = 2
	refillChance = 0.4 // that a load of the basis is also refilled without one or two of its items
)

// generate adds columns for loads that are worth more than their nodes cost, and says whether it found any.
func (r *relaxation) generate() bool {
	before, ranking := len(r.columns), r.s.rank(r.valued, r.values)
	for item := range r.p.waiting.all {
		r.average[item] += float64(0.2 * (r.values[item] - r.average[item]))
	}
	for _, supply := range r.supplies {
		r.draft(supply, ranking)
	}
	for _, c := range r.basis {
		if c.load != nil {
			r.vary(c, ranking)
		}
	}
	return len(r.columns) > before
}

// draft fills an empty node. The duals swing widely from round to round, so it steers partly by their average.
func (r *relaxation) draft(supply int, ranking ranking) {
	s := r.s
	pull := s.random.Float64()
	for _, item := range ranking.order {
		r.blend[item] = r.values[item] + float64(pull*(r.average[item]-r.values[item]))
	}
	if r.buffer = s.fillEmpty(r.buffer, supply, r.valued, r.p.left, r.blend); len(r.buffer) == 0 {
		return
	}
	s.adapt(supply)
	if r.buffer.value(r.values) > 0.9*r.breakEven(supply) {
		r.buffer = s.polish(r.buffer, supply, r.p.left, ranking, draftSwaps)
		r.offer(supply, r.buffer)
	}
}

// vary changes a load of the basis a little. Such a load is worth exactly its cost, so any gain makes a column.
func (r *relaxation) vary(c *column, ranking ranking) {
	s := r.s
	if s.random.Float64() < refillChance {
		cut, others := s.without(c.load, 1+s.random.IntN(2)), r.valued.and(s.offers[c.supply].holds)
		for i, step := range cut {
			if step.Count < c.load[i].Count {
				others.remove(step.Item)
			}
		}
		r.buffer = s.fill(s.replay(r.buffer, c.supply, cut, r.p.left), others, r.p.left, r.values)
		r.offer(c.supply, r.buffer)
	}
	r.buffer = s.polish(append(r.buffer[:0], c.load...), c.supply, r.p.left, ranking, basisSwaps)
	r.offer(c.supply, r.buffer)
}

// breakEven is what a load must be worth to pay for a supply's node.
func (r *relaxation) breakEven(supply int) float64 {
	return r.s.Supplies[supply].Cost + r.surcharge(supply)
}

// offer adds a column for a load if it would lower the cost.
func (r *relaxation) offer(supply int, load Load) {
	if load.value(r.values) > float64(r.breakEven(supply)*(1+1e-9))+r.noise {
		r.add(supply, slices.Clone(load))
	}
}
