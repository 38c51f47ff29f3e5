package pack

import (
	"math"
	"slices"
)

const (
	// improve gives up after this many tries in a row that gain nothing.
	patiencePerPiece  = 6
	patiencePerChoice = 20 // for each supply and pair of items
	mostPatience      = 400

	mostEmptied = 4
)

// improve empties a few nodes at a time, packs their pieces again with the values jolted, and keeps the result unless
// it is worse. This shrinks and merges the last nodes, where rounding loses most.
func (s *solver) improve(p *packing, until int64) {
	var placed int64
	for _, b := range p.batches {
		placed += min(1000, min(b.Count, 1000)*min(b.Load.pieces(), 1000))
	}
	patience := int(min(mostPatience, patiencePerPiece*placed, int64(patiencePerChoice*len(s.Items)*len(s.Items)*len(s.Supplies))))
	trial, values := &packing{}, make([]float64, len(s.Items))
	var emptied []int
	for idle := 0; idle < patience && len(p.batches) > 0 && s.spent < until && !s.reachesBound(p); idle++ {
		trial.setAccounts(p)
		trial.batches = trial.batches[:0]
		emptied = s.ruin(p, trial, emptied[:0])
		s.complete(trial, s.joltedGuide(p, trial, values))
		s.spent += int64(100 + len(s.Items)/4 + len(s.Supplies))

		order := s.compare(trial, p)
		if order > 0 {
			for _, at := range emptied {
				p.batches[at].Count++
			}
			continue
		}
		if order < 0 {
			idle = 0
		}
		p.setAccounts(trial)
		p.batches = append(slices.DeleteFunc(p.batches, func(b Batch) bool { return b.Count == 0 }), trial.batches...)
	}
}

// ruin takes a few nodes out of p's batches and gives their pieces back to the trial. It returns the batch of each.
func (s *solver) ruin(p, trial *packing, emptied []int) []int {
	empty := func(at int) {
		if b := &p.batches[at]; b.Count > 0 {
			b.Count--
			trial.book(b.Supply, b.Load, -1)
			emptied = append(emptied, at)
		}
	}
	first := s.wasteful(p, 16)
	empty(first)
	// Nothing is saved until a whole group is empty.
	supply := p.batches[first].Supply
	for at := range p.batches {
		for trial.bought == p.bought && s.Supplies[supply].Cost > 0 && p.batches[at].Supply == supply && p.batches[at].Count > 0 {
			empty(at)
		}
	}
	for range s.random.IntN(mostEmptied) {
		if s.random.IntN(2) == 0 {
			empty(s.wasteful(p, 8))
		} else {
			empty(s.random.IntN(len(p.batches)))
		}
	}
	return emptied
}

// wasteful returns, of a few batches drawn at random, the one whose load is worth least against its cost.
func (s *solver) wasteful(p *packing, draws int) (worst int) {
	most := math.Inf(-1)
	for range 1 + s.random.IntN(min(draws, len(p.batches))) {
		at := s.random.IntN(len(p.batches))
		b := &p.batches[at]
		if waste := s.Supplies[b.Supply].Cost + s.offers[b.Supply].surcharge - b.Load.value(s.values); waste > most && b.Count > 0 {
			worst, most = at, waste
		}
		s.spent += 4
	}
	return worst
}

// joltedGuide varies at random all that steers a pass, so that the same nodes are packed in another way each time.
func (s *solver) joltedGuide(p, trial *packing, values []float64) guide {
	g := guide{values: values, firstPaid: -1, ceiling: math.Inf(1)}
	source := s.values
	if s.random.Float64() < 0.3 {
		source = s.estimate
	} else {
		g.surcharge = true
	}
	jolt := 0.6 * s.random.Float64()
	for item := range trial.waiting.all {
		values[item] = source[item] * (1 + float64(jolt*s.random.Float64()))
	}
	if len(s.free) > 0 {
		g.firstFree = s.random.IntN(len(s.free))
	}
	if len(s.paid) > 0 && s.random.Float64() < 0.4 {
		g.firstPaid = s.paid[s.random.IntN(len(s.paid))]
	}
	if p.pieces == 0 {
		g.ceiling = p.cost + float64(tolerance*s.dearest)
	}
	if s.random.IntN(4) == 0 {
		g.perNode = s.dearest * s.random.Float64()
	}
	return g
}
