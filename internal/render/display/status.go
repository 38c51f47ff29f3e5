package display

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Layout is the room that Status has.
type Layout struct {
	// Columns and Rows are the terminal's size, or 0 where there is no limit.
	Columns, Rows int
	// All shows every entry of the Status in full, however long that is.
	All bool
}

const (
	// entriesPerSection is the most that a section lists unless all are asked for.
	entriesPerSection = 10
	// longestMessage bounds a cloud's or a reporter's words, in columns.
	longestMessage = 400
)

// Status lays out a status for a person. To fit the rows it lists fewer entries in each section, then
// closes the gaps between sections, and at last leaves out the end, where the least urgent ones stand.
func Status(s *apiv1.Status, layout Layout) string {
	if layout.All {
		return layOutStatus(s, layout.Columns, math.MaxInt32, math.MaxInt32).String()
	}
	for entries := entriesPerSection; ; entries-- {
		page := layOutStatus(s, layout.Columns, entries, longestMessage)
		if layout.Rows == 0 || len(page.Lines()) <= layout.Rows {
			return page.String()
		}
		if entries == 1 {
			page.Squeeze(layout.Rows, "… more with --all")
			return page.String()
		}
	}
}

type statusPage struct {
	*render.Page
	status           *apiv1.Status
	entries, longest int
}

func layOutStatus(s *apiv1.Status, columns, entries, longest int) *render.Page {
	p := statusPage{render.NewPage(columns), s, entries, longest}
	p.header()
	p.warnings()
	p.types()
	p.resources()
	p.dryRun()
	p.waiting()
	p.section("Consolidation", s.GetConsolidation(), 0)
	p.section("Controls", status.DescribeControls(s), 0)
	p.decisions()
	return p.Page
}

// section lists as many lines as there is room for, and counts the rest with those that were omitted before.
func (p statusPage) section(title string, lines []string, omitted int64) {
	if len(lines) == 0 {
		return
	}
	if title != "" {
		p.Heading("%s", title)
	}
	shown := p.shown(len(lines), p.entries)
	for _, line := range lines[:shown] {
		p.Text(1, "%s", render.Shorten(line, p.longest))
	}
	p.more(int64(len(lines)-shown) + omitted)
}

// shown never hides a single entry, since the line that says so takes as much room.
func (p statusPage) shown(have, room int) int {
	if have <= room+1 {
		return have
	}
	return room
}

func (p statusPage) more(count int64) {
	if count > 0 {
		p.Text(1, "… and %d more", count)
	}
}

func (p statusPage) header() {
	s := p.status
	framework := strings.TrimSpace(s.GetFramework().GetName() + " " + s.GetFramework().GetVersion())
	about := slices.DeleteFunc([]string{
		cmp.Or(s.GetClusterName(), "tickscale"), s.GetProvider(), framework,
		fmt.Sprintf("tick %d", s.GetTick()), s.GetTime().AsTime().Format(time.DateTime) + " UTC",
	}, func(part string) bool { return part == "" })
	p.Text(0, "%s", strings.Join(about, " · "))

	var active, pending int64
	for _, t := range s.GetNodeTypes() {
		active, pending = active+t.GetActive(), pending+t.GetPending()
	}
	limit := ""
	if c := s.GetControls(); c != nil && c.MaxWorkers != nil {
		limit = fmt.Sprintf(" (max %d)", c.GetMaxWorkers())
	}
	p.Text(0, "%s, %d pending%s · %s an hour, %s",
		render.Plural(active, "active worker"), pending, limit, DescribeTotalPrice(s), DescribeIdlePrice(s))
	for _, line := range status.Banners(s) {
		p.Text(0, "%s", render.Shorten(line, p.longest))
	}
}

// DescribeTotalPrice writes the price of all workers, after a tilde if it rests on a guess.
func DescribeTotalPrice(s *apiv1.Status) string {
	if s.GetPriceGuessed() {
		return "~" + render.Money(s.GetPricePerHour())
	}
	return render.Money(s.GetPricePerHour())
}

// DescribeIdlePrice says what part of the price buys no work.
func DescribeIdlePrice(s *apiv1.Status) string {
	if s.GetStale() {
		return "idle share unknown"
	}
	text := render.Money(s.GetIdlePricePerHour()) + " of it idle"
	if slices.ContainsFunc(s.GetNodeTypes(), func(t *apiv1.TypeStatus) bool { return t.GetPending() > 0 }) {
		text += " or pending"
	}
	if s.SavingsPerHour != nil { // only where work is listed can anything be done about it
		text += ", " + render.Money(s.GetStrandedPricePerHour()) + " stranded"
	}
	if s.GetSavingsPerHour() > 0 {
		text += "; moves would save " + render.Money(s.GetSavingsPerHour())
	}
	return text
}

