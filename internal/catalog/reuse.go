package catalog

import (
	"maps"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Borrow returns a config whose types have the offerings that a running cluster's config lists for the same launch
// settings, where those are all that their filters could accept. It changes neither.
func Borrow(config, running *apiv1.Config) *apiv1.Config {
	lacking := AsWritten(config)
	if len(lacking) == 0 {
		return config
	}
	borrowed := shallow.Copy(config)
	borrowed.NodeTypes = maps.Clone(config.GetNodeTypes())
	for _, name := range lacking {
		nodeType, lender := shallow.Copy(config.GetNodeTypes()[name]), running.GetNodeTypes()[name]
		if policy.HasOfferings(lender) && lender.GetLaunchDigest() == nodeType.GetLaunchDigest() && covers(lender.GetAccepts(), nodeType.GetAccepts()) {
			Stock(nodeType, lender.GetOfferings())
			nodeType.AllOrNothing, borrowed.NodeTypes[name] = lender.GetAllOrNothing(), nodeType
		}
	}
	return borrowed
}

// canNarrow says whether a filter can be applied to a list that was made for another. One without instance types or
// markets stands for those of its node_config, which only the provider can read.
func canNarrow(listed, wanted *apiv1.OfferingFilter) bool {
	return listed != nil &&
		(len(wanted.GetInstanceTypes()) > 0 || len(listed.GetInstanceTypes()) == 0) &&
		(len(wanted.GetMarkets()) > 0 || len(listed.GetMarkets()) == 0)
}

// covers says whether a list that was made for one filter is sure to hold all that another accepts.
func covers(listed, wanted *apiv1.OfferingFilter) bool {
	within := func(outer, inner []string) bool {
		return !slices.ContainsFunc(inner, func(pattern string) bool {
			return len(outer) == 0 || !slices.Contains(outer, pattern) && !policy.MatchesAny(outer, pattern)
		})
	}
	below := func(outer, inner *float64) bool { return outer == nil || inner != nil && *inner <= *outer }
	return canNarrow(listed, wanted) && within(listed.GetInstanceTypes(), wanted.GetInstanceTypes()) &&
		!slices.ContainsFunc(wanted.GetMarkets(), func(m apiv1.Offering_Market) bool { return !slices.Contains(listed.GetMarkets(), m) }) &&
		(len(listed.GetAccelerators()) == 0 || len(wanted.GetAccelerators()) > 0 && within(listed.GetAccelerators(), wanted.GetAccelerators())) &&
		wanted.GetMinGpuMemory() >= listed.GetMinGpuMemory() && wanted.GetMinCpus() >= listed.GetMinCpus() &&
		below(listed.MaxCpus, wanted.MaxCpus) && below(listed.MaxPricePerHour, wanted.MaxPricePerHour)
}
