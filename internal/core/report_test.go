package core_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestTheViewIsStaleUntilWholeAndSaysWhy(t *testing.T) {
	r := newRig(t, core.Options{})
	because := func(want string) {
		t.Helper()
		if r.cut(); !r.snap.GetStale() || !strings.Contains(r.snap.GetStaleReason(), want) {
			t.Fatalf("stale = %v because %q, want %q", r.snap.GetStale(), r.snap.GetStaleReason(), want)
		}
	}
	r.restart()
	because("no nodes")
	r.send(&apiv1.ReportRequest{Nodes: &apiv1.NodesSection{}})
	because("no demand")
	r.send(&apiv1.ReportRequest{Demand: &apiv1.DemandSection{}})
	because("not been listed")
	r.list()
	equal(t, "news", r.ready.News, true)
	r.cut()
	equal(t, "stale", r.snap.GetStale(), false)
	r.now = r.now.Add(30 * time.Second)
	r.send(&apiv1.ReportRequest{Nodes: &apiv1.NodesSection{}})
	because("no demand has been reported since")
}

func TestDemandIsSummedAndASilentSourceLapses(t *testing.T) {
	r := newRig(t, core.Options{})
	r.demand = []*apiv1.Request{{Id: "ours"}}
	r.send(&apiv1.ReportRequest{Source: "other", Demand: &apiv1.DemandSection{Demand: []*apiv1.Request{{Id: "theirs"}}}})
	r.pass(25 * time.Second)
	equal(t, "requests", len(r.snap.GetDemand()), 2)
	r.pass(5 * time.Second)
	equal(t, "requests", len(r.snap.GetDemand()), 1)
	equal(t, "stale, warned", fmt.Sprint(r.snap.GetStale(), r.warning("source_silent") != ""), "false true")
}

func TestDeltasApplyOnlyToTheirBase(t *testing.T) {
	r := newRig(t, core.Options{})
	r.send(&apiv1.ReportRequest{Nodes: &apiv1.NodesSection{Version: 7, Nodes: []*apiv1.ReportedNode{{Id: "a"}, {Id: "b"}}}})
	r.cut()
	unchanged := r.node("b")
	delta := &apiv1.ReportRequest{Source: "test", Nodes: &apiv1.NodesSection{
		Version: 8, BaseVersion: proto.Uint64(7), Nodes: []*apiv1.ReportedNode{{Id: "c"}}, RemovedIds: []string{"a"},
	}}
	r.send(delta)
	r.cut()
	equal(t, "nodes", fmt.Sprint(r.in(policy.Running)), "[b c]")
	equal(t, "the unchanged node", r.node("b"), unchanged)
	err := r.try(core.Report{ReportRequest: delta})
	equal(t, "refused", errors.Is(err, core.ErrPrecondition), true)
}

func TestDemandThatIsRepeatedByItsVersionStaysFresh(t *testing.T) {
	r := newRig(t, core.Options{})
	r.send(&apiv1.ReportRequest{Source: "other", Demand: &apiv1.DemandSection{Version: 7, Demand: []*apiv1.Request{{Id: "theirs"}}}})
	same := func(version uint64) error {
		return r.try(core.Report{ReportRequest: &apiv1.ReportRequest{Source: "other", SameDemand: &apiv1.SameDemand{Version: version}}})
	}
	r.pass(25 * time.Second)
	equal(t, "another version is refused", errors.Is(same(8), core.ErrPrecondition), true)
	equal(t, "error", same(7), nil)
	r.pass(25 * time.Second)
	equal(t, "requests", len(r.snap.GetDemand()), 1)
	r.pass(5 * time.Second)
	equal(t, "refused once it has lapsed", errors.Is(same(7), core.ErrPrecondition), true)
}

func TestALateReportIsIgnored(t *testing.T) {
	r := newRig(t, core.Options{})
	id, _ := r.worker(nil)
	r.send(&apiv1.ReportRequest{Nodes: &apiv1.NodesSection{AsOf: timestamppb.New(r.now.Add(-time.Second))}})
	r.cut()
	equal(t, "missing", r.node(id).GetMissing(), false)
}

func TestSettledUsageIsTheLeastInTheWindowHoweverOftenItChanges(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(amounts{"CPU": 1})
	r.lag, r.demand = 20*time.Second, []*apiv1.Request{{}}
	r.pass(time.Minute)
	for i := range 300 {
		n.Used = amounts{"CPU": float64(3 + i%2)}
		r.tick()
		if got := r.node(id).GetUsed()["CPU"]; (i < 199 && got != 1) || (i > 230 && got != 3) {
			t.Fatalf("after %d changes the settled usage is %v", i, got)
		}
	}
}

func TestBadReportsNameTheirCause(t *testing.T) {
	for want, req := range map[string]*apiv1.ReportRequest{
		`"a" is repeated`: {Nodes: &apiv1.NodesSection{Nodes: []*apiv1.ReportedNode{{Id: "a"}, {Id: "a"}}}},
		"base_version":    {Nodes: &apiv1.NodesSection{RemovedIds: []string{"a"}}},
		`node "a"`:        {Nodes: &apiv1.NodesSection{Nodes: []*apiv1.ReportedNode{{Id: "a", Total: amounts{"GPU": 1e9}}}}},
		"gangs[0].bundles[1]": {Demand: &apiv1.DemandSection{Gangs: []*apiv1.Gang{
			{Bundles: []*apiv1.Request{{}, {Selector: map[string]string{"zone": "in(a"}}}},
		}}},
	} {
		if err := core.CheckReport(req); !errors.Is(err, core.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one naming %s", err, want)
		}
	}
}
