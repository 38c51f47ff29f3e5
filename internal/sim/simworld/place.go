package simworld

import (
	"cmp"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// gangSearchSteps bounds how often the search for one gang's nodes takes a choice back.
const gangSearchSteps = 2000

// placeWaiting starts all that there is room for: gangs first, then work that needs devices, then the oldest.
func (w *World) placeWaiting() {
	loosened := w.loosened
	w.loosened = nil
	for _, j := range slices.Clone(w.gangs) {
		if !j.tried || j.couldUse(loosened) {
			w.placeGang(j)
		}
	}
	var mayFit []*queue
	for _, q := range w.queues {
		if !q.tried || slices.ContainsFunc(loosened, q.shape.fitsOn) {
			mayFit = append(mayFit, q)
		}
	}
	slices.SortFunc(mayFit, func(a, b *queue) int {
		return cmp.Or(trueFirst(a.shape.usesDevices, b.shape.usesDevices), cmp.Compare(a.jobs[0].id, b.jobs[0].id))
	})
	for _, q := range mayFit {
		candidates := loosened
		if !q.tried {
			candidates = w.open.all()
		}
		q.tried = true
		if w.opts.Placement == AsRay {
			w.placeQueueAsRay(q, candidates)
		} else {
			w.placeQueue(q, candidates)
		}
	}
}

func (w *World) placeQueue(q *queue, candidates []*Machine) {
	for _, m := range preferred(candidates, q.shape) {
		for q.waiting > 0 {
			j := q.jobs[0]
			count := m.room.fits(q.shape.needs, j.waiting)
			if count == 0 {
				break
			}
			w.start(j, bundle{q.shape, count}, m, m.room.take(q.shape.needs, count))
		}
		if q.waiting == 0 {
			return
		}
	}
}

// preferred returns the nodes with room for a shape. It spares devices that the shape does not need, then idle nodes.
func preferred(nodes []*Machine, s *shape) []*Machine {
	var ranks [4][]*Machine
	for _, m := range nodes {
		if !s.fitsOn(m) {
			continue
		}
		rank := 0
		if !s.usesDevices && m.room.hasDevices() {
			rank = 2
		}
		if !m.Busy() {
			rank++
		}
		ranks[rank] = append(ranks[rank], m)
	}
	return slices.Concat(ranks[:]...)
}

func (j *job) couldUse(nodes []*Machine) bool {
	return slices.ContainsFunc(j.bundles, func(b bundle) bool { return slices.ContainsFunc(nodes, b.shape.fitsOn) })
}

func (w *World) placeGang(j *job) {
	j.tried = true
	if w.opts.Placement == AsRay && j.gang.GetStrategy() != apiv1.Gang_STRICT_SPREAD {
		for _, c := range w.placeGangAsRay(j) {
			w.start(j, c.bundle, c.node, c.holds)
		}
		return
	}
	search := gangSearch{bundles: j.bundles, spread: j.gang.GetStrategy() == apiv1.Gang_STRICT_SPREAD}
	if j.gang.GetStrategy() == apiv1.Gang_STRICT_PACK {
		for _, m := range preferred(w.open.all(), j.bundles[0].shape) {
			if search.run([]*Machine{m}) {
				break
			}
		}
	} else {
		search.run(w.open.all())
	}
	for _, c := range search.chosen {
		w.start(j, c.bundle, c.node, c.holds)
	}
}

// gangSearch finds room for all of a gang's bundles, depth first. It books room as it goes, and leaves none booked if it fails.
type gangSearch struct {
	bundles []bundle
	spread  bool

	candidates [][]*Machine // for each bundle
	taken      map[*Machine]bool
	chosen     []run
	steps      int
}

func (g *gangSearch) run(nodes []*Machine) bool {
	g.candidates, g.taken, g.steps = nil, map[*Machine]bool{}, gangSearchSteps
	for _, b := range g.bundles {
		candidates := preferred(nodes, b.shape)
		var room int64
		for _, m := range candidates {
			room += g.most(m, b.shape, b.count)
		}
		if room < b.count {
			return false
		}
		g.candidates = append(g.candidates, candidates)
	}
	return g.place(0, g.bundles[0].count, 0)
}

// place finds room for what is left of bundle i on its candidates from the given one on, and for all later bundles.
func (g *gangSearch) place(i int, left int64, from int) bool {
	if left == 0 {
		return i+1 == len(g.bundles) || g.place(i+1, g.bundles[i+1].count, 0)
	}
	s := g.bundles[i].shape
	for n := from; n < len(g.candidates[i]); n++ {
		m := g.candidates[i][n]
		for count := g.most(m, s, left); count > 0; count-- {
			holds := m.room.take(s.needs, count)
			g.chosen = append(g.chosen, run{bundle: bundle{s, count}, node: m, holds: holds})
			g.taken[m] = true
			if g.place(i, left-count, n+1) {
				return true
			}
			release(holds)
			g.chosen = g.chosen[:len(g.chosen)-1]
			delete(g.taken, m)
			if g.steps--; g.steps <= 0 {
				return false
			}
		}
	}
	return false
}

func (g *gangSearch) most(m *Machine, s *shape, limit int64) int64 {
	if !g.spread {
		return m.room.fits(s.needs, limit)
	}
	if g.taken[m] {
		return 0
	}
	return m.room.fits(s.needs, 1)
}
