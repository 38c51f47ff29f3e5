package scheduler

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// rig stands in for the state-manager, and hands the loop one snapshot at a time.
type rig struct {
	grpc.ClientConnInterface
	loop     *loop
	snapshot *apiv1.Snapshot
	refusal  error
	nextTick uint64
	got      *apiv1.Plan
}

func newRig() *rig {
	r := &rig{snapshot: &apiv1.Snapshot{
		Time:   timestamppb.New(time.Unix(1000, 0)),
		Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"cpu": {Resources: map[string]float64{"CPU": 4}}}},
	}}
	r.loop = &loop{Service: New(Options{State: r}), patience: time.Hour}
	return r
}

func (r *rig) Invoke(_ context.Context, _ string, request, response any, _ ...grpc.CallOption) error {
	switch response := response.(type) {
	case *internalv1.CommitResponse:
		r.got, response.NextTick = request.(*internalv1.CommitRequest).GetPlan(), r.nextTick
	case *apiv1.GetSnapshotResponse:
		response.Snapshot = r.snapshot
	}
	return r.refusal
}

// tick cuts a later snapshot, and returns the plan that is committed on it, if any.
func (r *rig) tick(after time.Duration) *apiv1.Plan {
	r.snapshot.Tick++
	r.snapshot.Time, r.got = timestamppb.New(r.snapshot.GetTime().AsTime().Add(after)), nil
	r.loop.consider(context.Background(), proto.CloneOf(r.snapshot))
	return r.got
}

func cpus(count int64) []*apiv1.Request {
	return []*apiv1.Request{{Resources: map[string]float64{"CPU": 1}, Count: &count}}
}

func TestItPlansOnlyWhenAnInputChangesOrATimeOutFallsDue(t *testing.T) {
	r := newRig()
	r.snapshot.Nodes = []*apiv1.Node{{Id: "n", NodeType: "cpu", IdleSince: r.snapshot.GetTime()}}
	first := r.tick(0)
	if later := r.tick(5 * time.Minute); first == nil || later != nil && later != first {
		t.Fatalf("plans = %v and %v, want only the first", first, later)
	}
	r.snapshot.Traceparent = "news"
	if got := r.tick(0); got != first {
		t.Errorf("news is answered with %v, want the cached plan", got)
	}
	if got := r.tick(time.Second); len(got.GetTerminate()) != 1 {
		t.Errorf("past the time-out the plan is %v", got)
	}
	if soon, later := r.tick(time.Second), r.tick(retry); soon != nil || len(later.GetTerminate()) != 1 {
		t.Errorf("a deferred termination gives %v and then %v, want it only later", soon, later)
	}
	r.snapshot.Demand = cpus(5)
	if got := r.tick(0); len(got.GetLaunch()) != 1 {
		t.Errorf("with demand the plan is %v", got)
	}
}

func TestItWaitsForAViewThatMayBePlanned(t *testing.T) {
	r := newRig()
	r.nextTick = 100
	r.tick(0)
	r.snapshot.Demand, r.nextTick = cpus(1), 0
	if got := r.tick(0); got != nil {
		t.Errorf("committed %v below next_tick", got)
	}
	r.snapshot.LedgerId = "another"
	for _, flag := range []*bool{&r.snapshot.Stale, &r.snapshot.Paused} {
		*flag = true
		if got := r.tick(0); got != nil {
			t.Errorf("committed %v while stale or paused", got)
		}
		*flag = false
	}
	r.refusal = status.Error(codes.Aborted, "late")
	if refused, again := r.tick(0), r.tick(0); refused == nil || again == nil {
		t.Errorf("plans = %v and %v, want one in the new ledger and one after the refusal", refused, again)
	}
}

// Filling each node as well as it can takes three nodes here, and a search finds two.
func TestWithNoPatienceLeftAGreedyPlanIsCommitted(t *testing.T) {
	for patience, want := range map[time.Duration]int64{time.Hour: 2, 0: 3} {
		r := newRig()
		r.loop.patience, r.snapshot.Config.NodeTypes["cpu"].Resources["CPU"] = patience, 100
		for _, size := range []float64{51, 34, 33, 33, 26, 23} {
			r.snapshot.Demand = append(r.snapshot.Demand, &apiv1.Request{Resources: map[string]float64{"CPU": size}})
		}
		if got := r.tick(0); len(got.GetLaunch()) != 1 || got.GetLaunch()[0].GetCount() != want || len(got.GetUnmet()) > 0 {
			t.Errorf("with a patience of %v the plan is %v, want %d nodes for all the work", patience, got, want)
		}
	}
}

func TestPlanningTakesABoundedShareOfTheTime(t *testing.T) {
	var p pacer
	start := time.Unix(0, 0)
	now, planning := start, time.Duration(0)
	for i := range 1000 {
		p.spend(now, 100*time.Millisecond)
		now, planning = now.Add(100*time.Millisecond), planning+100*time.Millisecond
		if i < 3 && p.pause(now) > 0 {
			t.Errorf("plan %d of a burst is followed by a pause", i)
		}
		now = now.Add(p.pause(now))
	}
	if share := planning.Seconds() / now.Sub(start).Seconds(); share < 0.19 || share > 0.21 {
		t.Errorf("planning took %.2f of the time, want a fifth", share)
	}
}

func TestPlanAnswersAndCommitsNothing(t *testing.T) {
	r := newRig()
	r.snapshot.Demand = cpus(3)
	answer, err := r.loop.Plan(t.Context(), &apiv1.PlanRequest{ExtraDemand: cpus(6)})
	if err != nil || answer.GetBaseline().GetLaunch()[0].GetCount() != 1 || answer.GetPlan().GetLaunch()[0].GetCount() != 3 {
		t.Errorf("answer = %v (%v), want 1 node without the extra demand and 3 with it", answer, err)
	}
	if r.got != nil || len(r.snapshot.GetDemand()) != 1 {
		t.Error("a question changed something")
	}
	for _, bad := range []*apiv1.PlanRequest{
		{ExtraDemand: cpus(100_000_000), Placements: true},
		{ExtraDemand: []*apiv1.Request{{Selector: map[string]string{"zone": "in("}}}},
		{Snapshot: &apiv1.Snapshot{Config: r.snapshot.GetConfig(), Nodes: []*apiv1.Node{{Id: "a"}, {Id: "a"}}}},
	} {
		if _, err := r.loop.Plan(t.Context(), bad); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%v: error = %v, want InvalidArgument", bad, err)
		}
	}
}
