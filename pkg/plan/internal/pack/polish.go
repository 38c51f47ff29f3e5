package pack

import (
	"cmp"
	"slices"
)

const (
	mostSwapped   = 3 // pieces that one swap takes out
	partnersTried = 8 // for each first piece of a pair
)

// ranking is some items by falling value.
type ranking struct {
	values []float64
	order  []int
}

func (s *solver) rank(items itemSet, values []float64) ranking {
	order := slices.AppendSeq(make([]int, 0, items.len()), items.all)
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(values[b], values[a]), a-b) })
	s.spent += int64(20 * len(order))
	return ranking{values, order}
}

// polish tries to swap a few pieces of a load for others that are worth more, and so finds the close fits that a greedy
// fill misses. It reuses the load's memory.
func (s *solver) polish(load Load, supply int, left []int64, r ranking, tries int) Load {
	value := load.value(r.values)
	for range tries {
		s.trial = s.replay(s.trial, supply, s.without(load, 1+s.random.IntN(mostSwapped)), left)
		s.trial = s.topUp(s.trial, supply, left, r, float64(value*(1+1e-9))-s.trial.value(r.values))
		if better := s.trial.value(r.values); better > value*(1+1e-9) {
			load, value = append(load[:0], s.trial...), better
		}
	}
	return load
}

// without returns a load less some pieces, drawn at random. The next call overwrites it.
func (s *solver) without(load Load, pieces int) Load {
	s.cut = append(s.cut[:0], load...)
	for range pieces {
		step := &s.cut[s.random.IntN(len(s.cut))]
		step.Count = max(0, step.Count-1)
	}
	return s.cut
}

// topUp adds the best one or two pieces to the load on the bench if they are worth more than `beat`, and then fills it.
func (s *solver) topUp(load Load, supply int, left []int64, r ranking, beat float64) Load {
	s.count(load)
	free, holds := s.freeLanes(&s.node), &s.offers[supply].holds
	var fitting itemSet
	s.candidates = s.candidates[:0]
	for _, item := range r.order {
		if s.sizes[item].within(&free) && holds.has(item) && left[item] > s.taken[item] && s.node.Fit(s.Items[item].Shape, 1) > 0 {
			s.candidates = append(s.candidates, item)
			fitting.add(item)
		}
	}
	s.spent += int64(20 + len(r.order) + 3*len(s.candidates))
	pieces := s.bestPair(&free, left, r.values, beat)
	s.forget(load)
	if pieces[0] < 0 {
		return load
	}
	for _, item := range pieces {
		if item >= 0 {
			load = load.With(item, s.node.Take(s.Items[item].Shape, 1))
		}
	}
	return s.fill(load, fitting, left, r.values)
}

// bestPair returns one or two of the candidates, which are sorted by falling value, that fit together and are worth
// more than `beat`; -1 stands for none. It tries only partners that just beat it: much dearer ones are too large.
func (s *solver) bestPair(free *lanes, left []int64, values []float64, beat float64) [2]int {
	best, candidates := [2]int{-1, -1}, s.candidates
	if len(candidates) > 0 && values[candidates[0]] > beat {
		best[0], beat = candidates[0], values[candidates[0]]
	}
	end := len(candidates)
	for at, a := range candidates {
		for end > at && values[a]+values[candidates[end-1]] <= beat {
			end--
		}
		if end <= at {
			break
		}
		rest, probed := free.minus(&s.sizes[a]), false
		for _, b := range slices.Backward(candidates[max(at, end-partnersTried):end]) {
			s.spent++
			if !s.sizes[b].within(&rest) || a == b && left[a]-s.taken[a] < 2 {
				continue
			}
			if !probed {
				s.probe.Set(&s.node)
				s.probe.Take(s.Items[a].Shape, 1)
				s.spent, probed = s.spent+12, true
			}
			if s.spent += 3; s.probe.Fit(s.Items[b].Shape, 1) > 0 {
				best, beat = [2]int{a, b}, values[a]+values[b]
			}
		}
	}
	return best
}
