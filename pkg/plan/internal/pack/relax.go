package pack

import (
	"cmp"
	"math"
	"slices"
)

// unserved is how many times its estimate it costs to leave a piece out.
const unserved = 1000

// urgency is how much more an urgent piece counts than another of its size.
const urgency = 100

// The hunt for columns ends after slowRounds in a row that each lower the cost by less than the share leastGain.
const (
	slowRounds = 3
	leastGain  = 3e-4
)

// relaxation is the problem with fractions of nodes allowed: a linear program with a column for each load.
// Its duals say what a piece really adds to the bill, and so which loads are worth a column.
type relaxation struct {
	*simplex
	s *solver
	p *packing // what is left to pack

	itemRow, supplyRow  []int // -1 for none
	capRow              []int
	slotsRow, budgetRow int
	supplies            []int     // those with nodes available
	values              []float64 // by item
	valued              itemSet   // the items whose value is above 0
	average, blend      []float64 // of the values over the rounds, and scratch
	fixed               int       // the columns with no load, which are never pruned
	buffer              Load
}

// relax sets up the relaxation of what a packing leaves, with columns for some known loads.
func (s *solver) relax(p *packing, known []Batch) *relaxation {
	r := &relaxation{s: s, p: p, average: slices.Clone(s.values)}
	r.values, r.blend = make([]float64, len(s.Items)), make([]float64, len(s.Items))
	r.makeRows()
	r.addExchanges()
	r.fixed = len(r.columns)
	for _, b := range known {
		r.addKnown(b)
	}
	return r
}

// solve adds columns until a few rounds in a row gain next to nothing, or s.spent reaches `until`.
func (r *relaxation) solve(until int64) {
	s, last, slow := r.s, math.Inf(1), 0
	for {
		// The columns at hand are always used well; only the hunt for more is cut short.
		s.spent += r.optimise(max(until-s.spent, s.Effort/8))
		r.readValues()
		cost := r.objective()
		if slow++; cost < last*(1-leastGain) {
			slow = 0
		}
		if last = cost; s.spent >= until || slow >= slowRounds || cost <= r.noise {
			return
		}
		r.prune()
		found := r.generate()
		if !found && len(s.Items) > 2 { // the hunt is random, and may have been unlucky
			found = r.generate()
		}
		if !found {
			return
		}
	}
}

func (r *relaxation) makeRows() {
	s, p := r.s, r.p
	var targets, slackCosts []float64
	row := func(target, slackCost float64) int {
		targets, slackCosts = append(targets, target), append(slackCosts, slackCost)
		return len(targets) - 1
	}
	r.itemRow, r.supplyRow = slices.Repeat([]int{-1}, len(s.Items)), slices.Repeat([]int{-1}, len(s.Supplies))
	r.slotsRow, r.budgetRow = -1, -1
	for item := range p.waiting.all {
		// A row counts in full nodes of its item, which keeps all weights near 1.
		scale := float64(max(1, s.most[item]))
		penalty := unserved * s.estimate[item] * scale
		if s.Items[item].Urgent {
			penalty *= urgency
		}
		r.itemRow[item] = row(float64(p.left[item])/scale, penalty)
	}
	items := len(targets)
	for _, supply := range slices.Concat(s.free, s.paid) {
		available := p.available(supply)
		if available == 0 || p.waiting.and(s.offers[supply].holds) == (itemSet{}) {
			continue
		}
		r.supplies = append(r.supplies, supply)
		// A supply needs a row only if its own count can bind. Past the bound on rows, rounding alone keeps to it.
		if own := s.Supplies[supply].Count - p.used[supply]; own < p.pieces && own == available && len(targets) < 2*MaxItems {
			r.supplyRow[supply] = row(float64(own), 0)
		}
	}
	if slots := s.Slots - p.bought; slots < p.pieces {
		r.slotsRow = row(float64(slots), 0)
	}
	r.capRow = slices.Repeat([]int{-1}, len(s.Caps))
	for c, limit := range s.Caps {
		if slots := limit - p.capped[c]; slots > 0 && slots < p.pieces && len(targets) < 2*MaxItems {
			r.capRow[c] = row(float64(slots), 0)
		}
	}
	if !math.IsInf(s.Budget, 1) {
		r.budgetRow = row(max(0, s.Budget-p.price)/s.dearest, 0)
	}
	r.simplex = newSimplex(targets, slackCosts, 1e-10*s.dearest)
	for row := range items { // a load may cover more than is left
		r.columns = append(r.columns, &column{terms: []term{{row, -1}}})
	}
	s.spent += int64(len(r.inverse)/8 + 20*len(targets))
}

