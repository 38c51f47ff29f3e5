package whatif

import (
	"maps"
	"math"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Extra is what more demand adds to a plan.
type Extra struct {
	// Launch is the change in the launches of each type. It is negative where a larger type takes over.
	Launch map[string]int64 `json:"launch"`
	// Offerings divides that change by TYPE@OFFERING, for the types that have offerings.
	Offerings map[string]int64 `json:"offerings,omitempty"`
	// PricePerHour is the change in the price of the launches.
	PricePerHour float64 `json:"price_per_hour"`
	// Unmet is the change in the pieces that are not served.
	Unmet int64 `json:"unmet"`
	// Spared is how many fewer nodes are ended.
	Spared int `json:"spared"`
}

// ExtraOf compares an answer's plan with its baseline.
func ExtraOf(answer *apiv1.PlanResponse) Extra {
	extra := Extra{Launch: map[string]int64{}, Offerings: map[string]int64{}}
	for sign, p := range map[int64]*apiv1.Plan{1: answer.GetPlan(), -1: answer.GetBaseline()} {
		for _, launch := range p.GetLaunch() {
			extra.Launch[launch.GetNodeType()] += sign * launch.GetCount()
			if launch.GetOffering() != "" {
				extra.Offerings[policy.OfferingIn(launch).String()] += sign * launch.GetCount()
			}
		}
		for _, unmet := range p.GetUnmet() {
			extra.Unmet += sign * unmet.GetCount()
		}
	}
	for _, counts := range []map[string]int64{extra.Launch, extra.Offerings} {
		maps.DeleteFunc(counts, func(_ string, count int64) bool { return count == 0 })
	}
	extra.PricePerHour = math.Round(1e6*(answer.GetPlan().GetLaunchPricePerHour()-answer.GetBaseline().GetLaunchPricePerHour())) / 1e6
	extra.Spared = len(answer.GetBaseline().GetTerminate()) - len(answer.GetPlan().GetTerminate())
	return extra
}
