package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// gbPerGiB lets a GPU pass for the size under which it is sold. A "24 GB" one may have 24 GiB or, as EC2 says of the L4,
// 22,888 MiB.
const gbPerGiB = 0.93

// Accepts says whether a type's filter lets an offering through. An empty list of instance types or markets lets any
// through, since only the provider knows those of the type's node_config.
func Accepts(nodeType *apiv1.NodeType, listing *apiv1.Offering) bool {
	filter, has := nodeType.GetAccepts(), resourcesOf(nodeType, listing)
	if filter == nil {
		return true
	}
	price := Price(&apiv1.NodeType{Resources: has, PricePerHour: statedPrice(listing), HostsPerNode: nodeType.GetHostsPerNode()})
	return MatchesAny(filter.GetInstanceTypes(), listing.GetInstanceType()) &&
		MatchesAny(filter.GetAccelerators(), listing.GetAccelerator()) &&
		(len(filter.GetMarkets()) == 0 || slices.Contains(filter.GetMarkets(), MarketOf(listing))) &&
		listing.GetGpuMemory() >= gbPerGiB*filter.GetMinGpuMemory() && has["CPU"] >= filter.GetMinCpus() &&
		(filter.MaxCpus == nil || has["CPU"] <= filter.GetMaxCpus()) &&
		(filter.MaxPricePerHour == nil || price <= filter.GetMaxPricePerHour())
}

// MatchesAny says whether a name matches one of some patterns, whatever its case. With no patterns, any name does.
func MatchesAny(patterns []string, name string) bool {
	return len(patterns) == 0 || name != "" && slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // the config's reader refuses a bad pattern
		return matches
	})
}

// MarketOf returns an offering's market, which is on-demand unless it names another.
func MarketOf(listing *apiv1.Offering) apiv1.Offering_Market {
	return max(listing.GetMarket(), apiv1.Offering_ON_DEMAND)
}

// AcceptsAtSomePrice is Accepts without the filter's highest price.
func AcceptsAtSomePrice(nodeType *apiv1.NodeType, listing *apiv1.Offering) bool {
	free := shallow.Copy(listing)
	free.PricePerHour = new(0.0)
	return Accepts(nodeType, free)
}

// RuledOutByGuess says whether all that keeps an offering from a type is a guessed price over its filter's highest.
func RuledOutByGuess(nodeType *apiv1.NodeType, listing *apiv1.Offering) bool {
	return priceIsGuessed(listing) && !Accepts(nodeType, listing) && AcceptsAtSomePrice(nodeType, listing)
}
