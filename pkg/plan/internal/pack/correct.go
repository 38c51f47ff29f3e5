package pack

import "slices"

const corrections = 3

// correct packs greedily a few times, each time moving the items' values toward what their nodes really cost.
// It returns the best packing, and the loads of them all: together they cover every item in many ways, which is a far
// better start for the relaxation than loads that are found one by one.
func (s *solver) correct(start, last *packing) (best *packing, loads []Batch) {
	best, loads = last, slices.Clone(last.batches)
	s.values = slices.Clone(s.values)
	paid, placed := make([]float64, len(s.Items)), make([]float64, len(s.Items))
	for round := 0; round < min(corrections, len(s.Items)-1) && s.spent < s.Effort/8; round++ {
		clear(paid)
		clear(placed)
		for _, b := range last.batches {
			if rate := (s.Supplies[b.Supply].Cost + s.offers[b.Supply].surcharge) / b.Load.value(s.values); rate > 0 {
				for _, step := range b.Load {
					pieces := float64(float64(step.Count) * float64(b.Count))
					paid[step.Item] += float64(pieces * rate)
					placed[step.Item] += pieces
				}
			}
		}
		for item := range s.values {
			if placed[item] > 0 {
				s.values[item] *= 1 + float64(0.5*(min(2, paid[item]/placed[item])-1))
			}
		}
		last = start.clone()
		s.complete(last, s.plainGuide())
		if loads = append(loads, last.batches...); s.compare(last, best) < 0 {
			best = last
		}
	}
	return best, loads
}
