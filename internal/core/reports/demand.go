package reports

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/dirty"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Demand is the waiting work of all sources together.
type Demand struct {
	Requests, Minimum []*apiv1.Request
	Gangs             []*apiv1.Gang
	// RequestSources and GangSources name the source of each.
	RequestSources, GangSources []string
	// Pieces counts all of it, and GrewAt is when it last grew.
	Pieces int64
	GrewAt time.Time

	outdated bool // a source has changed its own since the lists were built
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
		if request.GetReplaces() != "" {
			return fmt.Errorf("%s: only the state-manager sets `replaces`", name())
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
func (r *Reports) takeDemand(src *source, section *apiv1.DemandSection) (more bool) {
	now := r.clock.Now()
	asOf := clock.TimeOr(section.GetAsOf(), now)
	if src.demandSeen.outdates(asOf, now) {
		return false
	}
	old := src.demand
	src.demandSeen, src.demand = arrival{now, asOf}, section
	if !dirty.SameList(old.GetDemand(), section.GetDemand()) || !dirty.SameList(old.GetGangs(), section.GetGangs()) ||
		!dirty.SameList(old.GetMinimum(), section.GetMinimum()) {
		r.demand.outdated = true
		r.flags.Show()
		pieces := countPieces(section)
		if more = pieces > 0 && pieces >= countPieces(old); more {
			r.demand.GrewAt, src.grewAsOf = now, asOf
		}
	}
	if countRequests(section) > 0 && len(r.unsettled) > 0 {
		r.SettleUsage() // newer demand may settle usage, which is news even if the demand is not
	}
	return more
}

// demandTimes returns the as_of of the oldest section that holds work, and of the oldest section of all.
func (r *Reports) demandTimes() (waiting, oldest time.Time) {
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
	return clock.Later(waiting, oldest), oldest
}

// Demand sums the sources, and says whether the result differs from that of the last call.
func (r *Reports) Demand() (demand Demand, changed bool) {
	if !r.demand.outdated {
		return r.demand, false
	}
	d := Demand{GrewAt: r.demand.GrewAt}
	for _, src := range r.sourcesByName() {
		d.Pieces += countPieces(src.demand)
		d.Requests = append(d.Requests, src.demand.GetDemand()...)
		d.Minimum = append(d.Minimum, src.demand.GetMinimum()...)
		d.Gangs = append(d.Gangs, src.demand.GetGangs()...)
		d.RequestSources = append(d.RequestSources, slices.Repeat([]string{src.name}, len(src.demand.GetDemand()))...)
		d.GangSources = append(d.GangSources, slices.Repeat([]string{src.name}, len(src.demand.GetGangs()))...)
	}
	r.demand = d
	return d, true
}
