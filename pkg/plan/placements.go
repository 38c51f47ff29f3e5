package plan

import (
	"strconv"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// MaxPlacements is the most placements that a plan lists.
const MaxPlacements = 1_000_000

// placements lists where each served request goes, or says that there would be too many rows.
func (l *layout) placements(byType [][]purchase) (rows []*apiv1.Placement, omitted bool) {
	var atLeast float64
	for _, purchases := range byType {
		for _, p := range purchases {
			atLeast += float64(float64(p.count) * float64(len(p.load)))
		}
	}
	if atLeast > MaxPlacements {
		return nil, true
	}
	w := &placer{layout: l, next: make([]int, len(l.shapes)), given: make([]int64, len(l.shapes))}
	for i := range l.bins {
		if b := &l.bins[i]; b.host != nil {
			w.place(b.host.GetId(), &b.host.node, b.load)
		}
	}
	for i, purchases := range byType {
		t := l.types[i]
		var number int64
		for _, p := range purchases {
			for n := int64(0); n < p.count && len(p.load) > 0 && len(w.rows) <= MaxPlacements; n++ {
				w.place("new/"+t.name+"/"+strconv.FormatInt(number+n, 10), &t.node, p.load)
			}
			number += p.count
		}
	}
	if len(w.rows) > MaxPlacements {
		return nil, true
	}
	return w.rows, false
}

// placer hands the pieces of each shape to its requests, in their order.
type placer struct {
	*layout
	rows  []*apiv1.Placement
	next  []int   // by shape, the request whose turn it is
	given []int64 // by shape, what that request has had
}

func (w *placer) place(id string, empty *pack.Node, load pack.Load) {
	if len(load) == 0 {
		return
	}
	node := empty.Clone()
	for _, step := range load {
		s := w.shapes[step.Item]
		for left := step.Count; left > 0; {
			a, count := w.turn(s, left)
			left -= count
			node.Trace(&s.Shape, count, func(part, device int, count int64) {
				row := &apiv1.Placement{Node: id, Request: a.name(), Count: &count}
				if a.gang.packsStrictly() {
					row.Request = a.gang.bundles[part].name()
				}
				if device != pack.NoDevice {
					row.Device = new(int32(device))
				}
				w.rows = append(w.rows, row)
			})
		}
	}
}

// turn returns the request that gets a shape's next pieces, and how many of them.
func (w *placer) turn(s *shape, most int64) (*ask, int64) {
	for ; ; w.next[s.index], w.given[s.index] = w.next[s.index]+1, 0 {
		a := s.asks[w.next[s.index]]
		due := a.served
		if a.gang.packsStrictly() {
			due = min(due, 1)
		}
		if count := min(most, due-w.given[s.index]); count > 0 {
			w.given[s.index] += count
			return a, count
		}
	}
}
