package archive

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/inspect/status"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Cursor is a place among the events. The zero value is the start.
type Cursor struct{ next []byte }

// Events passes on the events of a period, a few at a time and the oldest first. It goes on from a cursor, and moves it.
func (a *Archive) Events(ctx context.Context, window period.Period, cursor *Cursor, use func([]*apiv1.Event) error) error {
	if cursor.next == nil {
		cursor.next = keyAt(eventLog, window.Since).bytes()
	}
	for e, err := range a.between(cursor.next, lastKey(eventLog), forward) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		r, err := e.decode()
		if err != nil {
			return err
		}
		cursor.next = after(e.key)
		if err := use(slices.DeleteFunc(r.Events, func(event *apiv1.Event) bool { return !window.Holds(event.GetTime().AsTime()) })); err != nil {
			return err
		}
		if keyOf(e.key).time().After(window.Until) {
			break
		}
	}
	return nil
}

// LastEvents returns the newest events that pass a test, the newest first. It looks at a bounded number.
func (a *Archive) LastEvents(most int, wanted func(*apiv1.Event) bool) (events []*apiv1.Event, err error) {
	unread := 50_000
	for r, err := range a.records(eventLog, period.All, backward) {
		if err != nil {
			return nil, err
		}
		for _, event := range slices.Backward(r.GetEvents()) {
			if wanted(event) {
				events = append(events, event)
			}
			if unread--; len(events) == most || unread == 0 {
				return events, nil
			}
		}
	}
	return events, nil
}

// WorkRecorded returns the time of which the work is known. Thinning may have cut it short.
func (a *Archive) WorkRecorded() (period.Period, error) {
	recorded, err := a.Recorded()
	if err != nil {
		return recorded, err
	}
	if thinned, err := a.table.get(key{kind: workThinned}.bytes()); err != nil || thinned == nil {
		return recorded, err
	}
	if first, ok := a.first(runLog, period.All); ok {
		recorded = recorded.Within(period.Period{Since: first, Until: recorded.Until})
	}
	return recorded, nil
}

// Runs passes on the work that has ended and that ran in a period, a few runs at a time.
func (a *Archive) Runs(ctx context.Context, window period.Period, use func([]*apiv1.Run) error) error {
	for r, err := range a.records(runLog, period.Period{Since: window.Since, Until: period.All.Until}, forward) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := use(RunsWithin(r.GetRuns(), window)); err != nil {
			return err
		}
	}
	return nil
}

// RunsWithin removes the runs that did not run in a period.
func RunsWithin(runs []*apiv1.Run, window period.Period) []*apiv1.Run {
	return slices.DeleteFunc(runs, func(run *apiv1.Run) bool {
		return run.GetEndedAt().AsTime().Before(window.Since) || !run.GetStartedAt().AsTime().Before(window.Until)
	})
}

// Gone returns the last node of each name that had gone by a time, as it last was. A node has several names.
func (a *Archive) Gone(ctx context.Context, names []string, by time.Time) (nodes []*apiv1.Node, err error) {
	names = slices.Clone(names)
	for r, err := range a.records(goneLog, period.All, backward) {
		if err = cmp.Or(err, ctx.Err()); err != nil || len(names) == 0 {
			return nodes, err
		}
		gone := &apiv1.Snapshot{Nodes: slices.DeleteFunc(r.Gone, func(node *apiv1.Node) bool { return endOf(node).AsTime().After(by) })}
		names = slices.DeleteFunc(names, func(name string) bool {
			node := status.FindNode(gone, name)
			if node != nil && !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
			return node != nil
		})
	}
	return nodes, nil
}

// SnapshotAt returns the last snapshot that was kept at or before a time, or nil.
func (a *Archive) SnapshotAt(t time.Time) (*apiv1.Snapshot, error) {
	for _, k := range []kind{allSnapshots, hourSnapshots} {
		for r, err := range a.records(k, period.Period{Since: period.All.Since, Until: t.Add(1)}, backward) {
			return r.GetSnapshot(), err
		}
	}
	return nil, nil
}

// SnapshotOf returns the last snapshot that was kept of a tick, or nil.
func (a *Archive) SnapshotOf(ctx context.Context, tick uint64) (*apiv1.Snapshot, error) {
	for _, k := range []kind{allSnapshots, hourSnapshots} {
		for e, err := range a.entries(k, period.All, backward) {
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			if keyOf(e.key).number == tick {
				r, err := e.decode()
				return r.GetSnapshot(), err
			}
		}
	}
	return nil, nil
}
