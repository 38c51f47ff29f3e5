package plan_test

import (
	"fmt"
	"math/rand/v2"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

const gib = 1 << 30

type generator struct{ *rand.Rand }

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) chance(percent int) bool { return g.IntN(100) < percent }

type size struct{ types, shapes, nodes, gangs, count int }

func (g generator) nodeType() *apiv1.NodeType {
	cpus := oneOf(g, 4.0, 8, 12, 16, 48, 64)
	t := &apiv1.NodeType{
		Resources: map[string]float64{"CPU": cpus, "memory": cpus * oneOf(g, 2.0, 4, 8) * gib, "GPU": oneOf(g, 0.0, 0, 1, 2, 4, 8)},
		Labels:    map[string]string{"rack": oneOf(g, "x", "y", "z")},
	}
	if g.chance(60) {
		t.PricePerHour = new(plan.Price(t) * (0.7 + 0.6*g.Float64()))
	}
	return t
}

func (g generator) request(most int) *apiv1.Request {
	r := &apiv1.Request{
		Resources: map[string]float64{"CPU": float64(1+g.IntN(12)) / 2, "memory": float64(g.IntN(16)) * gib, "GPU": oneOf(g, 0, 0, 0, 0, 0, 0.15, 0.35, 0.5, 0.6, 1, 2)},
		Count:     new(int64(1 + g.IntN(most))),
	}
	if g.chance(20) {
		r.Selector = map[string]string{"rack": oneOf(g, "x", "!y", "in(y,z)", "!in(x,z)")}
	}
	return r
}

func (g generator) node(s *apiv1.Snapshot, id string) *apiv1.Node {
	name := fmt.Sprint("t", g.IntN(len(s.GetConfig().GetNodeTypes())))
	node, total := &apiv1.Node{Id: id, NodeType: name, State: apiv1.Node_RUNNING}, s.GetConfig().GetNodeTypes()[name].GetResources()
	switch {
	case g.chance(20):
		node.State = apiv1.Node_State(1 + g.IntN(11))
	case g.chance(25):
		node.IdleSeconds = new(float64(g.IntN(600)))
	default:
		node.Used = map[string]float64{"CPU": float64(1 + g.IntN(int(total["CPU"]))), "memory": total["memory"] * float64(g.IntN(9)) / 8}
		layout := &apiv1.Devices{Resource: "GPU"}
		for range int(total["GPU"]) {
			share := oneOf(g, 0, 0.25, 0.5, 1, 1)
			layout.Used, node.Used["GPU"] = append(layout.Used, share), node.Used["GPU"]+share
		}
		node.Devices = []*apiv1.Devices{layout}
	}
	return node
}

// cluster makes a cluster without limits.
func (g generator) cluster(n size) *apiv1.Snapshot {
	s := &apiv1.Snapshot{Tick: 1, Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{}}}
	for i := range n.types {
		s.Config.NodeTypes[fmt.Sprint("t", i)] = g.nodeType()
	}
	for i := range n.nodes {
		s.Nodes = append(s.Nodes, g.node(s, fmt.Sprint("n", i)))
	}
	for range n.shapes {
		s.Demand = append(s.Demand, g.request(n.count))
	}
	for i := range n.gangs {
		bundles := []*apiv1.Request{g.request(3), g.request(3)}[:1+g.IntN(2)]
		s.Gangs = append(s.Gangs, &apiv1.Gang{Id: fmt.Sprint("g", i), Strategy: apiv1.Gang_Strategy(g.IntN(5)), Bundles: bundles})
	}
	return s
}

// smallCluster makes a cluster that may use any limit and control.
func smallCluster(seed uint64) *apiv1.Snapshot {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	n := size{1 + g.IntN(5), g.IntN(5), g.IntN(9), oneOf(g, 0, 0, 1, 3), oneOf(g, 2, 6, 20)}
	s := g.cluster(n)
	s.Availability = map[string]float64{}
	for i := range n.types {
		name := fmt.Sprint("t", i)
		t := s.Config.NodeTypes[name]
		t.MaxWorkers, t.MinWorkers = oneOf(g, nil, nil, new(int64(g.IntN(8)))), oneOf(g, nil, nil, nil, new(int64(g.IntN(3))))
		t.Priority, s.Availability[name] = oneOf[int64](g, 0, 0, 0, 0, 0, 0, 1), oneOf(g, 1, 1, 1, 1, 1, 0.5, 0)
		if n.nodes == 0 && g.chance(50) {
			t.GroupSize = new(int64(2 + g.IntN(3)))
		}
	}
	s.Config.MaxWorkers = oneOf(g, nil, new(int64(100)), new(int64(g.IntN(20))))
	if g.chance(15) {
		s.Config.MaxPricePerHour = new(float64(g.IntN(60)))
	}
	if g.chance(20) {
		s.Minimum = []*apiv1.Request{g.request(20)}
	}
	if g.chance(15) {
		s.Config.Headroom = []*apiv1.Request{g.request(5)}
	}
	for _, node := range s.Nodes {
		node.Protected, node.Unmanaged = g.chance(5), g.chance(5)
		if len(node.Used) > 0 && g.chance(20) {
			node.Gangs = []string{"g0"}
		}
	}
	return s
}
