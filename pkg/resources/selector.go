package resources

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Selector is a set of conditions on a node's labels, all of which must hold. The zero value passes every node.
type Selector struct{ conditions []condition }

type condition struct {
	label   string
	values  []string // sorted
	negated bool
}

// SelectorOf joins a request's `selector` and `constraints`.
func SelectorOf(request *apiv1.Request) (Selector, error) {
	var conditions []condition
	for _, label := range sortedNames(request.GetSelector()) {
		text := request.GetSelector()[label]
		c, err := parseCondition(label, text)
		if err != nil {
			return Selector{}, fmt.Errorf("selector %.64q for label %.64q %w; write a, !a, in(a,b) or !in(a,b)", text, label, err)
		}
		conditions = append(conditions, c)
	}
	for _, c := range request.GetConstraints() {
		if len(c.GetValues()) == 0 {
			return Selector{}, fmt.Errorf("the constraint on label %.64q lists no value", c.GetKey())
		}
		conditions = append(conditions, condition{c.GetKey(), sortedSet(slices.Clone(c.GetValues())), c.GetNegated()})
	}
	if len(conditions) > 1 {
		slices.SortFunc(conditions, func(a, b condition) int { return strings.Compare(a.String(), b.String()) })
	}
	return Selector{conditions}, nil
}

func parseCondition(label, text string) (condition, error) {
	rest, negated := strings.CutPrefix(text, "!")
	values := []string{rest}
	if list, ok := strings.CutPrefix(rest, "in("); ok {
		if list, ok = strings.CutSuffix(list, ")"); !ok {
			return condition{}, errors.New("does not end with a closing bracket")
		}
		values = strings.Split(list, ",")
		for i := range values {
			values[i] = strings.TrimSpace(values[i])
		}
	}
	for _, value := range values {
		if value == "" && text != "" { // an empty selector asks for an empty label
			return condition{}, errors.New("has an empty value")
		}
		if at := strings.IndexAny(value, "!(),"); at >= 0 {
			return condition{}, fmt.Errorf("has a stray %q", value[at])
		}
	}
	return condition{label, sortedSet(values), negated}, nil
}

func sortedSet(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}

// Matches says whether a node passes. Where several maps have a label, the first counts: give a node's own labels,
// then its type's. A missing label passes the negated forms only.
func (s Selector) Matches(labels ...map[string]string) bool {
	for _, c := range s.conditions {
		listed := false
		for _, layer := range labels {
			if value, ok := layer[c.label]; ok {
				_, listed = slices.BinarySearch(c.values, value)
				break
			}
		}
		if listed == c.negated {
			return false
		}
	}
	return true
}

// Labels returns the label of each condition.
func (s Selector) Labels() []string {
	labels := make([]string, len(s.conditions))
	for i, c := range s.conditions {
		labels[i] = c.label
	}
	return labels
}

// Each calls visit for each condition: its label, the sorted values that it lists, and whether a node must lack them.
// The values must not be changed.
func (s Selector) Each(visit func(label string, values []string, negated bool)) {
	for _, c := range s.conditions {
		visit(c.label, c.values, c.negated)
	}
}

// AppendKey appends bytes that are the same for selectors with the same conditions, and differ otherwise.
func (s Selector) AppendKey(key []byte) []byte {
	for _, c := range s.conditions {
		key = append(strconv.AppendBool(strconv.AppendQuote(key, c.label), c.negated), '[')
		for i, value := range c.values {
			if i > 0 {
				key = append(key, ' ')
			}
			key = strconv.AppendQuote(key, value)
		}
		key = append(key, ']')
	}
	return key
}

// String lists the conditions for a person, as in "model=in(A100,H100), zone=!c".
func (s Selector) String() string {
	texts := make([]string, len(s.conditions))
	for i, c := range s.conditions {
		texts[i] = c.String()
	}
	return strings.Join(texts, ", ")
}

func (c condition) String() string {
	text := strings.Join(c.values, ",")
	if len(c.values) > 1 {
		text = "in(" + text + ")"
	}
	if c.negated {
		text = "!" + text
	}
	return c.label + "=" + text
}
