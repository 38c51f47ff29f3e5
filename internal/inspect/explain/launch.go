package explain

import (
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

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

// addLaunches adds the wanted launches of the present plan and of the recent decisions.
func (e *explainer) addLaunches(report *Report, wanted func(tick uint64, nodeType string) bool) {
	present := &apiv1.Decision{Tick: e.snapshot.GetTick(), Plan: e.plan}
	for _, decision := range append([]*apiv1.Decision{present}, e.snapshot.GetRecentDecisions()...) {
		tick := decision.GetTick()
		for _, launch := range decision.GetPlan().GetLaunch() {
			known := func(l Launch) bool { return l.Tick == tick && l.NodeType == launch.GetNodeType() }
			if wanted(tick, launch.GetNodeType()) && !slices.ContainsFunc(report.Launches, known) {
				report.Launches = append(report.Launches, Launch{
					Tick: tick, NodeType: launch.GetNodeType(), Count: launch.GetCount(), Reason: launch.GetReason(), Comparison: launch.GetComparison(),
				})
			}
		}
	}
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
			fmt.Sprintf("offers %s for %s an hour (priced by %s)", resources.Describe(t.GetResources()), render.Money(t.GetNodePricePerHour()), t.GetPriceSource()),
			fmt.Sprintf("has %d active and %d pending workers; at least %d, %s", t.GetActive(), t.GetPending(), t.GetMinWorkers(), limit))
	}
	if t.GetPriority() != 0 {
		facts = append(facts, fmt.Sprintf("has priority %d, which counts ahead of price", t.GetPriority()))
	}
	facts = append(facts, e.lessons(t.GetName())...)
	if text := status.DescribeAvailability(t); text != "" {
		facts = append(facts, text)
	}
	return Type{Name: t.GetName(), Facts: facts}
}
