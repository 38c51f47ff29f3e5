package simworld

import (
	"cmp"
	"maps"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Placement is how the framework chooses nodes for work.
type Placement uint8

const (
	// Tight fills busy nodes first, and finds room for a gang if there is any.
	Tight Placement = iota
	// AsRay follows Ray's defaults, which spread work and place a gang's bundles with no going back.
	AsRay
)

const (
	// lightLoad is the share of a node below which Ray takes it for as good as empty.
	lightLoad = 0.5
	// oneNodeIn is the share of all nodes, the least loaded, among which Ray picks one by chance.
	oneNodeIn = 5
)

// Framework describes the world's framework as its reporter would.
func (w *World) Framework(name string) *apiv1.Framework {
	if w.opts.Placement != AsRay {
		return &apiv1.Framework{Name: name}
	}
	return &apiv1.Framework{Name: name, Placement: apiv1.Framework_GREEDY, ListsAllLabels: true, DetectsSize: true}
}

func withNodeGroup(labels map[string]string, nodeType string) map[string]string {
	all := map[string]string{"ray.io/node-group": nodeType}
	maps.Copy(all, labels)
	return all
}

func (w *World) placeQueueAsRay(q *queue, candidates []*Machine) {
	roomy := slices.DeleteFunc(slices.Clone(candidates), func(m *Machine) bool { return !q.shape.fitsOn(m) })
	slices.SortFunc(roomy, func(a, b *Machine) int { return cmp.Compare(a.rank, b.rank) })
	roomy = slices.Compact(roomy)
	for q.waiting > 0 && len(roomy) > 0 {
		j, pick := q.jobs[0], w.leastLoaded
		if j.service != "" {
			pick = w.nextInTurn
		}
		m := pick(roomy, q.shape)
		// A backlog that dwarfs the cluster fills every node whatever the order, so it goes in large steps.
		count := m.room.fits(q.shape.needs, min(j.waiting, max(1, q.waiting/int64(16*len(roomy)))))
		w.start(j, bundle{q.shape, count}, m, m.room.take(q.shape.needs, count))
		if !q.shape.fitsOn(m) {
			roomy = slices.DeleteFunc(roomy, func(other *Machine) bool { return other == m })
		}
	}
}

// nextInTurn sends replicas round the nodes, as Serve does. The nodes are in the order of their ranks.
func (w *World) nextInTurn(roomy []*Machine, _ *shape) *Machine {
	at, _ := slices.BinarySearchFunc(roomy, w.turn, func(m *Machine, rank uint64) int { return cmp.Compare(m.rank, rank) })
	m := roomy[at%len(roomy)]
	w.turn = m.rank + 1
	return m
}

// leastLoaded picks among the nodes with the least CPU and memory in use. It spares devices that the shape does not need.
func (w *World) leastLoaded(roomy []*Machine, s *shape) *Machine {
	choices := slices.DeleteFunc(slices.Clone(roomy), func(m *Machine) bool { return !s.usesDevices && m.room.hasDevices() })
	if len(choices) == 0 {
		choices = slices.Clone(roomy)
	}
	slices.SortStableFunc(choices, func(a, b *Machine) int { return cmp.Compare(a.room.load(), b.room.load()) })
	return choices[w.dice.IntN(min(len(choices), max(1, len(w.open.all())/oneNodeIn)))]
}

func (r room) load() (load float64) {
	for _, p := range r {
		if (p.name == "CPU" || p.name == "memory") && p.total > 0 {
			load = max(load, float64(p.used)/float64(p.total))
		}
	}
	if load < lightLoad {
		return 0
	}
	return load
}

// placeGangAsRay books room for a whole gang, or none. The largest bundle that is left picks the roomiest node.
func (w *World) placeGangAsRay(j *job) (chosen []run) {
	left, strategy := slices.Clone(j.bundles), j.gang.GetStrategy()
	visits := map[*Machine]int{}
	for len(left) > 0 {
		nodes := slices.DeleteFunc(slices.Clone(w.open.all()), func(m *Machine) bool {
			return !left[0].shape.fitsOn(m) || visits[m] > 0 && strategy != apiv1.Gang_SPREAD
		})
		if len(nodes) == 0 {
			releaseAll(chosen)
			return nil
		}
		m := slices.MinFunc(nodes, func(a, b *Machine) int {
			return cmp.Or(
				cmp.Compare(min(visits[a], 1), min(visits[b], 1)),
				cmp.Compare(b.room.leftBy(left[0].shape), a.room.leftBy(left[0].shape)),
				cmp.Compare(a.rank, b.rank))
		})
		visits[m]++
		for i := range left {
			b := &left[i]
			count := m.room.fits(b.shape.needs, b.count)
			if strategy == apiv1.Gang_SPREAD {
				count = int64(max(0, 1-i))
			}
			if count > 0 && b.shape.fitsOn(m) {
				chosen = append(chosen, run{bundle: bundle{b.shape, count}, node: m, holds: m.room.take(b.shape.needs, count)})
				b.count -= count
			}
		}
		left = slices.DeleteFunc(left, func(b bundle) bool { return b.count == 0 })
		if len(left) > 0 && strategy == apiv1.Gang_STRICT_PACK {
			releaseAll(chosen)
			left, chosen = slices.Clone(j.bundles), nil
		}
	}
	return chosen
}

// leftBy sums, over what a shape needs, the share of the free amount that one piece would leave.
func (r room) leftBy(s *shape) (score float64) {
	for _, n := range s.needs {
		p := r.pool(n.name)
		score += 1 - float64(n.amount)/float64(p.total-p.used)
	}
	return score
}

func releaseAll(booked []run) {
	for _, r := range booked {
		release(r.holds)
	}
}
