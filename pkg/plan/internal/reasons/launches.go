package reasons

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// Launches returns a launch for each type with purchases, and their price.
func (r *Writer) Launches() (launches []*apiv1.Launch, price *float64) {
	price = new(float64)
	for i, purchases := range r.outcome.Purchases {
		var count int64
		for _, p := range purchases {
			count += p.Count
		}
		if t := r.world.Types[i]; count > 0 {
			launches = append(launches, &apiv1.Launch{
				NodeType: t.Name, Count: &count, Reason: r.whyLaunched(t, purchases), Comparison: r.comparison(t, purchases),
			})
			*price += float64(float64(count) * t.Price)
		}
	}
	return launches, price
}

func (r *Writer) whyLaunched(t *input.Type, purchases []arrange.Purchase) string {
	var pieces []input.Pieces
	var clauses []string
	for _, p := range purchases {
		if p.ForMinWorkers && clauses == nil {
			clauses = append(clauses, fmt.Sprintf("to reach its min_workers of %d", t.Min))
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
	if clauses == nil {
		return "for waiting work"
	}
	return strings.Join(clauses, ", ")
}
