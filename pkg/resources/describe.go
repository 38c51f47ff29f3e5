package resources

import (
	"math"
	"slices"
	"strconv"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const mostDescribed = 12

// Describe lists resources for a person, as in "4 CPU, 1 GPU, 16 GiB memory".
func Describe(quantities map[string]float64) string {
	names := slices.DeleteFunc(sortedNames(quantities), func(name string) bool { return quantities[name] == 0 })
	if len(names) == 0 {
		return "no resources"
	}
	var text strings.Builder
	for i, name := range names {
		if i == mostDescribed {
			text.WriteString(" and " + strconv.Itoa(len(names)-i) + " more")
			break
		}
		if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(FormatQuantity(name, quantities[name]))
		text.WriteByte(' ')
		text.WriteString(name)
	}
	return text.String()
}

// DescribeRequest says what one piece of a request needs, as in "8 CPU, 1 GPU with zone=a".
func DescribeRequest(request *apiv1.Request) string {
	text := Describe(request.GetResources())
	selector, err := SelectorOf(request)
	switch {
	case err != nil:
		return text + " with a broken selector"
	case len(selector.conditions) > 0:
		return text + " with " + selector.String()
	}
	return text
}

// FormatQuantity prints a quantity without its resource's name: "0.5", or "16 GiB" for memory.
func FormatQuantity(name string, quantity float64) string {
	if name != "memory" && name != "object_store_memory" {
		return rounded(quantity, float64(Unit))
	}
	units := [...]string{" B", " KiB", " MiB", " GiB", " TiB", " PiB"}
	unit := 0
	for ; quantity >= 1024 && unit < len(units)-1; unit++ {
		quantity /= 1024
	}
	return rounded(quantity, 100) + units[unit]
}

func rounded(quantity, steps float64) string {
	return strconv.FormatFloat(math.Round(quantity*steps)/steps, 'f', -1, 64)
}
