package statemanager

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/core"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// stateServer serves the public API.
type stateServer struct {
	apiv1.UnimplementedStateServiceServer
	service *Service
}

// Report stores nothing itself: the joins that it causes are stored with the tick that shows them.
func (s stateServer) Report(ctx context.Context, req *apiv1.ReportRequest) (*apiv1.ReportResponse, error) {
	l, err := s.service.current()
	if err != nil {
		return nil, err
	}
	if err := core.CheckReport(req); err != nil {
		return nil, toStatus(err)
	}
	for _, node := range req.GetNodes().GetNodes() {
		s.service.parts.Share(node.GetWork()...)
	}
	var reply core.Reply
	err = l.locked(ctx, func() (err error) {
		reply, _, err = l.step(core.Report{ReportRequest: req})
		if reply.MoreDemand && l.traceparent == "" {
			l.traceparent = traceReport(ctx, req)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &apiv1.ReportResponse{Tick: reply.Tick, KeepsDemand: true}, nil
}

func (s stateServer) GetSnapshot(ctx context.Context, req *apiv1.GetSnapshotRequest) (*apiv1.GetSnapshotResponse, error) {
	l, err := s.service.current()
	if err != nil {
		return nil, err
	}
	newest, next := l.history.latest()
	if req.Tick == nil {
		return &apiv1.GetSnapshotResponse{Snapshot: newest.snapshot}, nil
	}
	// A response names the first tick that shows its effect, and that one is at most a second away.
	if req.GetTick() == newest.snapshot.GetTick()+1 {
		if err := l.await(ctx, next); err != nil {
			return nil, err
		}
	}
	snapshot := l.history.at(req.GetTick())
	if snapshot == nil {
		return nil, status.Errorf(codes.NotFound, "tick %d is not kept: the newest is %d, and only up to %d before it and those of recent decisions are, since this leader began",
			req.GetTick(), newest.snapshot.GetTick(), keptTicks)
	}
	return &apiv1.GetSnapshotResponse{Snapshot: snapshot}, nil
}

// Watch holds one snapshot for each reader, however slow: after each send it goes on from the newest.
func (s stateServer) Watch(req *apiv1.WatchRequest, stream grpc.ServerStreamingServer[apiv1.WatchResponse]) error {
	l, err := s.service.current()
	if err != nil {
		return err
	}
	var sent *apiv1.Snapshot
	for {
		newest, next := l.history.latest()
		response := &apiv1.WatchResponse{}
		switch {
		case sent == nil || !req.GetDeltas():
			response.Update = &apiv1.WatchResponse_Snapshot{Snapshot: newest.snapshot}
		case newest.delta.GetBaseTick() == sent.GetTick():
			response.Update = &apiv1.WatchResponse_Delta{Delta: newest.delta}
		default:
			response.Update = &apiv1.WatchResponse_Delta{Delta: diff(sent, newest.snapshot)}
		}
		if err := stream.Send(response); err != nil {
			return err
		}
		sent = newest.snapshot
		if err := l.await(stream.Context(), next); err != nil {
			return err
		}
	}
}

// await waits for the next tick of this term.
func (l *leader) await(ctx context.Context, next <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	case <-l.ctx.Done():
	case <-next:
	}
	if l.ended() {
		return errStandby
	}
	return nil
}

func (s stateServer) Pause(ctx context.Context, req *apiv1.PauseRequest) (*apiv1.PauseResponse, error) {
	reply, err := s.service.step(ctx, core.Pause{PauseRequest: req})
	if err != nil {
		return nil, err
	}
	return &apiv1.PauseResponse{Tick: reply.Tick}, nil
}

func (s stateServer) Protect(ctx context.Context, req *apiv1.ProtectRequest) (*apiv1.ProtectResponse, error) {
	reply, err := s.service.step(ctx, core.Protect{ProtectRequest: req})
	if err != nil {
		return nil, err
	}
	return &apiv1.ProtectResponse{Tick: reply.Tick}, nil
}

func (s stateServer) Retire(ctx context.Context, req *apiv1.RetireRequest) (*apiv1.RetireResponse, error) {
	reply, err := s.service.step(ctx, core.Retire{RetireRequest: req})
	if err != nil {
		return nil, err
	}
	return &apiv1.RetireResponse{Tick: reply.Tick, Nodes: reply.Nodes}, nil
}
