package view

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// usualOffering returns the shape in which Ray Data should ask for a type: its cheapest offering that is not paid
// for in advance, since a reservation may be far larger.
func usualOffering(config *apiv1.Config, offerings []policy.Offering) policy.Offering {
	price := func(o policy.Offering) float64 {
		if o.Listing(config).GetMarket() == apiv1.Offering_RESERVED {
			return math.Inf(1)
		}
		return o.Price(config)
	}
	return slices.MinFunc(offerings, func(a, b policy.Offering) int { return cmp.Compare(price(a), price(b)) })
}

// surplus is a group that is no shape of node. It only brings a sum up to what a type's largest offerings allow.
type surplus struct {
	name      string
	count     int64
	resources map[string]float64
}

// surplusOver returns what so many nodes with the most of each resource have beyond as many of the usual shape. Ray Data
// asks for one node of each group's CPUs, GPUs and memory, so those come in units that buy no large machine.
func surplusOver(usual, largest map[string]float64, nodes int64) (groups []surplus) {
	units, rest := map[string]float64{"CPU": 1, "GPU": 1, "memory": 1 << 30}, map[string]float64{}
	for _, resource := range slices.Sorted(maps.Keys(largest)) {
		switch more, unit := math.Ceil(largest[resource]-math.Floor(usual[resource])), units[resource]; {
		case largest[resource] <= usual[resource]:
		case unit == 0:
			rest[resource] = more
		default:
			count := min(math.Ceil(more*float64(nodes)/unit), math.MaxInt32+1)
			groups = append(groups, surplus{resource, int64(count), map[string]float64{resource: unit}})
		}
	}
	if len(rest) > 0 {
		groups = append(groups, surplus{"resources", nodes, rest})
	}
	return groups
}
