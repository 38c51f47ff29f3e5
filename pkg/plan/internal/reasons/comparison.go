package reasons

import (
	"fmt"
	"math"

	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// alternative is what the same work would take of another offering.
type alternative struct {
	*input.Offering
	nodes int64
	cost  float64
}

func (a alternative) String() string {
	return fmt.Sprintf("%d x %s at %s", a.nodes, a.Name, perHour(a.cost))
}

// comparison says why an offering was chosen, by pricing its commonest load on every other.
func (r *Writer) comparison(t *input.Offering, purchases []arrange.Purchase) string {
	var sample arrange.Purchase
	var all int64
	for _, p := range purchases {
		if all += p.Count; !p.ForMinWorkers && len(p.Load) > 0 && p.Count > sample.Count {
			sample = p
		}
	}
	if purchases[0].Probe != nil {
		return "it is the most favoured of the types that might"
	}
	if sample.Count == 0 && t.Listing != nil {
		return "min_workers names its type, and this is among the cheapest of its offerings that can be had"
	}
	if sample.Count == 0 {
		return "min_workers names this type"
	}
	nodes := pack.RoundUp(sample.Count, t.GroupSize)
	chosen := alternative{t, nodes, float64(nodes) * t.Price}
	next, blocked := r.alternatives(chosen, sample)

	text := "no other type that may be launched holds this work"
	if t.Listing != nil {
		text = "no other offering that may be launched holds this work"
	}
	if next.Offering != nil {
		text = fmt.Sprintf("%v beats the next best, %v%s", chosen, next, tieBreak(chosen, next, sample))
		if nodes < all {
			text = fmt.Sprintf("for the work on %d of these nodes, %s", nodes, text)
		}
	}
	if blocked.Offering != nil {
		text += fmt.Sprintf("; %v would be preferred, but %s", blocked, r.obstacle(blocked.Offering, blocked.nodes))
	}
	return text
}

// alternatives returns the best other offering that could be launched, and the best that would have won if it could.
func (r *Writer) alternatives(chosen alternative, sample arrange.Purchase) (next, blocked alternative) {
	var pieces []input.Pieces
	for _, step := range sample.Load {
		pieces = append(pieces, r.world.Shapes[step.Item].Times(step.Count*sample.Count))
	}
	pieces = input.Merged(pieces)
	for _, t := range r.world.Offerings {
		// One node of it would cost more than the runner-up's.
		outOfReach := next.Offering != nil && !next.beats(chosen) && next.beats(alternative{t, 1, t.Price})
		if t == chosen.Offering || !t.OnSale || t.Type.Max == 0 || outOfReach || isTwin(t, chosen.Offering) {
			continue
		}
		nodes := pack.RoundUp(input.NodesFor(t, pieces), t.GroupSize)
		if nodes == 0 {
			continue
		}
		other := alternative{t, nodes, float64(nodes) * t.Price}
		switch {
		case !other.beats(chosen) && t.Availability == 0:
		case other.beats(chosen) && r.obstacle(t, nodes) != "":
			if blocked.Offering == nil || other.beats(blocked) {
				blocked = other
			}
		case next.Offering == nil || other.beats(next):
			next = other
		}
	}
	return next, blocked
}

// isTwin says whether an offering is the chosen one in another zone, at the same price. It would be no news.
func isTwin(t, chosen *input.Offering) bool {
	return t.Listing != nil && t.Type == chosen.Type && t.Price == chosen.Price && t.Availability == chosen.Availability &&
		t.Listing.GetInstanceType() != "" && t.Listing.GetInstanceType() == chosen.Listing.GetInstanceType()
}

func (a alternative) beats(b alternative) bool {
	if a.Priority() != b.Priority() {
		return a.Priority() > b.Priority()
	}
	return a.cost < b.cost && !samePrice(a.cost, b.cost)
}

func samePrice(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(a, b) }

func tieBreak(chosen, next alternative, sample arrange.Purchase) string {
	switch {
	case chosen.Priority() > next.Priority():
		return fmt.Sprintf(", on priority (%d against %d)", chosen.Priority(), next.Priority())
	case chosen.beats(next):
		return ""
	case next.beats(chosen) && next.Interrupted:
		return ", which was interrupted lately"
	case next.beats(chosen) && sample.Batch != nil:
		return ", as part of the best way to buy the gang's nodes in one zone and few calls"
	case next.beats(chosen) && chosen.IsSpot() && next.IsSpot() && chosen.cost <= next.cost*(1+arrange.SpotPremium):
		return ", since spot is spread over pools of nearly the same price"
	case next.beats(chosen):
		return ", as part of the best plan found for all the work"
	case chosen.Availability > next.Availability:
		return fmt.Sprintf(", on availability (%.2f against %.2f)", chosen.Availability, next.Availability)
	case chosen.nodes < next.nodes:
		return ", by needing fewer nodes"
	}
	return ", only by turn: launches are spread over equal types"
}
