package view

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Shape is what one piece of work needs.
type Shape struct {
	key         string // the same for equal shapes
	amountsKey  string // the same for shapes that differ only in their selectors
	amounts     map[string]float64
	constraints []*apiv1.LabelConstraint
	selector    resources.Selector
	device      string // the first device resource that it needs, if any
}

// Waiting is a number of pieces of one shape.
type Waiting struct {
	Shape *Shape
	Count int64
}

// Gang is the waiting part of a placement group.
type Gang struct {
	id       string
	strategy apiv1.Gang_Strategy
	bundles  []Waiting
	seenAt   time.Time
	request  *ray.GangResourceRequest
}

// errInGroup marks work that waits for a bundle. A node is bought for its group, never for the work itself.
var errInGroup = errors.New("is aimed at a placement group")

func (s *Shape) request(count int64) *apiv1.Request {
	return &apiv1.Request{Resources: s.amounts, Constraints: s.constraints, Count: &count}
}

func (s *Shape) String() string { return resources.DescribeRequest(s.request(1)) }

func requestsOf(list []Waiting) []*apiv1.Request {
	var requests []*apiv1.Request
	for _, w := range list {
		requests = append(requests, w.Shape.request(w.Count))
	}
	return requests
}

func (g *Gang) message() *apiv1.Gang {
	return &apiv1.Gang{Id: g.id, Strategy: g.strategy, Bundles: requestsOf(g.bundles)}
}

func translateShape(quantities map[string]float64, selectors []*ray.LabelSelector) (*Shape, error) {
	request := &apiv1.Request{Resources: quantities}
	for name := range quantities {
		if _, grouped := parseGroupResource(name); grouped {
			return nil, errInGroup
		}
	}
	if len(selectors) > 0 {
		for _, c := range selectors[0].GetLabelConstraints() {
			constraint, err := translateConstraint(c)
			if err != nil {
				return nil, err
			}
			request.Constraints = append(request.Constraints, constraint)
		}
	}
	slices.SortFunc(request.Constraints, func(a, b *apiv1.LabelConstraint) int {
		return cmp.Or(strings.Compare(a.GetKey(), b.GetKey()), slices.Compare(a.GetValues(), b.GetValues()),
			strings.Compare(strconv.FormatBool(a.GetNegated()), strconv.FormatBool(b.GetNegated())))
	})
	return shapeOf(request)
}

// ShapeKey is the same for requests that need the same, in whichever form their selectors are. It is empty for a
// request that makes no sense.
func ShapeKey(request *apiv1.Request) string {
	shape, err := shapeOf(request)
	if err != nil {
		return ""
	}
	return shape.key
}

// ID returns the group's id, in hex.
func (g *Gang) ID() string { return g.id }

func translateConstraint(c *ray.LabelConstraint) (*apiv1.LabelConstraint, error) {
	values := sortedSet(slices.Clone(c.GetLabelValues()))
	if !isName(c.GetLabelKey()) || len(values) > maxEntries || slices.ContainsFunc(values, func(v string) bool { return !isValue(v) }) {
		return nil, fmt.Errorf("its selector on the label %.64q is too long or not text", c.GetLabelKey())
	}
	if c.GetOperator() != ray.LabelConstraint_IN && c.GetOperator() != ray.LabelConstraint_NOT_IN {
		return nil, fmt.Errorf("its selector on the label %.64q has the unknown operator %d", c.GetLabelKey(), c.GetOperator())
	}
	return &apiv1.LabelConstraint{Key: c.GetLabelKey(), Values: values, Negated: c.GetOperator() == ray.LabelConstraint_NOT_IN}, nil
}

func shapeOf(request *apiv1.Request) (*Shape, error) {
	if err := resources.ValidateRequest(request); err != nil {
		return nil, err
	}
	if len(request.GetResources()) > maxEntries || len(request.GetConstraints()) > maxLabels {
		return nil, errors.New("it names too many resources or labels")
	}
	s := &Shape{amounts: make(map[string]float64, len(request.GetResources())), constraints: request.GetConstraints()}
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(request.GetResources())) {
		if !isName(name) {
			return nil, fmt.Errorf("the name of its resource %.64q is empty, too long or not text", name)
		}
		amount := resources.FromFloat(request.GetResources()[name])
		if amount == 0 {
			continue
		}
		s.amounts[name] = amount.Float()
		key = strconv.AppendInt(strconv.AppendQuote(key, name), int64(amount), 10)
		if s.device == "" && resources.IsDevice(name) {
			s.device = name
		}
	}
	var err error
	s.selector, err = resources.SelectorOf(request)
	s.amountsKey, s.key = string(key), string(s.selector.AppendKey(append(key, '|')))
	return s, err
}

