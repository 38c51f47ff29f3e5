package display

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// namedOfferings is how many resting offerings a line names.
const namedOfferings = 3

// types prints the table of node types, the largest first, and under it what does not fit a column.
func (p statusPage) types() {
	var rows [][]string
	var resting, notes []string
	for _, t := range TypesBySize(p.status) {
		if numbers, source := TypeCells(t); numbers != nil {
			rows = append(rows, slices.Concat([]string{TypeLabel(t.GetName())}, numbers, []string{source}))
		}
		for _, text := range status.DescribeTrouble(t, namedOfferings) {
			resting = append(resting, t.GetName()+" "+text)
		}
		if text := status.DescribeRunning(t, max(1, p.entries/2)); text != "" {
			notes = append(notes, t.GetName()+": "+text)
		}
		if text := DescribeNodes(t); text != "" {
			notes = append(notes, TypeLabel(t.GetName())+": "+text)
		}
	}
	p.table([]render.Column{
		{Title: "TYPE"}, number("ACTIVE"), number("IDLE"), number("PENDING"), number("MIN-MAX"),
		number("PER HOUR"), number("EACH"), {Title: "PRICED BY"},
	}, rows, max(3, p.entries))
	p.section("", notes, 0)
	p.section("Failing types", resting, 0)
}

// TypesBySize returns the node types, those with the most workers first.
func TypesBySize(s *apiv1.Status) []*apiv1.TypeStatus {
	return slices.SortedStableFunc(slices.Values(s.GetNodeTypes()), func(a, b *apiv1.TypeStatus) int {
		return cmp.Compare(workers(b), workers(a))
	})
}

// TypeCells returns a type's active, idle and pending workers, its limits, its price in all and for one node,
// and where that price came from. A type that is only the name of a head or an unmanaged node has none.
func TypeCells(t *apiv1.TypeStatus) (numbers []string, source string) {
	if t.GetRemoved() && workers(t) == 0 {
		return nil, ""
	}
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	limits, each, source := "-", "-", "at launch"
	if !t.GetRemoved() {
		paid := workers(t) > 0 || t.MaxWorkers == nil || t.GetMaxWorkers() > 0 // the head's price decides nothing
		limits, each, source = count(t.GetMinWorkers())+"-", status.DescribePrice(t), status.DescribePriceSource(t.GetPriceSource(), paid && t.GetPriceGuessed())
		if t.MaxWorkers != nil {
			limits += count(t.GetMaxWorkers())
		} else {
			limits += "any"
		}
	}
	return []string{count(t.GetActive()), count(t.GetIdle()), count(t.GetPending()), limits, render.Money(t.GetPricePerHour()), each}, source
}

// TypeLabel names the type of a node that was reported without one.
func TypeLabel(name string) string { return cmp.Or(name, "(no type)") }

// workers returns how many of a type's workers still exist.
func workers(t *apiv1.TypeStatus) int64 {
	count := t.GetActive() + t.GetPending()
	for _, state := range policy.ExistingStates {
		if policy.Down(state) {
			count += t.GetStates()[state.String()]
		}
	}
	return count
}

// DescribeNodes counts a type's nodes that are anything but plain running workers.
func DescribeNodes(t *apiv1.TypeStatus) string {
	var parts []string
	add := func(count int64, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, what))
		}
	}
	add(t.GetHeads(), "head")
	for _, state := range policy.ExistingStates {
		if state != apiv1.Node_RUNNING {
			add(t.GetStates()[state.String()], render.Words(state))
		}
	}
	add(t.GetMissing(), "missing")
	add(t.GetProtected(), "protected")
	add(t.GetDrifted(), "drifted")
	add(t.GetUnmanaged(), "unmanaged")
	if t.GetRemoved() && workers(t) > 0 {
		parts = append(parts, "type not in the config")
	}
	return render.List(parts, len(parts))
}
