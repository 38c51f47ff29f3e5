package pack

import (
	"cmp"
	"math"
	"slices"
)

// With more items than this, a dive that is within diveGap of the relaxation leaves the rest to improve.
const (
	manyItems = 16
	diveGap   = 0.003
)

// dive turns the relaxation into whole nodes: it fixes the nodes that the relaxation is surest of, solves it again for
// the rest, and so on. It completes each stage greedily, and returns the best of those packings.
func (s *solver) dive(p *packing, r *relaxation) (best *packing) {
	for {
		heirs := r.heirs()
		fixed := s.roundUp(p, r, heirs, s.roundDown(p, r, heirs))
		candidate := p.clone()
		s.complete(candidate, s.plainGuide())
		if best == nil || s.compare(candidate, best) < 0 {
			best = candidate
		}
		if !fixed || p.pieces == 0 || s.spent >= s.Effort || s.reachesBound(best) || len(s.Items) > manyItems && s.within(best, diveGap) {
			return best
		}
		r = s.relax(p, append(r.loads(), candidate.batches[len(p.batches):]...))
		r.solve(s.spent + s.Effort/33)
	}
}

// wholePart allows for an amount that rounding errors left just short of a whole number.
func wholePart(amount float64) float64 { return math.Floor(min(amount+1e-6, 1e18)) }

// roundDown adds the whole nodes of the relaxation to the packing, and says whether it had any. Loads first take their
// own items, and only then hand places to heirs.
func (s *solver) roundDown(p *packing, r *relaxation, heirs []itemSet) (fixed bool) {
	before, rows, owed := len(p.batches), r.rowsBy(r.amounts), make([]int64, len(r.basis))
	add := func(row int, load Load) bool {
		supply := r.basis[row].supply
		count := min(owed[row], p.available(supply), s.repeats(load, p.left))
		if count > 0 {
			p.add(supply, load, count)
			owed[row] -= count
		}
		return count > 0
	}
	for _, row := range rows {
		owed[row] = int64(wholePart(r.amounts[row]))
		add(row, r.basis[row].load)
	}
	for _, row := range rows {
		for c := r.basis[row]; owed[row] > 0; {
			if load := s.substitute(c.supply, c.load, p.left, heirs); load.pieces() < c.load.pieces() || !add(row, load) {
				break
			}
		}
	}
	return len(p.batches) > before
}

// roundUp adds a node for each of the largest fractions, and for at least one unless something is fixed already.
// It says whether anything is fixed now.
func (s *solver) roundUp(p *packing, r *relaxation, heirs []itemSet, fixed bool) bool {
	fractions := make([]float64, len(r.amounts))
	for row, amount := range r.amounts {
		// The jolt sends each attempt down another path.
		fractions[row] = max(0, amount-wholePart(amount)) * (1 + float64(0.2*s.random.Float64()))
	}
	rows, added := r.rowsBy(fractions), 0
	for _, row := range rows {
		if fixed && (fractions[row] < 0.5 || 4*added >= len(rows)) {
			break
		}
		c := r.basis[row]
		if load := s.substitute(c.supply, c.load, p.left, heirs); p.available(c.supply) > 0 && load.pieces() == c.load.pieces() {
			load = s.fill(load, p.waiting.and(s.offers[c.supply].holds), p.left, s.values)
			p.add(c.supply, load, 1)
			fixed, added = true, added+1
		}
	}
	return fixed
}

// rowsBy returns the rows in which the relaxation uses a load, by a falling figure.
func (r *relaxation) rowsBy(figures []float64) (rows []int) {
	for row, c := range r.basis {
		if c.load != nil && r.amounts[row] > 1e-6 {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(figures[b], figures[a]) })
	return rows
}
