package statemanager_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/statemanager"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// faultyStore can fail its writes.
type faultyStore struct {
	*store.Memory
	failing atomic.Bool
}

type faultyTerm struct {
	store.Term
	failing *atomic.Bool
}

func (s *faultyStore) Lead(ctx context.Context) (store.Term, *internalv1.Ledger, error) {
	term, ledger, err := s.Memory.Lead(ctx)
	return faultyTerm{term, &s.failing}, ledger, err
}

func (t faultyTerm) Apply(ctx context.Context, change *internalv1.Change) error {
	if t.failing.Load() {
		return errors.New("no space left on device")
	}
	return t.Term.Apply(ctx, change)
}

type running struct {
	apiv1.StateServiceClient
	internalv1.LedgerServiceClient
	t    *testing.T
	stop func()
}

// start serves a state-manager over real gRPC in memory. It must be called inside a synctest bubble.
func start(t *testing.T, s store.Store) running {
	service := statemanager.New(statemanager.Options{Store: s, Log: slog.New(slog.DiscardHandler)})
	server, listener := grpc.NewServer(), bufconn.Listen(1<<16)
	service.Register(server)
	ctx, cancel := context.WithCancel(t.Context())
	var group errgroup.Group
	group.Go(func() error { return service.Run(ctx) })
	group.Go(func() error { return server.Serve(listener) })
	conn := must(grpc.NewClient("passthrough:///state", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })))
	stop := sync.OnceFunc(func() {
		cancel()
		conn.Close()
		server.Stop()
		if err := group.Wait(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	synctest.Wait()
	return running{apiv1.NewStateServiceClient(conn), internalv1.NewLedgerServiceClient(conn), t, stop}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r running) at(tick uint64) *apiv1.Snapshot {
	return must(r.GetSnapshot(r.t.Context(), &apiv1.GetSnapshotRequest{Tick: &tick})).GetSnapshot()
}

func (r running) newest() *apiv1.Snapshot {
	return must(r.GetSnapshot(r.t.Context(), &apiv1.GetSnapshotRequest{})).GetSnapshot()
}

// churn reports a cluster in which nodes come, go and change with i.
func (r running) churn(i, nodes int) uint64 {
	req := &apiv1.ReportRequest{Source: "test", Nodes: &apiv1.NodesSection{}, Demand: &apiv1.DemandSection{}}
	for n := range nodes {
		node := &apiv1.ReportedNode{Id: fmt.Sprintf("node-%d", n), Total: map[string]float64{"CPU": 1000}}
		if n == i%nodes {
			node.Used = map[string]float64{"CPU": float64(i)}
		}
		for piece := range (n + i/5) % 3 {
			node.Work = append(node.Work, &apiv1.Work{Id: fmt.Sprint(piece)})
		}
		if n != (i/3)%nodes {
			req.Nodes.Nodes = append(req.Nodes.Nodes, node)
		}
	}
	if i%4 != 0 {
		req.Demand.Demand = []*apiv1.Request{{Count: proto.Int64(int64(i / 2))}}
	}
	return must(r.Report(r.t.Context(), req)).GetTick()
}

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("error = %v, want %v", err, want)
	}
}

func TestTicksComeAtLeastOnceAndAtMostTenTimesASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, store.NewMemory())
		first := r.newest().GetTick()
		time.Sleep(3*time.Second + time.Millisecond)
		if got := r.newest().GetTick() - first; got != 3 {
			t.Errorf("%d ticks in 3 idle seconds", got)
		}
		time.Sleep(time.Second / 2)
		for i := range 2 {
			asked := time.Now()
			if late := r.at(r.churn(i, 3)).GetTime().AsTime().Sub(asked); late != 0 {
				t.Errorf("news %d on a quiet cluster waited %v for its tick", i, late)
			}
		}
		for i := range 300 {
			r.churn(i, 3)
			time.Sleep(10 * time.Millisecond)
		}
		for tick := first + 10; tick <= r.newest().GetTick(); tick++ {
			if span := r.at(tick).GetTime().AsTime().Sub(r.at(tick - 10).GetTime().AsTime()); span < time.Second-time.Microsecond {
				t.Fatalf("11 ticks in %v", span)
			}
		}
	})
}

