package pack

import "math"

const (
	emphasisJolt  = 3 // a lane weighs up to this much more on one node, at random, so that loads differ
	emphasisDecay = 4 // how fast a lane that is left over loses weight
	leastEmphasis = 0.03
)

// bench is where one node at a time is filled. Its memory is reused.
type bench struct {
	node, probe Node
	emphasis    lanes // for this node
	candidates  []int
	taken       []int64 // by item; all 0 between calls
	cut, trial  Load
}

// begin puts an empty node of a supply on the bench.
func (s *solver) begin(supply int) {
	s.node.Set(s.Supplies[supply].Node)
	s.emphasis = s.offers[supply].emphasis
	if s.random != nil {
		for i := range s.lanes {
			s.emphasis[i] *= 1 + float64(emphasisJolt*s.random.Float64())
		}
	}
}

// replay puts as much of a load as is still left on an empty node of a supply, which stays on the bench.
func (s *solver) replay(buffer Load, supply int, load Load, left []int64) Load {
	s.begin(supply)
	kept := buffer[:0]
	for _, step := range load {
		if count := s.node.Take(s.Items[step.Item].Shape, min(step.Count, left[step.Item]-s.taken[step.Item])); count > 0 {
			s.taken[step.Item] += count
			kept = kept.With(step.Item, count)
		}
	}
	s.spent += int64(10 + 8*len(load))
	s.forget(kept)
	return kept
}

// fillEmpty returns a valuable load for an empty node of a supply.
func (s *solver) fillEmpty(buffer Load, supply int, items itemSet, left []int64, values []float64) Load {
	if items = items.and(s.offers[supply].holds); items == (itemSet{}) {
		return buffer[:0]
	}
	s.begin(supply)
	return s.fill(buffer[:0], items, left, values)
}

// fill adds to the load on the bench until nothing more fits. Each step takes the item with the most value for its
// share of what is still free, so a resource weighs more as it runs out, and the node fills evenly.
func (s *solver) fill(load Load, items itemSet, left []int64, values []float64) Load {
	s.count(load)
	s.candidates = s.candidates[:0]
	for item := range items.all {
		if left[item] > s.taken[item] {
			s.candidates = append(s.candidates, item)
		}
	}
	s.spent += int64(10 + len(s.candidates)/2)
	for len(s.candidates) > 0 {
		free := s.freeLanes(&s.node)
		at := s.pick(&free, values)
		if at < 0 {
			break
		}
		item := s.candidates[at]
		count := left[item] - s.taken[item]
		shares := s.sizes[item].over(&free)
		if third := 1 / (3 * max(shares[0], shares[1], shares[2], shares[3])); len(s.candidates) > 1 && third < float64(count) {
			count = max(1, int64(third)) // small pieces go in by the handful
		}
		count = s.node.Take(s.Items[item].Shape, count)
		load = load.With(item, count)
		if s.taken[item] += count; s.taken[item] == left[item] {
			s.candidates = append(s.candidates[:at], s.candidates[at+1:]...)
		}
	}
	s.forget(load)
	return load
}

// pick returns the place of the best candidate, or -1. It drops the candidates that no longer fit.
func (s *solver) pick(free *lanes, values []float64) (best int) {
	s.spent += int64(25 + len(s.candidates))
	rates, sizes := s.emphasis.over(free), s.sizes
	best = -1
	bestValue, bestWeight := -1.0, 1.0
	kept := s.candidates[:0]
	for _, item := range s.candidates {
		size := &sizes[item]
		if !size.within(free) {
			continue
		}
		if weight := size.dot(&rates) + 1e-12; values[item]*bestWeight > bestValue*weight {
			if s.node.Fit(s.Items[item].Shape, 1) == 0 {
				continue
			}
			best, bestValue, bestWeight = len(kept), values[item], weight
		}
		kept = append(kept, item)
	}
	s.candidates = kept
	return best
}

// adapt makes the resources that the node on the bench has left over weigh less on the supply's later nodes.
func (s *solver) adapt(supply int) {
	o, free := &s.offers[supply], s.freeLanes(&s.node)
	unused, top := free.over(&o.size), 0.0
	for i := range s.lanes {
		o.emphasis[i] /= 1 + float64(emphasisDecay*unused[i])
		top = max(top, o.emphasis[i])
	}
	for i := range s.lanes {
		o.emphasis[i] = max(leastEmphasis, o.emphasis[i]/top)
	}
}

func (s *solver) count(load Load) {
	for _, step := range load {
		s.taken[step.Item] += step.Count
	}
}

func (s *solver) forget(load Load) {
	for _, step := range load {
		s.taken[step.Item] = 0
	}
}

// repeats returns on how many nodes the pieces that are left can repeat a load.
func (s *solver) repeats(load Load, left []int64) int64 {
	s.count(load)
	count := int64(math.MaxInt64)
	for _, step := range load {
		count = min(count, left[step.Item]/s.taken[step.Item])
	}
	s.forget(load)
	s.spent += int64(2 * len(load))
	return count
}

func (l Load) value(values []float64) (sum float64) {
	for _, step := range l {
		sum += float64(float64(step.Count) * values[step.Item])
	}
	return sum
}

func (l Load) pieces() (sum int64) {
	for _, step := range l {
		sum += step.Count
	}
	return sum
}
