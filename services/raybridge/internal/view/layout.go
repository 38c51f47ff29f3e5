package view

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Holding is a worker's share of one device.
type Holding struct {
	name   string // the resource, or a bundle's name for it
	device int64
	amount resources.Amount
}

func appendHoldings(list []Holding, name string, slots []*ray.ResourceSlot) []Holding {
	g, grouped := parseGroupResource(name)
	// Work in a bundle is listed twice: for the bundle, and for its whole group.
	if resources.IsDevice(name) || grouped && g.indexed && resources.IsDevice(g.base) {
		for _, slot := range slots {
			list = append(list, Holding{name, slot.GetSlot(), deviceAmount(slot.GetAllocation())})
		}
	}
	return list
}

// WorkerHoldings returns the devices that a raylet's tasks and actors hold.
func WorkerHoldings(reply *ray.GetNodeStatsReply) []Holding {
	var list []Holding
	for _, worker := range reply.GetCoreWorkersStats() {
		for name, used := range worker.GetUsedResources() {
			list = appendHoldings(list, name, used.GetResourceSlots())
		}
	}
	return list
}

// ActorHoldings returns the devices that actors hold, by their node's id.
func ActorHoldings(reply *ray.GetAllActorInfoReply) map[string][]Holding {
	byNode := map[string][]Holding{}
	for _, actor := range reply.GetActorTableData() {
		for _, entry := range actor.GetResourceMapping() {
			id := hex.EncodeToString(actor.GetNodeId())
			byNode[id] = appendHoldings(byNode[id], entry.GetName(), entry.GetResourceIds())
		}
	}
	return byNode
}

// shares is the used part of each device of one resource.
type shares []resources.Amount

// layoutOf spreads a node's use of one resource over its devices, and says whether the holdings explain its sum.
//
// What they leave unexplained is packed as tightly as can be, and holdings that contradict the sum are dropped.
// So a wrong layout shows more room than there is, as Ray's own view does, and never buys a node.
func layoutOf(n *Node, resource string, holdings []Holding) (_ *apiv1.Devices, exact bool) {
	used := make(shares, n.devices(resource))
	possible := used.addKnown(n, resource, holdings)
	rest := n.used(resource)
	for _, share := range used {
		rest -= share
	}
	if !possible || rest < 0 {
		return nil, false
	}
	used.pour(rest)
	layout := &apiv1.Devices{Resource: resource, Used: make([]float64, len(used))}
	for i, share := range used {
		layout.Used[i] = share.Float()
	}
	return layout, rest == 0
}

func (s shares) addKnown(n *Node, resource string, holdings []Holding) (possible bool) {
	inBundle := map[string][]int64{}
	for _, h := range holdings {
		if h.name != resource {
			inBundle[h.name] = append(inBundle[h.name], h.device)
		} else if !s.add(h.device, h.amount) {
			return false
		}
	}
	// A bundle takes its whole share, whatever runs in it. Its workers tell where it is.
	var unplaced []resources.Amount
	for _, b := range n.bundles {
		if b.resource != resource {
			continue
		}
		rest, devices := b.amount, inBundle[b.name]
		slices.Sort(devices)
		for _, device := range slices.Compact(devices) {
			share := min(rest, resources.Unit)
			if rest -= share; !s.add(device, share) {
				return false
			}
		}
		unplaced = append(unplaced, rest)
	}
	for _, amount := range unplaced {
		s.place(amount)
	}
	return true
}

func (s shares) add(device int64, amount resources.Amount) bool {
	if device < 0 || device >= int64(len(s)) || s[device]+amount > resources.Unit {
		return false
	}
	s[device] += amount
	return true
}

// place puts an empty bundle where a raylet would: on the fullest device that holds it.
func (s shares) place(amount resources.Amount) {
	for amount > 0 {
		share, best := min(amount, resources.Unit), -1
		for i, used := range s {
			if used+share <= resources.Unit && (best < 0 || used > s[best]) {
				best = i
			}
		}
		if best < 0 {
			return
		}
		s[best] += share
		amount -= share
	}
}

// pour fills the fullest devices first.
func (s shares) pour(amount resources.Amount) {
	order := make([]int, len(s))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s[b], s[a]) })
	for _, i := range order {
		share := min(amount, resources.Unit-s[i])
		s[i] += share
		amount -= share
	}
}
