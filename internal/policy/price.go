package policy

import apiv1 "github.com/tickscale/tickscale/pkg/api/v1"

// Price returns the price per hour of one node of a type: the stated one, or else the one that its size implies.
func Price(nodeType *apiv1.NodeType) float64 {
	if nodeType != nil && nodeType.PricePerHour != nil {
		return *nodeType.PricePerHour
	}
	has := nodeType.GetResources()
	// The conversions forbid fused multiply-adds, which would give another price on another processor.
	host := float64(0.04*has["CPU"]) + float64(0.005*has["memory"])/(1<<30) + has["GPU"] + has["TPU"] + has["neuron_cores"]
	return float64(host * float64(max(1, nodeType.GetHostsPerNode())))
}

// PriceIsGuessed says whether nobody has quoted or written a type's price.
func PriceIsGuessed(nodeType *apiv1.NodeType) bool {
	return nodeType == nil || nodeType.PricePerHour == nil || nodeType.GetPriceGuessed()
}

// statedPrice is nil if an offering's price follows from its size.
func statedPrice(listing *apiv1.Offering) *float64 {
	if listing.PricePerHour == nil && IsReserved(listing) {
		return new(0.0)
	}
	return listing.PricePerHour
}

// Price returns the price per hour of one node of the offering.
func (o Offering) Price(config *apiv1.Config) float64 {
	if listing := o.Listing(config); listing != nil && listing.PricePerHour != nil {
		return listing.GetPricePerHour()
	}
	return Price(o.Spec(config))
}

// NodePrice returns what a node costs an hour: its offering's price today, or the last that was listed. Once a type
// without offerings has left the config, it is the node's price at launch.
func NodePrice(config *apiv1.Config, node *apiv1.Node) float64 {
	if offering := OfferingOf(node); offering.PricedBy(config) {
		return offering.Price(config)
	}
	if last := node.GetInstance().GetDelisted(); last != nil && last.PricePerHour != nil {
		return last.GetPricePerHour()
	}
	return node.GetInstance().GetPricePerHour()
}

// PricedBy says whether a config still has the offering's price. A node that names no offering has its type's.
func (o Offering) PricedBy(config *apiv1.Config) bool {
	_, known := config.GetNodeTypes()[o.Type]
	return known && (o.Name == "" || o.Listing(config) != nil)
}
