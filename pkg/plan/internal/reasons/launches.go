package reasons

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// Launches returns a launch for each batch and for each offering with other purchases, and their price.
func (r *Writer) Launches() (launches []*apiv1.Launch, price *float64) {
	price = new(float64)
	for i, all := range r.outcome.Purchases {
		t, comparisons := r.world.Offerings[i], map[bool]string{}
		for _, purchases := range byBatch(all) {
			var count int64
			for _, p := range purchases {
				count += p.Count
			}
			inBatch := purchases[0].Batch != nil
			if comparisons[inBatch] == "" {
				comparisons[inBatch] = r.comparison(t, purchases)
			}
			launch := r.launchOf(t, count)
			launch.AllOrNothing, launch.Reason, launch.Comparison = inBatch, r.whyLaunched(t, purchases), comparisons[inBatch]
			launches = append(launches, launch)
			*price += float64(float64(count) * t.Price)
		}
	}
	return launches, price
}

func (r *Writer) launchOf(t *input.Offering, count int64) *apiv1.Launch {
	guessed := policy.PriceIsGuessed(t.ID.Spec(r.world.Config))
	return &apiv1.Launch{NodeType: t.Type.Name, Offering: t.ID.Name, Count: &count, PriceGuessed: guessed}
}

// byBatch parts purchases by their batch, in the gangs' order. Those with none come last.
func byBatch(purchases []arrange.Purchase) (parts [][]arrange.Purchase) {
	place := func(p arrange.Purchase) int {
		if p.Batch == nil {
			return math.MaxInt
		}
		return p.Batch.Index
	}
	purchases = slices.Clone(purchases)
	slices.SortStableFunc(purchases, func(a, b arrange.Purchase) int { return cmp.Compare(place(a), place(b)) })
	for i, p := range purchases {
		if i == 0 || p.Batch != purchases[i-1].Batch {
			parts = append(parts, nil)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], p)
	}
	return parts
}

func (r *Writer) whyLaunched(t *input.Offering, purchases []arrange.Purchase) string {
	var pieces []input.Pieces
	var clauses []string
	for _, p := range purchases {
		if p.ForMinWorkers && clauses == nil {
			clauses = append(clauses, fmt.Sprintf("to reach its min_workers of %d", t.Type.Min))
			if dear := t.Type.Overpriced; dear != nil && r.fates.Staying(t.Type) >= t.Type.Min {
				clauses[0] += " for less than with the idle " + dear.GetId()
			}
		}
		if p.Probe != nil {
			clauses = append(clauses, "to learn whether it can hold "+r.describeShape(p.Probe))
		}
		for _, step := range p.Load {
			pieces = append(pieces, r.world.Shapes[step.Item].Times(step.Count*p.Count))
		}
	}
	if pieces = input.Merged(pieces); len(pieces) > 0 {
		slices.SortStableFunc(pieces, func(a, b input.Pieces) int { return cmp.Compare(b.Bulk(), a.Bulk()) })
		phrases := make([]string, len(pieces))
		for i, w := range pieces[:min(len(pieces), mostListed)] {
			phrases[i] = strconv.FormatInt(w.Count, 10) + " x " + r.describeShape(w.Shape)
		}
		clauses = append(clauses, "for "+listed(phrases))
	}
	if t.GroupSize > 1 {
		clauses = append(clauses, fmt.Sprintf("in whole groups of %d", t.GroupSize))
	}
	if g := purchases[0].Batch; g != nil {
		clauses = append(clauses, "all or none for "+describeGang(g))
	}
	if clauses == nil {
		return "for waiting work"
	}
	return strings.Join(clauses, ", ")
}
