package policy

import apiv1 "github.com/tickscale/tickscale/pkg/api/v1"

// ObjectStore is the resource that stored objects take up.
const ObjectStore = "object_store_memory"

// Fullness is the share in use, from 0 to 1, of whichever of a node's resources is used most.
func Fullness(total, used map[string]float64) (share float64) {
	for name, amount := range used {
		if total[name] > 0 && !NamesOneNode(name) {
			share = max(share, amount/total[name])
		}
	}
	return min(share, 1)
}

// NodeFullness is Fullness by a node's newest report.
func NodeFullness(config *apiv1.Config, node *apiv1.Node) float64 {
	total := node.GetTotal()
	if len(total) == 0 {
		total = OfferingOf(node).Resources(config)
	}
	return Fullness(total, NewestUse(node))
}

// NewestUse returns what a node uses in the newest report.
func NewestUse(node *apiv1.Node) map[string]float64 {
	if len(node.GetUsedNow()) > 0 {
		return node.GetUsedNow()
	}
	return node.GetUsed()
}

// StrandedPrice is the price per hour of the room that a busy worker leaves unused. It is 0 for any other node.
func StrandedPrice(config *apiv1.Config, node *apiv1.Node) float64 {
	if !IsWorker(node) || !Active(StateOf(node)) || node.GetMissing() || !Busy(node) {
		return 0
	}
	return NodePrice(config, node) * (1 - NodeFullness(config, node))
}
