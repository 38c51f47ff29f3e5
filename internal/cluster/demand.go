package cluster

import (
	"errors"
	"fmt"
	"iter"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// demand is the waiting work of all sources together.
type demand struct {
	requests, minimum []*apiv1.Request
	gangs             []*apiv1.Gang
	pieces            int64
	outdated          bool
	grewAt            time.Time
}

// requestsOf yields a section's requests and bundles. The first value names the list, such as "gangs[2].bundles".
func requestsOf(section *apiv1.DemandSection) iter.Seq2[func() string, *apiv1.Request] {
	return func(yield func(func() string, *apiv1.Request) bool) {
		each := func(list []*apiv1.Request, format string, args ...any) bool {
			for i, request := range list {
				if !yield(func() string { return fmt.Sprintf(format+"[%d]", append(args, i)...) }, request) {
					return false
				}
			}
			return true
		}
		if !each(section.GetDemand(), "demand") || !each(section.GetMinimum(), "minimum") {
			return
		}
		for g, gang := range section.GetGangs() {
			if !each(gang.GetBundles(), "gangs[%d].bundles", g) {
				return
			}
		}
	}
}

func checkDemand(section *apiv1.DemandSection) error {
	if section.GetAsOf() != nil && !section.GetAsOf().IsValid() {
		return errors.New("demand.as_of is not a valid time")
	}
	for name, request := range requestsOf(section) {
		if err := resources.ValidateRequest(request); err != nil {
			return fmt.Errorf("%s: %w", name(), err)
		}
	}
	return nil
}

func countRequests(section *apiv1.DemandSection) int {
	n := len(section.GetDemand()) + len(section.GetMinimum())
	for _, gang := range section.GetGangs() {
		n += max(1, len(gang.GetBundles()))
	}
	return n
}

func countPieces(section *apiv1.DemandSection) (n int64) {
	for _, request := range requestsOf(section) {
		n += resources.Count(request)
	}
	return n
}

// takeDemand replaces a source's demand, and says whether it holds new work.
func (c *Cluster) takeDemand(src *source, section *apiv1.DemandSection) (more bool) {
	asOf := timeOr(section.GetAsOf(), c.now)
	if src.demandSeen.outdates(asOf, c.now) {
		return false
	}
	old, d := src.demand, &c.reports.demand
	src.demandSeen, src.demand = arrival{c.now, asOf}, section
	if !sameMessages(old.GetDemand(), section.GetDemand()) || !sameMessages(old.GetGangs(), section.GetGangs()) ||
		!sameMessages(old.GetMinimum(), section.GetMinimum()) {
		d.outdated, c.changed = true, true
		pieces := countPieces(section)
		if more = pieces > 0 && pieces >= countPieces(old); more {
			d.grewAt, src.grewAsOf = c.now, asOf
		}
	}
	if countRequests(section) > 0 && len(c.reports.unsettled) > 0 {
		c.settleUsage() // newer demand may settle usage, which is news even if the demand is not
	}
	return more
}

// demandTimes returns the as_of of the oldest section that holds work, and of the oldest section of all.
func (r *reports) demandTimes() (waiting, oldest time.Time) {
	lower := func(t *time.Time, to time.Time) {
		if t.IsZero() || to.Before(*t) {
			*t = to
		}
	}
	for _, src := range r.sources {
		if src.demand != nil {
			lower(&oldest, src.demandSeen.asOf)
			if countRequests(src.demand) > 0 {
				lower(&waiting, src.demandSeen.asOf)
			}
		}
	}
	return later(waiting, oldest), oldest
}

// gatherDemand rebuilds the lists that a snapshot shows, if a source has changed its own.
func (c *Cluster) gatherDemand() {
	d := &c.reports.demand
	if !d.outdated {
		return
	}
	*d = demand{grewAt: d.grewAt}
	blocked := map[gangKey]blockedGang{}
	for _, src := range c.reports.sourcesByName() {
		d.pieces += countPieces(src.demand)
		d.requests = append(d.requests, src.demand.GetDemand()...)
		d.minimum = append(d.minimum, src.demand.GetMinimum()...)
		for _, gang := range src.demand.GetGangs() {
			key := keyOf(gang)
			times, isBlocked := c.decisions.gangsBlocked[key]
			if isBlocked {
				blocked[key] = times
			}
			d.gangs = append(d.gangs, times.shown(gang))
		}
	}
	c.decisions.gangsBlocked = blocked
}
