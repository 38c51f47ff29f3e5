package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// describeOfferings adds a type's range of prices, and those of its offerings that have workers or have failed.
func describeOfferings(t *apiv1.TypeStatus, snapshot *apiv1.Snapshot, workers map[string]int64) {
	cluster := snapshot.GetConfig()
	nodeType := cluster.GetNodeTypes()[t.GetName()]
	if policy.HasOfferings(nodeType) {
		describePrices(t, cluster)
	}
	var notable []*apiv1.OfferingStatus
	add := func(name string) {
		offering := policy.Offering{Type: t.GetName(), Name: name}
		score, failure, rest := availabilityOf(snapshot, offering.String())
		if workers[name] == 0 && score >= 1 {
			return
		}
		o := &apiv1.OfferingStatus{Name: name, Workers: new(workers[name]), Availability: &score, Failure: failure, RestRemaining: rest}
		if offering.PricedBy(cluster) {
			o.NodePricePerHour, o.PriceGuessed = new(roundPrice(offering.Price(cluster))), offering.PriceIsGuessed(cluster)
		}
		notable = append(notable, o)
	}
	for name := range nodeType.GetOfferings() {
		add(name)
	}
	for name := range workers {
		if nodeType.GetOfferings()[name] == nil {
			add(name)
		}
	}
	if len(notable) == 0 {
		return
	}
	slices.SortFunc(notable, func(a, b *apiv1.OfferingStatus) int {
		return cmp.Or(cmp.Compare(b.GetWorkers(), a.GetWorkers()), cmp.Compare(a.GetAvailability(), b.GetAvailability()),
			cmp.Compare(a.GetNodePricePerHour(), b.GetNodePricePerHour()), cmp.Compare(a.GetName(), b.GetName()))
	})
	for _, o := range notable {
		if o.GetAvailability() == 0 {
			t.RestingOfferings++
		}
	}
	t.Offerings, t.OfferingsOmitted = listed(notable)
	if t.GetAvailability() < 1 && t.GetFailure() == nil { // the type is as available as its best offering
		best := slices.MaxFunc(notable, func(a, b *apiv1.OfferingStatus) int {
			return cmp.Or(cmp.Compare(a.GetAvailability(), b.GetAvailability()), cmp.Compare(b.GetRestRemaining().AsDuration(), a.GetRestRemaining().AsDuration()))
		})
		t.Failure, t.RestRemaining = best.GetFailure(), best.GetRestRemaining()
	}
}

func describePrices(t *apiv1.TypeStatus, cluster *apiv1.Config) {
	listings := cluster.GetNodeTypes()[t.GetName()].GetOfferings()
	t.OfferingCount, t.NodePricePerHour, t.PriceSource, t.PriceGuessed = new(int64(len(listings))), nil, "", false
	var prices []float64
	sources := map[string]bool{}
	for name, listing := range listings {
		offering := policy.Offering{Type: t.GetName(), Name: name}
		prices = append(prices, roundPrice(offering.Price(cluster)))
		sources[config.PriceSource(&apiv1.NodeType{PricePerHour: listing.PricePerHour, PriceSource: listing.GetPriceSource()})] = true
		t.PriceGuessed = t.GetPriceGuessed() || offering.PriceIsGuessed(cluster)
	}
	if len(prices) > 0 {
		t.NodePricePerHour, t.MaxNodePricePerHour = new(slices.Min(prices)), new(slices.Max(prices))
		t.PriceSource = render.List(slices.Sorted(maps.Keys(sources)), 3)
	}
}

// DescribePrice writes the price of one node of a type, or the range of its offerings' prices.
func DescribePrice(t *apiv1.TypeStatus) string {
	if t.NodePricePerHour == nil {
		return "-"
	}
	return render.MoneyRange(t.GetNodePricePerHour(), max(t.GetNodePricePerHour(), t.GetMaxNodePricePerHour()))
}

// DescribePriceSource says where a price came from, and marks a guess.
func DescribePriceSource(source string, guessed bool) string {
	if guessed {
		return source + " (guessed)"
	}
	return source
}

// DescribeRunning says which offerings a type's workers are. It is empty if none is any.
func DescribeRunning(t *apiv1.TypeStatus, most int) string {
	var parts []string
	for _, o := range t.GetOfferings() {
		if o.GetWorkers() == 0 {
			continue
		}
		price := ", no longer offered"
		if o.NodePricePerHour != nil {
			price = " at " + DescribePriceSource(render.Money(o.GetNodePricePerHour()), o.GetPriceGuessed())
		}
		parts = append(parts, fmt.Sprintf("%d x %s%s", o.GetWorkers(), o.GetName(), price))
	}
	return render.List(parts, most)
}

// describeResting has a line for each class of failure after which some of a type's offerings rest.
func describeResting(t *apiv1.TypeStatus, most int) (lines []string) {
	byClass := map[apiv1.Failure_Class][]*apiv1.OfferingStatus{}
	untold := t.GetRestingOfferings()
	for _, o := range t.GetOfferings() {
		if o.GetAvailability() == 0 {
			byClass[o.GetFailure().GetClass()] = append(byClass[o.GetFailure().GetClass()], o)
			untold--
		}
	}
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		var names []string
		for _, o := range byClass[class] {
			names = append(names, o.GetName())
		}
		next := slices.MinFunc(byClass[class], func(a, b *apiv1.OfferingStatus) int {
			return cmp.Compare(a.GetRestRemaining().AsDuration(), b.GetRestRemaining().AsDuration())
		})
		line := fmt.Sprintf("rests %d of %s (%s)", len(names), render.Plural(t.GetOfferingCount(), "offering"), render.List(names, most))
		if next.GetRestRemaining() != nil {
			line += ", with the next try in " + render.Duration(next.GetRestRemaining().AsDuration())
		}
		lines = append(lines, line+after(next.GetFailure()))
	}
	if untold > 0 {
		lines = append(lines, "rests "+render.Plural(untold, "more offering"))
	}
	return lines
}

// after ends a sentence with its cause.
func after(failure *apiv1.Failure) string {
	if failure == nil {
		return ""
	}
	return strings.TrimSuffix(fmt.Sprintf(", after %s: %s", failure.GetClass(), failure.GetMessage()), ": ")
}

// DescribeLaunch names what a launch buys, with what sets it apart.
func DescribeLaunch(launch *apiv1.Launch) string {
	var marks []string
	if launch.GetAllOrNothing() {
		marks = append(marks, "all or nothing")
	}
	if launch.GetPriceGuessed() {
		marks = append(marks, "guessed price")
	}
	if len(marks) == 0 {
		return policy.OfferingIn(launch).String()
	}
	return fmt.Sprintf("%s (%s)", policy.OfferingIn(launch), strings.Join(marks, ", "))
}

// DescribeAvailabilityOf is DescribeAvailability for one offering.
func DescribeAvailabilityOf(snapshot *apiv1.Snapshot, offering policy.Offering) string {
	score, failure, rest := availabilityOf(snapshot, offering.String())
	return DescribeAvailability(&apiv1.TypeStatus{Availability: &score, Failure: failure, RestRemaining: rest})
}
