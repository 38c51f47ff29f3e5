// Package whatif asks the planner what it would do with other settings or more work.
// The scheduler's Plan RPC and `tickscale plan` share it, so that both give the same answer.
package whatif

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/inspect/snapshotfile"
	"github.com/tickscale/tickscale/internal/policy/schedule"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
	"github.com/tickscale/tickscale/pkg/resources"
)

// timed plans a snapshot and fills in `planning_seconds`.
func timed(snapshot *apiv1.Snapshot, options plan.Options) *apiv1.Plan {
	start := time.Now()
	decided := plan.Decide(snapshot, options)
	decided.PlanningSeconds = time.Since(start).Seconds()
	return decided
}

// Answer plans a snapshot, which it leaves unchanged, with a question's config and extra demand.
// That config's types borrow the snapshot's offerings where they can. Its schedules are applied at the snapshot's time, or now if it has none. Every error is the asker's.
func Answer(snapshot *apiv1.Snapshot, question *apiv1.PlanRequest) (*apiv1.PlanResponse, error) {
	snapshot = shallow.Copy(snapshot)
	if config := question.GetConfig(); config != nil {
		if err := snapshotfile.Validate(&apiv1.Snapshot{Config: config}); err != nil {
			return nil, err
		}
		at := time.Now()
		if snapshot.GetTime() != nil {
			at = snapshot.GetTime().AsTime()
		}
		snapshot.Config = schedule.Apply(catalog.Borrow(config, snapshot.GetConfig()), at)
	}
	if snapshot.GetConfig() == nil {
		return nil, errors.New("the snapshot has no config, and none is given")
	}
	response := &apiv1.PlanResponse{Tick: snapshot.GetTick()}
	if extra := question.GetExtraDemand(); len(extra) > 0 {
		for i, request := range extra {
			if err := resources.ValidateRequest(request); err != nil {
				return nil, fmt.Errorf("extra_demand[%d]: %w", i, err)
			}
		}
		response.Baseline = timed(snapshot, plan.Options{})
		snapshot.Demand = slices.Concat(snapshot.GetDemand(), extra)
	}
	response.Plan = timed(snapshot, plan.Options{Placements: question.GetPlacements(), Explain: question.GetExplain()})
	if response.GetPlan().GetPlacementsOmitted() {
		return nil, fmt.Errorf("the plan has more than %d placements, too many to list; ask for it without them", plan.MaxPlacements)
	}
	return response, nil
}
