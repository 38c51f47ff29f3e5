//go:build e2e

package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/test/internal/harness"
)

// history is what the callers saw.
type history struct {
	began time.Time

	mu         sync.Mutex
	operations []porcupine.Operation
	unanswered []porcupine.Operation
	accepted   int
}

func (h *history) operation(input any, called time.Time) porcupine.Operation {
	return porcupine.Operation{Input: input, Call: int64(called.Sub(h.began)), Return: int64(time.Since(h.began))}
}

func (h *history) read(snapshot *apiv1.Snapshot, called time.Time, newest bool) read {
	r := read{tick: snapshot.GetTick(), newest: newest}
	for _, node := range slices.SortedFunc(slices.Values(snapshot.GetNodes()), func(a, b *apiv1.Node) int {
		return cmp.Compare(a.GetInstance().GetDecisionTick(), b.GetInstance().GetDecisionTick())
	}) {
		r.ids = append(r.ids, node.GetInstance().GetReason())
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, h.operation(r, called))
	return r
}

// planOnce reads the newest snapshot and commits one launch on it, as a scheduler does.
func (h *history) planOnce(ctx context.Context, conn grpc.ClientConnInterface, id string) {
	called := time.Now()
	snapshot, err := client.New(conn).Snapshot(ctx)
	if err != nil {
		return
	}
	c := commit{id: id, tick: snapshot.GetTick(), saw: len(h.read(snapshot, called, true).ids)}
	called = time.Now()
	resp, err := internalv1.NewLedgerServiceClient(conn).Commit(ctx, &internalv1.CommitRequest{
		Tick: c.tick, Plan: &apiv1.Plan{Launch: []*apiv1.Launch{{NodeType: "cpu", Count: new(int64(1)), Reason: id}}},
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	switch status.Code(err) {
	case codes.OK:
		c.nextTick = resp.GetNextTick()
		h.accepted++
	case codes.Aborted:
		c.outcome = refused
	default:
		c.outcome = landedUnanswered
		h.unanswered = append(h.unanswered, h.operation(c, called))
		return
	}
	h.operations = append(h.operations, h.operation(c, called))
}

func (h *history) awaitCommits(t *testing.T, when string) {
	count := func() int {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.accepted
	}
	before := count()
	harness.Eventually(t, patience, "commits "+when, func() error {
		if count() < before+10 {
			return errors.New("too few are accepted")
		}
		return nil
	})
}

// keepFresh plays the reporter and the instance-manager, but launches nothing: what is committed stays queued.
func keepFresh(ctx context.Context, conn grpc.ClientConnInterface) {
	ledger := internalv1.NewLedgerServiceClient(conn)
	config := &apiv1.Config{ClusterName: "history", NodeTypes: map[string]*apiv1.NodeType{"cpu": {Resources: map[string]float64{"CPU": 1}}}}
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		call, cancel := context.WithTimeout(ctx, time.Second)
		_, _ = ledger.SetConfig(call, &internalv1.SetConfigRequest{Config: config})
		_, _ = ledger.ReportMachines(call, &internalv1.ReportMachinesRequest{})
		_, _ = apiv1.NewStateServiceClient(conn).Report(call, &apiv1.ReportRequest{Source: "test", Nodes: &apiv1.NodesSection{}, Demand: &apiv1.DemandSection{}})
		cancel()
	}
}

// Each state-manager has callers of its own, who stay with it while it is frozen and after it is deposed.
func TestHistoryIsLinearizable(t *testing.T) {
	t.Parallel()
	p, h := startPair(t), &history{began: time.Now()}
	var stops []func()
	for m, member := range p.members {
		conn := got(grpc.NewClient(member.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials())))(t)
		t.Cleanup(func() { _ = conn.Close() })
		background(t, func(ctx context.Context) { keepFresh(ctx, conn) })
		stops = append(stops, background(t, func(ctx context.Context) { h.watch(ctx, t, conn) }))
		for planner := range 2 {
			stops = append(stops, background(t, func(ctx context.Context) {
				for i := 0; ctx.Err() == nil; i++ {
					h.planOnce(ctx, conn, fmt.Sprint(m, planner, i))
					time.Sleep(time.Duration(70+40*planner) * time.Millisecond)
				}
			}))
		}
	}
	h.awaitCommits(t, "at the start")
	for _, f := range p.faults() {
		leader := p.leader()
		f.strike(leader)
		f.repair(leader)
		h.awaitCommits(t, "after "+f.name)
		f.end()
	}
	for _, stop := range stops {
		stop()
	}

	// The SDK finds the leader by itself. Two more ticks show all that has landed.
	sdk := got(client.Dial(p.address, client.WithLogger(quiet)))(t)
	defer sdk.Close()
	follower := sdk.NewFollower()
	background(t, func(ctx context.Context) { _ = follower.Run(ctx) })
	tick := got(follower.AtLeast(deadline(t), 0))(t).GetTick()
	final := h.read(got(follower.AtLeast(deadline(t), tick+2))(t), time.Now(), false)
	for _, op := range h.unanswered {
		if op.Return = math.MaxInt64; slices.Contains(final.ids, op.Input.(commit).id) {
			h.operations = append(h.operations, op)
		}
	}
	t.Logf("%d operations; %d commits landed, and %d had no answer", len(h.operations), len(final.ids), len(h.unanswered))
	if result := porcupine.CheckOperationsTimeout(ledgerModel, h.operations, patience); result != porcupine.Ok || len(final.ids) < 10 {
		for _, op := range h.operations {
			t.Logf("%v to %v: %+v", time.Duration(op.Call), time.Duration(op.Return), op.Input)
		}
		t.Fatalf("the history is %s", result)
	}
}

// watch records every snapshot of every stream, without the SDK's guard against ticks that fall.
func (h *history) watch(ctx context.Context, t *testing.T, conn grpc.ClientConnInterface) {
	var last uint64
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		called := time.Now()
		stream, err := apiv1.NewStateServiceClient(conn).Watch(ctx, &apiv1.WatchRequest{})
		for first := true; err == nil; first, called = false, time.Now() {
			var resp *apiv1.WatchResponse
			if resp, err = stream.Recv(); err != nil {
				break
			}
			tick := h.read(resp.GetSnapshot(), called, first).tick
			if tick < last {
				t.Errorf("a watcher saw tick %d after %d", tick, last)
			}
			last = tick
		}
	}
}
