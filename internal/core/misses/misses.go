// Package misses checks plans against what happens. Waiting work that a plan puts on a running node should start
// there. If it does not, the planner's picture is wrong in some way that nobody has foreseen: that is a miss.
//
// Invariant: each miss makes the next try differ (one more node, then another type) and, from the third on, wait
// longer. So what is bought in vain for one request is bounded, and every type gets its turn in the end. Nothing here
// is stored: after a restart the tries begin again.
package misses

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/core/warnings"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// StartsWithin is how long work may have room on a node where nothing changes, before that is a miss.
	StartsWithin = time.Minute
	// promptTries is how many misses are followed by another try at once.
	promptTries = 2
	// remembered is how long a request's misses outlast it, in case it comes back.
	remembered = 5 * time.Minute
	// deferredAtMost is how long work waits for gangs to be placed before its own node is launched.
	deferredAtMost = 10 * time.Minute
	// These bound what is kept.
	mostRequests, mostAvoided = 1000, 256
)

// Tracker follows the waiting work that plans have room for.
type Tracker struct {
	clock   *clock.Clock
	reports *reports.Reports
	records map[key]*record
}

// New returns a tracker that knows of no miss.
func New(clk *clock.Clock, reported *reports.Reports) *Tracker {
	return &Tracker{clock: clk, reports: reported, records: map[key]*record{}}
}

// record is one request or gang.
type record struct {
	description string
	watched     map[string]watch // by node id: where the last plan has room for it
	// miss is what the planner is told, and pieces how many it applies to. Further pieces of the same shape are served
	// as usual, so one task that can never start holds up no others.
	miss   *apiv1.Miss
	pieces int64
	// missed is how many pieces waited at the last miss. Until recalledUntil, so many that wait are taken for the same.
	missed        int64
	recalledUntil time.Time
	// exhausted says that the last plan had nothing left to try.
	exhausted     bool
	deferredSince time.Time
	lastWaited    time.Time
}

// watch is since when a node has had room, with the same usage.
type watch struct {
	since time.Time
	used  map[string]float64
}

// Note takes in a committed plan.
func (t *Tracker) Note(plan *apiv1.Plan) {
	watched, deferred := map[key]map[string]watch{}, map[key]bool{}
	for _, row := range plan.GetAwaited() {
		k := keyOf(policy.ListOf(row.GetRequest()) == policy.Gangs, row.GetGangId(), row.GetShape())
		if r := t.recordOf(k, row.GetShape()); r != nil {
			if watched[k] == nil {
				watched[k] = map[string]watch{}
			}
			for _, id := range row.GetNodes() {
				watched[k][id] = r.watched[id]
			}
		}
	}
	for _, row := range plan.GetUnmet() {
		if cause := row.GetCause(); cause == apiv1.Unmet_DEFERRED || cause == apiv1.Unmet_MISSED {
			k := keyOf(policy.ListOf(row.GetRequest()) == policy.Gangs, row.GetGangId(), row.GetShape())
			switch r := t.recordOf(k, row.GetShape()); {
			case r == nil:
			case cause == apiv1.Unmet_DEFERRED:
				deferred[k], r.deferredSince = true, cmp.Or(r.deferredSince, t.clock.Now())
			case r.miss != nil && r.miss.GetRetryAt() == nil && row.GetShape().GetMiss().GetRetryAt() == nil &&
				row.GetCount() == resources.Count(row.GetShape()):
				r.exhausted = true
				t.pause(r)
			}
		}
	}
	for k, r := range t.records {
		if r.watched = watched[k]; !deferred[k] {
			r.deferredSince = time.Time{}
		}
	}
}

func (t *Tracker) recordOf(k key, shape *apiv1.Request) *record {
	if t.records[k] == nil && len(t.records) < mostRequests {
		description := "{" + resources.DescribeRequest(shape) + "}"
		if k.gang {
			description = "gang " + cmp.Or(k.id, "of "+description)
		}
		t.records[k] = &record{description: description}
	}
	return t.records[k]
}

func (t *Tracker) pause(r *record) {
	r.miss = proto.CloneOf(r.miss)
	r.miss.RetryAt = clock.Stamp(t.clock.Now().Add(policy.RetryAfter(r.miss.GetCount() - promptTries - 1)))
}

// RetryNow ends every pause, for an operator who has mended the cause.
func (t *Tracker) RetryNow() {
	for _, r := range t.records {
		if r.miss.GetRetryAt() != nil {
			r.miss = proto.CloneOf(r.miss)
			r.miss.RetryAt = clock.Stamp(t.clock.Now())
		}
	}
}

// Recall notes that a node was lost soon after it joined. Work that had missed, and then started there, waits again, and
// must not go back to the types that failed it.
func (t *Tracker) Recall() {
	for _, r := range t.records {
		if len(r.miss.GetAvoidTypes()) > 0 {
			r.recalledUntil = t.clock.Now().Add(StartsWithin)
		}
	}
}

