package reasons

import (
	"cmp"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/consolidate"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// AddMoves adds what a search found to a plan: its review, the launches and drains of its moves, and to the rows of
// the nodes that are kept, why their work stays.
func (r *Writer) AddMoves(plan *apiv1.Plan, found *consolidate.Result) {
	plan.Review = &apiv1.Review{}
	if !found.NextAt.IsZero() {
		plan.Review.NextAt = timestamppb.New(found.NextAt)
	}
	drained := map[string]bool{}
	for _, m := range found.Moves {
		row := &apiv1.Move{Id: m.ID, Step: m.Step, Nodes: idsOf(m.Hosts), SavingPerHour: m.Saving, Reason: r.describeMove(m)}
		plan.Review.Moves = append(plan.Review.Moves, row)
		switch m.Step {
		case apiv1.Move_LAUNCH:
			r.addReplacements(plan, m, row.GetReason())
		case apiv1.Move_DRAIN:
			for _, id := range row.GetNodes() {
				drained[id] = true
				plan.Terminate = append(plan.Terminate, &apiv1.Termination{Id: id, Cause: apiv1.Termination_CONSOLIDATED, Reason: row.GetReason()})
			}
		}
	}
	kept := plan.Kept[:0]
	for _, row := range plan.GetKept() {
		if v := found.Verdicts[row.GetId()]; v != nil {
			row.MoveReason = r.whyNotMoved(row.GetId(), v, found.Settings)
		}
		if !drained[row.GetId()] {
			kept = append(kept, row)
		}
	}
	plan.Kept = kept
}

func (r *Writer) addReplacements(plan *apiv1.Plan, m *consolidate.Move, reason string) {
	for i, count := range m.Launches {
		if t := r.world.Offerings[i]; count > 0 {
			launch := r.launchOf(t, count)
			launch.Move, launch.Reason = m.ID, "as a replacement: "+reason
			launch.Comparison = "it is the cheapest way that was found to house that work"
			plan.Launch = append(plan.Launch, launch)
			plan.LaunchPricePerHour = new(plan.GetLaunchPricePerHour() + float64(float64(count)*t.Price))
		}
	}
}

func idsOf(hosts []*input.Host) (ids []string) {
	for _, h := range hosts {
		ids = append(ids, h.GetId())
	}
	return ids
}

func (r *Writer) describeMove(m *consolidate.Move) string {
	if m.Step == apiv1.Move_DROP {
		return "the work on " + listed(idsOf(m.Hosts)) + " has changed, or its room was taken, so the move no longer pays"
	}
	return fmt.Sprintf("the work on %s fits on %s, which saves %s", listed(idsOf(m.Hosts)), r.destination(m), perHour(m.Saving))
}

func (r *Writer) destination(m *consolidate.Move) string {
	var bought []string
	for i, count := range m.Launches {
		if count > 0 {
			bought = append(bought, strconv.FormatInt(count, 10)+" new "+r.world.Offerings[i].Name)
		}
	}
	return cmp.Or(listed(bought), "other nodes")
}

var waits = map[consolidate.Wait]string{
	consolidate.OutsideWindows: "it waits for the next of consolidation's windows",
	consolidate.Paused:         "moves are paused, since the last ones saved nothing",
	consolidate.OverBudget:     "it waits until fewer nodes are moving or draining",
}

func (r *Writer) whyNotMoved(id string, v *consolidate.Verdict, settings policy.Consolidation) string {
	switch m := v.Move; {
	case v.Pays && m.Wait == consolidate.Booting:
		return "it is drained once its replacements have joined, if the move still pays"
	case v.Pays && m.Step == apiv1.Move_LAUNCH, v.Pays && m.Wait == consolidate.OnlyAdvice && settings.Moves:
		return r.describeMove(m) + "; the move is about to begin"
	case v.Pays:
		return r.describeMove(m) + "; " + cmp.Or(waits[m.Wait], "set consolidation.mode to move to have that done")
	case v.Pin != policy.NoPin && v.Host.GetId() != id:
		return "it shares a gang with " + v.Host.GetId() + ", whose work cannot be moved now"
	case v.Pin != policy.NoPin:
		return describePin(v, settings)
	case v.Host != nil && policy.RoleOf(v.Host.Node) == apiv1.MovePart_REPLACEMENT:
		return "it is taking the work of dearer nodes"
	case !v.Asked:
		return "more wasteful nodes are looked at first for a move"
	case v.Needed:
		return "its work stays, since min_workers needs the node, or other work is to have the room"
	case m == nil:
		return "its work fits on no other node, and on no type that may be launched"
	case m.Saving <= 0:
		return "its work would cost no less anywhere else"
	}
	return fmt.Sprintf("moving its work to %s would save only %s, too little to pay for the move within %s",
		r.destination(v.Move), perHour(v.Move.Saving), duration(settings.Payback.Seconds()))
}

func describePin(v *consolidate.Verdict, settings policy.Consolidation) string {
	switch v.Pin {
	case policy.InGroup:
		return "its work is not moved, since it ends only with its group"
	case policy.Unmovable:
		if v.Piece.GetMovable() {
			return fmt.Sprintf("its work stays, since moving %q would interrupt it", cmp.Or(v.Piece.GetName(), v.Piece.GetId()))
		}
		return fmt.Sprintf("its work stays, since %q cannot be moved", cmp.Or(v.Piece.GetName(), v.Piece.GetId()))
	case policy.HoldsObjects:
		return "its work is not moved while it stores objects, which would be lost"
	case policy.Unlisted:
		if len(v.Host.GetWork()) > 0 {
			return "its work is not moved, since some of what runs there is not listed as movable"
		}
	case policy.Young:
		return "its work has changed lately, and may be moved from " + timeOfDay(timestamppb.New(settings.OfAgeAt(v.Host.Node)))
	}
	return ""
}
