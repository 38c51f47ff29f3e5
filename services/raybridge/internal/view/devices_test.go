package view

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/pkg/resources"
)

// onGPUs returns one holding for each device that has a share.
func onGPUs(shares ...float64) (list []Holding) {
	for device, share := range shares {
		list = append(list, Holding{"GPU", int64(device), resources.FromFloat(share)})
	}
	return list
}

func gpuNode(name string, gpus, free float64) *ray.NodeState {
	return raylet(name, amounts{"GPU": gpus}, amounts{"GPU": free})
}

func queuesReply(byNode map[string]uint64, shape amounts) *ray.GetAllResourceUsageReply {
	batch := &ray.ResourceUsageBatchData{}
	for name, count := range byNode {
		load := &ray.ResourceLoad{ResourceDemands: []*ray.ResourceDemand{{Shape: shape, NumReadyRequestsQueued: count, LabelSelectors: []*ray.LabelSelector{{}}}}}
		batch.Batch = append(batch.Batch, &ray.ResourcesData{NodeId: []byte(name), ResourceLoadByShape: load})
	}
	return &ray.GetAllResourceUsageReply{ResourceUsageData: batch}
}

func TestLayout(t *testing.T) {
	actors := ActorHoldings(load(t, "03", &ray.GetAllActorInfoReply{}))
	workers := WorkerHoldings(load(t, "04", &ray.GetNodeStatsReply{}))
	twoActors, placedGroup := capture(t, "02").GetNodeStates()[0], capture(t, "05").GetNodeStates()[0]
	ofActors := actors[idOf(string(twoActors.GetNodeId()))]
	inBundle := func(name string, devices ...int64) (list []Holding) {
		for _, device := range devices {
			slots := []*ray.ResourceSlot{{Slot: device, Allocation: 0.1}}
			list = appendHoldings(appendHoldings(list, name, slots), "GPU_group_"+groupID, slots)
		}
		return list
	}
	bundled := func(gpus, free, size float64) *ray.NodeState {
		return raylet("n", amounts{"GPU": gpus, "GPU_group_0_" + groupID: size, "GPU_group_" + groupID: size}, amounts{"GPU": free})
	}
	for _, tc := range []struct {
		name     string
		node     *ray.NodeState
		holdings []Holding
		want     []float64
		exact    bool
	}{
		{"the actor table", twoActors, ofActors, []float64{0.6, 0.6}, true},
		{"a raylet knows of tasks too", gpuNode("n", 2, 0.55), workers, []float64{0.85, 0.6}, true},
		{"an unseen task is packed tightly", gpuNode("n", 2, 0.55), ofActors, []float64{0.85, 0.6}, false},
		{"with nothing known the layout is Ray's own view", twoActors, nil, []float64{1, 0.2}, false},
		{"more is held than the sum allows", twoActors, workers, nil, false},
		{"a device that the node lacks", twoActors, onGPUs(0, 0, 0.6), nil, false},
		{"a device held twice", twoActors, append(onGPUs(0.6), onGPUs(0.6)...), nil, false},
		{"empty bundles", placedGroup, nil, []float64{0.6, 0.6}, true},
		{"a bundle is where its workers are, at its full size", bundled(2, 1.1, 0.6), append(onGPUs(0.3), inBundle("GPU_group_0_"+groupID, 1, 1)...), []float64{0.3, 0.6}, true},
		{"an empty bundle goes to the fullest device that holds it", bundled(3, 1.6, 0.4), onGPUs(0.3, 0.7), []float64{0.7, 0.7, 0}, true},
		{"a bundle of whole devices, partly in use", bundled(4, 1.5, 2), append(onGPUs(0.5), inBundle("GPU_group_0_"+groupID, 3)...), []float64{0.5, 1, 0, 1}, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			layout, exact := layoutOf(Translate(cluster(tc.node), epoch, nil).Nodes[0], "GPU", tc.holdings)
			same(t, "the layout", layout.GetUsed(), tc.want)
			same(t, "exact", exact, tc.exact)
		})
	}
}

func dueNames(inv *Inventory, r *Reading) (names []string) {
	inv.Nodes(r)
	for _, n := range inv.Due(r) {
		names = append(names, n.name())
	}
	return names
}