// Check lets time pass, and returns the nodes on which work has just missed. nodes is sorted by id. While the view may
// not be acted on, nothing counts against the work.
func (t *Tracker) Check(waiting *Waiting, nodes []*apiv1.Node, mayAct bool) (missedOn []*apiv1.Node) {
	now := t.clock.Now()
	for k, r := range t.records {
		count := waiting.count(k)
		if count > 0 {
			r.lastWaited = now
		}
		if count < r.pieces { // some have started, so the rest may be bought for again
			r.pieces, r.watched, r.exhausted = count, nil, false
			r.miss = &apiv1.Miss{AvoidNodes: r.miss.GetAvoidNodes(), AvoidTypes: r.miss.GetAvoidTypes()}
		}
		if now.Before(r.recalledUntil) {
			r.pieces = max(r.pieces, min(count, r.missed))
		}
		if count == 0 || !mayAct {
			r.watched, r.deferredSince = nil, time.Time{}
		}
		t.passTime(r, count)
		// A source can start work only on nodes that it reports. Another's demand, such as a queue's, merely holds room.
		canStart := func(node *apiv1.Node) bool {
			n := t.reports.Node(cmp.Or(node.GetFrameworkId(), node.GetId()))
			return n != nil && waiting.reportedBy[sourced{k, n.Source()}]
		}
		if stalled := t.stalled(r, nodes, canStart); len(stalled) > 0 && (!k.gang || len(stalled) == len(r.watched)) {
			if k.gang {
				stalled = stalled[:1] // one node less is one more to launch
			}
			t.miss(r, stalled, count)
			missedOn = append(missedOn, stalled...)
		}
		if len(r.watched) == 0 && r.deferredSince.IsZero() && (r.miss == nil || now.Sub(r.lastWaited) > remembered) {
			delete(t.records, k)
		}
	}
	return missedOn
}

func (t *Tracker) passTime(r *record, count int64) {
	if at := r.miss.GetRetryAt(); at != nil && t.clock.Reached(at.AsTime()) {
		r.miss = proto.CloneOf(r.miss)
		if r.miss.RetryAt = nil; r.exhausted {
			r.miss.AvoidTypes, r.exhausted = nil, false // every type has had its turn, so they begin again
		}
	}
	if !r.deferredSince.IsZero() && t.clock.Elapsed(r.deferredSince, deferredAtMost) {
		r.miss, r.pieces = cmp.Or(r.miss, &apiv1.Miss{}), count
	}
}

// stalled returns the watched nodes on which nothing has changed for StartsWithin, by id.
func (t *Tracker) stalled(r *record, nodes []*apiv1.Node, canStart func(*apiv1.Node) bool) (stalled []*apiv1.Node) {
	for _, id := range slices.Sorted(maps.Keys(r.watched)) {
		i, found := slices.BinarySearchFunc(nodes, id, func(n *apiv1.Node, id string) int { return cmp.Compare(n.GetId(), id) })
		if !found || !canStart(nodes[i]) {
			continue
		}
		// Usage that has yet to settle may be the very work that is awaited.
		node, w := nodes[i], r.watched[id]
		if w.since.IsZero() || len(node.GetUsedNow()) > 0 || !maps.Equal(w.used, node.GetUsed()) {
			w = watch{t.clock.Now(), node.GetUsed()}
			r.watched[id] = w
		}
		if t.clock.Elapsed(w.since, StartsWithin) {
			stalled = append(stalled, node)
		}
	}
	return stalled
}

func (t *Tracker) miss(r *record, on []*apiv1.Node, count int64) {
	miss := cmp.Or(proto.CloneOf(r.miss), &apiv1.Miss{})
	miss.Count++
	for _, node := range on {
		miss.AvoidNodes = append(miss.AvoidNodes, node.GetId())
		// One bad node says little. A second that is not even used speaks against its type.
		if miss.GetCount() > 1 && !policy.Busy(node) && !slices.Contains(miss.GetAvoidTypes(), node.GetNodeType()) {
			miss.AvoidTypes = append(miss.AvoidTypes, node.GetNodeType())
		}
	}
	miss.AvoidNodes = miss.AvoidNodes[max(0, len(miss.AvoidNodes)-mostAvoided):]
	r.miss, r.pieces, r.missed, r.watched = miss, count, max(r.missed, count), nil
	if miss.GetCount() > promptTries {
		t.pause(r)
	}
}

// Warn adds a warning for each of the first few requests that have missed and still wait.
func (t *Tracker) Warn(w *warnings.List) {
	const mostWarnings = 10
	missed := slices.DeleteFunc(slices.Collect(maps.Values(t.records)), func(r *record) bool { return r.miss.GetCount() == 0 })
	slices.SortFunc(missed, func(a, b *record) int { return cmp.Compare(a.description, b.description) })
	for _, r := range missed[:min(len(missed), mostWarnings)] {
		next := "another node is being tried"
		if at := r.miss.GetRetryAt(); at != nil {
			next = "nothing is launched for it until " + clock.Format(at.AsTime())
		}
		nodes := r.miss.GetAvoidNodes()
		w.Add("work_not_starting", "", "%s had room on %s and did not start there; %s. "+
			"It may need something that its framework does not report, such as a particular node",
			r.description, nodes[len(nodes)-1], next)
	}
}
