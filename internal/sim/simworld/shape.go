package simworld

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// shape is what one piece of work asks of a node.
type shape struct {
	request     *apiv1.Request
	key         string // the same for equal shapes
	needs       []need
	selector    resources.Selector
	usesDevices bool
}

func newShape(req *apiv1.Request) (*shape, error) {
	if err := resources.ValidateRequest(req); err != nil {
		return nil, err
	}
	selector, err := resources.SelectorOf(req)
	if err != nil {
		return nil, err
	}
	s := &shape{request: req, selector: selector}
	key := selector.AppendKey(nil)
	for _, name := range slices.Sorted(maps.Keys(req.GetResources())) {
		if amount := exact(req.GetResources()[name]); amount > 0 {
			s.needs = append(s.needs, need{name, amount})
			s.usesDevices = s.usesDevices || resources.IsDevice(name)
			key = fmt.Appendf(key, "%q=%d", name, amount)
		}
	}
	s.key = string(key)
	return s, nil
}

func (s *shape) fitsOn(m *Machine) bool {
	return m.Phase == Alive && !m.takesNoWork && m.room.fits(s.needs, 1) > 0 && s.selector.Matches(m.Labels)
}

// hardestFirst orders a gang's bundles so that the search for room seldom has to take a choice back.
func hardestFirst(a, b *shape) int {
	return cmp.Or(
		trueFirst(a.usesDevices, b.usesDevices),
		cmp.Compare(len(b.selector.Labels()), len(a.selector.Labels())),
		cmp.Compare(b.request.GetResources()["CPU"], a.request.GetResources()["CPU"]),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
