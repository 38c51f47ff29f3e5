package explain

import (
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// addOffering explains the offering that is named TYPE@OFFERING, and reports whether there is one.
func (e *explainer) addOffering(report *Report, name string) bool {
	all := policy.Offerings(e.snapshot.GetConfig())
	i := slices.IndexFunc(all, func(o policy.Offering) bool { return o.Name != "" && o.String() == name })
	if i < 0 {
		return false
	}
	facts := []string{"is " + e.describeOffering(all[i])}
	if text := status.DescribeAvailabilityOf(e.snapshot, all[i]); text != "" {
		facts = append(facts, text)
	}
	report.Types = append(report.Types, Type{Name: name, Facts: facts})
	e.addLaunches(report, func(_ uint64, bought policy.Offering) bool { return bought == all[i] })
	e.addNodes(report, func(node *apiv1.Node) bool { return policy.OfferingOf(node) == all[i] && !status.Ended(node) })
	return true
}

// describeOffering takes one that the config lists.
func (e *explainer) describeOffering(offering policy.Offering) string {
	listing, spec := offering.Listing(e.snapshot.GetConfig()), offering.Spec(e.snapshot.GetConfig())
	text := config.MarketName(listing.GetMarket())
	if listing.GetInstanceType() != "" {
		text += " " + listing.GetInstanceType()
	}
	if listing.GetZone() != "" {
		text += " in " + listing.GetZone()
	}
	return fmt.Sprintf("%s, with %s, for %s an hour (%s)", text, resources.Describe(spec.GetResources()),
		render.Money(policy.Price(spec)), pricedBy(config.PriceSource(spec), policy.PriceIsGuessed(spec)))
}

// choice says which offering a node is, and why that or its type was chosen. The ledger keeps this for the node's life.
func (e *explainer) choice(node *apiv1.Node) (facts []string) {
	offering, chosen := policy.OfferingOf(node), "type"
	if offering.Name != "" {
		what := "which is no longer offered"
		if offering.Listing(e.snapshot.GetConfig()) != nil {
			what = "which is " + e.describeOffering(offering)
		}
		facts, chosen = append(facts, fmt.Sprintf("is the offering %s, %s", offering.Name, what)), "offering"
	}
	if comparison := node.GetInstance().GetComparison(); comparison != "" {
		facts = append(facts, fmt.Sprintf("why this %s: %s", chosen, comparison))
	}
	if node.GetInstance().GetBatch() != "" && status.Pending(node) {
		facts = append(facts, "is asked for together with the other nodes of its gang, all or nothing")
	}
	return facts
}
