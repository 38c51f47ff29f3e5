package view

import (
	"testing"

	"github.com/tickscale/tickscale/internal/api/ray"
)

const unknown = -1

func TestWindow(t *testing.T) {
	type poll struct {
		at         float64
		node       bool // a live node could run the shape
		seen, want int64
	}
	for name, polls := range map[string][]poll{
		"work that no live node could run goes through at once": {{0, false, 10, 10}, {0.2, false, 900, 900}, {0.4, false, 0, 0}},
		"an echo of finished tasks never goes through":          {{0, true, 0, 0}, {1, true, 30, 0}, {2.9, true, 30, 0}, {3, true, 0, 0}, {3.2, true, 30, 0}},
		"work that outlasts the window goes through":            {{0, true, 0, 0}, {1, true, 30, 0}, {3, true, 30, 30}},
		"a rise waits and a fall does not":                      {{0, true, 0, 0}, {1, true, 10, 0}, {2, true, 50, 0}, {3, true, 50, 10}, {4, true, 50, 50}, {4.1, true, 7, 7}, {5, true, 9, 7}, {7, true, 9, 9}},
		"a slow poll does not shorten the window":               {{0, true, 0, 0}, {9, true, 30, 0}, {10, true, 30, 0}, {11, true, 30, 30}},
		"a join takes back nothing":                             {{0, false, 0, 0}, {1, false, 12, 12}, {1.5, true, 12, 12}, {2, true, 20, 12}},
		"a new window does not call waiting work none":          {{0, true, 5, unknown}, {1.9, true, 5, unknown}, {2, true, 5, 5}},
		"a new window is sure once nothing waits":               {{0, true, 5, unknown}, {0.5, true, 0, 0}, {1, true, 5, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			window := NewWindow(span)
			var r *Reading
			for _, p := range polls {
				state := cluster(raylet("head", nil, nil), pending(p.seen, amounts{"CPU": 1}))
				if p.node {
					state.NodeStates = append(state.NodeStates, raylet("full", amounts{"CPU": 4}, nil))
				}
				r = Translate(state, at(p.at), r)
				settled, known := window.Settle(r)
				var got int64
				if !known {
					got = unknown
				} else if len(settled.Demand) > 0 {
					got = settled.Demand[0].Count
				}
				if got != p.want || !settled.AsOf.Equal(at(p.at).Add(-span)) {
					t.Errorf("at %v s: %d as of %v, want %d", p.at, got, settled.AsOf, p.want)
				}
			}
		})
	}
}

func TestWhichNodesCouldRunAShape(t *testing.T) {
	node := func(status ray.NodeState_Status, zone string, cpus float64) *ray.NodeState {
		n := raylet("n", amounts{"CPU": cpus}, nil)
		n.Status, n.Labels = status, map[string]string{"zone": zone}
		return n
	}
	var r *Reading // one after another, so that a remembered answer would show
	for _, tc := range []struct {
		name string
		node *ray.NodeState
		want bool
	}{
		{"a full one", node(ray.NodeState_RUNNING, "a", 2), true},
		{"one in another zone", node(ray.NodeState_RUNNING, "b", 2), false},
		{"a draining one", node(ray.NodeState_DRAINING, "a", 2), true},
		{"a small one", node(ray.NodeState_RUNNING, "a", 1), false},
		{"an idle one", node(ray.NodeState_IDLE, "a", 2), true},
		{"a dead one", node(ray.NodeState_DEAD, "a", 2), false},
	} {
		r = Translate(cluster(tc.node, pending(1, amounts{"CPU": 2}, "a")), epoch, r)
		same(t, tc.name, r.couldRun(r.Demand[0].Shape), tc.want)
	}
}

func TestWindowHoldsGroupsThatMayFit(t *testing.T) {
	window := NewWindow(span)
	r := Translate(cluster(), at(0), nil)
	window.Settle(r)
	state := cluster(raylet("n", amounts{"CPU": 4}, nil), pendingGroup("fits", amounts{"CPU": 4}), pendingGroup("large", amounts{"CPU": 4}, amounts{"CPU": 8}))
	for _, p := range []struct {
		at   float64
		want int
	}{{1, 1}, {2.9, 1}, {3, 2}} {
		r = Translate(state, at(p.at), r)
		settled, _ := window.Settle(r)
		if len(settled.Gangs) != p.want || settled.Gangs[p.want-1].GetId() != "large" {
			t.Errorf("at %v s: %v", p.at, settled.Gangs)
		}
	}
}
