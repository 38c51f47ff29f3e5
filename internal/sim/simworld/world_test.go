package simworld

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

type amounts = map[string]float64

func at(seconds int) time.Time { return time.Unix(1_700_000_000+int64(seconds), 0).UTC() }

// fixture is a world whose machines take the given fate, and all that happened in it.
type fixture struct {
	*World
	t      testing.TB
	fate   Fate
	events []Event
	calls  int
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t}
	f.World = New(Options{
		Fate:    func(string) Fate { return f.fate },
		Observe: func(e Event) { f.events = append(f.events, e) },
	})
	return f
}

func (f *fixture) request(count int, nodeType *apiv1.NodeType) *apiv1.LaunchRequest {
	f.calls++
	req := &apiv1.LaunchRequest{ClusterName: "c", NodeType: "t", Type: nodeType}
	for i := range count {
		req.Keys = append(req.Keys, fmt.Sprintf("call%d-%d", f.calls, i))
	}
	return req
}

func (f *fixture) launch(second, count int, total amounts) {
	f.Launch(at(second), f.request(count, &apiv1.NodeType{Resources: total}))
}

func (f *fixture) submit(second int, job Job) JobID {
	f.t.Helper()
	id, err := f.Submit(at(second), job)
	if err != nil {
		f.t.Fatal(err)
	}
	return id
}

func (f *fixture) want(counts Counts) {
	f.t.Helper()
	if got := f.Counts(); got != counts {
		f.t.Fatalf("counts = %+v, want %+v", got, counts)
	}
}

func pieces(count int64, each amounts) *apiv1.Request {
	return &apiv1.Request{Resources: each, Count: proto.Int64(count)}
}

func tasks(count int64, each amounts, duration time.Duration) Job {
	return Job{Name: "task", Request: pieces(count, each), Duration: duration}
}

func gang(strategy apiv1.Gang_Strategy, bundles ...*apiv1.Request) Job {
	return Job{Name: "gang", Gang: &apiv1.Gang{Strategy: strategy, Bundles: bundles}, Duration: Forever}
}

func TestWorkWaitsForTheBootAndRunsInTurn(t *testing.T) {
	f := newFixture(t)
	f.fate.Boot = 10 * time.Second
	f.submit(0, tasks(5, amounts{"CPU": 2}, 30*time.Second))
	f.launch(1, 1, amounts{"CPU": 4})
	f.Advance(at(1000))
	var got []string
	for _, e := range f.events {
		if e.Kind == Started {
			got = append(got, fmt.Sprint(e.Count, " after ", e.Waited))
		}
	}
	if want := []string{"2 after 11s", "2 after 41s", "1 after 1m11s"}; !slices.Equal(got, want) {
		t.Errorf("started %v, want %v", got, want)
	}
	if idle := f.Nodes()[0].GetIdleSince().AsTime(); !idle.Equal(at(101)) {
		t.Errorf("idle since %v, want %v", idle, at(101))
	}
}

func TestFractionsDoNotAddUpAcrossDevices(t *testing.T) {
	f := newFixture(t)
	f.launch(0, 1, amounts{"GPU": 3})
	f.submit(0, tasks(2, amounts{"GPU": 0.6}, Forever))
	f.submit(0, tasks(1, amounts{"GPU": 0.3}, Forever))
	f.submit(0, tasks(2, amounts{"GPU": 1}, Forever))
	f.submit(0, tasks(1, amounts{"GPU": 0.5}, Forever))
	f.want(Counts{Machines: 1, Running: 4, Waiting: 2})
	if got, want := f.Nodes()[0].GetDevices()[0].GetUsed(), []float64{0.9, 0.6, 1}; !slices.Equal(got, want) {
		t.Errorf("devices = %v, want %v", got, want)
	}
}

func TestSelectorPicksItsNode(t *testing.T) {
	f := newFixture(t)
	job := tasks(1, amounts{"CPU": 1}, Forever)
	job.Request.Selector = map[string]string{"zone": "in(b,c)"}
	f.submit(0, job)
	for i, zone := range []string{"a", "b"} {
		f.Launch(at(0), f.request(1, &apiv1.NodeType{Resources: amounts{"CPU": 1}, Labels: map[string]string{"zone": zone}}))
		f.want(Counts{Machines: i + 1, Running: int64(i), Waiting: int64(1 - i)})
	}
}

