package cluster

import (
	"math"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// totals holds the running counters, copied on the first write after they were shared.
type totals struct {
	counts *apiv1.Totals
	shared bool
}

func newTotals(stored *apiv1.Totals) totals {
	histogram := func(stored *apiv1.Histogram, bounds ...float64) *apiv1.Histogram {
		if len(stored.GetBounds()) > 0 && len(stored.GetBounds()) == len(stored.GetCumulativeCounts()) {
			return stored
		}
		return &apiv1.Histogram{Bounds: bounds, CumulativeCounts: make([]uint64, len(bounds))}
	}
	return totals{shared: true, counts: &apiv1.Totals{
		Types:          stored.GetTypes(),
		Planning:       histogram(stored.GetPlanning(), .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10),
		DemandToLaunch: histogram(stored.GetDemandToLaunch(), .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800),
		DemandToJoin:   histogram(stored.GetDemandToJoin(), 1, 2.5, 5, 10, 20, 30, 60, 120, 180, 300, 600, 1200, 1800, 3600),
	}}
}

func (t *totals) share() *apiv1.Totals {
	t.shared = true
	return t.counts
}

func (t *totals) edit() *apiv1.Totals {
	if t.shared {
		t.counts, t.shared = proto.CloneOf(t.counts), false
	}
	return t.counts
}

func (c *Cluster) totalsOf(nodeType string) *apiv1.TypeTotals {
	c.metaChanged()
	all := c.totals.edit()
	if all.Types == nil {
		all.Types = map[string]*apiv1.TypeTotals{}
	}
	if all.Types[nodeType] == nil {
		all.Types[nodeType] = &apiv1.TypeTotals{}
	}
	return all.Types[nodeType]
}

func (c *Cluster) countLaunch(in *instance) {
	t := c.totalsOf(in.nodeType)
	t.Launches = proto.Int64(t.GetLaunches() + 1)
	observe(c.totals.edit().DemandToLaunch, c.secondsSinceDemand(in))
}

func (c *Cluster) countJoin(in *instance) {
	c.metaChanged()
	observe(c.totals.edit().DemandToJoin, c.secondsSinceDemand(in))
}

func (c *Cluster) countFailure(in *instance, cause *apiv1.Failure) {
	increment(&c.totalsOf(in.nodeType).Failures, cause.GetClass().String())
}

// countTermination leaves out machines that were already on their way out when they were adopted.
func (c *Cluster) countTermination(in *instance) {
	if cause := in.info.GetEndCause(); cause != apiv1.Termination_UNSPECIFIED && !in.counted {
		in.counted = true
		increment(&c.totalsOf(in.nodeType).Terminations, cause.String())
	}
}

func (c *Cluster) secondsSinceDemand(in *instance) float64 {
	return c.now.Sub(timeOr(in.info.GetDemandedAt(), c.now)).Seconds()
}

func increment(counts *map[string]int64, key string) {
	if *counts == nil {
		*counts = map[string]int64{}
	}
	(*counts)[key]++
}

func observe(h *apiv1.Histogram, seconds float64) {
	if math.IsNaN(seconds) || math.IsInf(seconds, 0) || seconds < 0 {
		return
	}
	h.Count++
	h.Sum += seconds
	for i, bound := range h.GetBounds() {
		if seconds <= bound {
			h.CumulativeCounts[i]++
		}
	}
}
