package status

import (
	"fmt"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// StrandedPrice returns the price per hour of the room that busy workers leave unused.
func StrandedPrice(snapshot *apiv1.Snapshot) (price float64) {
	for _, node := range snapshot.GetNodes() {
		price += policy.StrandedPrice(snapshot.GetConfig(), node)
	}
	return roundPrice(price)
}

// Savings returns what the moves that pay, and have not begun, would save an hour.
func Savings(snapshot *apiv1.Snapshot) (price float64) {
	for _, move := range snapshot.GetConsolidating().GetAdvice() {
		price += move.GetSavingPerHour()
	}
	return roundPrice(price)
}

func addConsolidation(status *apiv1.Status, snapshot *apiv1.Snapshot) {
	status.StrandedPricePerHour = new(StrandedPrice(snapshot))
	state := snapshot.GetConsolidating()
	if state == nil {
		return
	}
	status.SavingsPerHour = new(Savings(snapshot))
	say := func(format string, args ...any) {
		status.Consolidation = append(status.Consolidation, fmt.Sprintf(format, args...))
	}
	var waiting, leaving []string
	for _, node := range snapshot.GetNodes() {
		if role := policy.RoleOf(node); role == apiv1.MovePart_WAITING {
			waiting = append(waiting, node.GetId())
		} else if role == apiv1.MovePart_LEAVING {
			leaving = append(leaving, node.GetId())
		}
	}
	if len(leaving) > 0 {
		say("Work is moving off %s.", render.List(leaving, 3))
	}
	if len(waiting) > 0 {
		say("Replacements are starting for %s.", render.List(waiting, 3))
	}
	if until := state.GetPausedUntil(); until != nil {
		say("No move begins until %s, since the last ones saved nothing.", until.AsTime().Format(time.RFC3339))
	}
	if len(state.GetAdvice()) == 0 {
		return
	}
	hint := ""
	if !policy.ConsolidationOf(snapshot.GetConfig()).Moves {
		hint = " Set consolidation.mode to move to have it done."
	}
	say("Moving work would save %s an hour.%s", render.Money(status.GetSavingsPerHour()), hint)
	for _, move := range state.GetAdvice() {
		say("- %s", move.GetReason())
	}
}
