package metrics

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tickscale/tickscale/internal/history/archive"
	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	mostDays       = 90
	mostCostRows   = 8
	mostPageEvents = 100
)

// costState is what the page draws of the cost over some days.
type costState struct {
	Total  string    `json:"total"`
	Notes  []string  `json:"notes"`
	Days   []costDay `json:"days"`
	Types  []costRow `json:"types"`
	Owners []costRow `json:"owners"`
	Keys   []string  `json:"keys"`
}

// costDay has no parts if nothing was recorded on it.
type costDay struct {
	Name  string             `json:"name"`
	Cost  string             `json:"cost"`
	Parts map[string]float64 `json:"parts,omitempty"`
}

type costRow struct {
	Name string `json:"name"`
	Cost string `json:"cost"`
	// Share is in percent of the total, and Use picks the colour.
	Share float64 `json:"share"`
	Use   string  `json:"use"`
}

// archiveFor answers the request itself if there is no archive.
func (s *Service) archiveFor(w http.ResponseWriter) *archive.Archive {
	opened, trouble := s.keeper.current()
	if opened == nil {
		http.Error(w, trouble.Error(), http.StatusServiceUnavailable)
	}
	return opened
}

// serveCost reads the history for one request at a time, since months of it take a while.
func (s *Service) serveCost(w http.ResponseWriter, r *http.Request) {
	by, err := bill.ParseBy(r.URL.Query().Get("by"))
	days, _ := strconv.Atoi(r.URL.Query().Get("days"))
	if err != nil || days < 1 || days > mostDays {
		http.Error(w, fmt.Sprintf("give days from 1 to %d, and by as for tickscale cost", mostDays), http.StatusBadRequest)
		return
	}
	select {
	case s.summing <- struct{}{}:
		defer func() { <-s.summing }()
	case <-r.Context().Done():
		return
	}
	opened := s.archiveFor(w)
	if opened == nil {
		return
	}
	first := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1-days)
	reports, err := opened.Cost(r.Context(), period.Period{Since: first, Until: period.All.Until}, bill.ByDay, bill.ByType, by)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	writeJSON(w, costState{
		Total: display.Cost(reports[0].GetTotal(), reports[0].GetEstimatedCost() > 0), Notes: append([]string{}, display.CostNotes(reports[0])...),
		Days: costDays(reports[0], first, days), Types: costRows(reports[1]), Owners: costRows(reports[2]),
		Keys: append([]string{}, reports[2].GetMetadataKeys()...),
	})
}

func costDays(report *apiv1.GetCostResponse, first time.Time, count int) []costDay {
	days := make([]costDay, count)
	for i := range days {
		days[i].Name = first.AddDate(0, 0, i).Format(time.DateOnly)
		for _, row := range report.GetRows() {
			if row.GetName() == days[i].Name {
				days[i].Cost, days[i].Parts = display.Cost(row.GetCost(), row.GetEstimated()), row.GetParts()
			}
		}
	}
	return days
}

// costRows lists the dearest rows, then the rest as one, and then the overhead.
func costRows(report *apiv1.GetCostResponse) []costRow {
	rows, overhead := []costRow{}, []costRow{}
	rowOf := func(name string, cost float64, estimated bool, use bill.Use) costRow {
		return costRow{name, display.Cost(cost, estimated), 100 * cost / max(report.GetTotal(), 1e-12), string(use)}
	}
	var rest struct {
		count     int
		cost      float64
		estimated bool
	}
	for _, row := range report.GetRows() {
		switch {
		case row.GetCost() == 0:
		case row.GetKind() == apiv1.CostRow_OVERHEAD:
			overhead = append(overhead, rowOf(row.GetName(), row.GetCost(), row.GetEstimated(), bill.Use(row.GetName())))
		case len(rows) < mostCostRows:
			rows = append(rows, rowOf(display.CostRowName(row), row.GetCost(), row.GetEstimated(), bill.Work))
		default:
			rest.count, rest.cost, rest.estimated = rest.count+1, rest.cost+row.GetCost(), rest.estimated || row.GetEstimated()
		}
	}
	if rest.count > 0 {
		rows = append(rows, rowOf(fmt.Sprintf("… and %d more", rest.count), rest.cost, rest.estimated, bill.Work))
	}
	return append(rows, overhead...)
}

// pageEvent is one line of the timeline.
type pageEvent struct {
	Time string `json:"time"`
	Kind string `json:"kind"`
	Text string `json:"text"`
}

func (s *Service) serveEvents(w http.ResponseWriter, r *http.Request) {
	opened := s.archiveFor(w)
	if opened == nil {
		return
	}
	withNodes := r.URL.Query().Get("nodes") != ""
	events, err := opened.LastEvents(mostPageEvents, func(event *apiv1.Event) bool { return withNodes || event.GetKind() != apiv1.Event_NODE })
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	lines := []pageEvent{}
	for _, event := range events {
		lines = append(lines, pageEvent{render.Time(event.GetTime().AsTime()), render.Words(event.GetKind()), display.EventText(event)})
	}
	writeJSON(w, lines)
}
