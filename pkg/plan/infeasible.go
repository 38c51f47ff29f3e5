package plan

import (
	"fmt"
	"maps"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
	"github.com/tickscale/tickscale/pkg/resources"
)

// judgeUnlaunchable explains a shape that no type can be launched for.
func (l *layout) judgeUnlaunchable(s *shape) verdict {
	for _, h := range l.rooms {
		if !h.node.Admits(&s.Shape) || h.kind != nil && h.kind.max > 0 && len(h.GetTotal())+len(h.GetLabels()) == 0 {
			continue
		}
		if empty := l.emptied(h); empty.Fit(&s.Shape, 1) > 0 {
			return verdict{cause: apiv1.Unmet_LIMIT, reason: fmt.Sprintf(
				"fits no type that may be launched, and the nodes that could hold it, such as %s, have no room left", h.GetId())}
		}
	}
	return verdict{cause: apiv1.Unmet_INFEASIBLE, reason: l.whyInfeasible(s)}
}

// emptied returns a host's room if nothing ran on it.
func (l *layout) emptied(h *host) *pack.Node {
	if h.emptied == nil {
		node := l.emptyNode(h.total(), h.node.Passes)
		h.emptied = &node
	}
	return h.emptied
}

func (l *layout) whyInfeasible(s *shape) string {
	var allowed, admitted []*nodeType
	for _, t := range l.types {
		switch {
		case t.max >= t.group:
			if allowed = append(allowed, t); t.node.Admits(&s.Shape) {
				admitted = append(admitted, t)
			}
		case t.node.Fit(&s.Shape, 1) > 0 && t.group > 1:
			return fmt.Sprintf("fits only %s, whose max_workers of %d is less than a group of %d", t.name, t.max, t.group)
		case t.node.Fit(&s.Shape, 1) > 0:
			return fmt.Sprintf("fits only %s, whose max_workers is 0", t.name)
		}
	}
	needs, selectors := s.totals()
	switch {
	case len(allowed) == 0:
		return "needs a worker, and the config has no node type with a max_workers above 0"
	case len(admitted) == 0:
		return "needs the labels " + listed(selectors) + ", which no node type has"
	}
	which := "type"
	if len(admitted) < len(allowed) {
		which = "type with " + listed(selectors)
	}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		largest := admitted[0]
		for _, t := range admitted {
			if t.resources[name] > largest.resources[name] {
				largest = t
			}
		}
		switch need, has := resources.FormatQuantity(name, needs[name]), largest.resources[name]; {
		case resources.IsImplicit(name) || resources.FromFloat(has) >= resources.FromFloat(needs[name]):
		case has == 0:
			return fmt.Sprintf("needs %s %s, which no %s has", need, name, which)
		default:
			return fmt.Sprintf("needs %s %s on one node; the largest %s, %s, has %s%s",
				need, name, which, largest.name, resources.FormatQuantity(name, has), observedNote(largest, name))
		}
	}
	return fmt.Sprintf("needs %s on one node, and no one %s holds all of that", resources.Describe(needs), which)
}

func observedNote(t *nodeType, resource string) string {
	if configured := t.spec.GetResources()[resource]; configured != t.resources[resource] {
		return " as its nodes joined, though the config says " + resources.FormatQuantity(resource, configured)
	}
	return ""
}

// totals returns what one piece needs in all, and its selectors.
func (s *shape) totals() (needs map[string]float64, selectors []string) {
	asks, needs := s.asks[:1], map[string]float64{}
	if g := asks[0].gang; g.packsStrictly() {
		asks = g.bundles
	}
	for i, a := range asks {
		for name, quantity := range a.GetResources() {
			needs[name] += float64(quantity * float64(s.needs[i].Count))
		}
		if text := a.selector.String(); text != "" && !slices.Contains(selectors, text) {
			selectors = append(selectors, text)
		}
	}
	return needs, selectors
}