func (r *Reading) readRequests(requests []*ray.ResourceRequestByCount) []Waiting {
	var list []Waiting
	for _, entry := range requests {
		request := entry.GetRequest()
		shape, err := translateShape(request.GetResourcesBundle(), request.GetLabelSelectors())
		switch {
		case errors.Is(err, errInGroup) || entry.GetCount() <= 0:
		case err != nil:
			r.setAside("a waiting request buys no node: %v", err)
		default:
			list = append(list, Waiting{shape, min(entry.GetCount(), resources.MaxCount)})
		}
	}
	if list = merged(list); len(list) > maxRequests {
		r.setAside("only the first %d shapes are planned", maxRequests)
		return list[:maxRequests]
	}
	return list
}

// merged sorts the list and adds up equal shapes.
func merged(list []Waiting) []Waiting {
	slices.SortFunc(list, func(a, b Waiting) int { return strings.Compare(a.Shape.key, b.Shape.key) })
	out := list[:0]
	for _, w := range list {
		if last := len(out) - 1; last >= 0 && out[last].Shape.key == w.Shape.key {
			out[last].Count = min(out[last].Count+w.Count, resources.MaxCount)
		} else {
			out = append(out, w)
		}
	}
	return out
}

func (r *Reading) readGangs(requests []*ray.GangResourceRequest, previous *Reading) {
	seenAt := make(map[string]time.Time, len(previous.Gangs))
	for _, gang := range previous.Gangs {
		seenAt[gang.id] = gang.seenAt
	}
	listed := map[string]bool{}
	for _, request := range requests {
		gang, err := translateGang(request)
		switch {
		case err != nil:
			r.setAside("the placement group %.80q buys no node: %v", request.GetDetails(), err)
		case IsFiller(gang.id):
			r.Fillers = append(r.Fillers, gang.id)
		case len(gang.bundles) > 0 && !listed[gang.id]:
			listed[gang.id] = true
			r.noteTopology(gang)
			gang.seenAt = cmp.Or(seenAt[gang.id], r.At)
			r.Gangs = append(r.Gangs, gang)
		}
	}
	// Ray lists groups by their next retry, which would change the plan from one poll to the next.
	slices.SortFunc(r.Gangs, func(a, b *Gang) int { return cmp.Or(a.seenAt.Compare(b.seenAt), strings.Compare(a.id, b.id)) })
	entries := 0
	for i, gang := range r.Gangs {
		if entries += 1 + len(gang.bundles); entries > maxRequests {
			r.setAside("only the first %d waiting placement groups are planned", i)
			r.Gangs = r.Gangs[:i]
			return
		}
	}
}

func translateGang(request *ray.GangResourceRequest) (*Gang, error) {
	id, rest, _ := strings.Cut(request.GetDetails(), ":")
	name, _, _ := strings.Cut(rest, "|")
	strategy := apiv1.Gang_Strategy(apiv1.Gang_Strategy_value[name])
	if !isName(id) || strategy == apiv1.Gang_UNSPECIFIED {
		return nil, errors.New("its id or its strategy is unknown")
	}
	bundles := request.GetRequests()
	if choices := request.GetBundleSelectors(); len(choices) > 0 {
		bundles = choices[0].GetResourceRequests() // only these carry selectors
	}
	gang := &Gang{id: id, strategy: strategy, request: request}
	for _, b := range bundles {
		shape, err := translateShape(b.GetResourcesBundle(), b.GetLabelSelectors())
		if err != nil {
			return nil, fmt.Errorf("a bundle: %w", err)
		}
		gang.bundles = append(gang.bundles, Waiting{shape, 1})
	}
	if gang.bundles = merged(gang.bundles); len(gang.bundles) >= maxRequests {
		return nil, errors.New("it has too many bundles")
	}
	return gang, nil
}
