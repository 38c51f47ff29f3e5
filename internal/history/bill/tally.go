package bill

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/history/period"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	mostRows = 10_000
	mostKeys = 100
	// mostRemembered bounds the payers whose rows are remembered, to spare decoding them again.
	mostRemembered = 50_000
)

// Tally adds up the bills of a period.
type Tally struct {
	by      By
	window  period.Period
	covered period.Set
	sums    map[Row]*sum
	rows    map[Payer]Row
	keys    map[string]bool
}

type sum struct {
	cost, estimated float64
	parts           map[string]float64
}

// NewTally returns an empty tally.
func NewTally(by By, window period.Period) *Tally {
	return &Tally{by: by, window: window, sums: map[Row]*sum{}, rows: map[Payer]Row{}, keys: map[string]bool{}}
}

// Add adds a bill that lies within one day. If only a part of its time is in the period, that part of its cost is.
func (t *Tally) Add(b *Bill) {
	inside := b.Covered.Within(t.window)
	if len(inside) == 0 {
		return
	}
	t.covered = t.covered.With(inside...)
	share := float64(inside.Length()) / float64(b.Covered.Length())
	day := Row{apiv1.CostRow_DAY, inside[0].Since.UTC().Format(time.DateOnly)}
	if t.by == ByDay {
		t.sumOf(day) // a day that cost nothing has a row, and one that was not recorded has none
	}
	for line, cost := range b.Costs {
		s := t.sumOf(t.rowOf(line, day))
		s.cost += cost * share
		if line.Estimated {
			s.estimated += cost * share
		}
		if s.parts != nil {
			s.parts[string(line.Use)] += cost * share
		}
	}
}

func (t *Tally) rowOf(line Line, day Row) Row {
	switch {
	case t.by == ByDay:
		return day
	case t.by == ByType:
		return Row{apiv1.CostRow_TYPE, line.NodeType}
	case line.Use != Work:
		return Row{apiv1.CostRow_OVERHEAD, string(line.Use)}
	}
	row, known := t.rows[line.Payer]
	if !known {
		if len(t.rows) >= mostRemembered {
			clear(t.rows)
		}
		row = t.by.RowOf(line.Payer)
		t.rows[line.Payer] = row
		for key := range line.Payer.decode().GetOwner().GetMetadata() {
			if len(t.keys) < mostKeys {
				t.keys[key] = true
			}
		}
	}
	return row
}

func (t *Tally) sumOf(row Row) *sum {
	s := t.sums[row]
	if s == nil {
		s = &sum{}
		if t.by == ByDay || t.by == ByType {
			s.parts = map[string]float64{}
		}
		t.sums[row] = s
	}
	return s
}

// Report returns the sums. Any part of the period that no bill covered is a gap.
func (t *Tally) Report() *apiv1.GetCostResponse {
	report := &apiv1.GetCostResponse{MetadataKeys: slices.Sorted(maps.Keys(t.keys))}
	if t.window.Length() > 0 {
		report.Period, report.Gaps = t.window.Proto(), t.covered.Gaps(t.window).Proto()
	}
	var total, estimated float64
	for _, row := range t.order() {
		s := t.sumOf(row)
		out := &apiv1.CostRow{Name: row.Name, Kind: row.Kind, Cost: new(round(s.cost)), Estimated: new(s.estimated > 0)}
		if s.parts != nil {
			out.Parts = map[string]float64{}
			for _, use := range Uses {
				out.Parts[string(use)] = round(s.parts[string(use)])
			}
		}
		report.Rows, total, estimated = append(report.Rows, out), total+out.GetCost(), estimated+s.estimated
	}
	report.Total, report.EstimatedCost = new(round(total)), new(round(estimated))
	return report
}

// order lists days by date, and other rows by cost with the overhead last.
func (t *Tally) order() []Row {
	rows := slices.SortedFunc(maps.Keys(t.sums), func(a, b Row) int {
		if t.by == ByDay {
			return cmp.Compare(a.Name, b.Name)
		}
		return cmp.Or(cmp.Compare(t.sums[b].cost, t.sums[a].cost), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	if t.by == ByDay || t.by == ByType {
		return rows
	}
	rows = slices.DeleteFunc(rows, func(row Row) bool { return row.Kind == apiv1.CostRow_OVERHEAD || row == Others })
	for _, row := range rows[min(len(rows), mostRows):] {
		others := t.sumOf(Others)
		others.cost, others.estimated = others.cost+t.sums[row].cost, others.estimated+t.sums[row].estimated
		delete(t.sums, row)
	}
	if rows = rows[:min(len(rows), mostRows)]; t.sums[Others] != nil {
		rows = append(rows, Others)
	}
	for _, use := range Uses[1:] {
		rows = append(rows, Row{apiv1.CostRow_OVERHEAD, string(use)})
	}
	return rows
}

// round drops the digits that only sums of floats put there.
func round(cost float64) float64 { return math.Round(cost*1e8) / 1e8 }
