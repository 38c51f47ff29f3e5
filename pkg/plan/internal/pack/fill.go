package pack

import "math"

// scratch is memory that filling a node reuses.
type scratch struct {
	node       Node      // the node being filled
	scarcity   []float64 // by account, 1 over what the node has free
	candidates []int
	taken      []int64 // by item; all 0 between calls
	drafts     []draft // by supply
}

func newScratch(problem Problem) scratch {
	accounts := 0
	for _, item := range problem.Items {
		for _, u := range item.Shape.size {
			accounts = max(accounts, u.account+1)
		}
	}
	return scratch{
		scarcity:   make([]float64, accounts),
		candidates: make([]int, 0, len(problem.Items)),
		taken:      make([]int64, len(problem.Items)),
		drafts:     make([]draft, len(problem.Supplies)),
	}
}

// replay puts as much of a load as is still left on an empty node of a supply, less one piece of the step `without`.
// The node stays in s.node, for fill.
func (s *solver) replay(buffer Load, supply int, load Load, without int, left []int64) Load {
	s.node.set(s.Supplies[supply].Node)
	kept := buffer[:0]
	for i, step := range load {
		if i == without {
			step.Count--
		}
		count := s.node.Take(s.Items[step.Item].Shape, min(step.Count, left[step.Item]-s.taken[step.Item]))
		if count > 0 {
			s.taken[step.Item] += count
			kept = kept.With(step.Item, count)
		}
	}
	s.spent += int64(10 + 6*len(load))
	s.forget(kept)
	return kept
}

// fillEmpty returns a valuable load for an empty node of a supply.
func (s *solver) fillEmpty(buffer Load, supply int, items itemSet, left []int64, values []float64) Load {
	if items = items.and(s.holds[supply]); items == (itemSet{}) {
		return buffer[:0]
	}
	s.node.set(s.Supplies[supply].Node)
	return s.fill(buffer[:0], items, left, values)
}

// fill adds to the load on s.node until nothing more fits. Each step takes the item with the most value for its share
// of what is still free, so a resource weighs more as it runs out, and the node fills evenly.
func (s *solver) fill(load Load, items itemSet, left []int64, values []float64) Load {
	s.count(load)
	s.candidates = s.candidates[:0]
	for item := range items.all {
		s.candidates = append(s.candidates, item)
	}
	for len(s.candidates) > 0 {
		s.weigh(true)
		item, share := s.pick(left, values)
		if item < 0 {
			break
		}
		count := left[item] - s.taken[item]
		if third := 1 / (3 * share); len(s.candidates) > 1 && third < float64(count) {
			count = max(1, int64(third)) // small pieces go in by the handful
		}
		count = s.node.Take(s.Items[item].Shape, count)
		s.taken[item] += count
		load = load.With(item, count)
	}
	s.weigh(false)
	s.forget(load)
	return load
}

// weigh sets the scarcity of what s.node has, or clears it.
func (s *solver) weigh(set bool) {
	for layer := range s.node.Rooms {
		room := &s.node.Rooms[layer]
		for i := range room.Len() {
			resource, free := room.At(i)
			switch at := account(Layer(layer), resource); {
			case at >= len(s.scarcity):
			case set:
				s.scarcity[at] = 1 / float64(free)
			default:
				s.scarcity[at] = 0
			}
		}
	}
}

// pick returns the best candidate and the largest share that it takes of a resource, or -1.
// It drops the candidates that no longer fit.
func (s *solver) pick(left []int64, values []float64) (best int, bestShare float64) {
	s.spent += int64(12 + len(s.candidates))
	best = -1
	bestValue, bestWeight := -1.0, 1.0
	kept := s.candidates[:0]
next:
	for _, item := range s.candidates {
		if left[item] <= s.taken[item] {
			continue
		}
		shape, weight, largest := s.Items[item].Shape, 1e-12, 0.0
		for _, u := range shape.size {
			share := float64(u.amount * s.scarcity[u.account])
			if share > 1+1e-9 {
				continue next
			}
			weight += share
			if share > largest {
				largest = share
			}
		}
		if values[item]*bestWeight > bestValue*weight {
			if s.node.Fit(shape, 1) == 0 {
				continue
			}
			best, bestShare, bestValue, bestWeight = item, largest, values[item], weight
		}
		kept = append(kept, item)
	}
	s.candidates = kept
	return best, bestShare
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
	s.spent += int64(len(load))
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