func TestInventoryAsksOnlyWhereFractionsMatter(t *testing.T) {
	nodes := []any{gpuNode("empty", 2, 2), gpuNode("full", 2, 0), gpuNode("single", 1, 0.4), gpuNode("fraction", 2, 0.8), gpuNode("whole", 2, 1)}
	var inv Inventory
	r := Translate(cluster(nodes...), at(0), nil)
	same(t, "with no demand", dueNames(&inv, r), []string{"fraction"})
	inv.Learn(machine(t, r, "fraction"), onGPUs(0.6, 0.6), "a test", r.At)

	r = Translate(cluster(nodes...), at(600), r)
	same(t, "while nothing changes", dueNames(&inv, r), nil)
	if before := inv.Nodes(r); !slices.Equal(before, inv.Nodes(Translate(cluster(nodes...), at(601), r))) {
		t.Error("unchanged nodes are new messages")
	}

	nodes[3] = gpuNode("fraction", 2, 0.5)
	r = Translate(cluster(append(nodes, pending(1, amounts{"GPU": 1}))...), at(602), r)
	same(t, "once a sum has changed, and work would fit two halves", dueNames(&inv, r), []string{"whole", "fraction"})
}

func TestInventoryTellsOfLastingDisagreementOnly(t *testing.T) {
	var inv Inventory
	var r *Reading
	asked := 0
	poll := func(second int, holdings []Holding) {
		r = Translate(cluster(gpuNode("n", 2, 0.8)), at(float64(second)), r)
		for _, n := range inv.Due(r) {
			inv.Learn(n, holdings, "the actor table", r.At)
			asked++
		}
		inv.Nodes(r)
	}
	for second := range 120 {
		poll(second, onGPUs(0.6))
		if second == 2 {
			same(t, "early doubts", inv.Doubts(2*span), nil)
		}
	}
	same(t, "doubts", inv.Doubts(2*span), []string{"the devices in use on node n do not add up by the actor table"})
	if asked > 24 {
		t.Errorf("asked %d times in two minutes", asked)
	}
	poll(200, onGPUs(0.6, 0.6))
	same(t, "doubts once it adds up", inv.Doubts(2*span), nil)
}

// readStuck reads a state in which every node with a fraction in use has 0.6 on each GPU.
func readStuck(state *ray.ClusterResourceState, now time.Time, queues Queues) (*Reading, []*StuckShape) {
	r := Translate(state, now, nil)
	var inv Inventory
	for _, n := range inv.Due(r) {
		inv.Learn(n, onGPUs(slices.Repeat([]float64{0.6}, int(n.used("GPU")/6000))...), "a test", now)
	}
	return r, StuckShapes(r, inv.Nodes(r), queues)
}

func TestStuckRequests(t *testing.T) {
	a, b, fraction := gpuNode("a", 2, 0.8), gpuNode("b", 2, 0.8), amounts{"GPU": 0.6}
	draining := gpuNode("a", 2, 0.8)
	draining.Status = ray.NodeState_DRAINING
	for _, tc := range []struct {
		name   string
		state  *ray.ClusterResourceState
		queued map[string]uint64
		want   []string
	}{
		{"the sum fits and no device does", cluster(a, pending(1, fraction)), nil, []string{`1x GPU=0.6 stuck on "a"`}},
		{"a new node does not help", cluster(a, gpuNode("new", 2, 2), pending(1, fraction)), nil, []string{`1x GPU=0.6 stuck on "a"`}},
		{"a whole GPU on leftovers", cluster(gpuNode("a", 4, 1.6), pending(1, amounts{"GPU": 1})), nil, []string{`1x GPU=1 stuck on "a"`}},
		{"the queues name the node", cluster(a, b, pending(1, fraction)), map[string]uint64{"b": 1}, []string{`1x GPU=0.6 stuck on "b"`}},
		{"a backlog follows the longest queue", cluster(a, b, pending(50, fraction)), map[string]uint64{"a": 3, "b": 7}, []string{`47x GPU=0.6 stuck on "b"`, `3x GPU=0.6 stuck on "a"`}},
		{"a device has room", cluster(a, pending(1, amounts{"GPU": 0.4})), nil, []string{"1x GPU=0.4"}},
		{"the sum does not fit", cluster(a, pending(1, amounts{"GPU": 0.9})), nil, []string{"1x GPU=0.9"}},
		{"another resource does not fit", cluster(a, pending(1, amounts{"GPU": 0.6, "CPU": 1})), nil, []string{"1x CPU=1 GPU=0.6"}},
		{"the selector does not match", cluster(a, pending(1, fraction, "b")), nil, []string{"1x GPU=0.6 zone=b"}},
		{"a draining node holds nothing", cluster(draining, pending(1, fraction)), nil, []string{"1x GPU=0.6"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r, stuckShapes := readStuck(tc.state, epoch, QueuesOf(queuesReply(tc.queued, fraction)))
			same(t, "the demand", terseAll(Requests(r.Demand, stuckShapes, func(*StuckShape) string { return "a remedy" })), tc.want)
		})
	}
	for _, number := range []string{"02", "12", "14"} {
		if _, stuckShapes := readStuck(capture(t, number), epoch, nil); len(stuckShapes) != 1 {
			t.Errorf("capture %s has %d stuck shapes", number, len(stuckShapes))
		}
	}
}

