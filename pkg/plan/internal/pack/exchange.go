package pack

import "slices"

// findSmaller finds, for each item, the others that can take its place on any node: they need no more of anything, and
// every supply that holds it holds them. Of two items that can take each other's place, only the later counts as smaller.
func (s *solver) findSmaller() {
	s.smaller = make([]itemSet, len(s.Items))
	for a := range s.Items {
		var heldWith itemSet
		for b := range s.Items {
			heldWith.add(b)
		}
		for _, supply := range slices.Concat(s.free, s.paid) {
			if holds := s.offers[supply].holds; holds.has(a) {
				heldWith = heldWith.and(holds)
			}
		}
		for b := range heldWith.all {
			if a != b && s.sizes[b].within(&s.sizes[a]) && s.Items[b].Shape.within(s.Items[a].Shape) && !s.smaller[b].has(a) {
				s.smaller[a].add(b)
			}
		}
	}
	s.spent += int64(len(s.Items) * len(s.Items))
}

// within says whether a plain shape needs no more of anything than another.
func (s *Shape) within(other *Shape) bool {
	if s.layer != other.layer || s.orders != nil || other.orders != nil {
		return false
	}
	return !slices.ContainsFunc(s.uses, func(u Use) bool {
		return !slices.ContainsFunc(other.uses, func(v Use) bool { return v.Resource == u.Resource && v.Amount >= u.Amount })
	})
}

// addExchanges adds a free column that hands an item's place to each next smaller one. So one load stands for all its
// variants, and no item is valued above a larger one, which spares most of the hunt for columns.
func (r *relaxation) addExchanges() {
	s := r.s
	for a := range r.p.waiting.all {
		smaller := s.smaller[a].and(r.p.waiting)
		next := smaller
		for b := range smaller.all {
			next = next.without(s.smaller[b])
		}
		for b := range next.all {
			terms := []term{{r.itemRow[a], -1 / float64(max(1, s.most[a]))}, {r.itemRow[b], 1 / float64(max(1, s.most[b]))}}
			r.columns = append(r.columns, &column{terms: terms, exchange: &exchange{a, b}})
		}
		s.spent += int64(smaller.len() + 20*next.len())
	}
}

// exchange hands one item's place to another.
type exchange struct{ from, to int }

// heirs returns, by item, the items to which the relaxation hands its places, directly or through others.
func (r *relaxation) heirs() []itemSet {
	heirs := make([]itemSet, len(r.s.Items))
	for grown := true; grown; {
		grown = false
		for row, c := range r.basis {
			if e := c.exchange; e != nil && r.amounts[row] > 1e-6 {
				all := heirs[e.from].or(heirs[e.to])
				all.add(e.to)
				heirs[e.from], grown = all, grown || all != heirs[e.from]
			}
		}
		r.s.spent += int64(len(r.basis))
	}
	return heirs
}

// substitute returns a load of pieces that are left, which stays on the bench. The places of an item that has run out
// go to its heirs, the most valuable first.
func (s *solver) substitute(supply int, load Load, left []int64, heirs []itemSet) (made Load) {
	s.begin(supply)
	for _, step := range load {
		for item, others := step.Item, heirs[step.Item]; item >= 0 && step.Count > 0; {
			if count := s.node.Take(s.Items[item].Shape, min(step.Count, left[item]-s.taken[item])); count > 0 {
				s.taken[item] += count
				made, step.Count = made.With(item, count), step.Count-count
			}
			others.remove(item)
			item = -1
			for heir := range others.all {
				if left[heir] > s.taken[heir] && (item < 0 || s.values[heir] > s.values[item]) {
					item = heir
				}
			}
			s.spent += 15
		}
	}
	s.forget(made)
	return made
}
