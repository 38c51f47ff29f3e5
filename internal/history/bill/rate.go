package bill

import (
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Rate is one part of a node's price.
type Rate struct {
	Line
	PerHour float64
}

// Rates divides a node's price. Only a worker that has a machine costs anything.
//
// The unused part of a busy node is stranded. The used part goes to the pieces of work, each weighed by the resource
// of which it holds the largest share. What a node does while the reports cannot tell is unattributed.
func Rates(snapshot *apiv1.Snapshot, node *apiv1.Node) (rates []Rate) {
	cluster, state := snapshot.GetConfig(), policy.StateOf(node)
	if !policy.IsWorker(node) || !policy.HasMachine(state) {
		return nil
	}
	price, estimated := policy.NodePrice(cluster, node), policy.OfferingOf(node).PriceIsGuessed(cluster)
	add := func(use Use, payer Payer, share float64) {
		if share > 0 {
			rates = append(rates, Rate{Line{node.GetNodeType(), use, estimated, payer}, price * share})
		}
	}
	switch {
	case policy.Down(state):
		add(Idle, "", 1)
	case snapshot.GetStale() || node.GetMissing():
		add(Unattributed, "", 1)
	case policy.Booting(state):
		add(Booting, "", 1)
	case !status.Working(node):
		add(Idle, "", 1)
	default:
		divide(status.Total(cluster, node), node, add)
	}
	return rates
}

func divide(total map[string]float64, node *apiv1.Node, add func(Use, Payer, float64)) {
	full := policy.Fullness(total, status.Used(node))
	add(Stranded, "", 1-full)
	unlisted := policy.Fullness(total, Unlisted(node))
	weights, sum := make([]float64, len(node.GetWork())), unlisted
	for i, piece := range node.GetWork() {
		weights[i] = policy.Fullness(total, piece.GetResources())
		sum += weights[i]
	}
	if sum == 0 {
		add(Unattributed, "", full)
		return
	}
	add(Unattributed, "", full*unlisted/sum)
	for i, piece := range node.GetWork() {
		if payer := payerOf(piece.GetOwner(), piece.GetPool()); payer == "" {
			add(Unattributed, "", full*weights[i]/sum)
		} else {
			add(Work, payer, full*weights[i]/sum)
		}
	}
}

// Unlisted returns the usage that none of a node's pieces accounts for.
func Unlisted(node *apiv1.Node) map[string]float64 {
	rest := map[string]float64{}
	for name, amount := range status.Used(node) {
		for _, piece := range node.GetWork() {
			amount -= piece.GetResources()[name]
		}
		if amount = status.RoundAmount(amount); amount > 0 {
			rest[name] = amount
		}
	}
	return rest
}
