package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// purchase is some new nodes of one type with the same load.
type purchase struct {
	load       pack.Load
	count      int64
	forMinimum bool
}

// purchases returns the new nodes, by type.
func (l *layout) purchases() [][]purchase {
	if !l.launchesAny() && !slices.ContainsFunc(l.bins, func(b bin) bool { return b.forMinimum != nil }) {
		return nil
	}
	shares := make([]int64, len(l.types))
	for i, o := range l.offers {
		l.spread(o, l.bought[i], l.snapshot.GetTick(), shares)
	}
	byType := make([][]purchase, len(l.types))
	for _, b := range l.bins {
		switch {
		case b.count == 0 || b.host != nil:
		case b.forMinimum != nil:
			byType[b.forMinimum.index] = append(byType[b.forMinimum.index], purchase{b.load, b.count, true})
		default:
			for _, t := range b.offer.members {
				if count := min(b.count, shares[t.index]); count > 0 {
					byType[t.index] = append(byType[t.index], purchase{b.load, count, false})
					b.count, shares[t.index] = b.count-count, shares[t.index]-count
				}
			}
		}
	}
	return byType
}

// launches returns a launch for each type with purchases, and their price.
func (l *layout) launches(byType [][]purchase) (launches []*apiv1.Launch, price *float64) {
	price = new(float64)
	for i, purchases := range byType {
		var count int64
		for _, p := range purchases {
			count += p.count
		}
		if t := l.types[i]; count > 0 {
			launches = append(launches, &apiv1.Launch{
				NodeType: t.name, Count: &count, Reason: l.whyLaunched(t, purchases), Comparison: l.comparison(t, purchases),
			})
			*price += float64(float64(count) * t.price)
		}
	}
	return launches, price
}

func (l *layout) whyLaunched(t *nodeType, purchases []purchase) string {
	var wants []want
	var clauses []string
	for _, p := range purchases {
		if p.forMinimum && clauses == nil {
			clauses = append(clauses, fmt.Sprintf("to reach its min_workers of %d", t.min))
		}
		for _, step := range p.load {
			wants = append(wants, want{l.shapes[step.Item], step.Count * p.count})
		}
	}
	if wants = merged(wants); len(wants) > 0 {
		slices.SortStableFunc(wants, func(a, b want) int { return cmp.Compare(b.bulk(), a.bulk()) })
		phrases := make([]string, len(wants))
		for i, w := range wants[:min(len(wants), mostListed)] {
			phrases[i] = strconv.FormatInt(w.count, 10) + " x " + w.describe()
		}
		clauses = append(clauses, "for "+listed(phrases))
	}
	if t.group > 1 {
		clauses = append(clauses, fmt.Sprintf("in whole groups of %d", t.group))
	}
	if clauses == nil {
		return "for waiting work"
	}
	return strings.Join(clauses, ", ")
}
