// Package decisions knows which plans may still be committed, and keeps the ones that were.
//
// Invariant: a plan lands at most once, and only if no config, leader or other decision with actions has come since
// its tick.
package decisions

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/dirty"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// planExpires is how long after its tick a plan may be committed.
	planExpires = 30 * time.Second
	// kept bounds the recent decisions, and the rows of each.
	kept = 20
)

// Log is what commits are checked against, and what they leave behind.
type Log struct {
	clock *clock.Clock
	flags *dirty.Flags

	oldestTick uint64 // a plan from before it is void
	cuts       []cut  // the ticks that have not expired, oldest first
	last       *apiv1.Decision
	recent     []*apiv1.Decision

	traceparent     string
	traceparentTick uint64 // the first to show it
}

// cut is what a commit needs to know about its tick.
type cut struct {
	tick       uint64
	at, grewAt time.Time
	pieces     int64 // of waiting work
}

// New resumes from stored decisions. Plans that were made under the last leader are void.
func New(clk *clock.Clock, flags *dirty.Flags, recent []*apiv1.Decision) *Log {
	return &Log{clock: clk, flags: flags, recent: recent, oldestTick: clk.NextTick()}
}

// Last is the newest decision, with or without actions.
func (l *Log) Last() *apiv1.Decision { return l.last }

// Recent are the last decisions with actions, newest first.
func (l *Log) Recent() []*apiv1.Decision { return l.recent }

// Restore takes a backup's decisions, if there are none.
func (l *Log) Restore(recent []*apiv1.Decision) {
	if len(l.recent) == 0 {
		l.recent = recent
		l.flags.Save()
	}
}

// OldestTick is the oldest that a plan may be made from.
func (l *Log) OldestTick() uint64 { return l.oldestTick }

// VoidPlans refuses every plan that was made before the next tick.
func (l *Log) VoidPlans() { l.oldestTick = l.clock.NextTick() }

// SetTraceparent puts a trace context into the snapshots, until a plan on one of them is committed.
func (l *Log) SetTraceparent(traceparent string) {
	if traceparent != "" {
		l.traceparent, l.traceparentTick = traceparent, l.clock.NextTick()
	}
}

// Traceparent is the trace context that no decision has answered yet.
func (l *Log) Traceparent() string { return l.traceparent }

// NoteCut remembers the tick that has just been cut, with how much work waited and when that last grew.
func (l *Log) NoteCut(pieces int64, grewAt time.Time) {
	now := l.clock.Now()
	for len(l.cuts) > 0 && now.Sub(l.cuts[0].at) > planExpires {
		l.cuts = l.cuts[1:]
	}
	l.cuts = append(l.cuts, cut{tick: l.clock.Tick(), at: now, grewAt: grewAt, pieces: pieces})
}

func (l *Log) cutOf(tick uint64) (cut, bool) {
	i, found := slices.BinarySearchFunc(l.cuts, tick, func(x cut, tick uint64) int { return cmp.Compare(x.tick, tick) })
	if !found {
		return cut{}, false
	}
	return l.cuts[i], true
}

// Landed says whether the plan of a tick has been applied already.
func (l *Log) Landed(tick uint64) bool {
	return slices.ContainsFunc(l.recent, func(d *apiv1.Decision) bool { return d.GetTick() == tick })
}

// Check says why the plan of a tick comes too late, or too early.
func (l *Log) Check(tick uint64) error {
	switch cut, known := l.cutOf(tick); {
	case tick > l.clock.Tick():
		return fmt.Errorf("tick %d has not been cut", tick)
	case tick < l.oldestTick:
		return fmt.Errorf("tick %d predates the config, the leader or another decision; plan on %d or later", tick, l.oldestTick)
	case !known || l.clock.Now().Sub(cut.at) > planExpires:
		return fmt.Errorf("tick %d is more than %v old", tick, planExpires)
	}
	return nil
}

// DemandedAt is when the launches of a tick's plan came to be needed.
func (l *Log) DemandedAt(tick uint64, p *apiv1.Plan) time.Time {
	x, _ := l.cutOf(tick)
	served := x.pieces
	for _, unmet := range p.GetUnmet() {
		if policy.ListOf(unmet.GetRequest()) != policy.Headroom {
			served -= unmet.GetCount()
		}
	}
	if served <= 0 || x.grewAt.IsZero() {
		return x.at // they are for min_workers or headroom, however long other work has waited
	}
	return x.grewAt
}

// Record keeps a decision, without its plan's placements. One that repeats the last is no news, or each commit would
// cause the next tick. An advisory one, which a dry run did not apply, is among the recent ones if its actions are new.
func (l *Log) Record(decision *apiv1.Decision, advisory bool) {
	decision.Plan = firstRows(decision.GetPlan(), math.MaxInt)
	p, tick, applied := decision.GetPlan(), decision.GetTick(), decision.GetLaunched()+decision.GetTerminated() > 0
	l.oldestTick = max(l.oldestTick, tick)
	if applied {
		l.VoidPlans()
	}
	if tick >= l.traceparentTick {
		l.traceparent = ""
	}
	newActions := !sameActions(p, l.last.GetPlan())
	if newActions || !sameUnmet(p, l.last.GetPlan()) || !dirty.SameList(decision.GetRefused(), l.last.GetRefused()) {
		l.flags.Show()
	}
	if applied || (advisory && newActions && len(p.GetLaunch())+len(p.GetTerminate()) > 0) {
		brief := &apiv1.Decision{
			Tick: tick, Time: decision.GetTime(), Plan: firstRows(p, kept),
			Launched: decision.Launched, Terminated: decision.Terminated, Traceparent: decision.GetTraceparent(),
		}
		l.recent = append([]*apiv1.Decision{brief}, l.recent[:min(len(l.recent), kept-1)]...)
		l.flags.Save()
	}
	l.last = decision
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
	return launches(a) == launches(b) && math.Abs(a.GetLaunchPricePerHour()-b.GetLaunchPricePerHour()) < policy.PriceSlack &&
		slices.EqualFunc(a.GetTerminate(), b.GetTerminate(), func(x, y *apiv1.Termination) bool { return x.GetId() == y.GetId() })
}

func sameUnmet(a, b *apiv1.Plan) bool {
	return slices.EqualFunc(a.GetUnmet(), b.GetUnmet(), func(x, y *apiv1.Unmet) bool {
		return x.GetRequest() == y.GetRequest() && x.GetCount() == y.GetCount() && x.GetCause() == y.GetCause()
	})
}
