package display

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Cost writes a sum, after a tilde if it rests on estimated prices. A small one keeps four decimals.
func Cost(amount float64, estimated bool) string {
	text := render.Total(amount)
	if amount > 0 && amount < 0.1 {
		text = strconv.FormatFloat(amount, 'f', 4, 64)
	}
	if estimated {
		return "~" + text
	}
	return text
}

// CostRowName tells a service from a job.
func CostRowName(row *apiv1.CostRow) string {
	if row.GetKind() == apiv1.CostRow_SERVICE {
		return row.GetName() + " (service)"
	}
	return TypeLabel(row.GetName())
}

// CostNotes says what a report's sums leave out or rest on.
func CostNotes(report *apiv1.GetCostResponse) (notes []string) {
	if report.GetWarning() != "" {
		notes = append(notes, "The newest costs are missing, because "+report.GetWarning()+".")
	}
	if report.GetPeriod() == nil {
		return append(notes, "Nothing was recorded in this period.")
	}
	if estimated := report.GetEstimatedCost(); estimated > 0 {
		notes = append(notes, fmt.Sprintf("~ %s of the total rests on estimated prices. Give those types a price_per_hour.", Cost(estimated, false)))
	}
	if gaps := period.SetOf(report.GetGaps()); len(gaps) > 0 {
		var each []string
		for _, gap := range gaps {
			each = append(each, fmt.Sprintf("%s from %s", render.Seconds(gap.Length().Seconds()), render.Time(gap.Since)))
		}
		notes = append(notes, fmt.Sprintf("The sums leave out %s in which nothing was recorded: %s.", render.Plural(len(gaps), "gap"), render.List(each, 3)))
	}
	return notes
}

// DescribePeriod says from when to when.
func DescribePeriod(p period.Period) string {
	return fmt.Sprintf("from %s to %s (%s)", render.Time(p.Since), render.Time(p.Until), render.Duration(p.Length()))
}

// CostReport lays out a report as a table.
func CostReport(report *apiv1.GetCostResponse, by bill.By, columns int) string {
	page := render.NewPage(columns)
	if report.GetPeriod() != nil {
		page.Text(0, "The workers cost %s %s.", Cost(report.GetTotal(), report.GetEstimatedCost() > 0), DescribePeriod(period.Of(report.GetPeriod())))
		page.Break()
		costTable(page, report, by)
		page.Break()
	}
	for _, note := range CostNotes(report) {
		page.Text(0, "%s", note)
	}
	return strings.TrimRight(page.String(), "\n") + "\n"
}

func costTable(page *render.Page, report *apiv1.GetCostResponse, by bill.By) {
	titles := []render.Column{{Title: cmp.Or(by.Key(), string(by))}, {Title: "cost", Right: true}, {Title: "share", Right: true}}
	for _, use := range bill.Uses {
		titles = append(titles, render.Column{Title: string(use), Right: true})
	}
	var rows [][]string
	for _, row := range report.GetRows() {
		cells := []string{CostRowName(row), Cost(row.GetCost(), row.GetEstimated()), fmt.Sprintf("%.1f%%", 100*row.GetCost()/max(report.GetTotal(), 1e-12))}
		for _, use := range bill.Uses {
			cell := ""
			if part, ok := row.GetParts()[string(use)]; ok {
				cell = Cost(part, false)
			}
			cells = append(cells, cell)
		}
		rows = append(rows, cells)
	}
	page.Table(titles, rows)
}

// EventText is an event's message, marked if it is a decision that was not applied.
func EventText(event *apiv1.Event) string {
	if event.GetUnapplied() {
		return "not applied (dry run): " + event.GetMessage()
	}
	return event.GetMessage()
}

// EventLine writes an event as one line.
func EventLine(event *apiv1.Event) string {
	text := EventText(event)
	if event.GetKind() == apiv1.Event_DECISION {
		text = fmt.Sprintf("tick %d: %s", event.GetTick(), text)
	}
	return fmt.Sprintf("%s  %-10s  %s\n", render.Time(event.GetTime().AsTime()), render.Words(event.GetKind()), render.Clean(text))
}
