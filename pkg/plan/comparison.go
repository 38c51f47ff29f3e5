package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// alternative is what the same work would take of another type.
type alternative struct {
	*nodeType
	nodes int64
	cost  float64
}

func (a alternative) String() string {
	return fmt.Sprintf("%d x %s at %s", a.nodes, a.name, perHour(a.cost))
}

// comparison says why a type was chosen, by pricing its commonest load on every other type.
func (l *layout) comparison(t *nodeType, purchases []purchase) string {
	var sample purchase
	var all int64
	for _, p := range purchases {
		if all += p.count; !p.forMinimum && len(p.load) > 0 && p.count > sample.count {
			sample = p
		}
	}
	if sample.count == 0 {
		return "min_workers names this type"
	}
	nodes := pack.RoundUp(sample.count, t.group)
	chosen := alternative{t, nodes, float64(nodes) * t.price}
	next, blocked := l.alternatives(chosen, sample)

	text := "no other type that may be launched holds this work"
	if next.nodeType != nil {
		text = fmt.Sprintf("%v beats the next best, %v%s", chosen, next, tieBreak(chosen, next))
		if nodes < all {
			text = fmt.Sprintf("for the work on %d of these nodes, %s", nodes, text)
		}
	}
	if blocked.nodeType != nil {
		text += fmt.Sprintf("; %v would be preferred, but %s", blocked, l.obstacle(blocked.nodeType, blocked.nodes))
	}
	return text
}

// alternatives returns the best other type that could be launched, and the best that would have won if it could.
func (l *layout) alternatives(chosen alternative, sample purchase) (next, blocked alternative) {
	for _, t := range l.types {
		if t == chosen.nodeType || t.max == 0 {
			continue
		}
		nodes := pack.RoundUp(l.nodesFor(t, sample), t.group)
		if nodes == 0 {
			continue
		}
		other := alternative{t, nodes, float64(nodes) * t.price}
		switch {
		case !other.beats(chosen) && t.availability == 0:
		case other.beats(chosen) && l.obstacle(t, nodes) != "":
			if blocked.nodeType == nil || other.beats(blocked) {
				blocked = other
			}
		case next.nodeType == nil || other.beats(next):
			next = other
		}
	}
	return next, blocked
}

func (a alternative) beats(b alternative) bool {
	if a.spec.GetPriority() != b.spec.GetPriority() {
		return a.spec.GetPriority() > b.spec.GetPriority()
	}
	return a.cost < b.cost && !samePrice(a.cost, b.cost)
}

func samePrice(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(a, b) }

func tieBreak(chosen, next alternative) string {
	switch {
	case chosen.spec.GetPriority() > next.spec.GetPriority():
		return fmt.Sprintf(", on priority (%d against %d)", chosen.spec.GetPriority(), next.spec.GetPriority())
	case chosen.beats(next):
		return ""
	case next.beats(chosen):
		return ", as part of the best plan found for all the work"
	case chosen.availability > next.availability:
		return fmt.Sprintf(", on availability (%.2f against %.2f)", chosen.availability, next.availability)
	case chosen.nodes < next.nodes:
		return ", by needing fewer nodes"
	}
	return ", only by turn: launches are spread over equal types"
}

// nodesFor returns how many nodes of a type the load of a purchase would fill, or 0 if some of it fits on none.
func (l *layout) nodesFor(t *nodeType, p purchase) (nodes int64) {
	var left []want
	for _, step := range p.load {
		if t.node.Fit(&l.shapes[step.Item].Shape, 1) == 0 {
			return 0
		}
		left = append(left, want{l.shapes[step.Item], step.Count * p.count})
	}
	left = largestFirst(merged(left))
	if len(left) == 1 {
		each := t.node.Fit(&left[0].Shape, left[0].count)
		return (left[0].count + each - 1) / each
	}
	taken := make([]int64, len(left))
	for len(left) > 0 {
		node, repeats := t.node.Clone(), int64(math.MaxInt64)
		for i, w := range left {
			if taken[i] = node.Take(&w.Shape, w.count); taken[i] > 0 {
				repeats = min(repeats, w.count/taken[i])
			}
		}
		for i := range left {
			left[i].count -= taken[i] * repeats
		}
		left = slices.DeleteFunc(left, func(w want) bool { return w.count == 0 })
		nodes += repeats
	}
	return nodes
}
