package record

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Bounds on what waits to be stored. They are reached only while the history cannot be written.
const (
	mostItems     = 100_000
	mostSnapshots = 64
	mostBills     = 400
)

// Batch is what has been recorded and not yet stored.
type Batch struct {
	// Bills are by the Unix time of their first step. Each lies within one hour.
	Bills  map[int64]*bill.Bill
	Events []*apiv1.Event
	Runs   []*apiv1.Run
	Gone   []*apiv1.Node
	// Snapshots are worth keeping. Missed are the ticks of others, which decisions were made from and the recorder did not see.
	Snapshots []*apiv1.Snapshot
	Missed    []uint64
	// Bookmark is nil if the last one still holds.
	Bookmark *internalv1.Bookmark

	notes   []*apiv1.Event
	dropped int
}

func newBatch() *Batch { return &Batch{Bills: map[int64]*bill.Bill{}} }

func (b *Batch) billAt(t time.Time, step time.Duration) *bill.Bill {
	key := t.Truncate(step).Unix()
	if b.Bills[key] == nil {
		b.Bills[key] = bill.New()
	}
	return b.Bills[key]
}

// bound drops the oldest detail. Bills are merged into hours, and dropped only after many days, which leaves a gap.
func (b *Batch) bound() {
	b.dropped += keepLast(&b.Events, mostItems) + keepLast(&b.Runs, mostItems) + keepLast(&b.Gone, mostItems)
	keepLast(&b.Snapshots, mostSnapshots)
	keepLast(&b.Missed, mostSnapshots)
	if len(b.Bills) <= mostBills {
		return
	}
	steps := b.Bills
	b.Bills = map[int64]*bill.Bill{}
	for key, step := range steps {
		b.billAt(time.Unix(key, 0), time.Hour).Add(step)
	}
	hours := slices.Sorted(maps.Keys(b.Bills))
	for _, key := range hours[:max(0, len(hours)-mostBills*9/10)] {
		delete(b.Bills, key)
	}
}

func keepLast[T any](list *[]T, most int) (dropped int) {
	dropped = max(0, len(*list)-most)
	clear((*list)[:dropped])
	*list = (*list)[dropped:]
	return dropped
}

// Take returns all that has been recorded since the last call.
func (r *Recorder) Take() *Batch {
	r.Settle()
	b := r.batch
	r.batch = newBatch()
	r.batch.notes, b.notes = b.notes, nil
	if r.needsMark {
		b.Bookmark, r.needsMark = r.bookmark(), false
	}
	return b
}

// Stored is told of a batch that is safe. If detail was lost before it, an event says so.
func (r *Recorder) Stored(b *Batch) {
	if b.dropped > 0 {
		r.Note(apiv1.Event_GAP, fmt.Sprintf("%d events, runs and nodes were lost while the history could not be written", b.dropped))
	}
}

// Return takes back a batch that could not be stored. The next one includes it.
func (r *Recorder) Return(b *Batch) {
	next := r.batch
	for key, step := range b.Bills {
		if newer := next.Bills[key]; newer != nil {
			step.Add(newer)
		}
		next.Bills[key] = step
	}
	next.Events, next.Runs, next.Gone = append(b.Events, next.Events...), append(b.Runs, next.Runs...), append(b.Gone, next.Gone...)
	next.Snapshots, next.dropped = append(b.Snapshots, next.Snapshots...), next.dropped+b.dropped
	next.bound()
	r.needsMark = r.needsMark || b.Bookmark != nil
}

func (r *Recorder) bookmark() *internalv1.Bookmark {
	brief := &apiv1.Snapshot{
		Tick: r.before.GetTick(), Time: timestamppb.New(r.now), LedgerId: r.before.GetLedgerId(), Config: r.before.GetConfig(),
		ConfigDigest: r.before.GetConfigDigest(), Warnings: r.before.GetWarnings(), DryRun: r.before.GetDryRun(),
		Stale: r.before.GetStale(), StaleReason: r.before.GetStaleReason(), Paused: r.before.GetPaused(), PauseReason: r.before.GetPauseReason(),
		LastDecision: r.before.GetLastDecision(), RecentDecisions: r.before.GetRecentDecisions()[:min(1, len(r.before.GetRecentDecisions()))],
	}
	for _, id := range slices.Sorted(maps.Keys(r.nodes)) {
		brief.Nodes = append(brief.Nodes, withoutDetail(r.nodes[id].node))
	}
	return &internalv1.Bookmark{Snapshot: brief, Running: r.Running()}
}

func withoutDetail(node *apiv1.Node) *apiv1.Node {
	brief := shallow.Copy(node)
	brief.Work, brief.Labels, brief.Devices, brief.DevicesNow, brief.Gangs = nil, nil, nil, nil, nil
	brief.Total, brief.Used, brief.UsedNow = nil, nil, nil
	return brief
}

// resume takes up the cluster as a bookmark has it, so that what changed meanwhile is told and nothing is told twice.
func (r *Recorder) resume(mark *internalv1.Bookmark) {
	r.before, r.resumed, r.now = mark.GetSnapshot(), true, mark.GetSnapshot().GetTime().AsTime()
	if until := mark.GetRecordedUntil(); until.AsTime().After(r.now) {
		r.now = until.AsTime()
	}
	r.workSeen, r.unmet = r.now, unmetOf(r.before)
	for _, node := range r.before.GetNodes() {
		r.nodes[node.GetId()] = &tracked{node: node, billedUntil: r.now}
	}
	for _, run := range mark.GetRunning() {
		if t := r.nodes[run.GetNodeId()]; t != nil {
			t.adopt(run)
		}
	}
}
