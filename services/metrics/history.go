package metrics

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/history/archive"
	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// startPatience is how long a call waits for the history to open.
	startPatience = 10 * time.Second
	// A follower of events has the history written this many times as often.
	followerHaste = 5
	// itemsPerMessage bounds the events or runs of one message.
	itemsPerMessage = 200
)

// historyServer serves HistoryService.
type historyServer struct {
	apiv1.UnimplementedHistoryServiceServer
	keeper *keeper
}

// upToDate returns the archive with all that has been recorded in it or, if that cannot be written, with a warning.
func (h historyServer) upToDate(ctx context.Context) (opened *archive.Archive, warning string, err error) {
	select {
	case <-h.keeper.started:
		h.keeper.store(ctx)
	case <-time.After(startPatience):
	case <-ctx.Done():
	}
	opened, trouble := h.keeper.current()
	if opened == nil {
		return nil, "", grpcstatus.Error(codes.FailedPrecondition, trouble.Error())
	}
	if trouble != nil {
		warning = trouble.Error()
	}
	return opened, warning, nil
}

// readError gives an error of the archive a code.
func readError(ctx context.Context, err error) error {
	if _, coded := grpcstatus.FromError(err); coded {
		return err
	}
	if ctx.Err() != nil {
		return grpcstatus.FromContextError(ctx.Err()).Err()
	}
	return grpcstatus.Errorf(codes.DataLoss, "the history cannot be read; a restart saves what is intact: %v", err)
}

func windowOf(message *apiv1.Period) (period.Period, error) {
	window := period.Of(message)
	if window.Until.Before(window.Since) {
		return window, grpcstatus.Error(codes.InvalidArgument, "the period ends before it begins")
	}
	return window, nil
}

func (h historyServer) GetCost(ctx context.Context, req *apiv1.GetCostRequest) (*apiv1.GetCostResponse, error) {
	by, err := bill.ParseBy(req.GetBy())
	if err != nil {
		return nil, grpcstatus.Errorf(codes.InvalidArgument, "by: %v", err)
	}
	window, err := windowOf(req.GetPeriod())
	if err != nil {
		return nil, err
	}
	opened, warning, err := h.upToDate(ctx)
	if err != nil {
		return nil, err
	}
	reports, err := opened.Cost(ctx, window, by)
	if err != nil {
		return nil, readError(ctx, err)
	}
	reports[0].Warning = warning
	return reports[0], nil
}

func (h historyServer) ListEvents(req *apiv1.ListEventsRequest, stream grpc.ServerStreamingServer[apiv1.ListEventsResponse]) error {
	ctx := stream.Context()
	window, err := windowOf(req.GetPeriod())
	if err != nil {
		return err
	}
	var cursor archive.Cursor
	var filter *eventFilter
	for warned := ""; ; {
		ended := !h.keeper.newest().GetTime().AsTime().Before(window.Until)
		opened, warning, err := h.upToDate(ctx)
		if err == nil && warning != warned {
			warned, err = warning, stream.Send(&apiv1.ListEventsResponse{Warning: warning})
		}
		if err == nil && filter == nil {
			filter, err = h.newEventFilter(ctx, opened, req)
		}
		if err == nil {
			filter.learn(h.keeper.newest())
			err = opened.Events(ctx, window, &cursor, func(events []*apiv1.Event) error {
				return sendInParts(slices.DeleteFunc(events, filter.refuses), func(part []*apiv1.Event) error {
					return stream.Send(&apiv1.ListEventsResponse{Events: part})
				})
			})
		}
		if err != nil || !req.GetFollow() || ended {
			return readError(ctx, err)
		}
		select {
		case <-time.After(h.keeper.interval() / followerHaste):
		case <-h.keeper.stopping:
			return grpcstatus.Error(codes.Unavailable, "the metrics service is stopping")
		case <-ctx.Done():
			return readError(ctx, ctx.Err())
		}
	}
}

func sendInParts[T any](items []T, send func([]T) error) error {
	for part := range slices.Chunk(items, itemsPerMessage) {
		if err := send(part); err != nil {
			return err
		}
	}
	return nil
}

// eventFilter picks the events of a request. Events name a node by its id, so other names are looked up.
type eventFilter struct {
	kind apiv1.Event_Kind
	name string
	ids  map[string]bool
}

func (h historyServer) newEventFilter(ctx context.Context, opened *archive.Archive, req *apiv1.ListEventsRequest) (*eventFilter, error) {
	f := &eventFilter{kind: req.GetKind(), name: req.GetName(), ids: map[string]bool{req.GetName(): true}}
	if f.name == "" {
		return f, nil
	}
	gone, err := opened.Gone(ctx, []string{f.name}, period.All.Until)
	f.learn(&apiv1.Snapshot{Nodes: gone})
	return f, err
}

