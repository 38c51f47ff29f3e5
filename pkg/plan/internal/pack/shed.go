package pack

import (
	"cmp"
	"slices"
)

// fewNodes is the most that a packing may buy for one node of them to be worth a search of its own.
const fewNodes = 16

// shed tries to do without one node of a packing that serves everything, the dearest first. Rounding up a dear node can
// leave room for all that a cheap one holds, but only if most pieces change places, which improve cannot do.
func (s *solver) shed(start, best *packing) *packing {
	if best.pieces > 0 || best.bought < 2 || best.bought > fewNodes || len(s.Items) > manyItems {
		return best
	}
	dearestFirst := slices.Clone(s.paid)
	slices.SortStableFunc(dearestFirst, func(a, b int) int { return cmp.Compare(s.Supplies[b].Cost, s.Supplies[a].Cost) })
	for _, supply := range dearestFirst {
		saving := float64(s.Supplies[supply].Cost * float64(max(1, s.Supplies[supply].Group)))
		for best.used[supply] > 0 && best.cost-saving >= s.bound*(1-1e-6) && s.spent < s.Effort {
			fewer := s.repackWithout(supply, start, best)
			if fewer.pieces > 0 {
				break
			}
			best = fewer
		}
	}
	return best
}

// repackWithout packs everything anew as if the nodes that p buys were at hand, less one node or group of a supply.
func (s *solver) repackWithout(dropped int, start, p *packing) *packing {
	problem := Problem{Effort: min(s.Effort-s.spent, s.Effort/16)}
	var items, supplies []int // this solver's numbers for the problem's
	for i := range start.waiting.all {
		items, problem.Items = append(items, i), append(problem.Items, Item{Shape: s.Items[i].Shape, Count: start.left[i]})
	}
	for _, i := range slices.Concat(s.free, s.paid) {
		supply := &s.Supplies[i]
		count := RoundUp(p.used[i], supply.Group)
		if supply.Cost == 0 {
			count = start.available(i)
		} else if i == dropped {
			count -= max(1, supply.Group)
		}
		if count > 0 {
			supplies, problem.Supplies = append(supplies, i), append(problem.Supplies, Supply{Node: supply.Node, Count: count})
		}
	}
	batches, spent := Solve(problem)
	s.spent += spent
	fewer := start.clone()
	for _, b := range batches {
		load := slices.Clone(b.Load)
		for i := range load {
			load[i].Item = items[load[i].Item]
		}
		fewer.add(supplies[b.Supply], load, b.Count)
	}
	return fewer
}
