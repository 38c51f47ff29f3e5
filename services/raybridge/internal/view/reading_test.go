package view

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/api/ray"
	core "github.com/tickscale/tickscale/internal/core"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var stateCaptures = []string{"01", "02", "05", "06", "07", "08", "09", "10", "11", "12", "13", "14"}

func TestNodesOfCaptures(t *testing.T) {
	const alive, draining, dead = apiv1.ReportedNode_ALIVE, apiv1.ReportedNode_DRAINING, apiv1.ReportedNode_DEAD
	for _, tc := range []struct {
		name, capture, machine string
		status                 apiv1.ReportedNode_Status
		busy                   bool
		used                   amounts
		gangs                  []string
	}{
		{"an idle worker", "01", "gpu-1", alive, false, nil, nil},
		{"two actors of 0.6 GPU", "02", "gpu-1", alive, true, amounts{"GPU": 1.2}, nil},
		{"bundles count once, whatever runs in them", "05", "gpu-1", alive, true, amounts{"CPU": 2, "GPU": 1.2}, []string{groupID}},
		{"an implicit resource starts from 1", "06", "gpu-1", alive, false, amounts{"node:__internal_implicit_resource_app:d2": 0.5}, nil},
		{"a missing resource is used up", "08", "gpu-1", alive, true, amounts{"CPU": 4}, nil},
		{"a preempted node", "09", "gpu-1", draining, true, amounts{"CPU": 4}, nil},
		{"a drained node", "10", "w1", dead, false, nil, nil},
		{"a node before its first pull is empty and not idle", "11", "w1", alive, true, nil, nil},
		{"the survivor of a group", "13", "w1", alive, true, amounts{"CPU": 2, "GPU": 0.6}, []string{"099e982902125d3054014c2dd7d001000000"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := Translate(capture(t, tc.capture), epoch, nil)
			node := machine(t, r, tc.machine).Reported
			same(t, "the node", &apiv1.ReportedNode{Status: node.GetStatus(), Busy: node.GetBusy(), Used: node.GetUsed(), Gangs: node.GetGangs(), Head: node.GetHead()},
				&apiv1.ReportedNode{Status: tc.status, Busy: tc.busy, Used: tc.used, Gangs: tc.gangs})
			if !machine(t, r, "head-0").Reported.GetHead() {
				t.Error("the head is not marked")
			}
		})
	}
}

func TestWholeNode(t *testing.T) {
	const id = "096a8afdd60338258757d9461cf7cd78f14adc24a34f548bd025e23e"
	r := Translate(capture(t, "05"), epoch, nil)
	same(t, "the node", r.Node(id).Reported, &apiv1.ReportedNode{
		Id: id, MachineId: "gpu-1", Address: "127.0.0.1", NodeType: "gpu", Status: apiv1.ReportedNode_ALIVE, Busy: true, Gangs: []string{groupID},
		Total:  amounts{"CPU": 4, "GPU": 2, "memory": 24473829120, "node:127.0.0.1": 1, "object_store_memory": 1e8},
		Used:   amounts{"CPU": 2, "GPU": 1.2},
		Labels: map[string]string{"ray.io/node-group": "gpu", "ray.io/node-id": id, "zone": "a"},
	})
	same(t, "the head's idle time", machine(t, r, "head-0").Reported.GetIdleSince(), timestamppb.New(epoch.Add(-6015*time.Millisecond)))
	same(t, "the session", r.Session, "session_2026-12-25_09-55-45_915449_7")
}

