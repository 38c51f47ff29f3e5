// Package totals keeps the running counters.
//
// Invariant: a message that Share has returned never changes. The next count works on a copy.
package totals

import (
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/dirty"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Totals are counted since the ledger began.
type Totals struct {
	flags  *dirty.Flags
	counts *apiv1.Totals
	shared bool
}

// New resumes from stored totals, which may be nil.
func New(flags *dirty.Flags, stored *apiv1.Totals) *Totals {
	histogram := func(stored *apiv1.Histogram, bounds ...float64) *apiv1.Histogram {
		if len(stored.GetBounds()) > 0 && len(stored.GetBounds()) == len(stored.GetCumulativeCounts()) {
			return stored
		}
		return &apiv1.Histogram{Bounds: bounds, CumulativeCounts: make([]uint64, len(bounds))}
	}
	return &Totals{flags: flags, shared: true, counts: &apiv1.Totals{
		Types:          stored.GetTypes(),
		Planning:       histogram(stored.GetPlanning(), .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10),
		DemandToLaunch: histogram(stored.GetDemandToLaunch(), .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800),
		DemandToJoin:   histogram(stored.GetDemandToJoin(), 1, 2.5, 5, 10, 20, 30, 60, 120, 180, 300, 600, 1200, 1800, 3600),
	}}
}

// Share returns the totals for a snapshot or the store.
func (t *Totals) Share() *apiv1.Totals {
	t.shared = true
	return t.counts
}

// Restore takes a backup's totals, if they count more launches than these.
func (t *Totals) Restore(backup *apiv1.Totals) {
	if backup.GetDemandToLaunch().GetCount() > t.counts.GetDemandToLaunch().GetCount() {
		*t = *New(t.flags, backup)
		t.flags.Save()
	}
}

// CountPlan is stored and shown with the next other change. Otherwise each commit would cause a write and a tick.
func (t *Totals) CountPlan(seconds float64) { observe(t.edit().Planning, seconds) }

// CountLaunch counts an instance that is sent to the provider, so long after its demand was reported.
func (t *Totals) CountLaunch(nodeType string, sinceDemand time.Duration) {
	counts := t.editType(nodeType)
	counts.Launches = new(counts.GetLaunches() + 1)
	observe(t.edit().DemandToLaunch, sinceDemand.Seconds())
}

// CountJoin counts a node that joins, so long after its demand was reported.
func (t *Totals) CountJoin(sinceDemand time.Duration) {
	t.flags.Save()
	observe(t.edit().DemandToJoin, sinceDemand.Seconds())
}

// CountFailure counts an instance that has failed.
func (t *Totals) CountFailure(nodeType string, class apiv1.Failure_Class) {
	increment(&t.editType(nodeType).Failures, class.String())
}

// CountMiss counts a node that died young, or on which work did not start.
func (t *Totals) CountMiss(nodeType string) { t.editType(nodeType).Misses++ }

// CountTermination counts an instance that has ended.
func (t *Totals) CountTermination(nodeType string, cause apiv1.Termination_Cause) {
	increment(&t.editType(nodeType).Terminations, cause.String())
}

func (t *Totals) edit() *apiv1.Totals {
	if t.shared {
		t.counts, t.shared = proto.CloneOf(t.counts), false
	}
	return t.counts
}

func (t *Totals) editType(nodeType string) *apiv1.TypeTotals {
	t.flags.Save()
	all := t.edit()
	if all.Types == nil {
		all.Types = map[string]*apiv1.TypeTotals{}
	}
	if all.Types[nodeType] == nil {
		all.Types[nodeType] = &apiv1.TypeTotals{}
	}
	return all.Types[nodeType]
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

// CountMove counts a move that has ended.
func (t *Totals) CountMove(outcome string) { increment(&t.edit().Moves, outcome) }
