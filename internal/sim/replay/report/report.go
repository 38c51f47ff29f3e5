// Package report shows the results of a replay side by side: as a table, or as an HTML page that needs no other file.
package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/sim/replay"
)

// Report is one workload under one or more configs. Its JSON is what `tickscale simulate` prints.
type Report struct {
	Workload string    `json:"workload"`
	Rows     int       `json:"rows"`
	Pieces   int64     `json:"pieces"`
	Start    time.Time `json:"start"`
	// Notes tell what was assumed.
	Notes   []string        `json:"notes"`
	Results []replay.Result `json:"results"`
}

// maxUnmet bounds the reasons that are shown for one config.
const maxUnmet = 5

// Text returns the report for a terminal.
func (r Report) Text() string {
	page := render.NewPage(0)
	page.Text(0, "%s", r.summary())
	columns := []render.Column{{Title: " "}}
	for _, result := range r.Results {
		columns = append(columns, render.Column{Title: result.Name, Right: true})
	}
	page.Break()
	page.Table(columns, r.figures())
	if types := r.types(); len(types) > 0 {
		page.Break()
		columns[0].Title = "cost by node type"
		page.Table(columns, types)
	}
	page.Break()
	for _, line := range slices.Concat(r.verdict(), r.problems(), r.Notes) {
		page.Text(0, "%s", line)
	}
	return page.String()
}

func (r Report) summary() string {
	return fmt.Sprintf("Simulated %s: %s of work in %s, over %s.",
		r.Workload, render.GroupedPlural(r.Pieces, "piece"), render.GroupedPlural(int64(r.Rows), "row"), render.Seconds(r.Results[0].Seconds))
}

// cheapest says whether a config costs least among several. One that left more work undone than another does not count.
func (r Report) cheapest(x replay.Result) bool {
	return len(r.Results) > 1 && !slices.ContainsFunc(r.Results, func(other replay.Result) bool {
		return other.Unserved < x.Unserved || other.Unserved == x.Unserved && other.Cost < x.Cost
	})
}

// verdict names the cheapest config, if there are several.
func (r Report) verdict() []string {
	var names []string
	for _, result := range r.Results {
		if r.cheapest(result) {
			names = append(names, result.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	among := ""
	if slices.ContainsFunc(r.Results, func(x replay.Result) bool { return x.Unserved != r.Results[0].Unserved }) {
		among = " of those that ran the most work"
	}
	return []string{fmt.Sprintf("Cheapest%s: %s.", among, strings.Join(names, "; "))}
}

// figures returns a row for each figure, with its name and then a cell for each config.
func (r Report) figures() (rows [][]string) {
	add := func(name string, cell func(replay.Result) string) { rows = append(rows, r.row(name, cell)) }
	addWait := func(name string, pick func(*replay.Wait) float64) {
		add(name, func(x replay.Result) string {
			if x.Wait == nil {
				return "-"
			}
			return render.Seconds(pick(x.Wait))
		})
	}
	add("cost", func(x replay.Result) string { return render.Total(x.Cost) })
	if first := r.Results[0].Cost; len(r.Results) > 1 && first > 0 {
		add("against the first", func(x replay.Result) string { return fmt.Sprintf("%+.1f%%", 100*(x.Cost/first-1)) })
		rows[1][1] = "-"
	}
	add("idle cost", func(x replay.Result) string { return render.Total(x.IdleCost) })
	add("boot cost", func(x replay.Result) string { return render.Total(x.BootCost) })
	add("stranded cost", func(x replay.Result) string { return render.Total(x.StrandedCost) })
	add("GPU utilisation", func(x replay.Result) string {
		if x.GPUUtilization == nil {
			return "-"
		}
		return fmt.Sprintf("%.1f%%", 100**x.GPUUtilization)
	})
	addWait("wait p50", func(w *replay.Wait) float64 { return w.P50 })
	addWait("wait p95", func(w *replay.Wait) float64 { return w.P95 })
	addWait("wait mean", func(w *replay.Wait) float64 { return w.Mean })
	addWait("wait max", func(w *replay.Wait) float64 { return w.Max })
	add("launches", func(x replay.Result) string { return render.Grouped(x.Launches) })
	add("moves", func(x replay.Result) string { return render.Grouped(x.Moved) })
	add("stock-outs", func(x replay.Result) string { return render.Grouped(x.StockOuts) })
	add("peak nodes", func(x replay.Result) string { return render.Grouped(int64(x.PeakNodes)) })
	add("never ran", func(x replay.Result) string { return render.Grouped(x.Unserved) })
	return rows
}

func (r Report) types() (rows [][]string) {
	names := map[string]bool{}
	for _, result := range r.Results {
		for name := range result.NodeTypes {
			names[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		rows = append(rows, r.row(name, func(x replay.Result) string { return render.Total(x.NodeTypes[name].Cost) }))
	}
	return rows
}

func (r Report) row(name string, cell func(replay.Result) string) []string {
	row := []string{name}
	for _, result := range r.Results {
		row = append(row, cell(result))
	}
	return row
}

// problems tells of work that never ran, since that makes a config look cheap.
func (r Report) problems() (lines []string) {
	for _, result := range r.Results {
		if result.Unserved == 0 {
			continue
		}
		lines = append(lines, fmt.Sprintf("Under %s, %s never ran, so cost and waits leave them out.", result.Name, render.GroupedPlural(result.Unserved, "piece")))
		for _, unmet := range result.Unmet[:min(len(result.Unmet), maxUnmet)] {
			lines = append(lines, fmt.Sprintf("- %s (%s x %s): %s", unmet.Name, render.Grouped(unmet.Count), unmet.Needs, unmet.Reason))
		}
		if more := len(result.Unmet) - maxUnmet; more > 0 {
			lines = append(lines, fmt.Sprintf("- and %d more, which --output json lists", more))
		}
	}
	return lines
}
