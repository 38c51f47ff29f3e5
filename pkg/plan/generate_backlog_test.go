package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// These generators make backlogs as real jobs do: each computes its memory, and so has a shape of its own.

func seeded(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 16))} }

func (g generator) memory(leastGiB, mostGiB float64) float64 {
	return float64(int64((leastGiB + (mostGiB-leastGiB)*g.Float64()) * gib))
}

func machine(cpus, memoryGiB, gpus, price float64) *apiv1.NodeType {
	return &apiv1.NodeType{
		Resources: map[string]float64{"CPU": cpus, "memory": memoryGiB * gib, "GPU": gpus}, PricePerHour: &price,
	}
}

// catalogue has 348 types: 58 sizes in three zones, on demand and as spot, whose price varies by zone.
func (g generator) catalogue() *apiv1.Snapshot {
	var sizes []*apiv1.NodeType
	for _, family := range [][2]float64{{2, .0425}, {4, .048}, {8, .063}, {2, .039}, {4, .043}, {16, .104}} {
		for _, cpus := range []float64{2, 4, 8, 16, 32, 48, 64, 96} {
			sizes = append(sizes, machine(cpus, cpus*family[0], 0, cpus*family[1]))
		}
	}
	for _, size := range [][3]float64{{4, 1, 1}, {8, 1, 1.2}, {16, 1, 1.6}, {48, 4, 5.7}, {96, 8, 12}} {
		sizes = append(sizes, machine(size[0], 4*size[0], size[1], size[2]), machine(size[0], 8*size[0], size[1], 1.2*size[2]))
	}
	types := map[string]*apiv1.NodeType{}
	for i, size := range sizes {
		for _, zone := range []string{"a", "b", "c"} {
			for j, share := range []float64{1, 0.3 + 0.3*g.Float64()} {
				market := []string{"on-demand", "spot"}[j]
				types[fmt.Sprint("s", i, "-", zone, "-", market)] = &apiv1.NodeType{
					Resources: size.GetResources(), PricePerHour: new(share * size.GetPricePerHour()),
					Labels: map[string]string{"zone": zone, "market": market},
				}
			}
		}
	}
	return &apiv1.Snapshot{Config: &apiv1.Config{NodeTypes: types}}
}

func (g generator) job(most int) *apiv1.Request {
	cpus := oneOf(g, 0.5, 1, 1, 2, 3, 4, 6, 8)
	r := &apiv1.Request{
		Resources: map[string]float64{"CPU": cpus, "memory": g.memory(cpus, 8*cpus)}, Count: new(int64(1 + g.IntN(most))),
	}
	if g.chance(15) {
		r.Resources["GPU"] = oneOf(g, 0.25, 0.5, 1, 1, 2)
	}
	if g.chance(20) {
		r.Selector = oneOf(g, map[string]string{"zone": oneOf(g, "a", "b", "!c")}, map[string]string{"market": "on-demand"})
	}
	return r
}

func jobsOnACatalogue(seed uint64, shapes int) *apiv1.Snapshot {
	g := seeded(seed)
	s := g.catalogue()
	for range shapes {
		s.Demand = append(s.Demand, g.job(20))
	}
	return s
}

// tasksBehindFewSlots has twice the slots that the large type needs, which is a little dearer for its size.
func tasksBehindFewSlots(tasks int) *apiv1.Snapshot {
	g := seeded(1)
	s := &apiv1.Snapshot{Config: &apiv1.Config{
		MaxWorkers: new(int64(tasks / 15)),
		NodeTypes:  map[string]*apiv1.NodeType{"small": machine(8, 32, 0, 0.38), "large": machine(64, 256, 0, 3.10)},
	}}
	for range tasks {
		s.Demand = append(s.Demand, &apiv1.Request{Resources: map[string]float64{"CPU": 2, "memory": g.memory(4, 8)}})
	}
	return s
}

// gangsBehindFewSlots has twice the slots that the catalogue's largest type needs.
func gangsBehindFewSlots(gangs int) *apiv1.Snapshot {
	g := seeded(2)
	s, cpus := g.catalogue(), 0.0
	for i := range gangs {
		bundles := make([]*apiv1.Request, 2+g.IntN(3))
		for j := range bundles {
			need := map[string]float64{"CPU": oneOf(g, 1.0, 2, 4), "memory": g.memory(2, 16)}
			bundles[j], cpus = &apiv1.Request{Resources: need}, cpus+need["CPU"]
		}
		strategy := oneOf(g, apiv1.Gang_PACK, apiv1.Gang_SPREAD, apiv1.Gang_STRICT_PACK, apiv1.Gang_STRICT_SPREAD)
		s.Gangs = append(s.Gangs, &apiv1.Gang{Id: fmt.Sprint("g", i), Strategy: strategy, Bundles: bundles})
	}
	s.Config.MaxWorkers = new(2 * (1 + int64(cpus/96)))
	return s
}

// fullCluster is at its max_workers, with each node used differently, and two waiting shapes for each.
func fullCluster(nodes int) *apiv1.Snapshot {
	g := seeded(3)
	s := &apiv1.Snapshot{Config: &apiv1.Config{
		MaxWorkers: new(int64(nodes)), NodeTypes: map[string]*apiv1.NodeType{"a": machine(32, 128, 0, 1.5)},
	}}
	for i := range nodes {
		used := map[string]float64{"CPU": float64(20 + g.IntN(13)), "memory": g.memory(90, 128)}
		s.Nodes = append(s.Nodes, &apiv1.Node{Id: fmt.Sprint("n", i), NodeType: "a", Used: used})
		for range 2 {
			need := map[string]float64{"CPU": float64(1 + g.IntN(8)), "memory": g.memory(2, 32)}
			s.Demand = append(s.Demand, &apiv1.Request{Resources: need})
		}
	}
	return s
}

// growingCluster is the same with no limit.
func growingCluster(nodes int) *apiv1.Snapshot {
	s := fullCluster(nodes)
	s.Config.MaxWorkers = nil
	return s
}

// pinnedByLabel has one task for each node, which about half of them have no room for.
func pinnedByLabel(nodes int) *apiv1.Snapshot {
	s := growingCluster(nodes)
	s.Demand = slices.Clip(s.Demand[:nodes])
	for i, node := range s.Nodes {
		node.Labels = map[string]string{"ray.io/node-id": node.GetId()}
		s.Demand[i].Selector = node.GetLabels()
	}
	return s
}

// pinnedByResource pins them in Ray's older way, by a resource that is named after the node.
func pinnedByResource(nodes int) *apiv1.Snapshot {
	s := growingCluster(nodes)
	s.Demand = slices.Clip(s.Demand[:nodes])
	for i, node := range s.Nodes {
		node.Total = map[string]float64{"CPU": 32, "memory": 128 * gib, "node:" + node.GetId(): 1}
		s.Demand[i].Resources["node:"+node.GetId()] = 0.001
	}
	return s
}

// fullClusterWithGangs adds a gang of its own shape for every other node.
func fullClusterWithGangs(nodes int) *apiv1.Snapshot {
	s := fullCluster(nodes)
	s.Gangs = gangsBehindFewSlots(nodes / 2).GetGangs()
	return s
}
