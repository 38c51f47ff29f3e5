// Package plan decides which nodes to launch and which to end.
//
// Decide is pure: the same snapshot gives the same plan, byte for byte, on any processor. It reads no clock; the time
// comes with the snapshot, and effort is counted. It works on shapes and counts, never on one entry a task, and gives
// a reason for each action and each request left unmet. docs/planner.md has the rules and the method.
//
// # Parts
//
// Each part under internal/ has one job, and none changes what an earlier one made:
//
//   - input reads the snapshot into a World, and can say what that would be without some nodes.
//   - disrupt gives each node a Fate. It asks the same gate as the ledger before it ends one.
//   - arrange lays the work out on the nodes that stay and on new ones, and finds why the rest is unmet.
//   - pack solves one bin-packing problem for arrange. It knows nothing of clusters.
//   - consolidate finds busy nodes whose work arrange could house for less.
//   - reasons writes the sentences, last. No decision depends on a sentence.
//
// # Glossary
//
//   - request: one entry of a snapshot's demand, minimum or headroom, or one bundle of a gang. It has a count.
//   - piece: what one unit of that count needs of one node. A STRICT_PACK gang is one piece of several parts.
//   - rank: the order in which requests are served under a limit: minimum, gangs, demand, headroom.
//   - shape: all the pieces of one rank that need the same.
//   - host: a node that is running or pending, and not missing.
//   - room: what is free on a node. A host "is room" if work may be planned onto it.
//   - spare: said of a host that goes unless it is needed: it is idle past its time-out, or still queued.
//   - unit: the nodes that can only end together: a group, or else one node.
//   - hold: what keeps a unit from being ended for now. See the API's Hold.
//   - slot: one worker's place under a max_workers.
//   - funds: what max_price_per_hour leaves to spend.
//   - offering: one way to buy a node of a type. A type that lists none is its own only offering.
//   - lot: the offerings that may be launched and differ in nothing that matters to this plan.
//   - cap: a limit that the offerings of a type share: its max_workers, or its share of spot.
//   - order: new nodes that are settled before the search: for min_workers, for a batch or for a probe.
//   - batch: a gang's new nodes of one offering, which are asked for all or none.
//   - load: the pieces that a plan puts on one node, in the order in which they fit.
//   - bin: a host, or a number of new nodes with the same load.
//   - layout: all the bins, and so one way to serve the work.
package plan

import (
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/consolidate"
	"github.com/tickscale/tickscale/pkg/plan/internal/disrupt"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
	"github.com/tickscale/tickscale/pkg/plan/internal/reasons"
)

// MaxPlacements is the most placements that a plan lists.
const MaxPlacements = arrange.MaxPlacements

// Options ask for the optional parts of a plan.
type Options struct {
	// Placements says where each served request would go. Past MaxPlacements rows, none is given.
	Placements bool
	// Explain says why each live node stays.
	Explain bool
	// Hurry, once it is closed, makes the rest of the packing greedy. The plan is as valid, comes sooner, and may cost a
	// few percent more. If it is nil, or closed from the start, the plan is repeatable.
	Hurry <-chan struct{}
	// Awaited lists the waiting work that has room on running nodes, so that the ledger can see whether it starts.
	Awaited bool
	// Memory, if it is given, saves repeating the searches of earlier plans. The plan is the same with or without it.
	Memory *Memory
}

// Memory holds a few megabytes of what recent plans have worked out. The zero value is ready, for one plan at a time.
type Memory struct{ packings pack.Memory }

func (o Options) means() arrange.Means {
	means := arrange.Means{Hurry: o.Hurry}
	if o.Memory != nil {
		means.Memory = &o.Memory.packings
	}
	return means
}

// Decide plans one snapshot under its own config. It leaves the snapshot unchanged, and the plan may point into it.
// A request that makes no sense is unmet as INFEASIBLE. The caller sets `planning_seconds`.
func Decide(snapshot *apiv1.Snapshot, options Options) *apiv1.Plan {
	world := input.Read(snapshot)
	fates := disrupt.Enforce(world)
	world = world.Ending(fates.Ended())
	outcome := arrange.Steadily(world, options.means()).AsPlaced().Outcome()
	fates.EndUnsuited(fates.EndSpare(world, outcome), outcome)

	writer := reasons.NewWriter(world, outcome, fates)
	result := &apiv1.Plan{Terminate: writer.Terminations(), Unmet: writer.Unmet(), Rooms: outcome.Rooms()}
	result.Launch, result.LaunchPricePerHour = writer.Launches()
	if options.Placements {
		result.Placements, result.PlacementsOmitted = outcome.Placements()
	}
	if options.Awaited {
		result.Awaited = outcome.Awaited()
	}
	if options.Explain {
		result.Kept = writer.Kept()
	}
	// The search for moves waits for a plan with nothing to launch, so it never delays a launch.
	if due := searchIsDue(snapshot); (due || options.Explain) && len(result.GetLaunch()) == 0 && mayHaveMoves(snapshot) {
		if found := consolidate.Search(world, fates.Ended(), !due); found != nil {
			writer.AddMoves(result, found)
		}
	}
	return result
}

// searchIsDue follows the ledger's pace. A snapshot that comes from no ledger is always searched.
func searchIsDue(snapshot *apiv1.Snapshot) bool {
	at := snapshot.GetConsolidating().GetSearchAt()
	return snapshot.GetLedgerId() == "" || at != nil && !snapshot.GetTime().AsTime().Before(at.AsTime())
}

func mayHaveMoves(snapshot *apiv1.Snapshot) bool {
	return policy.ConsolidationOf(snapshot.GetConfig()).Searches &&
		slices.ContainsFunc(snapshot.GetNodes(), func(n *apiv1.Node) bool { return len(n.GetWork()) > 0 })
}
