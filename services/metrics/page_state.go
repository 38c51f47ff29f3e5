package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// pageState is all that the page draws. The words are made here, so that they are those of `tickscale status`.
type pageState struct {
	Name      string      `json:"name"`
	About     string      `json:"about"`
	Tick      uint64      `json:"tick,string"`
	Stale     bool        `json:"stale,omitempty"`
	Banners   []string    `json:"banners,omitempty"`
	Figures   []figure    `json:"figures"`
	PriceCap  *float64    `json:"priceCap,omitempty"`
	Types     []typeRow   `json:"types,omitempty"`
	Warnings  []entry     `json:"warnings,omitempty"`
	Waiting   []entry     `json:"waiting,omitempty"`
	Would     []entry     `json:"would,omitempty"`
	Decisions []entry     `json:"decisions,omitempty"`
	Controls  []entry     `json:"controls,omitempty"`
	Groups    []nodeGroup `json:"groups,omitempty"`
	History   chart       `json:"history"`
}

type figure struct {
	Title string `json:"title"`
	Value string `json:"value"`
	Note  string `json:"note"`
}

type typeRow struct {
	Name    string   `json:"name"`
	Size    string   `json:"size"`
	Numbers []string `json:"numbers"`
	Source  string   `json:"source"`
	// Offerings says which ones its workers are.
	Offerings string `json:"offerings,omitempty"`
	Trouble   string `json:"trouble,omitempty"`
}

// entry is an item of a list. Alarm sets its tag in the colour of trouble.
type entry struct {
	Title string   `json:"title"`
	Tag   string   `json:"tag,omitempty"`
	Alarm bool     `json:"alarm,omitempty"`
	Lines []string `json:"lines,omitempty"`
}

func newPageState(s *apiv1.Status) *pageState {
	framework := strings.TrimSpace(s.GetFramework().GetName() + " " + s.GetFramework().GetVersion())
	state := &pageState{
		Name:      cmp.Or(s.GetClusterName(), "cluster"),
		About:     strings.Join(slices.DeleteFunc([]string{s.GetProvider(), framework}, func(part string) bool { return part == "" }), " · "),
		Tick:      s.GetTick(),
		Banners:   status.Banners(s),
		Figures:   []figure{workersFigure(s), usageFigure(s), waitingFigure(s), priceFigure(s)},
		Types:     typeRows(s),
		Waiting:   waitingEntries(s),
		Would:     dryRunEntries(s),
		Decisions: decisionEntries(s),
	}
	if controls := s.GetControls(); controls != nil {
		state.PriceCap = controls.MaxPricePerHour
	}
	for _, warning := range s.GetWarnings() {
		state.Warnings = append(state.Warnings, entry{Title: display.DescribeWarning(warning)})
	}
	state.Warnings = withOmitted(state.Warnings, s.GetWarningsOmitted())
	for _, line := range status.DescribeControls(s) {
		state.Controls = append(state.Controls, entry{Title: line})
	}
	return state
}

func withOmitted(entries []entry, omitted int64) []entry {
	if omitted == 0 {
		return entries
	}
	return append(entries, entry{Title: fmt.Sprintf("… and %d more", omitted)})
}

func workersFigure(s *apiv1.Status) figure {
	var active, pending, idle int64
	for _, t := range s.GetNodeTypes() {
		active, pending, idle = active+t.GetActive(), pending+t.GetPending(), idle+t.GetIdle()
	}
	return figure{"Active workers", strconv.FormatInt(active, 10), fmt.Sprintf("%d pending, %d idle", pending, idle)}
}

// usageFigure shows the first resource that the cluster has, which is its device if it has any.
func usageFigure(s *apiv1.Status) figure {
	for _, r := range s.GetResources() {
		if name := r.GetName(); r.GetTotal() > 0 {
			return figure{name + " in use", fmt.Sprintf("%.0f%%", 100*r.GetUsed()/r.GetTotal()),
				resources.FormatQuantity(name, r.GetUsed()) + " of " + resources.FormatQuantity(name, r.GetTotal())}
		}
	}
	return figure{"In use", "0%", "no capacity"}
}

func waitingFigure(s *apiv1.Status) figure {
	var unmet int64
	for _, w := range s.GetWaiting() {
		if !policy.ListOf(w.GetName()).Standing() {
			unmet += w.GetUnmet()
		}
	}
	note := fmt.Sprintf("%d unmet", unmet)
	if list := s.GetWaiting(); s.GetWaitingOmitted() > 0 && list[len(list)-1].GetUnmet() > 0 {
		note = "at least " + note
	}
	return figure{"Waiting requests", strconv.FormatInt(s.GetWaitingCount(), 10), note}
}

func priceFigure(s *apiv1.Status) figure {
	return figure{"Price per hour", display.DescribeTotalPrice(s), display.DescribeIdlePrice(s)}
}

func typeRows(s *apiv1.Status) (rows []typeRow) {
	const namedOfferings = 5
	for _, t := range display.TypesBySize(s) {
		if numbers, source := display.TypeCells(t); numbers != nil {
			row := typeRow{
				Name: display.TypeLabel(t.GetName()), Size: resources.Describe(t.GetResources()), Numbers: numbers, Source: source,
				Offerings: status.DescribeRunning(t, namedOfferings), Trouble: strings.Join(status.DescribeTrouble(t, namedOfferings), "; "),
			}
			if t.GetRemoved() {
				row.Size = "not in the config"
			} else if t.OfferingCount != nil {
				row.Size = render.Plural(t.GetOfferingCount(), "offering")
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func waitingEntries(s *apiv1.Status) (entries []entry) {
	for _, w := range s.GetWaiting() {
		e := entry{Title: display.DescribeWaiting(w), Lines: []string{w.GetReason()}}
		if w.GetUnmet() > 0 {
			e.Tag, e.Alarm = fmt.Sprintf("%d %s", w.GetUnmet(), w.GetCause()), true
		}
		entries = append(entries, e)
	}
	return withOmitted(entries, s.GetWaitingOmitted())
}

func dryRunEntries(s *apiv1.Status) (entries []entry) {
	for _, launch := range s.GetWouldLaunch() {
		entries = append(entries, entry{Title: fmt.Sprintf("launch %d %s", launch.GetCount(), status.DescribeLaunch(launch)), Lines: []string{launch.GetReason()}})
	}
	for _, termination := range s.GetWouldTerminate() {
		entries = append(entries, entry{Title: "end " + termination.GetId(), Lines: []string{termination.GetReason()}})
	}
	return withOmitted(entries, s.GetWouldTerminateOmitted())
}

func decisionEntries(s *apiv1.Status) (entries []entry) {
	const mostLines = 4
	for _, decision := range s.GetRecentDecisions() {
		var lines []string
		for _, launch := range decision.GetPlan().GetLaunch() {
			lines = append(lines, status.DescribeLaunch(launch)+": "+launch.GetReason())
		}
		if ended := decision.GetPlan().GetTerminate(); len(ended) > 0 {
			lines = append(lines, ended[0].GetId()+": "+ended[0].GetReason())
		}
		ago := render.Duration(s.GetTime().AsTime().Sub(decision.GetTime().AsTime()))
		title := status.DescribeActions(decision)
		if s.GetDryRun() {
			title = "not applied (dry run): " + title
		}
		entries = append(entries, entry{
			Title: title, Lines: lines[:min(len(lines), mostLines)],
			Tag: fmt.Sprintf("%s ago · tick %d", ago, decision.GetTick()),
		})
	}
	return entries
}
