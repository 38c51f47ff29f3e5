package core

import (
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

func isStopping(s policy.State) bool { return s == policy.Stopping }

// withReplacements adds to the reported demand room for the work on each node that is being taken away. That work
// does not wait yet, and would otherwise wait a whole boot once its node is gone.
func (c *Core) withReplacements(requests []*apiv1.Request) []*apiv1.Request {
	if c.ledger.CountAll(isStopping) == 0 {
		return requests
	}
	requests, usage := slices.Clip(requests), sync.OnceValue(c.usage)
	for _, in := range c.ledger.All() {
		interrupted := in.State() == policy.Stopping && in.Info().GetFailure().GetClass() == apiv1.Failure_INTERRUPTED
		if !interrupted || !in.Node.Alive() || len(requests) >= reports.MaxRequests {
			continue
		}
		if needs := c.replacementNeeds(in); len(needs) > 0 {
			c.narrowReplacementLabels(in, needs, usage())
			request := &apiv1.Request{Resources: needs, Id: "replacement for " + in.ID()}
			for _, key := range slices.Sorted(maps.Keys(in.ReplacementLabels)) {
				constraint := &apiv1.LabelConstraint{Key: key, Values: []string{in.ReplacementLabels[key]}}
				request.Constraints = append(request.Constraints, constraint)
			}
			requests = append(requests, request)
		}
	}
	return requests
}

func (c *Core) replacementNeeds(in *instance) map[string]float64 {
	needs := map[string]float64{}
	for name, amount := range in.Node.RunningOnly() {
		// Other resources, such as the node's own address, no new node would have.
		if amount <= 0 || c.settings.Type(in.Type()).GetResources()[name] <= 0 {
			continue
		}
		if resources.IsDevice(name) && amount > 1 {
			amount = math.Ceil(amount - policy.SizeSlack)
		}
		needs[name] = amount
	}
	return needs
}

// narrowReplacementLabels decides which labels a replacement must have. The node's work may select on any label of
// its type, so at first it must have them all. While no such node can be had, it keeps those of the most alike type
// that can. Labels are never added back, or a second replacement would be bought when the first type returns.
func (c *Core) narrowReplacementLabels(in *instance, needs map[string]float64, usage *policy.Usage) {
	if in.ReplacementLabels == nil {
		in.ReplacementLabels = map[string]string{}
		maps.Copy(in.ReplacementLabels, c.settings.Type(in.Type()).GetLabels())
	}
	if len(in.ReplacementLabels) == 0 {
		return
	}
	var best map[string]string
	types := c.settings.Config().GetNodeTypes()
	for _, name := range slices.Sorted(maps.Keys(types)) {
		t := types[name]
		launchable := !c.types.Resting(name) && usage.Admit(name, policy.GroupSize(t)) == policy.NoLimit
		if (!launchable && c.ledger.Count(name, policy.Pending) == 0) || !covers(t.GetResources(), needs) {
			continue
		}
		shared := maps.Clone(in.ReplacementLabels)
		maps.DeleteFunc(shared, func(key, value string) bool {
			theirs, has := t.GetLabels()[key]
			return !has || theirs != value
		})
		if best == nil || len(shared) > len(best) {
			best = shared
		}
	}
	if best != nil {
		in.ReplacementLabels = best
	}
}

func covers(has, needs map[string]float64) bool {
	for name, amount := range needs {
		if has[name] < amount {
			return false
		}
	}
	return true
}