// addKnown adds the column of a load, with smaller pieces in place of those that have run out.
func (r *relaxation) addKnown(b Batch) {
	if r.p.available(b.Supply) == 0 {
		return
	}
	load := b.Load
	if r.s.repeats(load, r.p.left) == 0 {
		load = r.s.substitute(b.Supply, load, r.p.left, r.s.smaller)
	}
	if len(load) > 0 {
		r.add(b.Supply, load)
	}
}

func (r *relaxation) add(supply int, load Load) {
	s := r.s
	c := &column{cost: s.Supplies[supply].Cost, supply: supply, load: load, terms: make([]term, 0, len(load)+3)}
	s.count(load)
	for _, step := range load {
		if count := s.taken[step.Item]; count > 0 {
			c.terms = append(c.terms, term{r.itemRow[step.Item], float64(count) / float64(s.most[step.Item])})
			s.taken[step.Item] = 0
		}
	}
	c.terms = r.appendLimits(c.terms, supply)
	r.columns = append(r.columns, c)
	s.spent += 40
}

// appendLimits appends what one node of a supply takes from each limit.
func (r *relaxation) appendLimits(terms []term, supply int) []term {
	if row := r.supplyRow[supply]; row >= 0 {
		terms = append(terms, term{row, 1})
	}
	if s := r.s.Supplies[supply]; s.Cost > 0 {
		if r.slotsRow >= 0 {
			terms = append(terms, term{r.slotsRow, 1})
		}
		for _, c := range s.Caps {
			if r.capRow[c] >= 0 {
				terms = append(terms, term{r.capRow[c], 1})
			}
		}
		if r.budgetRow >= 0 {
			terms = append(terms, term{r.budgetRow, s.Price / r.s.dearest})
		}
	}
	return terms
}

// surcharge returns what the limits add to the cost of a supply's node.
func (r *relaxation) surcharge(supply int) float64 {
	var terms [5]term
	return max(0, r.reducedCost(&column{terms: r.appendLimits(terms[:0], supply)}))
}

func (r *relaxation) readValues() {
	r.valued = itemSet{}
	for item := range r.p.waiting.all {
		r.values[item] = 0
		if dual := r.duals[r.itemRow[item]]; dual > r.noise && dual < math.MaxFloat64 {
			r.values[item] = dual / float64(max(1, r.s.most[item]))
			r.valued.add(item)
		}
	}
}

// prune drops the least promising columns once there are many, since every pivot reads them all.
func (r *relaxation) prune() {
	keep := 20 + r.fixed + 2*len(r.basis)
	if len(r.columns) <= keep*3/2 {
		return
	}
	type ranked struct {
		*column
		loss float64
	}
	ranking := make([]ranked, len(r.columns))
	for i, c := range r.columns {
		ranking[i] = ranked{c, math.Inf(-1)}
		if !c.basic && c.load != nil {
			ranking[i].loss = r.reducedCost(c) / (c.cost + r.surcharge(c.supply) + r.noise)
		}
	}
	slices.SortStableFunc(ranking, func(a, b ranked) int { return cmp.Compare(a.loss, b.loss) })
	r.columns = r.columns[:keep]
	for i := range r.columns {
		r.columns[i] = ranking[i].column
	}
	r.s.spent += int64(20 * len(ranking))
}

// loads returns the loads of the columns, to start the next relaxation from.
func (r *relaxation) loads() []Batch {
	r.prune()
	batches := make([]Batch, 0, len(r.columns))
	for _, c := range r.columns {
		if c.load != nil {
			batches = append(batches, Batch{Supply: c.supply, Load: c.load})
		}
	}
	return batches
}
