package pack

import "slices"

// tolerance is the relative difference below which two costs are the same.
const tolerance = 1e-10

// packing is an answer in the making.
type packing struct {
	problem *Problem
	batches []Batch
	used    []int64 // nodes, by supply
	capped  []int64 // nodes bought, by cap

	left    []int64 // pieces, by item
	waiting itemSet // the items with pieces left
	pieces  int64   // the sum of left

	bought      int64
	cost, price float64
}

func (s *solver) newPacking() *packing {
	p := &packing{problem: &s.Problem, used: make([]int64, len(s.Supplies)), left: make([]int64, len(s.Items))}
	p.capped = make([]int64, len(s.Caps))
	for i, item := range s.Items {
		p.adjust(i, item.Count)
	}
	return p
}

func (p *packing) clone() *packing {
	c := *p
	c.batches, c.used, c.left = slices.Clone(p.batches), slices.Clone(p.used), slices.Clone(p.left)
	c.capped = slices.Clone(p.capped)
	return &c
}

// setAccounts copies all but the batches from another packing, reusing this one's memory.
func (p *packing) setAccounts(other *packing) {
	batches, used, left := p.batches, append(p.used[:0], other.used...), append(p.left[:0], other.left...)
	capped := append(p.capped[:0], other.capped...)
	*p = *other
	p.batches, p.used, p.left, p.capped = batches, used, left, capped
}

func (p *packing) adjust(item int, more int64) {
	p.left[item] += more
	p.pieces += more
	if p.left[item] > 0 {
		p.waiting.add(item)
	} else {
		p.waiting.remove(item)
	}
}

// add uses more nodes. The packing keeps the load.
func (p *packing) add(supply int, load Load, count int64) {
	p.batches = append(p.batches, Batch{supply, load, count})
	p.book(supply, load, count)
}

// truncate takes back all but the first batches.
func (p *packing) truncate(keep int) {
	for _, b := range p.batches[keep:] {
		p.book(b.Supply, b.Load, -b.Count)
	}
	p.batches = p.batches[:keep]
}

// book accounts for nodes that are added or, with a negative count, taken back.
func (p *packing) book(supply int, load Load, count int64) {
	for _, step := range load {
		p.adjust(step.Item, -step.Count*count)
	}
	bought := p.purchase(supply, count)
	p.used[supply] += count
	p.bought += bought
	for _, c := range p.problem.Supplies[supply].Caps {
		p.capped[c] += bought
	}
	p.cost += float64(float64(bought) * p.problem.Supplies[supply].Cost)
	p.price += float64(float64(bought) * p.problem.Supplies[supply].Price)
}

// purchase returns how many nodes must be bought to use more of a supply, given that groups come whole.
func (p *packing) purchase(supply int, count int64) int64 {
	s := &p.problem.Supplies[supply]
	switch {
	case s.Cost == 0:
		return 0
	case s.Group <= 1:
		return count
	}
	return RoundUp(p.used[supply]+count, s.Group) - RoundUp(p.used[supply], s.Group)
}

// available returns how many more nodes of a supply the limits allow.
func (p *packing) available(supply int) int64 {
	s, used := &p.problem.Supplies[supply], p.used[supply]
	if s.Cost == 0 {
		return s.Count - used
	}
	owned := RoundUp(used, s.Group)
	slots := min(s.Count-owned, p.problem.Slots-p.bought)
	for _, c := range s.Caps {
		slots = min(slots, p.problem.Caps[c]-p.capped[c])
	}
	return owned - used + Affordable(slots, p.problem.Budget-p.price, s.Price, s.Group)
}

// shortOfSlots says whether the packing has all but used up the slots, or a cap.
func (p *packing) shortOfSlots() bool {
	nearly := func(taken, limit int64) bool { return taken >= limit-limit/8 }
	for c, limit := range p.problem.Caps {
		if p.capped[c] > 0 && nearly(p.capped[c], limit) {
			return true
		}
	}
	return nearly(p.bought, p.problem.Slots)
}

// RoundUp returns the nodes in the fewest whole groups that have `count` of them.
func RoundUp(count, group int64) int64 {
	if group <= 1 {
		return count
	}
	return (count + group - 1) / group * group
}

// Affordable returns how many nodes, in whole groups, fit both a number of slots and a budget.
func Affordable(slots int64, budget, price float64, group int64) int64 {
	if price > 0 && float64(slots)*price > budget {
		slots = min(slots, int64(max(0, budget)/price))
	}
	if group > 1 {
		slots -= slots % group
	}
	return max(0, slots)
}

// compare is negative if a is the better packing: it serves more of what is urgent, or more of the rest, or costs less.
func (s *solver) compare(a, b *packing) int {
	if a.pieces > 0 || b.pieces > 0 {
		var urgent, other, scale float64
		for item, estimate := range s.estimate {
			worth := float64(float64(a.left[item]-b.left[item]) * estimate)
			scale += max(worth, -worth)
			if s.Items[item].Urgent {
				urgent += worth
			} else {
				other += worth
			}
		}
		for _, difference := range [...]float64{urgent, other} {
			if order := sign(difference, scale); order != 0 {
				return order
			}
		}
	}
	return sign(a.cost-b.cost, s.dearest)
}

func sign(difference, scale float64) int {
	switch {
	case difference < -tolerance*scale:
		return -1
	case difference > tolerance*scale:
		return 1
	}
	return 0
}
