package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Bounds on what all sources together may report.
const (
	maxSources  = 1000
	maxNodes    = 200_000
	maxRequests = 100_000
)

// reports is what the sources have said. None of it is stored.
type reports struct {
	sources   map[string]*source
	nodes     map[string]*node
	byMachine map[string][]*node
	unclaimed map[string]*node // by machine: live nodes that no instance claims
	unsettled map[*node]struct{}
	touched   map[string]struct{} // machines whose nodes have changed since the last cut
	framework *apiv1.Framework
	demand    demand
}

func newReports() reports {
	return reports{
		sources:   map[string]*source{},
		nodes:     map[string]*node{},
		byMachine: map[string][]*node{},
		unclaimed: map[string]*node{},
		unsettled: map[*node]struct{}{},
		touched:   map[string]struct{}{},
	}
}

// source is one reporter.
type source struct {
	name     string
	heardAt  time.Time
	warnings []*apiv1.Warning

	nodesSeen  arrival
	nodes      map[string]*node
	version    uint64
	hasVersion bool

	demandSeen arrival
	demand     *apiv1.DemandSection
	grewAsOf   time.Time // of the last section that brought more work
}

// arrival is when a section last came, on our clock and on the reporter's.
type arrival struct{ at, asOf time.Time }

func (a arrival) fresh(now time.Time) bool { return !a.at.IsZero() && now.Sub(a.at) < staleAfter }

// outdates says whether a section stamped asOf was overtaken. It stops saying so in the end, since clocks can step back.
func (a arrival) outdates(asOf, now time.Time) bool { return a.fresh(now) && asOf.Before(a.asOf) }

// CheckReport finds what is wrong with a report whatever the cluster's state. It needs no lock.
func CheckReport(req *apiv1.ReportRequest) error {
	if err := errors.Join(checkNodes(req.GetNodes()), checkDemand(req.GetDemand())); err != nil {
		return fmt.Errorf("%w report: %w", ErrInvalid, err)
	}
	return nil
}

// Report takes in a report that has passed CheckReport, and says whether it brought more demand.
func (c *Cluster) Report(now time.Time, req *apiv1.ReportRequest) (moreDemand bool, err error) {
	src := c.reports.sources[req.GetSource()]
	if src == nil {
		src = &source{name: req.GetSource(), nodes: map[string]*node{}}
	}
	if err := c.admit(now, src, req); err != nil {
		return false, err
	}
	c.now, src.heardAt = now, now
	c.reports.sources[src.name] = src
	if !sameMessages(src.warnings, req.GetWarnings()) {
		src.warnings, c.changed = req.GetWarnings(), true
	}
	if f := req.GetFramework(); f != nil && !proto.Equal(f, c.reports.framework) {
		c.reports.framework, c.changed = f, true
	}
	// Answers first: what is observed outranks them.
	for _, answer := range req.GetDrainAnswers() {
		c.answerDrain(answer)
	}
	if section := req.GetNodes(); section != nil {
		c.takeNodes(src, section)
	}
	if section := req.GetDemand(); section != nil {
		moreDemand = c.takeDemand(src, section)
	}
	return moreDemand, nil
}

func (c *Cluster) admit(now time.Time, src *source, req *apiv1.ReportRequest) error {
	r := &c.reports
	if r.sources[src.name] == nil && len(r.sources) >= maxSources {
		return fmt.Errorf("%w report: there are already %d sources", ErrInvalid, maxSources)
	}
	if section := req.GetNodes(); section != nil {
		nodes := len(r.nodes) - len(src.nodes) + len(section.GetNodes())
		if section.BaseVersion != nil {
			if !src.hasVersion || src.version != section.GetBaseVersion() ||
				src.nodesSeen.outdates(timeOr(section.GetAsOf(), now), now) {
				return fmt.Errorf("%w: version %d of the nodes is not the one held; send the whole section",
					ErrPrecondition, section.GetBaseVersion())
			}
			nodes = len(r.nodes) + src.growth(section)
		}
		if nodes > maxNodes {
			return fmt.Errorf("%w report: all sources together would list %d nodes; the limit is %d", ErrInvalid, nodes, maxNodes)
		}
	}
	if section := req.GetDemand(); section != nil {
		requests := countRequests(section)
		for _, other := range r.sources {
			if other != src {
				requests += countRequests(other.demand)
			}
		}
		if requests > maxRequests {
			return fmt.Errorf("%w report: all sources together would list %d requests and bundles; the limit is %d, "+
				"so send identical ones as one with a count", ErrInvalid, requests, maxRequests)
		}
	}
	return nil
}

// growth is how many nodes a delta adds.
func (s *source) growth(delta *apiv1.NodesSection) (n int) {
	for _, reported := range delta.GetNodes() {
		if s.nodes[reported.GetId()] == nil {
			n++
		}
	}
	for _, id := range delta.GetRemovedIds() {
		if s.nodes[id] != nil {
			n--
		}
	}
	return n
}

// sourcesByName returns the sources in a fixed order.
func (r *reports) sourcesByName() []*source {
	return slices.SortedFunc(maps.Values(r.sources), func(a, b *source) int { return cmp.Compare(a.name, b.name) })
}