func TestLeftovers(t *testing.T) {
	for _, tc := range []struct {
		used []float64
		need float64
		want []float64
	}{
		{[]float64{0.6, 0.6}, 0.6, []float64{0.4}},
		{[]float64{0.9, 0.6, 0.5, 0.6}, 0.6, []float64{0.5, 0.4}},
		{[]float64{0, 0.5, 0.5}, 2, []float64{0.5}},
		{[]float64{0.6, 0.6}, 0, nil},
	} {
		same(t, fmt.Sprint(tc.need, " on ", tc.used), leftovers(tc.used, resources.FromFloat(tc.need)), tc.want)
	}
}

// pushes polls each second for a minute, and returns when pushes began and the last remedy.
func pushes(u *Unsticker, stateAt func(second int) *ray.ClusterResourceState) (seconds []int, remedy string) {
	for second := range 60 {
		r, stuckShapes := readStuck(stateAt(second), at(float64(second)), nil)
		u.Done(r.At)
		u.Observe(r, stuckShapes)
		if len(u.Next(stuckShapes, r.At)) > 0 {
			seconds = append(seconds, second)
		}
		if remedy = ""; len(stuckShapes) > 0 {
			remedy = u.Remedy(stuckShapes[0])
		}
	}
	return seconds, remedy
}

func TestUnsticker(t *testing.T) {
	full, waiting := gpuNode("full", 2, 0.8), pending(20, amounts{"GPU": 0.6})

	t.Run("no push while the work has nowhere to go", func(t *testing.T) {
		seconds, remedy := pushes(NewUnsticker(span), func(int) *ray.ClusterResourceState { return cluster(full, waiting) })
		same(t, "pushes", seconds, nil)
		same(t, "the remedy", remedy, "")
	})
	t.Run("it gives up, and buys no node again until the work is gone", func(t *testing.T) {
		u := NewUnsticker(span)
		seconds, remedy := pushes(u, func(second int) *ray.ClusterResourceState {
			if second < 5 || second > 30 {
				return cluster(full, waiting)
			}
			return cluster(full, gpuNode("new", 2, 2), waiting)
		})
		same(t, "pushes", seconds, []int{7, 10, 13})
		if remedy == "" || len(u.GivenUp()) != 1 {
			t.Errorf("the remedy is %q, and given up are %q", remedy, u.GivenUp())
		}
		u.Observe(readStuck(cluster(full), at(61), nil))
		same(t, "given up", u.GivenUp(), nil)
	})
	t.Run("pushes that move work do not count", func(t *testing.T) {
		seconds, remedy := pushes(NewUnsticker(span), func(second int) *ray.ClusterResourceState {
			return cluster(full, gpuNode("new", 64, 64-0.6*float64(second/3)), waiting)
		})
		if len(seconds) <= MaxAttempts || remedy != "" {
			t.Errorf("pushed at %v, and the remedy is %q", seconds, remedy)
		}
	})
	t.Run("every node that could trap the work is filled", func(t *testing.T) {
		_, stuckShapes := readStuck(cluster(gpuNode("a", 2, 0.8), gpuNode("b", 3, 1.2), gpuNode("new", 2, 2), waiting), epoch, nil)
		same(t, "the fillers", stuckShapes[0].fillers(), []Filler{{idOf("a"), "GPU", []float64{0.4}}, {idOf("b"), "GPU", []float64{0.4, 0.4}}})
	})
}
