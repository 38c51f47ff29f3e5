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

// NodePrice returns what a node costs an hour: its type's price today or, once the type has left the config, its
// price at launch.
func NodePrice(config *apiv1.Config, node *apiv1.Node) float64 {
	if nodeType, known := config.GetNodeTypes()[node.GetNodeType()]; known {
		return Price(nodeType)
	}
	return node.GetInstance().GetPricePerHour()
}
