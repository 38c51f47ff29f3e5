package input

import (
	"strconv"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// conditions numbers the conditions of all selectors, so that a node is matched by looking up its own labels, and not
// by trying every selector.
type conditions struct {
	numbers map[string]int32
	listing map[label][]int32 // the conditions that list a value
}

type label struct{ name, value string }

// filterOf returns the filter that joins some requests' selectors.
func (c *conditions) filterOf(requests []*Request) pack.Filter {
	var in, notIn []int32
	for _, r := range requests {
		r.Conditions.Each(func(name string, values []string, negated bool) {
			if number := c.number(name, values); negated {
				notIn = append(notIn, number)
			} else {
				in = append(in, number)
			}
		})
	}
	return pack.Filter{In: pack.NewLabels(in), NotIn: pack.NewLabels(notIn)}
}

func (c *conditions) number(name string, values []string) int32 {
	key := strconv.AppendQuote(nil, name)
	for _, value := range values {
		key = strconv.AppendQuote(key, value)
	}
	number, known := c.numbers[string(key)]
	if known {
		return number
	}
	if c.numbers == nil {
		c.numbers, c.listing = map[string]int32{}, map[label][]int32{}
	}
	number = int32(len(c.numbers))
	c.numbers[string(key)] = number
	for _, value := range values {
		c.listing[label{name, value}] = append(c.listing[label{name, value}], number)
	}
	return number
}

// labelsOf returns what matters of a node's labels. Its own outrank its type's.
func (c *conditions) labelsOf(own, ofType map[string]string) pack.Labels {
	if c.listing == nil {
		return pack.Labels{}
	}
	var listedBy []int32
	for name, value := range own {
		listedBy = append(listedBy, c.listing[label{name, value}]...)
	}
	for name, value := range ofType {
		if _, outranked := own[name]; !outranked {
			listedBy = append(listedBy, c.listing[label{name, value}]...)
		}
	}
	return pack.NewLabels(listedBy)
}
