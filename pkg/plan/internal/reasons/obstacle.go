package reasons

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// obstacle says why more nodes of a type cannot be launched, or returns "".
func (r *Writer) obstacle(t *input.Offering, count int64) string {
	switch r.outcome.Allowance(t).Admit(count, t.Price) {
	case policy.TypeLimit:
		return fmt.Sprintf("%s is limited by its max_workers of %d", t.Type.Name, t.Type.Max)
	case policy.OfferingLimit:
		return fmt.Sprintf("%s can supply only %s", t.Name, plural(t.Listing.GetMaxWorkers(), "worker"))
	case policy.SpotLimit:
		return fmt.Sprintf("%s is limited by its max_spot_share of %v", t.Type.Name, t.Type.Spec.GetMaxSpotShare())
	case policy.ClusterLimit:
		return fmt.Sprintf("the cluster is limited by its max_workers of %d", r.world.MaxWorkers())
	case policy.PriceLimit:
		return fmt.Sprintf("%d more %s at %s would take the price past %s", count, t.Name, perHour(float64(count)*t.Price), r.describeCap())
	}
	if t.Availability == 0 {
		return r.describeRest(t)
	}
	return ""
}

// obstacles says what keeps the first few of some types from being launched.
func (r *Writer) obstacles(offerings []*input.Offering) string {
	var texts []string
	for _, t := range offerings {
		text := r.obstacle(t, t.GroupSize)
		if text == "" || slices.Contains(texts, text) {
			continue
		}
		if len(texts) == mostListed {
			texts = append(texts, "no other type that holds it can be launched either")
			break
		}
		texts = append(texts, text)
	}
	return cmp.Or(strings.Join(texts, "; "), "the limits leave no room for it")
}

func (r *Writer) describeCap() string {
	limit, funds := policy.PriceCap(r.world.Config), r.outcome.Allowance(nil).Funds
	return fmt.Sprintf("max_price_per_hour, which is %s with %s taken", perHour(limit), perHour(max(0, limit-funds)))
}

func (r *Writer) describeRest(t *input.Offering) string {
	text := t.Name + " is resting after a failed launch"
	state := r.world.Snapshot.GetTypeStates()[t.Name]
	if policy.LostYoung(state) {
		text = t.Name + " is resting since a node was lost soon after it joined"
	}
	if message := state.GetFailure().GetMessage(); message != "" {
		text += fmt.Sprintf(" (%.120s)", message)
	}
	if next := policy.NextTry(state); next != nil {
		text += ", and is tried again at " + timeOfDay(next)
	}
	return text
}

// describeShortage says what the limits leave for a gang that does not fit within them.
func (r *Writer) describeShortage(g *input.Gang, offerings []*input.Offering) string {
	var bundles, allowed int64
	for _, a := range g.Requests {
		bundles += a.Wanted
	}
	// With no limit on the cluster, only a type with one of its own can be in the way.
	if r.world.MaxWorkers() == input.Unlimited {
		offerings = slices.DeleteFunc(slices.Clone(offerings), func(t *input.Offering) bool {
			return t.Type.Max == input.Unlimited && !t.Limited() && !t.IsCappedSpot()
		})
	}
	var limits []string
	counted := map[*input.Type]bool{}
	for _, t := range offerings {
		switch left := r.outcome.Allowance(t); {
		case left.OfferingSlots < left.TypeSlots && t.Limited():
			allowed += left.OfferingSlots
			limits = append(limits, fmt.Sprintf("%d more %s", left.OfferingSlots, t.Name))
		case counted[t.Type]:
		case left.SpotSlots < left.TypeSlots && t.Type.CapsSpot():
			allowed, counted[t.Type] = allowed+left.SpotSlots, true
			limits = append(limits, fmt.Sprintf("%d more spot %s (max_spot_share %v)", left.SpotSlots, t.Type.Name, t.Type.Spec.GetMaxSpotShare()))
		default:
			allowed, counted[t.Type] = allowed+left.TypeSlots, true
			limits = append(limits, fmt.Sprintf("%d more %s (max_workers %d)", left.TypeSlots, t.Type.Name, t.Type.Max))
		}
	}
	text := "the free room is too little for its " + plural(bundles, "bundle")
	if g.GetStrategy() == apiv1.Gang_STRICT_SPREAD {
		text += ", each on a node of its own"
	}
	if slots := r.outcome.Allowance(nil).ClusterSlots; r.world.MaxWorkers() < input.Unlimited && (slots < allowed || len(offerings) == 0) {
		return fmt.Sprintf("%s, and the cluster's max_workers of %d allows only %s", text, r.world.MaxWorkers(), plural(max(0, slots), "more node"))
	}
	if allowed == 0 {
		return text + ", and " + r.obstacles(offerings)
	}
	return text + ", and the limits allow only " + listed(limits)
}
