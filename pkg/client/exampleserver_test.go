package client_test

import (
	"context"
	"log"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// exampleServer stands in for tickscale in the examples. It shows the demand, and asks an idle node to stop.
type exampleServer struct {
	apiv1.UnimplementedStateServiceServer

	mu     sync.Mutex
	latest *apiv1.Snapshot
	newer  chan struct{}
}

func startServer() (address string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	s := grpc.NewServer()
	apiv1.RegisterStateServiceServer(s, &exampleServer{latest: &apiv1.Snapshot{Tick: 1}, newer: make(chan struct{})})
	leader := health.NewServer()
	leader.SetServingStatus(apiv1.StateService_ServiceDesc.ServiceName, healthv1.HealthCheckResponse_SERVING)
	healthv1.RegisterHealthServer(s, leader)
	go func() { _ = s.Serve(listener) }()
	return listener.Addr().String(), s.Stop
}

func (s *exampleServer) Report(_ context.Context, req *apiv1.ReportRequest) (*apiv1.ReportResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := &apiv1.Snapshot{Tick: s.latest.GetTick() + 1, Nodes: s.latest.GetNodes(), Demand: s.latest.GetDemand()}
	if req.GetDemand() != nil {
		next.Demand = req.GetDemand().GetDemand()
	}
	for _, reported := range req.GetNodes().GetNodes() {
		node := &apiv1.Node{Id: "n-1", FrameworkId: reported.GetId(), State: apiv1.Node_RUNNING}
		if reported.GetStatus() == apiv1.ReportedNode_DEAD {
			node.State = apiv1.Node_STOPPED
		} else if len(reported.GetUsed()) == 0 {
			node.State, node.Instance = apiv1.Node_STOP_REQUESTED, &apiv1.Instance{Source: req.GetSource(), Drain: &apiv1.Drain{Id: "d-1"}}
		}
		next.Nodes = []*apiv1.Node{node}
	}
	close(s.newer)
	s.latest, s.newer = next, make(chan struct{})
	return &apiv1.ReportResponse{Tick: next.GetTick()}, nil
}

func (s *exampleServer) Watch(_ *apiv1.WatchRequest, stream apiv1.StateService_WatchServer) error {
	for {
		s.mu.Lock()
		snapshot, newer := s.latest, s.newer
		s.mu.Unlock()
		if err := stream.Send(&apiv1.WatchResponse{Update: &apiv1.WatchResponse_Snapshot{Snapshot: snapshot}}); err != nil {
			return err
		}
		select {
		case <-newer:
		case <-stream.Context().Done():
			return nil
		}
	}
}