func TestDemandOfCaptures(t *testing.T) {
	for _, tc := range []struct {
		name, capture string
		want          []string
	}{
		{"nothing", "01", nil},
		{"work aimed at a group buys nothing", "05", nil},
		{"a driver's backlog", "08", []string{"9996x CPU=1"}},
		{"an emptied floor is none", "09", []string{"9996x CPU=1"}},
		{"a group that lost a node", "13", []string{"1x CPU=9", "099e STRICT_SPREAD [1x CPU=1]"}},
		{"every kind", "06", []string{
			"1x CPU=1 GPU=1 accelerator_type=A100=0.001 memory=1e+09", "3x CPU=16", "5x CPU=1 zone=b", "1x CPU=2 zone=z1", "1x CPU=3 zone=z3",
			"1x Z=1 node=__internal_implicit_resource_app=dep=0.5", "1x  zone=zero",
			"388f STRICT_PACK [2x CPU=8]", "9d27 PACK [2x CPU=8]", "c33e STRICT_SPREAD [2x CPU=8]", "e3f9 SPREAD [2x CPU=8]",
			"f857 PACK [1x CPU=1 k=in(x,y), zone=!in(a,c) 1x CPU=1 zone=b]",
			"floor 3x CPU=1", "floor 1x GPU=1", "floor 1x GPU=1 zone=b",
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := Translate(capture(t, tc.capture), epoch, nil)
			got := terseAll(requestsOf(r.Demand))
			for _, gang := range r.Gangs {
				got = append(got, fmt.Sprintf("%.4s %v %v", gang.id, gang.message().GetStrategy(), terseAll(gang.message().GetBundles())))
			}
			for _, floor := range r.MinimumRequests() {
				got = append(got, "floor "+terse(floor))
			}
			same(t, "the demand", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(tc.want)))
			same(t, "set aside", r.SetAside, nil)
		})
	}
}

// reportOf runs a reading through everything that leads to a report.
func reportOf(r *Reading, holdings []Holding, queues Queues) *apiv1.ReportRequest {
	var inventory Inventory
	for _, n := range inventory.Due(r) {
		inventory.Learn(n, holdings, "a test", r.At)
	}
	nodes := inventory.Nodes(r)
	stuckShapes := StuckShapes(r, nodes, queues)
	for _, stuck := range stuckShapes {
		stuck.fillers()
	}
	settled, _ := NewWindow(0).Settle(r)
	return &apiv1.ReportRequest{
		Source: "ray", Framework: &apiv1.Framework{SessionName: r.Session}, Nodes: &apiv1.NodesSection{Nodes: nodes},
		Demand: &apiv1.DemandSection{Demand: Requests(settled.Demand, stuckShapes, func(*StuckShape) string { return "wait" }), Gangs: settled.Gangs, Minimum: r.MinimumRequests()},
	}
}

func wantAccepted(t *testing.T, report *apiv1.ReportRequest) {
	t.Helper()
	if _, err := proto.Marshal(report); err != nil {
		t.Error(err)
	}
	if err := protovalidate.Validate(report); err != nil {
		t.Error(err)
	}
	if err := core.CheckReport(report); err != nil {
		t.Error(err)
	}
}

func TestOrderOfAReplyDoesNotMatter(t *testing.T) {
	for _, number := range stateCaptures {
		state := capture(t, number)
		want := reportOf(Translate(state, epoch, nil), nil, nil)
		slices.Reverse(state.NodeStates)
		slices.Reverse(state.PendingResourceRequests)
		slices.Reverse(state.PendingGangResourceRequests)
		same(t, "capture "+number, reportOf(Translate(state, epoch, nil), nil, nil), want)
	}
}

func TestGroupsKeepTheirOrderOfArrival(t *testing.T) {
	old, young := pendingGroup("b", amounts{"CPU": 1}), pendingGroup("a", amounts{"CPU": 1})
	r := Translate(cluster(young, old), at(1), Translate(cluster(old), at(0), nil))
	same(t, "the order", []string{r.Gangs[0].id, r.Gangs[1].id}, []string{"b", "a"})
}

func TestIdleSinceIsSteady(t *testing.T) {
	idle := func(ms int64) *ray.ClusterResourceState {
		n := raylet("n", amounts{"CPU": 1}, amounts{"CPU": 1})
		n.Status, n.IdleDurationMs = ray.NodeState_IDLE, ms
		return cluster(n)
	}
	first := Translate(idle(5000), at(10), nil)
	jittered := Translate(idle(5970), at(11), first)
	if jittered.Nodes[0] != first.Nodes[0] {
		t.Error("a node that stayed idle has changed")
	}
	usedBetweenPolls := Translate(idle(200), at(12), jittered)
	same(t, "idle since", usedBetweenPolls.Nodes[0].Reported.GetIdleSince().AsTime(), at(11.8))
}

