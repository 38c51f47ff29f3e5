package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/rpc"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// stage is a metrics service beside a state-manager that sends a given snapshot each second, on virtual time.
type stage struct {
	apiv1.UnimplementedStateServiceServer
	t        *testing.T
	snapshot atomic.Pointer[apiv1.Snapshot] // nil for silence
	tick     atomic.Uint64
	handler  http.Handler
	client   apiv1.MetricsServiceClient
	history  apiv1.HistoryServiceClient
}

func onStage(t *testing.T, test func(*testing.T, *stage)) { onStageWith(t, HistoryOptions{}, test) }

func onStageWith(t *testing.T, history HistoryOptions, test func(*testing.T, *stage)) {
	synctest.Test(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		server, err := rpc.NewServer(rpc.ServerOptions{Log: log})
		if err != nil {
			t.Fatal(err)
		}
		conn := server.Local()
		other := prometheus.NewRegistry()
		other.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "other_total", Help: "From another gatherer."}))
		service := New(Options{State: conn, Log: log, Gatherers: []prometheus.Gatherer{other}, History: history})
		s := &stage{t: t, handler: service.Handler(), client: apiv1.NewMetricsServiceClient(conn), history: apiv1.NewHistoryServiceClient(conn)}
		service.Register(server)
		apiv1.RegisterStateServiceServer(server, s)

		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		for _, run := range []func(context.Context) error{service.Run, func(ctx context.Context) error { return server.Serve(ctx) }} {
			running.Go(func() {
				if err := run(ctx); err != nil {
					t.Error(err)
				}
			})
		}
		defer conn.Close()
		defer running.Wait()
		defer cancel()
		test(t, s)
	})
}

func (s *stage) Watch(_ *apiv1.WatchRequest, stream grpc.ServerStreamingServer[apiv1.WatchResponse]) error {
	for {
		if snapshot := proto.CloneOf(s.snapshot.Load()); snapshot != nil {
			snapshot.Tick, snapshot.Time = s.tick.Add(1), timestamppb.Now()
			if decision := snapshot.GetLastDecision(); decision != nil && decision.Time == nil {
				decision.Time = snapshot.Time
			}
			if err := stream.Send(&apiv1.WatchResponse{Update: &apiv1.WatchResponse_Snapshot{Snapshot: snapshot}}); err != nil {
				return err
			}
		}
		select {
		case <-time.After(time.Second):
		case <-stream.Context().Done():
			return nil
		}
	}
}

func parse(t testing.TB, fields string) *apiv1.Snapshot {
	t.Helper()
	snapshot := &apiv1.Snapshot{}
	if err := protojson.Unmarshal([]byte("{"+fields+"}"), snapshot); err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// show returns once the service has the snapshot.
func (s *stage) show(snapshot *apiv1.Snapshot) {
	s.snapshot.Store(snapshot)
	s.pass(3 * time.Second)
}

func (s *stage) pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

func (s *stage) get(path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	s.handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func TestGetStatusNeedsARecentSnapshot(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		expect := func(code codes.Code, cluster string) {
			t.Helper()
			response, err := s.client.GetStatus(t.Context(), &apiv1.GetStatusRequest{})
			if grpcstatus.Code(err) != code || response.GetStatus().GetClusterName() != cluster {
				t.Errorf("got %v, %v; want %v and the cluster %q", response, err, code, cluster)
			}
		}
		expect(codes.Unavailable, "")
		s.show(parse(t, `"config": {"cluster_name": "a"}`))
		expect(codes.OK, "a")
		s.show(nil)
		expect(codes.OK, "a")
		s.pass(maxAge)
		expect(codes.Unavailable, "")
		s.show(parse(t, `"config": {"cluster_name": "b"}`))
		expect(codes.OK, "b")
	})
}
