// Package plan decides which nodes to launch and which to end.
//
// Decide is pure: the same snapshot gives the same plan, byte for byte, on any processor. It reads no clock; the time
// comes with the snapshot, and effort is counted. It works on shapes and counts, never on one entry a task, and gives
// a reason for each action and each request left unmet. docs/planner.md has the rules and the method.
package plan

import apiv1 "github.com/tickscale/tickscale/pkg/api/v1"

// Options ask for the parts of a plan that the scheduler does not need.
type Options struct {
	// Placements says where each served request would go. Past MaxPlacements rows, none is given.
	Placements bool
	// Explain says why each live node stays.
	Explain bool
}

// Decide plans one snapshot under its own config. It leaves the snapshot unchanged, and the plan may point into it.
// A request that makes no sense is unmet as INFEASIBLE. The caller sets `planning_seconds`.
func Decide(snapshot *apiv1.Snapshot, options Options) *apiv1.Plan {
	p := &planner{cluster: readCluster(snapshot), workload: readWorkload(snapshot)}
	p.endOutdated()
	p.endOverLimits()
	p.endDrifted()
	p.measure()

	l := p.arrangeSteadily()
	result := &apiv1.Plan{Unmet: l.unmet()}
	l.endSpare()
	p.markGivenBack()
	result.Terminate = p.terminations
	purchases := l.purchases()
	result.Launch, result.LaunchPricePerHour = l.launches(purchases)
	if options.Placements {
		result.Placements, result.PlacementsOmitted = l.placements(purchases)
	}
	if options.Explain {
		result.Kept = l.kept()
	}
	return result
}

// planner is what one call of Decide knows.
type planner struct {
	*cluster
	*workload
	rooms []*host // the live nodes that no rule ends, in the order in which they are used

	lapsedHolds []lapsedHold
}