func TestAWatcherOfDeltasHoldsExactlyTheSnapshots(t *testing.T) {
	for _, pause := range []time.Duration{0, 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, store.NewMemory())
			stream := must(r.Watch(t.Context(), &apiv1.WatchRequest{Deltas: true}))
			held := must(stream.Recv()).GetSnapshot()
			var writer errgroup.Group
			writer.Go(func() error {
				for i := range 40 {
					// Large enough that a slow reader's window fills.
					must(r.Pause(t.Context(), &apiv1.PauseRequest{Resume: i%5 == 0, Reason: strings.Repeat("x", 100_000+i)}))
					r.churn(i, 7)
					time.Sleep(200 * time.Millisecond)
				}
				return nil
			})
			skipped := false
			for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(pause) {
				before := held.GetTick()
				held = must(client.ApplyDelta(held, must(stream.Recv()).GetDelta()))
				skipped = skipped || held.GetTick() > before+1
				if !proto.Equal(held, r.at(held.GetTick())) {
					t.Fatalf("the watcher's tick %d differs from GetSnapshot's", held.GetTick())
				}
			}
			if must(0, writer.Wait()); pause > 0 && !skipped {
				t.Error("the slow watcher never skipped a tick")
			}
		})
	}
}

func TestAChangeToOneNodeSendsOneNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, store.NewMemory())
		r.at(r.churn(1, 1000))
		stream := must(r.Watch(t.Context(), &apiv1.WatchRequest{Deltas: true}))
		must(stream.Recv())
		r.churn(2, 1000)
		if changed := must(stream.Recv()).GetDelta().GetChangedNodes(); len(changed) != 2 {
			t.Errorf("one node stopped work and one began, and the delta holds %d", len(changed))
		}
		r.churn(5, 1000)
		must(stream.Recv())
		r.churn(7, 1000)
		if same := must(stream.Recv()).GetDelta().GetSameWorkNodeIds(); len(same) != 1 || same[0] != "node-7" {
			t.Errorf("of the nodes that changed, only node-7 has work and keeps it, and the delta names %v", same)
		}
	})
}

func TestAStandbyTakesOverWithHigherTicksAndTheStoredState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory()
		leader, standby := start(t, s), start(t, s)
		_, err := standby.GetSnapshot(t.Context(), &apiv1.GetSnapshotRequest{})
		wantCode(t, err, codes.Unavailable)
		before := leader.at(must(leader.Pause(t.Context(), &apiv1.PauseRequest{Reason: "upgrade"})).GetTick())
		leader.stop()
		synctest.Wait()
		after := standby.newest()
		if after.GetTick() <= before.GetTick() || after.GetLedgerId() != before.GetLedgerId() || after.GetPauseReason() != "upgrade" {
			t.Errorf("after %v\ncame %v", before, after)
		}
	})
}

func TestWhatCannotBeStoredIsNeitherAcknowledgedNorShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &faultyStore{Memory: store.NewMemory()}
		r := start(t, s)
		stream := must(r.Watch(t.Context(), &apiv1.WatchRequest{}))
		must(stream.Recv())
		s.failing.Store(true)
		_, err := r.Pause(t.Context(), &apiv1.PauseRequest{})
		wantCode(t, err, codes.Unavailable)
		_, err = stream.Recv()
		wantCode(t, err, codes.Unavailable)
		s.failing.Store(false)
		time.Sleep(2 * time.Second)
		if r.newest().GetPaused() {
			t.Error("the pause shows, though it was never stored")
		}
	})
}

func TestADecisionKeepsItsSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx := start(t, store.NewMemory()), t.Context()
		must(r.SetConfig(ctx, &internalv1.SetConfigRequest{Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"cpu": {}}}}))
		must(r.ReportMachines(ctx, &internalv1.ReportMachinesRequest{}))
		planned := r.at(r.churn(1, 3))
		launch := &apiv1.Plan{Launch: []*apiv1.Launch{{NodeType: "cpu", Count: proto.Int64(1)}}}
		next := must(r.Commit(ctx, &internalv1.CommitRequest{Tick: planned.GetTick(), Plan: launch})).GetNextTick()
		_, err := r.Commit(ctx, &internalv1.CommitRequest{Tick: planned.GetTick() - 1, Plan: launch})
		wantCode(t, err, codes.Aborted)
		time.Sleep(10 * time.Minute)
		_, err = r.GetSnapshot(ctx, &apiv1.GetSnapshotRequest{Tick: &next})
		wantCode(t, err, codes.NotFound)
		if !proto.Equal(r.at(planned.GetTick()), planned) {
			t.Error("the planned snapshot changed")
		}
	})
}