func TestALiveRayletOutranksTheDeadOnItsMachine(t *testing.T) {
	on := func(id, machine string, status ray.NodeState_Status) *ray.NodeState {
		return &ray.NodeState{NodeId: []byte(id), InstanceId: machine, Status: status}
	}
	r := Translate(cluster(on("a", "restarted", ray.NodeState_DEAD), on("b", "restarted", ray.NodeState_IDLE),
		on("d", "gone", ray.NodeState_DEAD), on("c", "gone", ray.NodeState_DEAD), on("e", "", ray.NodeState_DEAD)), epoch, nil)
	if len(r.Nodes) != 2 || r.Node(idOf("b")) == nil || r.Node(idOf("c")) == nil {
		t.Errorf("the nodes are %v", reportOf(r, nil, nil).GetNodes())
	}
}

func TestTheDeathOfARayletWithoutAMachineIDIsReported(t *testing.T) {
	r := Translate(cluster(&ray.NodeState{NodeId: []byte("a"), Status: ray.NodeState_IDLE}), epoch, nil)
	for range 2 {
		r = Translate(cluster(&ray.NodeState{NodeId: []byte("a"), Status: ray.NodeState_DEAD}), epoch, r)
		if len(r.Nodes) != 1 || !r.Nodes[0].dead() {
			t.Fatalf("the nodes are %v", reportOf(r, nil, nil).GetNodes())
		}
	}
}

func TestBadPartsAreSetAsideAlone(t *testing.T) {
	odd := raylet("odd", amounts{"CPU": 2, "GPU": 5000, "disk": math.NaN(), "\xff": 1}, amounts{"CPU": 1})
	odd.Labels = map[string]string{"good": "a", "bad": "\xff"}
	future := raylet("future", amounts{"CPU": 2}, amounts{"CPU": 2})
	future.Status = 9
	unknownOperator := pending(1, amounts{"CPU": 1}, "a")
	unknownOperator.Request.LabelSelectors[0].LabelConstraints[0].Operator = 7
	strangeGroup := pendingGroup("strange", amounts{"CPU": 1})
	strangeGroup.Details = "strange:RING|PENDING"

	r := Translate(cluster(odd, future, raylet("", nil, nil), raylet("future", nil, nil),
		pending(1, amounts{"GPU": 1.5}), pending(1, amounts{"CPU": -1}), unknownOperator, pending(math.MaxInt64, amounts{"CPU": 3}), pending(2, amounts{"CPU": 3}),
		strangeGroup, pendingGroup("half-bad", amounts{"CPU": 1}, amounts{"CPU": math.Inf(1)}), pendingGroup("empty"), pendingGroup("good", amounts{"CPU": 1}),
	), epoch, nil)

	report := reportOf(r, nil, nil)
	wantAccepted(t, report)
	same(t, "the demand", terseAll(report.GetDemand().GetDemand()), []string{"1000000000000x CPU=3"})
	same(t, "the gangs", len(report.GetDemand().GetGangs()), 1)
	same(t, "a node with bad parts", machine(t, r, "odd").Reported, &apiv1.ReportedNode{
		Id: idOf("odd"), MachineId: "odd", Status: apiv1.ReportedNode_ALIVE, Busy: true,
		Total: amounts{"CPU": 2}, Used: amounts{"CPU": 1}, Labels: map[string]string{"good": "a"},
	})
	same(t, "the use of a node in an unknown state", machine(t, r, "future").Reported.GetUsed(), amounts{"CPU": 2})
	for _, part := range []string{`"GPU"`, `"disk"`, `"bad"`, "status 9", "repeated id", "GPU is 1.5", "is -1", "operator 7", "RING", "half-bad"} {
		if !strings.Contains(strings.Join(r.SetAside, "\n"), part) {
			t.Errorf("nothing says %s in %q", part, r.SetAside)
		}
	}
}

