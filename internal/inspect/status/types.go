package status

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Types returns each type in the config, in the ledger or on a reported node, sorted by name.
func Types(snapshot *apiv1.Snapshot) []*apiv1.TypeStatus {
	config := snapshot.GetConfig()
	byName := map[string]*apiv1.TypeStatus{}
	for name := range config.GetNodeTypes() {
		byName[name] = emptyType(snapshot, name)
	}
	workers := map[string]map[string]int64{} // by type and offering
	for _, node := range snapshot.GetNodes() {
		name := TypeName(config, node)
		if byName[name] == nil {
			byName[name] = emptyType(snapshot, name)
		}
		countNode(byName[name], config, node)
		if offering := node.GetInstance().GetOffering(); offering != "" && !Ended(node) {
			if workers[name] == nil {
				workers[name] = map[string]int64{}
			}
			workers[name][offering]++
		}
	}
	types := make([]*apiv1.TypeStatus, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		t := byName[name]
		describeOfferings(t, snapshot, workers[name])
		*t.PricePerHour, *t.IdlePricePerHour = roundPrice(*t.PricePerHour), roundPrice(*t.IdlePricePerHour)
		types = append(types, t)
	}
	return types
}

// PricePerHour returns the price of all workers that still exist, and the part of it for those that do no work.
func PricePerHour(types []*apiv1.TypeStatus) (total, idle float64) {
	for _, t := range types {
		total += t.GetPricePerHour()
		idle += t.GetIdlePricePerHour()
	}
	return roundPrice(total), roundPrice(idle)
}

// UsedPrice returns the price of a type's workers that do work.
func UsedPrice(t *apiv1.TypeStatus) float64 {
	return roundPrice(t.GetPricePerHour() - t.GetIdlePricePerHour())
}

func emptyType(snapshot *apiv1.Snapshot, name string) *apiv1.TypeStatus {
	t := &apiv1.TypeStatus{
		Name: name, States: map[string]int64{},
		Pending: new(int64), Active: new(int64), Idle: new(int64), Protected: new(int64), Drifted: new(int64),
		Missing: new(int64), Heads: new(int64), Unmanaged: new(int64),
		PricePerHour: new(float64), IdlePricePerHour: new(float64),
	}
	t.Availability = new(float64)
	*t.Availability, t.Failure, t.RestRemaining = availabilityOf(snapshot, name)
	cluster := snapshot.GetConfig()
	nodeType, ok := cluster.GetNodeTypes()[name]
	if !ok {
		t.Removed = true
		return t
	}
	t.Resources = nodeType.GetResources()
	t.MinWorkers = proto.Int64(nodeType.GetMinWorkers())
	if limit := policy.MaxWorkers(cluster, name); limit < math.MaxInt32 {
		t.MaxWorkers = &limit
	}
	t.Priority = nodeType.GetPriority()
	t.NodePricePerHour = proto.Float64(roundPrice(policy.Price(nodeType)))
	t.PriceSource, t.PriceGuessed = config.PriceSource(nodeType), policy.PriceIsGuessed(nodeType)
	return t
}

// availabilityOf takes the name of a type, or TYPE@OFFERING.
func availabilityOf(snapshot *apiv1.Snapshot, name string) (score float64, failure *apiv1.Failure, restRemaining *durationpb.Duration) {
	score, ok := snapshot.GetAvailability()[name]
	if !ok {
		score = 1
	}
	state := snapshot.GetTypeStates()[name]
	if next := policy.NextTry(state); score == 0 && next != nil {
		restRemaining = durationpb.New(max(0, next.AsTime().Sub(snapshot.GetTime().AsTime())))
	}
	return score, state.GetFailure(), restRemaining
}

func countNode(t *apiv1.TypeStatus, config *apiv1.Config, node *apiv1.Node) {
	if node.GetHead() || node.GetUnmanaged() {
		countIf(t.Heads, node.GetHead())
		countIf(t.Unmanaged, !node.GetHead())
		return
	}
	t.States[policy.StateOf(node).String()]++
	if Ended(node) {
		return
	}
	working := Working(node)
	countIf(t.Pending, Pending(node))
	countIf(t.Active, Active(node))
	countIf(t.Idle, Active(node) && !working && !node.GetMissing())
	countIf(t.Protected, node.GetProtected())
	countIf(t.Drifted, node.GetDrifted())
	countIf(t.Missing, node.GetMissing())
	price := t.GetNodePricePerHour()
	if t.Removed || node.GetInstance().GetOffering() != "" {
		price = policy.NodePrice(config, node)
	}
	*t.PricePerHour += price
	if !working && !node.GetMissing() { // what a node does that no report lists is unknown
		*t.IdlePricePerHour += price
	}
}

func countIf(counter *int64, condition bool) {
	if condition {
		*counter++
	}
}

// DescribeAvailability says why a type rests and when it returns, or how far it has recovered. It is empty for a healthy type.
func DescribeAvailability(t *apiv1.TypeStatus) string {
	var text string
	switch {
	case t.GetAvailability() >= 1:
		return ""
	case t.GetAvailability() > 0:
		text = fmt.Sprintf("is back at availability %.2f", max(t.GetAvailability(), 0.01))
	case t.GetRestRemaining() != nil:
		text = "rests and is tried again in " + render.Duration(t.GetRestRemaining().AsDuration())
	default:
		text = "rests"
	}
	return text + after(t.GetFailure())
}

// DescribeTrouble says which of a type's offerings rest, naming so many, or else how available the type is.
func DescribeTrouble(t *apiv1.TypeStatus, most int) []string {
	if t.GetRestingOfferings() > 0 {
		return describeResting(t, most)
	}
	if text := DescribeAvailability(t); text != "" {
		return []string{text}
	}
	return nil
}
