package plan_test

import (
	"maps"
	"math"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// lowerBound returns a price that no plan for an empty cluster's demand can beat. It shares no code with the planner.
//
// Split each type's price among its resources in any way, and charge each request what it would then pay on the type
// that is cheapest for it. No node's load is charged more than the node costs, so the sum is a bound. The rounds only
// look for a good split: each raises the share of the resources that a type's takers would run out of.
func lowerBound(s *apiv1.Snapshot) (bound float64) {
	names := [...]string{"CPU", "memory", "GPU"}
	type amounts = [len(names)]float64
	type option struct {
		nodeType int
		cost     amounts // of the request, if the whole price were put on one resource
	}
	typeNames := slices.Sorted(maps.Keys(s.GetConfig().GetNodeTypes()))
	options, splits := make([][]option, len(s.GetDemand())), make([]amounts, len(typeNames))
	for t, typeName := range typeNames {
		spec, empty := s.GetConfig().GetNodeTypes()[typeName], spaceOf(s, &apiv1.Node{NodeType: typeName}, true)
		splits[t] = amounts{1.0 / 3, 1.0 / 3, 1.0 / 3}
		for i, r := range s.GetDemand() {
			if !empty.passes(r) || !empty.clone().take(r, -1) {
				continue
			}
			o := option{nodeType: t}
			for k, name := range names {
				o.cost[k] = plan.Price(spec) * float64(pieces(r)) * r.GetResources()[name] / max(1, spec.GetResources()[name])
			}
			options[i] = append(options[i], o)
		}
	}
	const rounds = 300
	costs := make([]float64, len(typeNames))
	for round := range rounds {
		sum, taken, softness := 0.0, make([]amounts, len(splits)), 0.05*math.Pow(0.02, float64(round)/rounds)
		for _, choices := range options {
			least := math.Inf(1)
			for j, o := range choices {
				split := &splits[o.nodeType]
				costs[j] = split[0]*o.cost[0] + split[1]*o.cost[1] + split[2]*o.cost[2]
				least = min(least, costs[j])
			}
			sum += least
			for j, o := range choices {
				if gap := (costs[j]/least - 1) / softness; gap < 8 {
					for k, cost := range o.cost {
						taken[o.nodeType][k] += cost * math.Exp(-gap)
					}
				}
			}
		}
		bound = max(bound, sum)
		for t := range splits {
			most, total := max(slices.Max(taken[t][:]), 1e-300), 0.0
			for k := range names {
				splits[t][k] *= math.Exp(8 * softness * taken[t][k] / most)
				total += splits[t][k]
			}
			for k := range names {
				splits[t][k] /= total
			}
		}
	}
	return bound
}
