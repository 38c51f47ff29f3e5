// Package input reads a snapshot into the terms in which it is planned: types, offerings, hosts, shapes, and the room on each
// node. Nothing changes once it is read, so any number of worlds and layouts may share it.
package input

import (
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// World is a cluster and its work, as they are or as they would be without some nodes.
type World struct {
	*Cluster
	*Workload

	// Rooms is the hosts that work may be planned onto, in the order in which they are used. With no shapes it is empty.
	Rooms []*Host
	// RoomWorkers counts, by type, the workers that are room.
	RoomWorkers []int64
	// TypeSlots is, by type, how many more workers its max_workers allows, and Slots is the same for the cluster's.
	// OfferingSlots is, by offering, how many more it can supply, and Funds is what max_price_per_hour leaves. Each is
	// negative while the cluster is over that limit.
	TypeSlots, OfferingSlots []int64
	Slots                    int64
	Funds                    float64
	// Mixes counts, by type, the workers that hold a slot.
	Mixes []policy.Mix
}

// Read returns the world that a snapshot describes.
func Read(snapshot *apiv1.Snapshot) *World {
	cluster, usage := readCluster(snapshot)
	w := &World{Cluster: cluster, Workload: readWorkload(snapshot)}
	w.RoomWorkers, w.TypeSlots = make([]int64, len(w.Types)), make([]int64, len(w.Types))
	w.OfferingSlots, w.Mixes = make([]int64, len(w.Offerings)), make([]policy.Mix, len(w.Types))
	for i, o := range w.Offerings {
		left := usage.Allowance(o.ID)
		w.TypeSlots[o.Type.Index], w.Mixes[o.Type.Index] = min(left.TypeSlots, Unlimited), usage.Mix(o.Type.Name)
		if o.OnSale {
			w.OfferingSlots[i] = min(left.OfferingSlots, Unlimited)
		}
	}
	left := usage.Allowance(policy.Offering{})
	w.Slots, w.Funds = min(left.ClusterSlots, Unlimited), left.Funds
	for _, h := range w.Hosts {
		if h.IsWorker && h.IsRoom && h.Type != nil {
			w.RoomWorkers[h.Type.Index]++
		}
	}
	w.measure()
	w.findOverpriced()
	return w
}

// Ending returns the world in which some workers have begun to end. They are no room, but keep their slots and their
// price, since a drain may be refused. It costs one pass over the rooms.
func (w *World) Ending(workers []*Host) *World {
	if len(workers) == 0 {
		return w
	}
	after, ending := *w, make([]bool, len(w.Hosts))
	after.RoomWorkers = slices.Clone(w.RoomWorkers)
	for _, h := range workers {
		if ending[h.Index] = true; h.IsRoom && h.Type != nil {
			after.RoomWorkers[h.Type.Index]--
		}
	}
	after.Rooms = slices.DeleteFunc(slices.Clone(w.Rooms), func(h *Host) bool { return ending[h.Index] })
	return &after
}

// Without returns the world in which some workers are gone: they are no room, and their slots and price are free.
// It costs one pass over the rooms.
func (w *World) Without(workers []*Host) *World {
	after := *w.Ending(workers)
	after.TypeSlots, after.OfferingSlots, after.Mixes = slices.Clone(w.TypeSlots), slices.Clone(w.OfferingSlots), slices.Clone(w.Mixes)
	for _, h := range workers {
		after.Slots++
		after.Funds += w.Price(h)
		if h.Type != nil {
			after.TypeSlots[h.Type.Index]++
			after.Mixes[h.Type.Index].Add(w.Listing(h), -1)
			if h.Offering.Limited() {
				after.OfferingSlots[h.Offering.Index]++
			}
		}
	}
	return &after
}
