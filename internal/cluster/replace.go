package cluster

import (
	"math"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

func isStopping(s policy.State) bool { return s == policy.Stopping }

// shownDemand is the reported demand, and room for the work on each node that is being taken away.
// That work does not wait yet, and would otherwise wait a whole boot once its node is gone.
func (c *Cluster) shownDemand() []*apiv1.Request {
	requests := c.reports.demand.requests
	if c.ledger.countAll(isStopping) == 0 {
		return requests
	}
	requests = slices.Clip(requests)
	for _, in := range c.ledger.all {
		if request := c.replacementFor(in); request != nil && len(requests) < maxRequests {
			requests = append(requests, request)
		}
	}
	return requests
}

func (c *Cluster) replacementFor(in *instance) *apiv1.Request {
	if in.state != policy.Stopping || in.info.GetFailure().GetClass() != apiv1.Failure_INTERRUPTED || !in.node.alive() {
		return nil
	}
	// No work may count both here and as waiting: not by lagging demand, and not by demand that has seen the node die first.
	if src := in.node.source; src.grewAsOf.After(src.nodesSeen.asOf) {
		return nil
	}
	needs := map[string]float64{}
	for name, amount := range in.node.settled.used {
		// Other resources, such as the node's own address, no new node would have.
		if amount <= 0 || c.nodeType(in.nodeType).GetResources()[name] <= 0 {
			continue
		}
		if resources.IsDevice(name) && amount > 1 {
			amount = math.Ceil(amount - sizeSlack)
		}
		needs[name] = amount
	}
	if len(needs) == 0 {
		return nil
	}
	return &apiv1.Request{Resources: needs, Id: "replacement for " + in.id}
}