func TestGangs(t *testing.T) {
	cpu := func(count int64, cpus float64) *apiv1.Request { return pieces(count, amounts{"CPU": cpus}) }
	for _, tc := range []struct {
		name  string
		job   Job
		nodes int // of 10 CPUs, that it takes to start
	}{
		{"strict spread takes a node a bundle", gang(apiv1.Gang_STRICT_SPREAD, cpu(2, 1), cpu(1, 2)), 3},
		{"pack shares nodes", gang(apiv1.Gang_PACK, cpu(5, 4)), 3},
		{"a first fit that fails is taken back", gang(apiv1.Gang_PACK, cpu(2, 4), cpu(4, 3)), 2},
		{"strict pack takes one node", gang(apiv1.Gang_STRICT_PACK, cpu(2, 4), cpu(1, 2)), 1},
		{"strict pack never takes two", gang(apiv1.Gang_STRICT_PACK, cpu(2, 4), cpu(1, 3)), 99},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t)
			f.submit(0, tc.job)
			for n := 1; n <= 4; n++ {
				f.launch(n, 1, amounts{"CPU": 10})
				counts := f.Counts()
				if started := n >= tc.nodes; started != (counts.Running > 0) || started != (counts.Waiting == 0) {
					t.Fatalf("with %d nodes: %+v", n, counts)
				}
				if counts.Running == 0 && slices.ContainsFunc(f.Nodes(), func(n *apiv1.ReportedNode) bool { return len(n.GetUsed()) > 0 }) {
					t.Fatalf("a gang that waits holds room: %v", f.Nodes())
				}
			}
		})
	}
}

func TestLosingOneNodeSendsTheWholeGangBack(t *testing.T) {
	f := newFixture(t)
	f.launch(0, 2, amounts{"CPU": 1})
	f.submit(0, gang(apiv1.Gang_STRICT_SPREAD, pieces(2, amounts{"CPU": 1})))
	if got := f.Nodes()[1].GetGangs(); !slices.Equal(got, []string{"gang-1"}) {
		t.Errorf("gangs = %v", got)
	}
	f.Reclaim(at(1), f.Machines()[0].ID)
	f.want(Counts{Machines: 1, Waiting: 2})
	f.launch(2, 1, amounts{"CPU": 1})
	f.want(Counts{Machines: 2, Running: 2})
}

func TestDrains(t *testing.T) {
	f := newFixture(t)
	f.launch(0, 2, amounts{"CPU": 2})
	f.submit(0, tasks(1, amounts{"CPU": 1}, time.Minute))
	busy, idle := f.Machines()[0], f.Machines()[1]
	if accepted, _ := f.Drain(at(1), busy.NodeID(), false); accepted || busy.Phase != Alive {
		t.Errorf("a busy node accepted a drain without force")
	}
	if accepted, _ := f.Drain(at(1), idle.NodeID(), false); !accepted || idle.Phase != Dead {
		t.Errorf("the idle node is %s", idle.Phase)
	}
	if accepted, _ := f.Drain(at(2), busy.NodeID(), true); !accepted || busy.Phase != Draining {
		t.Errorf("the busy node is %s", busy.Phase)
	}
	f.submit(3, tasks(1, amounts{"CPU": 1}, time.Minute))
	f.want(Counts{Machines: 2, Running: 1, Waiting: 1})
	if f.Advance(at(60)); busy.Phase != Dead {
		t.Errorf("after its work the node is %s", busy.Phase)
	}
}

func TestKeyStartsOneMachineEver(t *testing.T) {
	f := newFixture(t)
	req := f.request(1, nil)
	first := f.Launch(at(0), req).GetResults()[0].GetMachine().GetId()
	f.Terminate(at(1), "another", []string{first})
	f.want(Counts{Machines: 1})
	f.Terminate(at(1), "c", []string{first})
	if again := f.Launch(at(2), req).GetResults()[0].GetMachine(); again.GetId() != first || again.GetStatus() != apiv1.Machine_TERMINATING {
		t.Errorf("the repeat gave %v", again)
	}
	f.want(Counts{})
}

