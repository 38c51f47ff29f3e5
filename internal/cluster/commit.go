package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/safeguard"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// planExpires is how long after its tick a plan may be committed.
	planExpires = 30 * time.Second
	// keptDecisions bounds the recent decisions, and the rows of each.
	keptDecisions = 20
)

// decisions is what commits are checked against, and what they leave behind.
type decisions struct {
	oldestTick   uint64 // a plan from before it is void
	cuts         []cut  // the ticks that have not expired, oldest first
	last         *apiv1.Decision
	recent       []*apiv1.Decision
	gangsBlocked map[gangKey]blockedGang
	news         string
	newsTick     uint64
}

// cut is what a commit needs to know about its tick.
type cut struct {
	tick       uint64
	at, grewAt time.Time
	pieces     int64 // of waiting work
}

// voidPlans refuses every plan that was made before the next tick.
func (c *Cluster) voidPlans() { c.decisions.oldestTick = c.NextTick() }

// SetNews puts a trace context into the snapshots, until a plan on one of them is committed.
func (c *Cluster) SetNews(traceparent string) {
	c.decisions.news, c.decisions.newsTick = traceparent, c.NextTick()
}

// Commit applies the plan made from a tick. It returns the oldest tick that the next plan may be made from.
func (c *Cluster) Commit(now time.Time, tick uint64, p *apiv1.Plan, traceparent string) (uint64, error) {
	c.now = now
	d := &c.decisions
	for _, launch := range p.GetLaunch() {
		if launch.GetCount() < 1 {
			return 0, fmt.Errorf("%w plan: it launches %d of %s", ErrInvalid, launch.GetCount(), launch.GetNodeType())
		}
	}
	if c.has(safeguard.CheckCommit) {
		if slices.ContainsFunc(d.recent, func(landed *apiv1.Decision) bool { return landed.GetTick() == tick }) {
			return d.oldestTick, nil
		}
		if err := c.checkCommit(tick, p); err != nil {
			return 0, fmt.Errorf("%w: %w", ErrRefused, err)
		}
	}
	var launched, terminated int64
	if !c.opts.DryRun {
		launched, terminated = c.queueLaunches(tick, p, traceparent), c.beginTerminations(tick, p.GetTerminate())
	}
	d.oldestTick = max(d.oldestTick, tick)
	if launched+terminated > 0 {
		c.voidPlans()
	}
	if tick >= d.newsTick {
		d.news = ""
	}
	c.record(&apiv1.Decision{
		Tick: tick, Time: timestamppb.New(now), Plan: firstRows(p, math.MaxInt),
		Launched: &launched, Terminated: &terminated, Traceparent: traceparent,
	})
	return d.oldestTick, nil
}

func (c *Cluster) checkCommit(tick uint64, p *apiv1.Plan) error {
	if reason := c.holdReason(); reason != "" {
		return errors.New(reason)
	}
	switch cut, known := c.cutOf(tick); {
	case tick > c.tick:
		return fmt.Errorf("tick %d has not been cut", tick)
	case tick < c.decisions.oldestTick:
		return fmt.Errorf("tick %d predates the config, the leader or another decision; plan on %d or later", tick, c.decisions.oldestTick)
	case !known || c.now.Sub(cut.at) > planExpires:
		return fmt.Errorf("tick %d is more than %v old", tick, planExpires)
	}
	return c.checkLaunches(p.GetLaunch())
}

func (c *Cluster) cutOf(tick uint64) (cut, bool) {
	i, found := slices.BinarySearchFunc(c.decisions.cuts, tick, func(x cut, tick uint64) int { return cmp.Compare(x.tick, tick) })
	if !found {
		return cut{}, false
	}
	return c.decisions.cuts[i], true
}

// noteCut remembers the tick that has just been cut.
func (c *Cluster) noteCut() {
	d := &c.decisions
	for len(d.cuts) > 0 && c.now.Sub(d.cuts[0].at) > planExpires {
		d.cuts = d.cuts[1:]
	}
	d.cuts = append(d.cuts, cut{tick: c.tick, at: c.now, grewAt: c.reports.demand.grewAt, pieces: c.reports.demand.pieces})
}

