package display

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/inspect/whatif"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// mostRows bounds the terminations and the unmet requests that are printed as text.
const mostRows = 50

// Plan lays out the answer to a what-if question.
func Plan(answer *apiv1.PlanResponse) string {
	p := planPage{render.NewPage(0)}
	decided := answer.GetPlan()
	p.launches(decided)
	p.terminations(decided.GetTerminate())
	p.unmet(decided.GetUnmet())
	if len(p.Lines()) == 0 {
		p.Text(0, "Nothing to launch or end, and no request is unmet.")
	}
	p.advice(decided.GetReview().GetMoves())
	p.placements(decided.GetPlacements())
	for i, kept := range decided.GetKept() {
		p.begin(i, "Keep:")
		p.Text(1, "%s: %s", kept.GetId(), kept.GetReason())
		if why := kept.GetMoveReason(); why != "" {
			p.Text(2, "%s", why)
		}
	}
	if answer.GetBaseline() != nil {
		p.extra(whatif.ExtraOf(answer))
	}
	took := time.Duration(decided.GetPlanningSeconds() * float64(time.Second))
	p.Heading("Planned tick %d in %v. Nothing was changed.", answer.GetTick(), took.Round(time.Microsecond))
	return p.String()
}

type planPage struct{ *render.Page }

// begin writes a section's heading before its first row, so that an empty section has none.
func (p planPage) begin(row int, format string, args ...any) {
	if row == 0 {
		p.Heading(format, args...)
	}
}

func (p planPage) more(rows int) {
	if rows > mostRows {
		p.Text(1, "and %d more; --output json has them all", rows-mostRows)
	}
}

func (p planPage) launches(decided *apiv1.Plan) {
	for i, launch := range decided.GetLaunch() {
		p.begin(i, "Launch, at %s an hour:", render.ExactMoney(decided.GetLaunchPricePerHour()))
		p.Text(1, "%d x %s: %s", launch.GetCount(), status.DescribeLaunch(launch), launch.GetReason())
		chosen := "type"
		if launch.GetOffering() != "" {
			chosen = "offering"
		}
		p.Text(2, "why this %s: %s", chosen, launch.GetComparison())
	}
}

func (p planPage) terminations(rows []*apiv1.Termination) {
	for i, row := range rows[:min(len(rows), mostRows)] {
		p.begin(i, "End:")
		p.Text(1, "%s (%v): %s", row.GetId(), row.GetCause(), row.GetReason())
	}
	p.more(len(rows))
}

func (p planPage) unmet(rows []*apiv1.Unmet) {
	for i, row := range rows[:min(len(rows), mostRows)] {
		p.begin(i, "Unmet:")
		name := row.GetRequest()
		if id := row.GetGangId() + " " + row.GetId(); id != " " {
			name += " (" + strings.TrimSpace(id) + ")"
		}
		p.Text(1, "%s, %d x {%s}", name, row.GetCount(), resources.DescribeRequest(row.GetShape()))
		p.Text(2, "%v: %s", row.GetCause(), row.GetReason())
	}
	p.more(len(rows))
}

func (p planPage) placements(rows []*apiv1.Placement) {
	for i, row := range rows {
		p.begin(i, "Placements:")
		device := ""
		if row.Device != nil {
			device = fmt.Sprintf(" on device %d", row.GetDevice())
		}
		p.Text(1, "%s: %d x %s%s", row.GetNode(), row.GetCount(), row.GetRequest(), device)
	}
}

func (p planPage) extra(extra whatif.Extra) {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(extra.Launch)) {
		changes = append(changes, fmt.Sprintf("%+d %s", extra.Launch[name], name))
	}
	if len(changes) == 0 { // a larger offering may take the place of a smaller one of the same type
		for _, name := range slices.Sorted(maps.Keys(extra.Offerings)) {
			changes = append(changes, fmt.Sprintf("%+d %s", extra.Offerings[name], name))
		}
	}
	if len(changes) == 0 {
		p.Heading("The extra demand launches nothing more.")
	} else {
		p.Heading("The extra demand launches %s, and adds %s an hour.", strings.Join(changes, ", "), render.ExactMoney(extra.PricePerHour))
	}
	if extra.Spared > 0 {
		p.Text(0, "It keeps nodes that would be ended: %d.", extra.Spared)
	}
	if extra.Unmet > 0 {
		p.Text(0, "It leaves more pieces unmet: %d.", extra.Unmet)
	}
}

func (p planPage) advice(moves []*apiv1.Move) {
	shown := 0
	for _, move := range moves {
		if move.GetStep() == apiv1.Move_UNSPECIFIED {
			p.begin(shown, "Would pay to move:")
			p.Text(1, "%s", move.GetReason())
			shown++
		}
	}
}
