package explain

import (
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/status"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
	"github.com/tickscale/tickscale/pkg/resources"
)

// mostDecisions bounds the past decisions that one question looks into, since each may have to be planned again.
const mostDecisions = 3

// Launch says what new nodes were bought for, and why their type beat the next best.
type Launch struct {
	// Tick is the one that was planned: the report's own for a launch that is yet to be applied.
	Tick       uint64 `json:"tick,string"`
	NodeType   string `json:"node_type"`
	Count      int64  `json:"count,string"`
	Reason     string `json:"reason"`
	Comparison string `json:"comparison,omitempty"`
}

// Type is what bears on the choice of a node type.
type Type struct {
	Name  string   `json:"name"`
	Facts []string `json:"facts"`
}

// addLaunches adds the wanted launches of the present plan and of the last few decisions that have any.
func (e *explainer) addLaunches(report *Report, wanted func(tick uint64, nodeType string) bool) {
	add := func(tick uint64, launches []*apiv1.Launch) (added bool) {
		for _, launch := range launches {
			known := func(l Launch) bool { return l.Tick == tick && l.NodeType == launch.GetNodeType() }
			if wanted(tick, launch.GetNodeType()) && !slices.ContainsFunc(report.Launches, known) {
				report.Launches = append(report.Launches, Launch{
					Tick: tick, NodeType: launch.GetNodeType(), Count: launch.GetCount(),
					Reason: launch.GetReason(), Comparison: e.comparison(tick, launch),
				})
				added = true
			}
		}
		return added
	}
	add(e.snapshot.GetTick(), e.plan.GetLaunch())
	decisions := 0
	for _, decision := range e.snapshot.GetRecentDecisions() {
		if decisions < mostDecisions && add(decision.GetTick(), decision.GetPlan().GetLaunch()) {
			decisions++
		}
	}
}

// comparison plans a past tick again if its decision kept none, as the scheduler does not spend time on one.
func (e *explainer) comparison(tick uint64, launch *apiv1.Launch) string {
	if launch.GetComparison() != "" || e.past == nil || tick == e.snapshot.GetTick() {
		return launch.GetComparison()
	}
	if _, done := e.replayed[tick]; !done {
		e.replayed[tick] = nil
		if past := e.past(tick); past != nil {
			e.replayed[tick] = plan.Decide(past, plan.Options{Explain: true})
		}
	}
	for _, again := range e.replayed[tick].GetLaunch() {
		if again.GetNodeType() == launch.GetNodeType() {
			return again.GetComparison()
		}
	}
	return ""
}

func (e *explainer) nodeType(t *apiv1.TypeStatus) Type {
	var facts []string
	if t.GetRemoved() {
		facts = append(facts, "is not in the config, so it is never launched")
	} else {
		limit := "no limit"
		if t.MaxWorkers != nil {
			limit = fmt.Sprintf("at most %d", t.GetMaxWorkers())
		}
		facts = append(facts,
			fmt.Sprintf("offers %s for %s an hour (priced by %s)", resources.Describe(t.GetResources()), status.Money(t.GetNodePricePerHour()), t.GetPriceSource()),
			fmt.Sprintf("has %d active and %d pending workers; at least %d, %s", t.GetActive(), t.GetPending(), t.GetMinWorkers(), limit))
	}
	if t.GetPriority() != 0 {
		facts = append(facts, fmt.Sprintf("has priority %d, which counts ahead of price", t.GetPriority()))
	}
	if observed := e.snapshot.GetTypeStates()[t.GetName()].GetObservedResources(); len(observed) > 0 {
		facts = append(facts, "is planned with "+resources.Describe(observed)+", since its nodes joined with less than the config says")
	}
	if text := status.DescribeAvailability(t); text != "" {
		facts = append(facts, text)
	}
	return Type{Name: t.GetName(), Facts: facts}
}
