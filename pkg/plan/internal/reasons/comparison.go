package reasons

import (
	"fmt"
	"math"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// alternative is what the same work would take of another type.
type alternative struct {
	*input.Type
	nodes int64
	cost  float64
}

func (a alternative) String() string {
	return fmt.Sprintf("%d x %s at %s", a.nodes, a.Name, perHour(a.cost))
}

// comparison says why a type was chosen, by pricing its commonest load on every other type.
func (r *Writer) comparison(t *input.Type, purchases []arrange.Purchase) string {
	var sample arrange.Purchase
	var all int64
	for _, p := range purchases {
		if all += p.Count; !p.ForMinWorkers && len(p.Load) > 0 && p.Count > sample.Count {
			sample = p
		}
	}
	if purchases[0].Probe != nil {
		return "it is the most favoured of the types that might"
	}
	if sample.Count == 0 {
		return "min_workers names this type"
	}
	nodes := pack.RoundUp(sample.Count, t.GroupSize)
	chosen := alternative{t, nodes, float64(nodes) * t.Price}
	next, blocked := r.alternatives(chosen, sample)

	text := "no other type that may be launched holds this work"
	if next.Type != nil {
		text = fmt.Sprintf("%v beats the next best, %v%s", chosen, next, tieBreak(chosen, next))
		if nodes < all {
			text = fmt.Sprintf("for the work on %d of these nodes, %s", nodes, text)
		}
	}
	if blocked.Type != nil {
		text += fmt.Sprintf("; %v would be preferred, but %s", blocked, r.obstacle(blocked.Type, blocked.nodes))
	}
	return text
}

// alternatives returns the best other type that could be launched, and the best that would have won if it could.
func (r *Writer) alternatives(chosen alternative, sample arrange.Purchase) (next, blocked alternative) {
	for _, t := range r.world.Types {
		if t == chosen.Type || t.Max == 0 {
			continue
		}
		nodes := pack.RoundUp(r.nodesFor(t, sample), t.GroupSize)
		if nodes == 0 {
			continue
		}
		other := alternative{t, nodes, float64(nodes) * t.Price}
		switch {
		case !other.beats(chosen) && t.Availability == 0:
		case other.beats(chosen) && r.obstacle(t, nodes) != "":
			if blocked.Type == nil || other.beats(blocked) {
				blocked = other
			}
		case next.Type == nil || other.beats(next):
			next = other
		}
	}
	return next, blocked
}

func (a alternative) beats(b alternative) bool {
	if a.Spec.GetPriority() != b.Spec.GetPriority() {
		return a.Spec.GetPriority() > b.Spec.GetPriority()
	}
	return a.cost < b.cost && !samePrice(a.cost, b.cost)
}

func samePrice(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(a, b) }

func tieBreak(chosen, next alternative) string {
	switch {
	case chosen.Spec.GetPriority() > next.Spec.GetPriority():
		return fmt.Sprintf(", on priority (%d against %d)", chosen.Spec.GetPriority(), next.Spec.GetPriority())
	case chosen.beats(next):
		return ""
	case next.beats(chosen):
		return ", as part of the best plan found for all the work"
	case chosen.Availability > next.Availability:
		return fmt.Sprintf(", on availability (%.2f against %.2f)", chosen.Availability, next.Availability)
	case chosen.nodes < next.nodes:
		return ", by needing fewer nodes"
	}
	return ", only by turn: launches are spread over equal types"
}

// nodesFor returns how many nodes of a type the load of a purchase would fill, or 0 if some of it fits on none.
func (r *Writer) nodesFor(t *input.Type, p arrange.Purchase) (nodes int64) {
	var left []input.Pieces
	for _, step := range p.Load {
		if t.Empty.Fit(&r.world.Shapes[step.Item].Piece, 1) == 0 {
			return 0
		}
		left = append(left, r.world.Shapes[step.Item].Times(step.Count*p.Count))
	}
	left = input.LargestFirst(input.Merged(left))
	if len(left) == 1 {
		each := t.Empty.Fit(&left[0].Piece, left[0].Count)
		return (left[0].Count + each - 1) / each
	}
	taken := make([]int64, len(left))
	for len(left) > 0 {
		node, repeats := t.Empty.Clone(), int64(math.MaxInt64)
		for i, w := range left {
			if taken[i] = node.Take(&w.Piece, w.Count); taken[i] > 0 {
				repeats = min(repeats, w.Count/taken[i])
			}
		}
		for i := range left {
			left[i].Count -= taken[i] * repeats
		}
		left = slices.DeleteFunc(left, func(w input.Pieces) bool { return w.Count == 0 })
		nodes += repeats
	}
	return nodes
}
