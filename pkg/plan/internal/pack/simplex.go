package pack

import (
	"math"
	"slices"
)

// shortestList is the length at which the shortlist is drawn up anew.
const shortestList = 10

// simplex minimises the cost of non-negative amounts of columns whose terms add up to each row's target.
// It is the revised method on a dense inverse, which suits a few hundred rows and lets columns join at any time.
type simplex struct {
	columns   []*column
	basis     []*column // by row
	amounts   []float64 // of the basis
	duals     []float64 // by row: what one more of its target would cost
	inverse   []float64 // of the basis, column by column
	change    []float64 // of each amount, as a column enters
	moving    []int     // the rows where that is not 0
	shortlist []*column // those that lately improved the objective
	noise     float64   // a reduced cost closer to 0 than this is 0
}

type column struct {
	cost  float64
	terms []term
	basic bool
	// A column is a node with a load, or an exchange, or else takes up a row's slack.
	supply   int
	load     Load
	exchange *exchange
}

type term struct {
	row    int
	weight float64
}

// newSimplex starts from one slack column a row, with the given costs.
func newSimplex(targets, slackCosts []float64, noise float64) *simplex {
	rows := len(targets)
	x := &simplex{
		amounts: targets, duals: slackCosts, noise: noise,
		basis: make([]*column, rows), inverse: make([]float64, rows*rows), change: make([]float64, rows),
	}
	for row := range rows {
		x.basis[row] = &column{cost: slackCosts[row], terms: []term{{row, 1}}, basic: true}
		x.inverse[row*rows+row] = 1
	}
	x.columns = slices.Clone(x.basis)
	return x
}

func (x *simplex) inverseColumn(row int) []float64 {
	return x.inverse[row*len(x.basis):][:len(x.basis)]
}

func (x *simplex) objective() (cost float64) {
	for row, c := range x.basis {
		cost += float64(c.cost * x.amounts[row])
	}
	return cost
}

// reducedCost returns how the objective changes with each unit of a column.
func (x *simplex) reducedCost(c *column) float64 {
	cost := c.cost
	for _, t := range c.terms {
		cost -= float64(x.duals[t.row] * t.weight)
	}
	return cost
}

func (x *simplex) improves(c *column, reducedCost float64) bool {
	return reducedCost < -x.noise-float64(1e-9*c.cost)
}

// optimise pivots until no column improves the objective or the effort is gone, and returns what it spent.
func (x *simplex) optimise(effort int64) (spent int64) {
	x.shortlist = x.shortlist[:0]
	for pivots := 0; spent < effort && pivots < 50+10*len(x.basis); pivots++ {
		// Pricing every column for every pivot would cost more than the pivots.
		spent += int64(len(x.shortlist))
		entering, lowest := x.shorten(x.shortlist)
		if len(x.shortlist) <= shortestList {
			spent += int64(len(x.columns))
			entering, lowest = x.shorten(x.columns)
		}
		if entering == nil {
			break
		}
		row := x.leaving(entering)
		if row < 0 {
			break
		}
		spent += x.pivot(entering, row, lowest)
	}
	x.refreshDuals()
	return spent + int64(len(x.inverse)/6)
}

// shorten makes the shortlist those of some columns that improve the objective, and returns the best of them.
func (x *simplex) shorten(columns []*column) (best *column, reducedCost float64) {
	x.shortlist = x.shortlist[:0]
	for _, c := range columns {
		if c.basic {
			continue
		}
		if cost := x.reducedCost(c); x.improves(c, cost) {
			x.shortlist = append(x.shortlist, c)
			if cost < reducedCost {
				best, reducedCost = c, cost
			}
		}
	}
	return best, reducedCost
}

// leaving returns the row whose amount first reaches 0 as a column enters, or -1. It leaves the rates in x.change.
func (x *simplex) leaving(entering *column) int {
	clear(x.change)
	for _, t := range entering.terms {
		addScaled(x.change, x.inverseColumn(t.row), t.weight)
	}
	best, least := -1, math.Inf(1)
	for row, rate := range x.change {
		if rate > 1e-8 {
			// The small addend breaks ties in favour of the largest rate, which is the most stable pivot.
			if ratio := (x.amounts[row] + 1e-10) / rate; ratio < least {
				best, least = row, ratio
			}
		}
	}
	return best
}

func (x *simplex) pivot(entering *column, row int, reducedCost float64) (spent int64) {
	rate := x.change[row]
	amount := x.amounts[row] / rate
	x.moving = x.moving[:0]
	for i, change := range x.change {
		if math.Abs(change) > 1e-13 {
			x.amounts[i] = max(0, x.amounts[i]-float64(amount*change))
			x.moving = append(x.moving, i)
		}
	}
	sparse := 2*len(x.moving) < len(x.basis)
	x.amounts[row] = amount
	touched := 0
	for j := range x.basis {
		inverse := x.inverseColumn(j)
		if math.Abs(inverse[row]) < 1e-13 {
			inverse[row] = 0
			continue
		}
		factor := inverse[row] / rate
		if sparse {
			for _, i := range x.moving {
				inverse[i] -= float64(factor * x.change[i])
			}
		} else {
			addScaled(inverse, x.change, -factor)
		}
		inverse[row] = factor
		x.duals[j] += float64(reducedCost * factor)
		touched++
	}
	x.basis[row].basic, entering.basic = false, true
	x.basis[row] = entering
	return int64(touched*min(2*len(x.moving), len(x.basis))+(len(entering.terms)+8)*len(x.basis)) / 10
}

// refreshDuals computes the duals anew, dropping the rounding errors of the pivots.
func (x *simplex) refreshDuals() {
	for row, c := range x.basis {
		x.change[row] = c.cost
	}
	for j := range x.duals {
		sum := 0.0
		for row, weight := range x.inverseColumn(j) {
			sum += float64(x.change[row] * weight)
		}
		x.duals[j] = sum
	}
}

func addScaled(sum, addend []float64, factor float64) {
	addend = addend[:len(sum)]
	i := 0
	for ; i+4 <= len(sum); i += 4 {
		s, a := (*[4]float64)(sum[i:]), (*[4]float64)(addend[i:])
		s[0] += float64(factor * a[0])
		s[1] += float64(factor * a[1])
		s[2] += float64(factor * a[2])
		s[3] += float64(factor * a[3])
	}
	for ; i < len(sum); i++ {
		sum[i] += float64(factor * addend[i])
	}
}
