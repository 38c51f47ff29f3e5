package compare

import (
	"fmt"

	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	"github.com/tickscale/tickscale/internal/sim/replay"
)

// shownDifferences bounds the differences in the text. The newest are shown.
const shownDifferences = 10

// Text returns the report for a terminal.
func (r *Report) Text(columns int) string {
	page := render.NewPage(columns)
	page.Text(0, "The workers cost %s %s.", display.Cost(r.Recorded.Cost, false), display.DescribePeriod(period.Period{Since: r.Since, Until: r.Until}))
	page.Text(0, "Under tickscale, the same work would have cost an estimated %s, or %s with consolidation.",
		display.Cost(r.WithoutConsolidation.Cost, false), display.Cost(r.WithConsolidation.Cost, false))
	page.Break()
	page.Table([]render.Column{
		{Title: " "}, {Title: "recorded", Right: true}, {Title: "tickscale", Right: true}, {Title: "with consolidation", Right: true},
	}, r.figures())

	page.Heading("Where the two chose differently")
	earlier := max(0, len(r.Differences)-shownDifferences)
	if earlier > 0 {
		page.Text(1, "%d earlier ones are in --output json.", earlier)
	}
	for _, difference := range r.Differences[earlier:] {
		page.Text(1, "%s  %s", render.Time(difference.Time), difference.Message)
	}
	if len(r.Differences) == 0 {
		page.Text(1, "No difference was recorded. Only a dry run beside another autoscaler records them.")
	}
	page.Heading("The estimate assumes")
	for _, assumption := range r.Assumptions {
		page.Text(1, "- %s", assumption)
	}
	return page.String()
}

func (r *Report) figures() (rows [][]string) {
	add := func(name string, cell func(Outcome) string) {
		rows = append(rows, []string{name, cell(r.Recorded), cell(r.WithoutConsolidation), cell(r.WithConsolidation)})
	}
	addWait := func(name string, pick func(*replay.Wait) float64) {
		add(name, func(o Outcome) string {
			if o.Wait == nil {
				return "-"
			}
			return render.Seconds(pick(o.Wait))
		})
	}
	add("cost", func(o Outcome) string { return display.Cost(o.Cost, false) })
	if r.Recorded.Cost > 0 {
		add("against the recorded", func(o Outcome) string { return fmt.Sprintf("%+.1f%%", 100*(o.Cost/r.Recorded.Cost-1)) })
		rows[1][1] = "-"
	}
	addWait("wait p50", func(w *replay.Wait) float64 { return w.P50 })
	addWait("wait p95", func(w *replay.Wait) float64 { return w.P95 })
	addWait("wait mean", func(w *replay.Wait) float64 { return w.Mean })
	addWait("wait max", func(w *replay.Wait) float64 { return w.Max })
	add("moves", func(o Outcome) string { return render.Grouped(o.Moves) })
	add("never ran", func(o Outcome) string { return render.Grouped(o.Unserved) })
	rows[len(rows)-2][1], rows[len(rows)-1][1] = "-", "-"
	return rows
}
