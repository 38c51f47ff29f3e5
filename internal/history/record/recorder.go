// Package record turns a stream of snapshots into history: bills, events, runs of work, and snapshots worth keeping.
//
// It is pure. Its time is that of the snapshots, so every copy of the metrics service records the same.
// Between two snapshots the cluster is taken to be as the first showed it, unless they are too far apart: that is a gap.
package record

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// FinestStep is the time within which a cost is known to have fallen.
const FinestStep = 5 * time.Second

// Options configure a Recorder.
type Options struct {
	// Bookmark is where an earlier recorder stopped, or nil.
	Bookmark *internalv1.Bookmark
	// LongestStep is the longest time between snapshots that is no gap. The default is 10 seconds.
	LongestStep time.Duration
	// BillStep is the time that one bill covers. It divides a minute, and is FinestStep by default.
	BillStep time.Duration
	// Charged, if set, is told of each cost as it is billed.
	Charged func(bill.Line, float64)
}

// Recorder has one caller at a time.
type Recorder struct {
	opts Options
	// before is the last snapshot, and now is the time up to which all is recorded.
	before  *apiv1.Snapshot
	now     time.Time
	resumed bool // before comes from a bookmark
	// workSeen is when the reports last told what runs. Work that ends in a gap or a stale view ends then.
	workSeen time.Time

	nodes     map[string]*tracked
	round     uint64
	unmet     map[string]unmet
	arrivals  arrivals
	keeper    snapshotKeeper
	rival     rival
	batch     *Batch
	fresh     []*apiv1.Event // of the snapshot in hand
	tick      uint64         // of the snapshot in hand
	needsMark bool
}

// New returns a recorder.
func New(opts Options) *Recorder {
	opts.LongestStep, opts.BillStep = cmp.Or(opts.LongestStep, 10*time.Second), cmp.Or(opts.BillStep, FinestStep)
	r := &Recorder{opts: opts, nodes: map[string]*tracked{}, arrivals: arrivals{}, batch: newBatch()}
	if mark := opts.Bookmark; mark.GetSnapshot() != nil {
		r.resume(mark)
	}
	r.opts.Bookmark = nil
	return r
}

// Observe records a snapshot, and returns its events. The snapshot must never change.
func (r *Recorder) Observe(snapshot *apiv1.Snapshot) []*apiv1.Event {
	r.fresh, r.tick = nil, snapshot.GetTick()
	continuous := r.advance(period.Clamp(snapshot.GetTime().AsTime()))
	r.noteCluster(snapshot)
	r.noteWarnings(snapshot)
	r.noteUnmet(snapshot)
	decided := r.noteDecisions(snapshot)
	if !snapshot.GetStale() && (r.before.GetStale() || !continuous || !sameDemand(r.before, snapshot)) {
		r.arrivals.update(r.now, snapshot)
	}
	if continuous && !r.before.GetStale() {
		r.workSeen = r.now
	}
	joined := r.trackNodes(snapshot, continuous)
	if !snapshot.GetStale() {
		r.workSeen = r.now
	}
	r.noteRival(snapshot, joined, continuous)
	r.keeper.observe(r.batch, r.before, snapshot, decided, len(r.fresh) > 0 || !continuous)
	r.before, r.resumed = snapshot, false
	r.batch.Events = append(r.batch.Events, r.fresh...)
	r.batch.bound()
	r.needsMark = r.needsMark || len(r.fresh) > 0
	return r.fresh
}

// advance moves to a snapshot's time, and reports whether that left no gap.
func (r *Recorder) advance(to time.Time) (continuous bool) {
	step := to.Sub(r.now)
	if r.before != nil && !r.resumed && step.Abs() <= r.opts.LongestStep {
		// A new leader's clock may be a little behind. Time then stands still until it has caught up.
		for r.now.Before(to) {
			next := r.now.Truncate(r.opts.BillStep).Add(r.opts.BillStep)
			part := period.Period{Since: r.now, Until: next}.Within(period.Period{Since: r.now, Until: to})
			b := r.batch.billAt(r.now, r.opts.BillStep)
			b.Covered = b.Covered.With(part)
			if r.now = part.Until; r.now.Equal(next) {
				r.Settle()
			}
		}
		return true
	}
	r.Settle()
	from := r.now
	r.now = to
	for _, t := range r.nodes {
		t.billedUntil = to
	}
	switch {
	case r.before == nil:
	case step < 0:
		r.emit(apiv1.Event_GAP, nil, "the clock went back from %s to %s", render.Time(from), render.Time(to))
	default:
		r.emit(apiv1.Event_GAP, nil, "nothing was recorded for %s, from %s", render.Duration(step), render.Time(from))
	}
	return false
}

// Settle bills every node up to the last snapshot.
func (r *Recorder) Settle() {
	for _, t := range r.nodes {
		r.settle(t)
	}
}

// settle is called for every node at the end of each step, so what it bills lies in one.
func (r *Recorder) settle(t *tracked) {
	if hours := r.now.Sub(t.billedUntil).Hours(); hours > 0 && len(t.rates) > 0 {
		b := r.batch.billAt(t.billedUntil, r.opts.BillStep)
		for _, rate := range t.rates {
			b.Costs[rate.Line] += rate.PerHour * hours
			if r.opts.Charged != nil {
				r.opts.Charged(rate.Line, rate.PerHour*hours)
			}
		}
	}
	t.billedUntil = r.now
}

// Note adds an event that no snapshot shows. It is recorded with the next one.
func (r *Recorder) Note(kind apiv1.Event_Kind, message string) {
	r.batch.notes = append(r.batch.notes, &apiv1.Event{Kind: kind, Message: message})
}

func (r *Recorder) emit(kind apiv1.Event_Kind, names []string, format string, args ...any) *apiv1.Event {
	event := &apiv1.Event{Time: timestamppb.New(r.now), Tick: r.tick, Kind: kind, Message: fmt.Sprintf(format, args...)}
	for _, name := range names {
		if name != "" {
			event.Names = append(event.Names, name)
		}
	}
	r.fresh = append(r.fresh, event)
	return event
}

// late says when something happened, if that was well before it was seen.
func (r *Recorder) late(at *timestamppb.Timestamp) string {
	if at == nil || r.now.Sub(at.AsTime()) <= r.opts.LongestStep {
		return ""
	}
	return " (at " + render.Time(at.AsTime()) + ")"
}

// sameList says whether two lists are the same memory, as the unchanged parts of two snapshots are.
func sameList[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func sameDemand(a, b *apiv1.Snapshot) bool {
	return sameList(a.GetDemand(), b.GetDemand()) && sameList(a.GetGangs(), b.GetGangs())
}