func TestFillersAreInvisible(t *testing.T) {
	placed, waiting := FillerID([8]byte{1}, []byte{2, 0, 0, 0}), FillerID([8]byte{2}, []byte{2, 0, 0, 0})
	n := raylet("n", amounts{"GPU": 2, "GPU_group_0_" + placed: 0.4, "GPU_group_" + placed: 0.4}, amounts{"GPU": 0.4})
	n.DynamicLabels = map[string]string{"_PG_" + placed: ""}
	r := Translate(cluster(n, pendingGroup(waiting, amounts{"GPU": 0.4})), epoch, nil)
	same(t, "the report", reportOf(r, nil, nil), reportOf(Translate(cluster(raylet("n", amounts{"GPU": 2}, amounts{"GPU": 0.8})), epoch, nil), nil, nil))
	same(t, "the fillers", r.Fillers, []string{placed, waiting})
}

// Whatever Ray sends, the state-manager must take the report: a refused one would stop all scaling.
func FuzzTranslate(f *testing.F) {
	queues, _ := proto.Marshal(queuesReply(map[string]uint64{"n": 1}, amounts{"GPU": 0.6}))
	for _, number := range stateCaptures {
		state, err := proto.Marshal(capture(f, number))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(state, captured(f, "03"), captured(f, "04"), queues)
	}
	f.Fuzz(func(t *testing.T, stateData, actorData, workerData, queueData []byte) {
		state, actors, workers, usage := &ray.ClusterResourceState{}, &ray.GetAllActorInfoReply{}, &ray.GetNodeStatsReply{}, &ray.GetAllResourceUsageReply{}
		// What was decoded before an error is as good an input as any.
		_, _, _, _ = proto.Unmarshal(stateData, state), proto.Unmarshal(actorData, actors), proto.Unmarshal(workerData, workers), proto.Unmarshal(queueData, usage)
		r := Translate(state, at(1), Translate(state, at(0), nil))
		wantAccepted(t, reportOf(r, WorkerHoldings(workers), QueuesOf(usage)))
		for _, holdings := range ActorHoldings(actors) {
			wantAccepted(t, reportOf(r, holdings, nil))
		}
	})
}

// BenchmarkPoll is the work of one poll, from the reply's bytes to the report's parts. One node in 20 changes each time.
func BenchmarkPoll(b *testing.B) {
	for _, size := range []int{10, 2000, 10000} {
		b.Run(fmt.Sprint(size, " nodes"), func(b *testing.B) {
			replies := [][]byte{largeReply(b, size, 0), largeReply(b, size, 1)}
			var r *Reading
			var inventory Inventory
			window := NewWindow(span)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				state := &ray.ClusterResourceState{}
				if err := proto.Unmarshal(replies[i%2], state); err != nil {
					b.Fatal(err)
				}
				r = Translate(state, at(float64(i)), r)
				settled, _ := window.Settle(r)
				Requests(settled.Demand, StuckShapes(r, inventory.Nodes(r), nil), nil)
				inventory.Due(r)
			}
		})
	}
}

func largeReply(b *testing.B, size, variant int) []byte {
	state, model := &ray.ClusterResourceState{}, capture(b, "02").GetNodeStates()[0]
	for i := range size {
		n := proto.CloneOf(model)
		n.InstanceId = fmt.Sprintf("%028d", i)
		n.NodeId, n.Labels["ray.io/node-id"] = []byte(n.InstanceId), idOf(n.InstanceId)
		if i%20 == 0 {
			n.AvailableResources["CPU"] = float64(variant)
		}
		state.NodeStates = append(state.NodeStates, n)
	}
	for i := range min(size, 100) {
		state.PendingResourceRequests = append(state.PendingResourceRequests, pending(500, amounts{"CPU": float64(1 + i%8), "GPU": float64(i % 2), "memory": float64(i+1) * 1e8}))
	}
	data, err := proto.Marshal(state)
	if err != nil {
		b.Fatal(err)
	}
	return data
}
