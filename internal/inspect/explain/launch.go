package explain

import (
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Launch says what new nodes were bought for, and why their type beat the next best.
type Launch struct {
	// Tick is the one that was planned: the report's own for a launch that is yet to be applied.
	Tick         uint64 `json:"tick,string"`
	NodeType     string `json:"node_type"`
	Offering     string `json:"offering,omitempty"`
	AllOrNothing bool   `json:"all_or_nothing,omitempty"`
	PriceGuessed bool   `json:"price_guessed,omitempty"`
	// Title names what is bought, with its marks.
	Title      string `json:"-"`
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
func (e *explainer) addLaunches(report *Report, wanted func(tick uint64, bought policy.Offering) bool) {
	present := &apiv1.Decision{Tick: e.snapshot.GetTick(), Plan: e.plan}
	for _, decision := range append([]*apiv1.Decision{present}, e.snapshot.GetRecentDecisions()...) {
		tick, known := decision.GetTick(), report.Launches // two gangs of one plan may have equal rows
		for _, launch := range decision.GetPlan().GetLaunch() {
			row := Launch{
				Tick: tick, NodeType: launch.GetNodeType(), Offering: launch.GetOffering(), Title: status.DescribeLaunch(launch),
				AllOrNothing: launch.GetAllOrNothing(), PriceGuessed: launch.GetPriceGuessed(),
				Count: launch.GetCount(), Reason: launch.GetReason(), Comparison: launch.GetComparison(),
			}
			if wanted(tick, policy.OfferingIn(launch)) && !slices.Contains(known, row) {
				report.Launches = append(report.Launches, row)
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
		facts = append(facts, describeOffer(t),
			fmt.Sprintf("has %d active and %d pending workers; at least %d, %s", t.GetActive(), t.GetPending(), t.GetMinWorkers(), limit))
	}
	if t.GetPriority() != 0 {
		facts = append(facts, fmt.Sprintf("has priority %d, which counts ahead of price", t.GetPriority()))
	}
	if text := status.DescribeRunning(t, mostListed); text != "" {
		facts = append(facts, "runs "+text)
	}
	return Type{Name: t.GetName(), Facts: slices.Concat(facts, e.lessons(t.GetName()), e.hardwareLessons(t.GetName()), status.DescribeTrouble(t, mostListed))}
}

func describeOffer(t *apiv1.TypeStatus) string {
	offer := "offers " + resources.Describe(t.GetResources())
	if t.OfferingCount != nil && t.GetOfferingCount() == 0 {
		return "has no offerings, so it is never launched"
	} else if t.OfferingCount != nil {
		offer = "has " + render.Plural(t.GetOfferingCount(), "offering")
	}
	return fmt.Sprintf("%s for %s an hour (%s)", offer, status.DescribePrice(t), pricedBy(t.GetPriceSource(), t.GetPriceGuessed()))
}

func pricedBy(source string, guessed bool) string {
	if guessed {
		return "a guess, priced by " + source
	}
	return "priced by " + source
}
