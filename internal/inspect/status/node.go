package status

import (
	"math"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// maxDevices bounds the shares that are listed for one node, whatever it claims to have.
const maxDevices = 1024

// Pending reports whether a node is on its way to joining.
func Pending(node *apiv1.Node) bool { return policy.Pending(node.GetState()) }

// Active reports whether a node has joined and has not stopped.
func Active(node *apiv1.Node) bool { return policy.Active(policy.StateOf(node)) }

// Ended reports whether nothing is left of a node but its record.
func Ended(node *apiv1.Node) bool { return policy.Ended(node.GetState()) }

// Working reports whether the newest report shows work on a node.
func Working(node *apiv1.Node) bool { return Active(node) && !node.GetMissing() && policy.Busy(node) }

// TypeName returns a node's type. A head that was started without one has the config's.
func TypeName(config *apiv1.Config, node *apiv1.Node) string {
	if node.GetHead() && node.GetNodeType() == "" {
		return config.GetHeadNodeType()
	}
	return node.GetNodeType()
}

// Total returns what a node offers, or will offer once it joins.
func Total(config *apiv1.Config, node *apiv1.Node) map[string]float64 {
	if len(node.GetTotal()) > 0 {
		return node.GetTotal()
	}
	return OfferingOf(config, node).Resources(config)
}

// OfferingOf is policy.OfferingOf, with TypeName's rule for a head.
func OfferingOf(config *apiv1.Config, node *apiv1.Node) policy.Offering {
	return policy.Offering{Type: TypeName(config, node), Name: node.GetInstance().GetOffering()}
}

// Used returns a node's usage in the newest report.
func Used(node *apiv1.Node) map[string]float64 { return policy.NewestUse(node) }

// DeviceShares returns the used share of each of a node's devices of one resource, in the newest report.
// Where the framework gives only a sum, it fills the devices in order, as the planner assumes.
func DeviceShares(config *apiv1.Config, node *apiv1.Node, resource string) []float64 {
	if !resources.IsDevice(resource) {
		return nil
	}
	shares := make([]float64, int(math.Ceil(min(max(Total(config, node)[resource], 0), maxDevices))))
	used := Used(node)[resource]
	for _, list := range [][]*apiv1.Devices{node.GetDevicesNow(), node.GetDevices()} {
		for _, devices := range list {
			// Settled devices that do not add up to the newest usage are out of date.
			if devices.GetResource() == resource && math.Abs(sum(devices.GetUsed())-used) < 1e-3 {
				copy(shares, devices.GetUsed())
				return shares
			}
		}
	}
	for i := range shares {
		shares[i] = RoundAmount(min(max(used-float64(i), 0), 1))
	}
	return shares
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// RoundAmount removes the error of a floating-point sum of amounts, which are exact in ten-thousandths.
func RoundAmount(amount float64) float64 { return roundTo(amount, 1e4) }

func roundPrice(price float64) float64 { return roundTo(price, 1e6) }

func roundTo(value, parts float64) float64 {
	if math.Abs(value*parts) >= 1<<53 {
		return value
	}
	return math.Round(value*parts) / parts
}

// FindNode returns the node with a given id, machine id, framework id or address, or nil. One that still exists comes first.
func FindNode(snapshot *apiv1.Snapshot, name string) (found *apiv1.Node) {
	if name == "" {
		return nil
	}
	for _, node := range snapshot.GetNodes() {
		switch name {
		case node.GetId():
			return node
		case node.GetFrameworkId(), node.GetInstance().GetMachineId(), node.GetInstance().GetAddress():
			if found == nil || Ended(found) {
				found = node
			}
		}
	}
	return found
}
