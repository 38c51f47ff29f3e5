package reasons

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/resources"
)

// whyUnlaunchable explains a shape that no type can be launched for.
func (r *Writer) whyUnlaunchable(v *arrange.Verdict) string {
	if v.Finding == arrange.HostsFull {
		return "fits no type that may be launched, and the nodes that could hold it, such as " + v.Host.GetId() +
			", have no room left" + r.doubtNote(v)
	}
	return r.whyInfeasible(v.Shape) + r.doubtNote(v)
}

func (r *Writer) whyInfeasible(s *input.Shape) string {
	var allowed, admitted []*input.Offering
	for _, t := range r.world.Offerings {
		switch {
		case t.Launchable():
			if allowed = append(allowed, t); t.Empty.Admits(&s.Piece) {
				admitted = append(admitted, t)
			}
		case !t.OnSale && len(t.Type.Offerings) == 1 && t.Empty.Fit(&s.Piece, 1) > 0:
			return fmt.Sprintf("fits only %s, which has no offering that passes its filter", t.Name)
		case !t.OnSale:
		case t.GroupSize > 1 && (t.Empty.Fit(&s.Piece, 1) > 0 || t.First != nil && t.First.Fit(&s.Piece, 1) > 0):
			return fmt.Sprintf("fits only %s, whose max_workers of %d is less than a group of %d", t.Type.Name, t.Type.Max, t.GroupSize)
		case t.Empty.Fit(&s.Piece, 1) > 0:
			return fmt.Sprintf("fits only %s, whose max_workers is 0", t.Type.Name)
		}
	}
	needs, selectors := totals(s)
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
			if t.Resources[name] > largest.Resources[name] {
				largest = t
			}
		}
		switch need, has := resources.FormatQuantity(name, needs[name]), largest.Resources[name]; {
		case resources.IsImplicit(name) || resources.FromFloat(has) >= resources.FromFloat(needs[name]):
		case has == 0:
			return fmt.Sprintf("needs %s %s, which no %s has", need, name, which)
		default:
			return fmt.Sprintf("needs %s %s on one node; the largest %s, %s, has %s%s",
				need, name, which, largest.Name, resources.FormatQuantity(name, has), r.observedNote(largest, name))
		}
	}
	return fmt.Sprintf("needs %s on one node, and no one %s holds all of that", resources.Describe(needs), which)
}

func (r *Writer) observedNote(t *input.Offering, resource string) string {
	if configured := t.ID.Resources(r.world.Config)[resource]; configured != t.Resources[resource] {
		return " as its nodes joined, though the config says " + resources.FormatQuantity(resource, configured)
	}
	return ""
}

// totals returns what one piece needs in all, and its selectors.
func totals(s *input.Shape) (needs map[string]float64, selectors []string) {
	requests, needs := s.Requests[:1], map[string]float64{}
	if g := requests[0].Gang; g.PacksStrictly() {
		requests = g.Requests
	}
	for i, a := range requests {
		for name, quantity := range a.GetResources() {
			needs[name] += float64(quantity * float64(s.Parts[i].Count))
		}
		if text := a.Conditions.String(); text != "" && !slices.Contains(selectors, text) {
			selectors = append(selectors, text)
		}
	}
	return needs, selectors
}
