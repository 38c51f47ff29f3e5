package view

import (
	"iter"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// fitter tries a set of shapes on nodes.
type fitter struct {
	space  resources.Space
	shapes []*Shape
	needs  []resources.Need
}

// add must come before room, which knows only the resources that the shapes name.
func (f *fitter) add(s *Shape) {
	f.shapes = append(f.shapes, s)
	f.needs = append(f.needs, f.space.Need(s.amounts))
}

// room without layouts is what Ray's scheduler sees: the sums alone.
func (f *fitter) room(n *Node, used map[string]float64, layouts []*apiv1.Devices) resources.Room {
	return f.space.Room(n.Reported.GetTotal(), used, layouts)
}

func (f *fitter) fits(shape int, n *Node, room *resources.Room) bool {
	return room.Fit(f.needs[shape], 1) > 0 && f.shapes[shape].selector.Matches(n.Reported.GetLabels())
}

// shapes yields the shape of each waiting request and bundle, once.
func (r *Reading) shapes() iter.Seq[*Shape] {
	return func(yield func(*Shape) bool) {
		seen := map[string]bool{}
		each := func(list []Waiting) bool {
			for _, w := range list {
				if !seen[w.Shape.key] && !yield(w.Shape) {
					return false
				}
				seen[w.Shape.key] = true
			}
			return true
		}
		if !each(r.Demand) {
			return
		}
		for _, gang := range r.Gangs {
			if !each(gang.bundles) {
				return
			}
		}
	}
}

// findHolders notes the shapes that some live node could run if it were empty.
func (r *Reading) findHolders(previous *Reading) {
	r.holders = map[string]bool{}
	var f fitter
	for shape := range r.shapes() {
		held, known := previous.holders[shape.key]
		if !known || r.members != previous.members {
			held = false
			f.add(shape)
		}
		r.holders[shape.key] = held
	}
	open := make([]int, len(f.shapes))
	for i := range open {
		open[i] = i
	}
	for _, node := range r.Nodes {
		if len(open) == 0 {
			return
		}
		if node.dead() {
			continue
		}
		room, still := f.room(node, nil, nil), open[:0]
		for _, i := range open {
			if f.fits(i, node, &room) {
				r.holders[f.shapes[i].key] = true
			} else {
				still = append(still, i)
			}
		}
		open = still
	}
}

// couldRun says whether a live node could run the shape if it were empty.
func (r *Reading) couldRun(s *Shape) bool { return r.holders[s.key] }

// couldRunAll says whether that holds for each of the gang's bundles.
func (r *Reading) couldRunAll(g *Gang) bool {
	for _, b := range g.bundles {
		if !r.couldRun(b.Shape) {
			return false
		}
	}
	return true
}