func TestStockServesWholeGroups(t *testing.T) {
	f := newFixture(t)
	f.SetStock("t", 3)
	results := f.Launch(at(0), f.request(4, &apiv1.NodeType{GroupSize: proto.Int64(2)})).GetResults()
	if group := results[0].GetMachine().GetGroup(); group == "" || group != results[1].GetMachine().GetGroup() {
		t.Errorf("the first two are no group: %v", results)
	}
	for _, result := range results[2:] {
		if result.GetFailure().GetClass() != apiv1.Failure_STOCK_OUT {
			t.Errorf("past the stock: %v", result)
		}
	}
}

func TestLateListAndSlowShutdown(t *testing.T) {
	f := newFixture(t)
	f.fate = Fate{ListDelay: 5 * time.Second, Shutdown: 5 * time.Second}
	f.launch(0, 1, nil)
	if len(f.List(at(4), "c")) != 0 || len(f.List(at(5), "c")) != 1 || len(f.List(at(5), "another")) != 0 {
		t.Error("the machine must show from 5s on, in its own cluster")
	}
	f.Terminate(at(10), "c", []string{f.Machines()[0].ID})
	if f.List(at(14), "c")[0].GetStatus() != apiv1.Machine_TERMINATING || len(f.List(at(15), "c")) != 0 {
		t.Error("the machine must show as terminating until 15s")
	}
}

func TestChangesAddUpToTheNodes(t *testing.T) {
	f := newFixture(t)
	seen := map[string]*apiv1.ReportedNode{}
	var job JobID
	for i, change := range []func(){
		func() { f.launch(0, 3, amounts{"CPU": 1}) },
		func() { job = f.submit(1, tasks(4, amounts{"CPU": 1}, Forever)) },
		func() { f.CrashNode(at(2), f.Machines()[0].ID, true) },
		func() { f.Reclaim(at(3), f.Machines()[1].ID) },
		func() { f.Cancel(at(4), job) },
		func() { f.Advance(at(100)) },
	} {
		change()
		changed, removed := f.TakeChanges()
		for _, n := range changed {
			seen[n.GetId()] = n
		}
		for _, id := range removed {
			delete(seen, id)
		}
		want := map[string]*apiv1.ReportedNode{}
		for _, n := range f.Nodes() {
			want[n.GetId()] = n
		}
		if diff := cmp.Diff(want, seen, protocmp.Transform()); diff != "" {
			t.Fatalf("after change %d: %s", i, diff)
		}
	}
	f.want(Counts{Machines: 2})
	if len(seen) != 1 || len(f.Demand().GetDemand()) != 0 {
		t.Errorf("nodes %v, demand %v", seen, f.Demand())
	}
}

func TestRestoreKeepsMachinesAndSpentKeys(t *testing.T) {
	f := newFixture(t)
	req := f.request(2, &apiv1.NodeType{Resources: amounts{"CPU": 1}})
	f.Launch(at(0), req)
	f.Terminate(at(1), "c", []string{f.Machines()[0].ID})
	f.fate.Boot = time.Minute
	f.launch(1, 1, amounts{"CPU": 1})
	data, err := json.Marshal(f.Save())
	if err != nil {
		t.Fatal(err)
	}
	var saved Saved
	if err := json.Unmarshal(data, &saved); err != nil {
		t.Fatal(err)
	}
	before := f.List(at(2), "c")
	if f.World, err = Restore(at(2), Options{}, saved); err != nil {
		t.Fatal(err)
	}
	f.Launch(at(2), req)
	if diff := cmp.Diff(before, f.List(at(2), "c"), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
	f.submit(3, tasks(2, amounts{"CPU": 1}, Forever))
	f.want(Counts{Machines: 2, Running: 1, Waiting: 1})
	f.Advance(at(61))
	f.want(Counts{Machines: 2, Running: 2})
}

func BenchmarkTenThousandNodesAndBack(b *testing.B) {
	for b.Loop() {
		f := newFixture(b)
		var boot time.Duration
		f.World = New(Options{Fate: func(string) Fate { boot += time.Millisecond; return Fate{Boot: boot} }})
		f.submit(0, tasks(80_000, amounts{"CPU": 1, "GPU": 0.5}, time.Minute))
		f.launch(0, 10_000, amounts{"CPU": 8, "GPU": 4})
		f.Advance(at(100))
		for _, m := range f.Machines() {
			f.Drain(at(100), m.NodeID(), false)
			f.Terminate(at(100), "c", []string{m.ID})
		}
		f.want(Counts{})
	}
}
