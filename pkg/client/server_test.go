package client_test

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

// server is a state-manager that does as the test says.
type server struct {
	apiv1.UnimplementedStateServiceServer
	stream chan any // a *Snapshot or *Delta to send to the watcher, or an error to end its stream with

	old bool // it does not know same_demand

	mu       sync.Mutex
	reports  []*apiv1.ReportRequest
	failures []error      // for the next reports
	streams  atomic.Int64 // that asked for deltas
}

func (s *server) Report(_ context.Context, req *apiv1.ReportRequest) (*apiv1.ReportResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reports = append(s.reports, req)
	if len(s.failures) > 0 {
		err := s.failures[0]
		s.failures = s.failures[1:]
		return nil, err
	}
	return &apiv1.ReportResponse{Tick: 7, KeepsDemand: !s.old}, nil
}

func (s *server) Watch(req *apiv1.WatchRequest, stream apiv1.StateService_WatchServer) error {
	if req.GetDeltas() {
		s.streams.Add(1)
	}
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case next := <-s.stream:
			switch next := next.(type) {
			case *apiv1.Snapshot:
				_ = stream.Send(&apiv1.WatchResponse{Update: &apiv1.WatchResponse_Snapshot{Snapshot: next}})
			case *apiv1.Delta:
				_ = stream.Send(&apiv1.WatchResponse{Update: &apiv1.WatchResponse_Delta{Delta: next}})
			case error:
				return next
			}
		}
	}
}

// send passes steps to the watcher's stream, and lets the client act on each.
func (s *server) send(steps ...any) {
	for _, step := range steps {
		s.stream <- step
		synctest.Wait()
	}
}

func (s *server) fail(errs ...error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = errs
}

// received returns the reports since its last call, once the client is at rest.
func (s *server) received() []*apiv1.ReportRequest {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	reports := s.reports
	s.reports = nil
	return reports
}

// withServer runs a test on virtual time, which also fails it if a goroutine is left.
func withServer(t *testing.T, test func(*testing.T, *server, *client.Client)) {
	synctest.Test(t, func(t *testing.T) {
		fake, listener, grpcServer := &server{stream: make(chan any)}, bufconn.Listen(1<<20), grpc.NewServer()
		apiv1.RegisterStateServiceServer(grpcServer, fake)
		go func() { _ = grpcServer.Serve(listener) }()
		defer grpcServer.Stop()
		conn, err := grpc.NewClient("passthrough:///fake", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
		must(t, err)
		defer conn.Close()
		test(t, fake, client.New(conn, client.WithLogger(slog.New(slog.DiscardHandler))))
	})
}

// background runs a task until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	done := make(chan error, 1)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() { must(t, <-done) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
