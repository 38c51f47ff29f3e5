package arrange

import (
	"strconv"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// MaxPlacements is the most placements that a plan lists.
const MaxPlacements = 1_000_000

// Placements lists where each served request goes, or says that there would be too many rows.
func (o *Outcome) Placements() (rows []*apiv1.Placement, omitted bool) {
	l, byOffering := o.layout, o.Purchases
	var atLeast float64
	for _, purchases := range byOffering {
		for _, p := range purchases {
			atLeast += float64(float64(p.Count) * float64(len(p.Load)))
		}
	}
	if atLeast > MaxPlacements {
		return nil, true
	}
	w := &placer{Outcome: o, next: make([]int, len(l.world.Shapes)), given: make([]int64, len(l.world.Shapes))}
	for i := range l.bins {
		if b := &l.bins[i]; b.host != nil {
			w.place(b.host.GetId(), &b.host.Room, b.load)
		}
	}
	numbers := make([]int64, len(l.world.Types))
	for i, purchases := range byOffering {
		t := l.world.Offerings[i]
		number := &numbers[t.Type.Index]
		for _, p := range purchases {
			for n := int64(0); n < p.Count && len(p.Load) > 0 && len(w.rows) <= MaxPlacements; n++ {
				w.place("new/"+t.Type.Name+"/"+strconv.FormatInt(*number+n, 10), new(newRoom(t, p.First)), p.Load)
			}
			*number += p.Count
		}
	}
	if len(w.rows) > MaxPlacements {
		return nil, true
	}
	return w.rows, false
}

// placer hands the pieces of each shape to its requests, in their order.
type placer struct {
	*Outcome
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
		s := w.layout.world.Shapes[step.Item]
		for left := step.Count; left > 0; {
			a, count := w.turn(s, left)
			left -= count
			node.Trace(&s.Piece, count, func(part, device int, count int64) {
				row := &apiv1.Placement{Node: id, Request: a.Name(), Count: &count}
				if a.Gang.PacksStrictly() {
					row.Request = a.Gang.Requests[part].Name()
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
func (w *placer) turn(s *input.Shape, most int64) (*input.Request, int64) {
	for ; ; w.next[s.Index], w.given[s.Index] = w.next[s.Index]+1, 0 {
		a := s.Requests[w.next[s.Index]]
		due := w.Served(a)
		if a.Gang.PacksStrictly() {
			due = min(due, 1)
		}
		if count := min(most, due-w.given[s.Index]); count > 0 {
			w.given[s.Index] += count
			return a, count
		}
	}
}