// demandedAt is when a plan's launches came to be needed.
func (x cut) demandedAt(p *apiv1.Plan) time.Time {
	served := x.pieces
	for _, unmet := range p.GetUnmet() {
		if !strings.HasPrefix(unmet.GetRequest(), "headroom/") {
			served -= unmet.GetCount()
		}
	}
	if served <= 0 || x.grewAt.IsZero() {
		return x.at // they are for min_workers or headroom, however long other work has waited
	}
	return x.grewAt
}

func (c *Cluster) queueLaunches(tick uint64, p *apiv1.Plan, traceparent string) (queued int64) {
	cut, _ := c.cutOf(tick)
	demandedAt := stamp(cut.demandedAt(p))
	room := min(maxWorkers-c.ledger.countAll(exists), int64(2*maxWorkers-len(c.ledger.all)))
	for _, launch := range p.GetLaunch() {
		size := groupSize(c.nodeType(launch.GetNodeType()))
		for range min(launch.GetCount(), room-queued) / size {
			var group string
			if size > 1 {
				group = "group-" + c.opts.NewID()
			}
			for range size {
				c.create(launch.GetNodeType(), group, policy.Queued, &apiv1.Instance{
					DecisionTick: tick, Reason: launch.GetReason(), Traceparent: traceparent, DemandedAt: demandedAt,
				})
			}
			queued += size
		}
	}
	return queued
}

// record keeps a decision. One that repeats the last is no news, or each commit would cause the next tick.
func (c *Cluster) record(decision *apiv1.Decision) {
	d, p := &c.decisions, decision.GetPlan()
	newActions := !sameActions(p, d.last.GetPlan())
	c.changed = c.changed || newActions || !sameUnmet(p, d.last.GetPlan())
	hasActions := len(p.GetLaunch())+len(p.GetTerminate()) > 0
	if decision.GetLaunched()+decision.GetTerminated() > 0 || (c.opts.DryRun && hasActions && newActions) {
		brief := &apiv1.Decision{
			Tick: decision.GetTick(), Time: decision.GetTime(), Plan: firstRows(p, keptDecisions),
			Launched: decision.Launched, Terminated: decision.Terminated, Traceparent: decision.GetTraceparent(),
		}
		d.recent = append([]*apiv1.Decision{brief}, d.recent[:min(len(d.recent), keptDecisions-1)]...)
		c.metaChanged()
	}
	d.last = decision
	observe(c.totals.edit().Planning, p.GetPlanningSeconds())
	c.noteBlockedGangs(decision)
}

// firstRows returns a plan without its placements, and with at most n terminations and unmet requests.
func firstRows(p *apiv1.Plan, n int) *apiv1.Plan {
	return &apiv1.Plan{
		Launch:             p.GetLaunch(),
		Terminate:          slices.Clone(p.GetTerminate()[:min(n, len(p.GetTerminate()))]),
		Unmet:              slices.Clone(p.GetUnmet()[:min(n, len(p.GetUnmet()))]),
		PlanningSeconds:    p.GetPlanningSeconds(),
		LaunchPricePerHour: proto.Float64(p.GetLaunchPricePerHour()),
	}
}

func sameActions(a, b *apiv1.Plan) bool {
	// Only the counts of launches: the spread over equal types changes with the tick.
	launches := func(p *apiv1.Plan) (n int64) {
		for _, launch := range p.GetLaunch() {
			n += launch.GetCount()
		}
		return n
	}
	return launches(a) == launches(b) && math.Abs(a.GetLaunchPricePerHour()-b.GetLaunchPricePerHour()) < priceSlack &&
		slices.EqualFunc(a.GetTerminate(), b.GetTerminate(), func(x, y *apiv1.Termination) bool { return x.GetId() == y.GetId() })
}

func sameUnmet(a, b *apiv1.Plan) bool {
	return slices.EqualFunc(a.GetUnmet(), b.GetUnmet(), func(x, y *apiv1.Unmet) bool {
		return x.GetRequest() == y.GetRequest() && x.GetCount() == y.GetCount() && x.GetCause() == y.GetCause()
	})
}
