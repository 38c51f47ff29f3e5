package pack

import (
	"cmp"
	"slices"
)

// lanes are rough amounts of the four resources that the most items need. They rank pieces and rule some out quickly.
// What else a piece needs is left to the exact fit.
type lanes [4]float64

// lane is one resource of one layer.
type lane struct {
	layer    Layer
	resource int
}

// chooseLanes picks the resources of the lanes, and measures each item in them.
func (s *solver) chooseLanes() {
	type tally struct {
		lane
		items int
	}
	var tallies []tally
	for _, item := range s.Items {
		for _, u := range item.Shape.uses[:min(len(item.Shape.uses), 16)] {
			l := lane{item.Shape.layer, u.Resource}
			at := slices.IndexFunc(tallies, func(t tally) bool { return t.lane == l })
			if at < 0 {
				at, tallies = len(tallies), append(tallies, tally{lane: l})
			}
			tallies[at].items++
		}
	}
	slices.SortStableFunc(tallies, func(a, b tally) int { return cmp.Compare(b.items, a.items) })
	s.lanes = make([]lane, min(len(tallies), len(lanes{})))
	for i := range s.lanes {
		s.lanes[i] = tallies[i].lane
	}
	s.sizes = make([]lanes, len(s.Items))
	for i, item := range s.Items {
		for _, u := range item.Shape.uses {
			if at := slices.Index(s.lanes, lane{item.Shape.layer, u.Resource}); at >= 0 {
				s.sizes[i][at] = u.Amount
			}
		}
	}
}

// endless is the room in a lane that a node does not list: it may be implicit, so only the exact fit can tell.
const endless = 1e30

// freeLanes returns what a node has free, a hair generously, so that rounding never rules out a piece that fits.
func (s *solver) freeLanes(n *Node) lanes {
	free := lanes{endless, endless, endless, endless}
	for at, l := range s.lanes {
		room := &n.Rooms[l.layer]
		for i := range room.Len() {
			if resource, amount := room.At(i); resource == l.resource {
				free[at] = float64(float64(amount)*(1+1e-12)) + 0.5
				break
			}
		}
	}
	return free
}

func (a *lanes) within(b *lanes) bool {
	return a[0] <= b[0] && a[1] <= b[1] && a[2] <= b[2] && a[3] <= b[3]
}

func (a *lanes) dot(b *lanes) float64 {
	return float64(a[0]*b[0]) + float64(a[1]*b[1]) + (float64(a[2]*b[2]) + float64(a[3]*b[3]))
}

func (a *lanes) minus(b *lanes) lanes {
	return lanes{a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]}
}

func (a *lanes) over(b *lanes) lanes {
	return lanes{a[0] / b[0], a[1] / b[1], a[2] / b[2], a[3] / b[3]}
}
