// Package reports holds what the framework's reporters have said: nodes, usage and waiting work.
//
// Invariants: a report is taken whole or not at all; no piece of work counts both as running and as waiting; and all
// sources together stay within fixed bounds. None of it is stored, since reporters send it again.
package reports

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/dirty"
	"github.com/tickscale/tickscale/internal/core/warnings"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Bounds on what all sources together may report.
const (
	maxSources = 1000
	maxNodes   = 200_000
	maxPieces  = 500_000
	// MaxRequests also bounds the demand in a snapshot.
	MaxRequests = 100_000
)

// ErrUnknownBase marks a delta whose base is not the version that is held.
var ErrUnknownBase = errors.New("is not the one held; send the whole section")

// Reports is the newest word of every source.
type Reports struct {
	clock *clock.Clock
	flags *dirty.Flags

	sources   map[string]*source
	nodes     map[string]*Node
	byMachine map[string][]*Node
	unclaimed map[string]*Node    // by machine: live nodes that no instance claims
	unsettled map[*Node]struct{}  // nodes with more than one usage in their history
	touched   map[string]struct{} // machines whose nodes have changed since the last tick
	demand    Demand
	pieces    int // of work, on all nodes
}

// New returns the reports before any has come.
func New(clk *clock.Clock, flags *dirty.Flags) *Reports {
	return &Reports{
		clock: clk, flags: flags,
		sources: map[string]*source{}, nodes: map[string]*Node{}, byMachine: map[string][]*Node{},
		unclaimed: map[string]*Node{}, unsettled: map[*Node]struct{}{}, touched: map[string]struct{}{},
	}
}

// source is one reporter.
type source struct {
	session      string // of its head
	name         string
	firstHeardAt time.Time
	heardAt      time.Time
	warnings     []*apiv1.Warning
	framework    *apiv1.Framework

	nodesSeen  arrival
	nodes      map[string]*Node
	version    uint64
	hasVersion bool
	listsWork  bool // it has listed a piece of work on some node

	demandSeen arrival
	demand     *apiv1.DemandSection
	grewAsOf   time.Time // of the last section that brought more work
}

// Check finds what is wrong with a report whatever is held.
func Check(req *apiv1.ReportRequest) error {
	if same := req.GetSameDemand(); same != nil && (req.GetDemand() != nil || same.GetAsOf() != nil && !same.GetAsOf().IsValid()) {
		return errors.New("same_demand must stand in place of demand, and its as_of must be a valid time")
	}
	return errors.Join(checkNodes(req.GetNodes()), checkDemand(req.GetDemand()))
}

// Admit says why a report cannot be taken beside what is held. It changes nothing.
func (r *Reports) Admit(req *apiv1.ReportRequest) error {
	src, now := r.sources[req.GetSource()], r.clock.Now()
	if src == nil {
		if len(r.sources) >= maxSources {
			return fmt.Errorf("there are already %d sources", maxSources)
		}
		src = &source{}
	}
	if section := req.GetNodes(); section != nil {
		nodes := len(r.nodes) - len(src.nodes) + len(section.GetNodes())
		if section.BaseVersion != nil {
			if !src.hasVersion || src.version != section.GetBaseVersion() ||
				src.nodesSeen.outdates(clock.TimeOr(section.GetAsOf(), now), now) {
				return fmt.Errorf("version %d of the nodes %w", section.GetBaseVersion(), ErrUnknownBase)
			}
			nodes = len(r.nodes) + src.growth(section)
		}
		if nodes > maxNodes {
			return fmt.Errorf("all sources together would list %d nodes; the limit is %d", nodes, maxNodes)
		}
		if err := r.admitWork(src, section); err != nil {
			return err
		}
	}
	if same := req.GetSameDemand(); same != nil && (src.demand == nil || same.GetVersion() != src.demand.GetVersion()) {
		return fmt.Errorf("version %d of the demand %w", same.GetVersion(), ErrUnknownBase)
	}
	if section := req.GetDemand(); section != nil {
		requests := countRequests(section)
		for _, other := range r.sources {
			if other != src {
				requests += countRequests(other.demand)
			}
		}
		if requests > MaxRequests {
			return fmt.Errorf("all sources together would list %d requests and bundles; the limit is %d, "+
				"so send identical ones as one with a count", requests, MaxRequests)
		}
	}
	return nil
}

// Effects are what a report means for the ledger.
type Effects struct {
	// Machines have a node that came, went or changed. Of them, NewSpell have begun a spell of work or idleness.
	Machines, NewSpell []string
	// Head says that a changed node is the head.
	Head bool
	// MoreDemand says that new work waits.
	MoreDemand bool
}

// Take applies a report that has passed Check and Admit.
func (r *Reports) Take(req *apiv1.ReportRequest) (effects Effects) {
	src := r.sources[req.GetSource()]
	if src == nil {
		src = &source{name: req.GetSource(), firstHeardAt: r.clock.Now(), nodes: map[string]*Node{}}
		r.sources[src.name] = src
	}
	src.heardAt = r.clock.Now()
	if !dirty.SameList(src.warnings, req.GetWarnings()) {
		src.warnings = req.GetWarnings()
		r.flags.Show()
	}
	if f := req.GetFramework(); f != nil && !proto.Equal(f, src.framework) {
		src.framework = f
		r.flags.Show()
	}
	if section := req.GetNodes(); section != nil {
		r.takeNodes(src, section, &effects)
	}
	if section := req.GetDemand(); section != nil {
		effects.MoreDemand = r.takeDemand(src, section)
	} else if same := req.GetSameDemand(); same != nil {
		section = shallow.Copy(src.demand)
		section.AsOf = same.GetAsOf()
		r.takeDemand(src, section)
	}
	return effects
}

// Framework is that of the first source by name that still speaks, or else of the one that spoke last. So it does
// not flip with each report when two sources disagree.
func (r *Reports) Framework() *apiv1.Framework {
	var last *source
	for _, src := range r.sourcesByName() {
		switch {
		case src.framework == nil:
		case r.clock.Now().Sub(src.heardAt) < staleAfter:
			return src.framework
		case last == nil || src.heardAt.After(last.heardAt):
			last = src
		}
	}
	if last == nil {
		return nil
	}
	return last.framework
}

// Warn adds the sources' own warnings, and one for each whose demand has expired.
func (r *Reports) Warn(w *warnings.List) {
	for _, src := range r.sourcesByName() {
		*w = append(*w, src.warnings...)
		r.warnOfClock(w, src)
		if src.demand == nil && !src.demandSeen.at.IsZero() {
			w.Add("source_silent", src.name, "source %q has not reported its demand since %s, so that demand no longer counts",
				src.name, clock.Format(src.demandSeen.at))
		}
	}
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

func (r *Reports) sourcesByName() []*source {
	return slices.SortedFunc(maps.Values(r.sources), func(a, b *source) int { return cmp.Compare(a.name, b.name) })
}
