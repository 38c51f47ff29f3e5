package whatif

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// mostRows bounds the terminations and the unmet requests that are printed as text.
const mostRows = 50

// Extra is what more demand adds to a plan.
type Extra struct {
	// Launch is the change in the launches of each type. It is negative where a larger type takes over.
	Launch map[string]int64 `json:"launch"`
	// PricePerHour is the change in the price of the launches.
	PricePerHour float64 `json:"price_per_hour"`
	// Unmet is the change in the pieces that are not served.
	Unmet int64 `json:"unmet"`
	// Spared is how many fewer nodes are ended.
	Spared int `json:"spared"`
}

// ExtraOf compares an answer's plan with its baseline.
func ExtraOf(answer *apiv1.PlanResponse) Extra {
	extra := Extra{Launch: map[string]int64{}}
	for sign, p := range map[int64]*apiv1.Plan{1: answer.GetPlan(), -1: answer.GetBaseline()} {
		for _, launch := range p.GetLaunch() {
			extra.Launch[launch.GetNodeType()] += sign * launch.GetCount()
		}
		for _, unmet := range p.GetUnmet() {
			extra.Unmet += sign * unmet.GetCount()
		}
	}
	maps.DeleteFunc(extra.Launch, func(_ string, count int64) bool { return count == 0 })
	extra.PricePerHour = math.Round(1e6*(answer.GetPlan().GetLaunchPricePerHour()-answer.GetBaseline().GetLaunchPricePerHour())) / 1e6
	extra.Spared = len(answer.GetBaseline().GetTerminate()) - len(answer.GetPlan().GetTerminate())
	return extra
}

// Print writes an answer for a person.
func Print(w io.Writer, answer *apiv1.PlanResponse) error {
	var p printer
	decided := answer.GetPlan()
	p.launches(decided)
	p.terminations(decided.GetTerminate())
	p.unmet(decided.GetUnmet())
	if p.Len() == 0 {
		p.line("Nothing to launch or end, and no request is unmet.")
	}
	p.placements(decided.GetPlacements())
	for i, kept := range decided.GetKept() {
		p.heading(i, "Keep:")
		p.line("  %s: %s", kept.GetId(), kept.GetReason())
	}
	if answer.GetBaseline() != nil {
		p.extra(ExtraOf(answer))
	}
	took := time.Duration(decided.GetPlanningSeconds() * float64(time.Second))
	p.heading(0, "Planned tick %d in %v. Nothing was changed.", answer.GetTick(), took.Round(time.Microsecond))
	_, err := io.WriteString(w, p.String())
	return err
}

type printer struct{ strings.Builder }

func (p *printer) line(format string, args ...any) {
	p.WriteString(render.Clean(fmt.Sprintf(format, args...)))
	p.WriteByte('\n')
}

// heading begins a section before its first row.
func (p *printer) heading(row int, format string, args ...any) {
	if row > 0 {
		return
	}
	if p.Len() > 0 {
		p.WriteByte('\n')
	}
	p.line(format, args...)
}

func (p *printer) more(rows int) {
	if rows > mostRows {
		p.line("  and %d more; --output json has them all", rows-mostRows)
	}
}

func (p *printer) launches(decided *apiv1.Plan) {
	for i, launch := range decided.GetLaunch() {
		p.heading(i, "Launch, at %s an hour:", price(decided.GetLaunchPricePerHour()))
		p.line("  %d x %s: %s", launch.GetCount(), launch.GetNodeType(), launch.GetReason())
		p.line("    why this type: %s", launch.GetComparison())
	}
}

func (p *printer) terminations(rows []*apiv1.Termination) {
	for i, row := range rows[:min(len(rows), mostRows)] {
		p.heading(i, "End:")
		p.line("  %s (%v): %s", row.GetId(), row.GetCause(), row.GetReason())
	}
	p.more(len(rows))
}

func (p *printer) unmet(rows []*apiv1.Unmet) {
	for i, row := range rows[:min(len(rows), mostRows)] {
		p.heading(i, "Unmet:")
		name := row.GetRequest()
		if id := row.GetGangId() + " " + row.GetId(); id != " " {
			name += " (" + strings.TrimSpace(id) + ")"
		}
		p.line("  %s, %d x {%s}", name, row.GetCount(), resources.DescribeRequest(row.GetShape()))
		p.line("    %v: %s", row.GetCause(), row.GetReason())
	}
	p.more(len(rows))
}

func (p *printer) placements(rows []*apiv1.Placement) {
	for i, row := range rows {
		p.heading(i, "Placements:")
		device := ""
		if row.Device != nil {
			device = fmt.Sprintf(" on device %d", row.GetDevice())
		}
		p.line("  %s: %d x %s%s", row.GetNode(), row.GetCount(), row.GetRequest(), device)
	}
}

func (p *printer) extra(extra Extra) {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(extra.Launch)) {
		changes = append(changes, fmt.Sprintf("%+d %s", extra.Launch[name], name))
	}
	if len(changes) == 0 {
		p.heading(0, "The extra demand launches nothing more.")
	} else {
		p.heading(0, "The extra demand launches %s, and adds %s an hour.", strings.Join(changes, ", "), price(extra.PricePerHour))
	}
	if extra.Spared > 0 {
		p.line("It keeps nodes that would be ended: %d.", extra.Spared)
	}
	if extra.Unmet > 0 {
		p.line("It leaves more pieces unmet: %d.", extra.Unmet)
	}
}

func price(perHour float64) string {
	if cents := math.Round(perHour * 100); math.Abs(perHour*100-cents) < 1e-4 || perHour >= 100 {
		return strconv.FormatFloat(perHour, 'f', 2, 64)
	}
	return strconv.FormatFloat(math.Round(perHour*1e4)/1e4, 'f', -1, 64)
}