func (f *eventFilter) learn(snapshot *apiv1.Snapshot) {
	if node := status.FindNode(snapshot, f.name); node != nil {
		f.ids[node.GetId()] = true
	}
}

func (f *eventFilter) refuses(event *apiv1.Event) bool {
	if f.kind != apiv1.Event_UNSPECIFIED && event.GetKind() != f.kind {
		return true
	}
	return f.name != "" && event.GetKind() != apiv1.Event_GAP && !slices.ContainsFunc(event.GetNames(), func(name string) bool { return f.ids[name] })
}

func (h historyServer) ListWork(req *apiv1.ListWorkRequest, stream grpc.ServerStreamingServer[apiv1.ListWorkResponse]) error {
	ctx := stream.Context()
	window, err := windowOf(req.GetPeriod())
	if err != nil {
		return err
	}
	// Taken first, so that a piece which ends meanwhile is sent twice rather than never.
	h.keeper.mu.Lock()
	running := h.keeper.recorder.Running()
	h.keeper.mu.Unlock()
	opened, _, err := h.upToDate(ctx)
	if err != nil {
		return err
	}
	recorded, err := opened.WorkRecorded()
	if window = window.Within(recorded); err != nil || window.Length() == 0 {
		return readError(ctx, err)
	}
	send := func(runs []*apiv1.Run) error {
		return sendInParts(runs, func(part []*apiv1.Run) error { return stream.Send(&apiv1.ListWorkResponse{Runs: part}) })
	}
	if err := stream.Send(&apiv1.ListWorkResponse{Period: window.Proto()}); err != nil {
		return err
	}
	if err := opened.Runs(ctx, window, send); err != nil {
		return readError(ctx, err)
	}
	return send(archive.RunsWithin(running, window))
}

func (h historyServer) GetPast(ctx context.Context, req *apiv1.GetPastRequest) (*apiv1.GetPastResponse, error) {
	opened, _, err := h.upToDate(ctx)
	if err != nil {
		return nil, err
	}
	at := period.All.Until
	if req.GetTime() != nil {
		at = period.Clamp(req.GetTime().AsTime())
	}
	response, err := h.past(ctx, opened, at, req.Tick)
	if err != nil {
		return nil, readError(ctx, err)
	}
	absent := slices.DeleteFunc(req.GetGoneNodes(), func(name string) bool { return status.FindNode(response.GetSnapshot(), name) != nil })
	gone, err := opened.Gone(ctx, absent, at)
	if err != nil {
		return nil, readError(ctx, err)
	}
	response.Snapshot = withNodes(response.GetSnapshot(), gone)
	return response, nil
}

func (h historyServer) past(ctx context.Context, opened *archive.Archive, at time.Time, tick *uint64) (*apiv1.GetPastResponse, error) {
	if tick != nil {
		snapshot, err := opened.SnapshotOf(ctx, *tick)
		if snapshot == nil && err == nil {
			err = grpcstatus.Errorf(codes.NotFound, "the history has no snapshot of tick %d", *tick)
		}
		return &apiv1.GetPastResponse{Snapshot: snapshot}, err
	}
	if newest := h.keeper.newest(); newest != nil && !at.Before(newest.GetTime().AsTime()) {
		return &apiv1.GetPastResponse{Snapshot: newest, InGap: at.Before(period.All.Until) && at.Sub(newest.GetTime().AsTime()) > maxAge}, nil
	}
	snapshot, err := opened.SnapshotAt(at)
	if err != nil {
		return nil, err
	}
	if snapshot == nil {
		return nil, grpcstatus.Errorf(codes.NotFound, "the history has no snapshot from %s or before", render.Time(at))
	}
	covered, err := opened.Covers(at)
	return &apiv1.GetPastResponse{Snapshot: snapshot, InGap: !covered}, err
}

// withNodes returns a snapshot with more nodes, and leaves the given one as it is.
func withNodes(snapshot *apiv1.Snapshot, nodes []*apiv1.Node) *apiv1.Snapshot {
	if len(nodes) == 0 {
		return snapshot
	}
	snapshot = shallow.Copy(snapshot)
	snapshot.Nodes = slices.Concat(snapshot.GetNodes(), nodes)
	slices.SortFunc(snapshot.Nodes, func(a, b *apiv1.Node) int { return strings.Compare(a.GetId(), b.GetId()) })
	return snapshot
}