func (p statusPage) warnings() {
	var lines []string
	for _, warning := range p.status.GetWarnings() {
		lines = append(lines, DescribeWarning(warning))
	}
	p.section("Warnings", lines, p.status.GetWarningsOmitted())
}

// DescribeWarning writes a warning as one line.
func DescribeWarning(warning *apiv1.Warning) string {
	if subject := warning.GetSubject(); subject != "" && !strings.Contains(warning.GetMessage(), subject) {
		return fmt.Sprintf("%s: %s: %s", warning.GetCode(), subject, warning.GetMessage())
	}
	return warning.GetCode() + ": " + warning.GetMessage()
}

func (p statusPage) resources() {
	var rows [][]string
	for _, r := range p.status.GetResources() {
		if r.GetTotal()+r.GetPending()+r.GetWaiting() == 0 {
			continue
		}
		share := "-"
		if r.GetTotal() > 0 {
			share = fmt.Sprintf("%.0f%%", 100*r.GetUsed()/r.GetTotal())
		}
		amount := func(value float64) string {
			if value == 0 {
				return "0"
			}
			return resources.FormatQuantity(r.GetName(), value)
		}
		rows = append(rows, []string{r.GetName(), amount(r.GetUsed()), amount(r.GetTotal()), share, amount(r.GetPending()), amount(r.GetWaiting())})
	}
	p.table([]render.Column{{Title: "RESOURCE"}, number("USED"), number("TOTAL"), number("USE"), number("PENDING"), number("WAITING")},
		rows, max(2, p.entries*2/3))
}

func number(title string) render.Column { return render.Column{Title: title, Right: true} }

func (p statusPage) table(columns []render.Column, rows [][]string, room int) {
	if len(rows) == 0 {
		return
	}
	shown := p.shown(len(rows), room)
	p.Break()
	p.Table(columns, rows[:shown])
	p.more(int64(len(rows) - shown))
}

func (p statusPage) waiting() {
	var lines []string
	for _, w := range p.status.GetWaiting() {
		line := DescribeWaiting(w)
		if w.GetUnmet() > 0 {
			line += fmt.Sprintf(", %d unmet as %s", w.GetUnmet(), w.GetCause())
		}
		lines = append(lines, line+": "+w.GetReason())
	}
	if len(lines) == 0 && !p.status.GetStale() {
		p.Heading("No work waits.")
	}
	p.section("Waiting: "+render.Plural(p.status.GetWaitingCount(), "request"), lines, p.status.GetWaitingOmitted())
}

// DescribeWaiting says what waits, without why.
func DescribeWaiting(w *apiv1.Waiting) string {
	line := fmt.Sprintf("%d x {%s}", w.GetCount(), w.GetDescription())
	switch list := policy.ListOf(w.GetName()); {
	case list == policy.Gangs:
		line = w.GetDescription()
	case list.Standing():
		line = string(list) + " of " + line
	}
	if label := status.WaitLabel(w.GetId(), w.GetWorkName(), w.GetOwner()); label != "" {
		return label + ": " + line
	}
	return line
}

func (p statusPage) dryRun() {
	var launches, terminations []string
	for _, launch := range p.status.GetWouldLaunch() {
		launches = append(launches, fmt.Sprintf("%d %s: %s", launch.GetCount(), status.DescribeLaunch(launch), launch.GetReason()))
	}
	for _, termination := range p.status.GetWouldTerminate() {
		terminations = append(terminations, termination.GetId()+": "+termination.GetReason())
	}
	p.section("Would launch", launches, 0)
	p.section("Would end", terminations, p.status.GetWouldTerminateOmitted())
}

func (p statusPage) decisions() {
	decisions := p.status.GetRecentDecisions()
	if len(decisions) == 0 {
		return
	}
	if p.status.GetDryRun() {
		p.Heading("Recent decisions, none of them applied")
	} else {
		p.Heading("Recent decisions")
	}
	for _, decision := range decisions[:min(len(decisions), (p.entries+1)/2)] {
		ago := p.status.GetTime().AsTime().Sub(decision.GetTime().AsTime())
		p.Text(1, "tick %d, %s ago: %s", decision.GetTick(), render.Duration(ago), status.DescribeActions(decision))
	}
}
