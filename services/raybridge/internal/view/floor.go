package view

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/api/ray"
)

var errNotBundles = errors.New("it is not a JSON list of bundles")

// ParseFloor reads what `request_resources()` stores under its key: a list with an entry for each bundle.
func ParseFloor(text string) (*ray.ClusterResourceConstraint, error) {
	var entries []json.RawMessage
	if text != "" && json.Unmarshal([]byte(text), &entries) != nil {
		return nil, errNotBundles
	}
	floor, byText := &ray.ClusterResourceConstraint{}, map[string]*ray.ResourceRequestByCount{}
	for _, entry := range entries {
		counted := byText[string(entry)]
		if counted == nil {
			request, err := parseBundle(entry)
			if err != nil {
				return nil, err
			}
			counted = &ray.ResourceRequestByCount{Request: request}
			byText[string(entry)], floor.ResourceRequests = counted, append(floor.ResourceRequests, counted)
		}
		counted.Count++
	}
	return floor, nil
}

// parseBundle takes plain amounts, or the form with a selector that Ray 2.52 writes.
func parseBundle(entry []byte) (*ray.ResourceRequest, error) {
	var amounts map[string]float64
	if json.Unmarshal(entry, &amounts) == nil {
		return &ray.ResourceRequest{ResourcesBundle: amounts}, nil
	}
	var bundle struct {
		Resources map[string]float64 `json:"resources"`
		Selector  map[string]string  `json:"label_selector"`
	}
	if json.Unmarshal(entry, &bundle) != nil || bundle.Resources == nil {
		return nil, errNotBundles
	}
	selector := &ray.LabelSelector{}
	for _, key := range slices.Sorted(maps.Keys(bundle.Selector)) {
		selector.LabelConstraints = append(selector.LabelConstraints, parseCondition(key, bundle.Selector[key]))
	}
	return &ray.ResourceRequest{ResourcesBundle: bundle.Resources, LabelSelectors: []*ray.LabelSelector{selector}}, nil
}

// parseCondition reads `a`, `!a`, `in(a,b)` or `!in(a,b)`.
func parseCondition(key, text string) *ray.LabelConstraint {
	text, negated := strings.CutPrefix(text, "!")
	c := &ray.LabelConstraint{LabelKey: key, Operator: ray.LabelConstraint_IN, LabelValues: []string{text}}
	if negated {
		c.Operator = ray.LabelConstraint_NOT_IN
	}
	if list, ok := strings.CutPrefix(text, "in("); ok {
		c.LabelValues = strings.Split(strings.ReplaceAll(strings.TrimSuffix(list, ")"), " ", ""), ",")
	}
	return c
}
