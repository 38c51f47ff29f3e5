package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"

	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/sim/replay"
)

//go:embed page.html
var pageSource string

// bar is one config's cost, split in percent of the dearest's.
type bar struct {
	Name, Cost       string
	Colour           int
	Cheapest         bool
	Busy, Idle, Boot float64
}

// HTML writes the report as a page with plots. It has no script, and loads nothing.
func (r Report) HTML(w io.Writer) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(w, map[string]any{
		"Workload": r.Workload, "Summary": r.summary(), "Problems": r.problems(), "Notes": r.Notes,
		"Verdict": r.verdict(), "Bars": r.bars(), "Charts": r.charts(),
		"Tables": slices.Concat(r.tables("", r.figures()), r.tables("Cost by node type", r.types())),
	})
}

// configsPerTable is how many columns of figures fit the page.
const configsPerTable = 8

// table is the figures of some of the configs.
type table struct {
	Title   string
	Configs []bar
	Rows    [][]string
}

// tables splits rows into as many tables as it takes to show every config.
func (r Report) tables(title string, rows [][]string) (tables []table) {
	bars := r.bars()
	for first := 0; first < len(bars) && len(rows) > 0; first += configsPerTable {
		end := min(first+configsPerTable, len(bars))
		t := table{Title: title, Configs: bars[first:end]}
		for _, row := range rows {
			t.Rows = append(t.Rows, slices.Concat(row[:1], row[1+first:1+end]))
		}
		tables = append(tables, t)
	}
	return tables
}

func (r Report) bars() (bars []bar) {
	dearest := 1e-9
	for _, x := range r.Results {
		dearest = max(dearest, x.Cost)
	}
	for i, x := range r.Results {
		percent := 100 / dearest
		bars = append(bars, bar{
			Name: x.Name, Cost: render.Total(x.Cost), Colour: i % colours, Cheapest: r.cheapest(x),
			Busy: max(0, x.Cost-x.IdleCost-x.BootCost) * percent, Idle: x.IdleCost * percent, Boot: x.BootCost * percent,
		})
	}
	return bars
}

func (r Report) charts() []chart {
	seconds := r.Results[0].Seconds
	if seconds <= 0 {
		return nil
	}
	x, means := timeAxis(seconds), "Means over "+render.Seconds(seconds/float64(max(1, len(r.Results[0].Timeline))))+"."
	each := func(values func(replay.Result) []float64) (all []series) {
		for i, result := range r.Results {
			all = append(all, series{name: result.Name, colour: i, values: values(result)})
		}
		return all
	}
	charts := []chart{
		newChart("Cost so far", "", x, amountAxis, each(costSoFar)),
		newChart("Price per hour", means, x, amountAxis, each(over(func(p replay.Period) float64 { return p.PricePerHour }))),
		newChart("Work that waits", means, x, amountAxis, each(over(func(p replay.Period) float64 { return p.Waiting }))),
		newChart("Wait by percentile", "The share of pieces that waited this long or less.", axis{100, 1, "%"}, timeAxis,
			each(func(x replay.Result) []float64 { return x.WaitPercentiles })),
		newChart("Nodes", means, x, amountAxis, each(over(func(p replay.Period) float64 { return p.Nodes }))),
	}
	for i, result := range r.Results {
		if result.GPUHours > 0 {
			charts = append(charts, newChart("GPUs: "+result.Name, "The line is paid for; the area is in use.", x, amountAxis, []series{
				{name: "in use", colour: i, area: true, values: over(func(p replay.Period) float64 { return p.GPUsInUse })(result)},
				{name: "paid for", colour: i, values: over(func(p replay.Period) float64 { return p.GPUs })(result)},
			}))
		}
	}
	return charts
}

func over(pick func(replay.Period) float64) func(replay.Result) []float64 {
	return func(result replay.Result) (values []float64) {
		for _, period := range result.Timeline {
			values = append(values, pick(period))
		}
		return values
	}
}

func costSoFar(result replay.Result) []float64 {
	sums := []float64{0}
	for i, period := range result.Timeline {
		sums = append(sums, sums[i]+period.PricePerHour*result.Seconds/3600/float64(len(result.Timeline)))
	}
	return sums
}
