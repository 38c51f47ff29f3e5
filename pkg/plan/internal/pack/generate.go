package pack

import "slices"

// generate adds columns for loads that are worth more than their nodes cost, and says whether it found any.
func (r *relaxation) generate() bool {
	before := len(r.columns)
	for _, supply := range r.supplies {
		r.buffers[0] = r.s.fillEmpty(r.buffers[0], supply, r.valued, r.p.left, r.values)
		r.offer(supply, r.buffers[0])
	}
	for _, c := range r.basis {
		if c.load != nil {
			r.vary(c)
		}
	}
	return len(r.columns) > before
}

// offer adds a column for a load if it would lower the cost, and says whether it did.
func (r *relaxation) offer(supply int, load Load) bool {
	cost := r.s.Supplies[supply].Cost + r.surcharge(supply)
	if load.value(r.values) <= float64(cost*(1+1e-9))+r.noise {
		return false
	}
	r.add(supply, slices.Clone(load))
	return true
}

// vary tries a load of the basis with one piece swapped for others. Such a load is worth exactly its cost, so any
// gain makes a column, and swaps find the close fits that a greedy fill misses.
func (r *relaxation) vary(c *column) {
	s := r.s
	items := r.valued.and(s.holds[c.supply])
	first := s.random.IntN(len(c.load))
	for i := range min(len(c.load), int(P[3])) {
		without := (first + i) % len(c.load)
		others := items
		others.remove(c.load[without].Item)
		load := c.load
		if len(load) > 1 && s.random.Float64() < P[4] {
			r.buffers[1] = append(r.buffers[1][:0], load...)
			load = r.buffers[1]
			second := (without + 1 + s.random.IntN(len(load)-1)) % len(load)
			load[second].Count--
		}
		load = s.replay(r.buffers[0], c.supply, load, without, r.p.left)
		r.buffers[0] = s.fill(load, others, r.p.left, r.values)
		if r.offer(c.supply, r.buffers[0]) {
			return
		}
	}
}
