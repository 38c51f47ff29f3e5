package view

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// maxTraps bounds the nodes that are named, or filled, for one shape.
const maxTraps = 32

// Queues is how many requests of each shape each raylet holds.
type Queues map[queueKey]int64

type queueKey struct{ node, shape string }

// QueuesOf reads the raylets' queues of requests for devices.
func QueuesOf(reply *ray.GetAllResourceUsageReply) Queues {
	queues := Queues{}
	for _, raylet := range reply.GetResourceUsageData().GetBatch() {
		for _, demand := range raylet.GetResourceLoadByShape().GetResourceDemands() {
			if shape, err := translateShape(demand.GetShape(), demand.GetLabelSelectors()); err == nil && shape.device != "" {
				key := queueKey{hex.EncodeToString(raylet.GetNodeId()), shape.key}
				queues[key] += int64(min(demand.GetNumReadyRequestsQueued(), resources.MaxCount))
			}
		}
	}
	return queues
}

// StuckShape is a shape that fits some nodes by their sums and none of their devices. Ray sends such work to
// those nodes and keeps it there, however many new ones join.
type StuckShape struct {
	Waiting
	traps []trap  // those that hold the most first
	exits []*Node // nodes on which it would really fit
}

type trap struct {
	node    *Node
	devices []*apiv1.Devices
	queued  int64
}

// StuckShapes finds the stuck shapes in a reading, in the order of its demand. The nodes are the reading's, with their devices.
func StuckShapes(r *Reading, nodes []*apiv1.ReportedNode, queues Queues) []*StuckShape {
	var f fitter
	var stuckShapes []*StuckShape
	for _, w := range r.Demand {
		if w.Shape.device != "" && r.couldRun(w.Shape) {
			f.add(w.Shape)
			stuckShapes = append(stuckShapes, &StuckShape{Waiting: w})
		}
	}
	if len(stuckShapes) == 0 || !slices.ContainsFunc(nodes, func(n *apiv1.ReportedNode) bool { return len(n.GetDevices()) > 0 }) {
		return nil
	}
	for at, n := range r.Nodes {
		if !n.TakesWork() {
			continue
		}
		devices := nodes[at].GetDevices()
		sums, exact := f.room(n, n.Reported.GetUsed(), nil), f.room(n, n.Reported.GetUsed(), devices)
		for i, stuck := range stuckShapes {
			if f.fits(i, n, &exact) {
				stuck.exits = append(stuck.exits, n)
			} else if len(devices) > 0 && f.fits(i, n, &sums) {
				stuck.traps = append(stuck.traps, trap{n, devices, queues[queueKey{n.ID(), stuck.Shape.key}]})
			}
		}
	}
	for _, stuck := range stuckShapes {
		slices.SortStableFunc(stuck.traps, func(a, b trap) int { return cmp.Compare(b.queued, a.queued) })
		stuck.traps = stuck.traps[:min(len(stuck.traps), maxTraps)]
	}
	return slices.DeleteFunc(stuckShapes, func(stuck *StuckShape) bool { return len(stuck.traps) == 0 })
}

// Requests returns the settled demand. A stuck shape for which remedy has a sentence is marked as such, so
// that it buys no node.
func Requests(demand []Waiting, stuckShapes []*StuckShape, remedy func(*StuckShape) string) []*apiv1.Request {
	byShape := make(map[string]*StuckShape, len(stuckShapes))
	for _, stuck := range stuckShapes {
		byShape[stuck.Shape.key] = stuck
	}
	var requests []*apiv1.Request
	for _, w := range demand {
		if stuck := byShape[w.Shape.key]; stuck != nil && remedy(stuck) != "" {
			requests = append(requests, stuck.stuck(w.Count, remedy(stuck))...)
		} else {
			requests = append(requests, w.Shape.request(w.Count))
		}
	}
	return requests[:min(len(requests), maxRequests)]
}

// stuck splits a count by the nodes that hold it. What no raylet holds yet is a driver's backlog, which will
// follow the rest, so it goes with the first.
func (j *StuckShape) stuck(count int64, remedy string) []*apiv1.Request {
	var requests []*apiv1.Request
	for i, t := range j.traps {
		held := min(count, t.queued)
		if held == 0 && i > 0 {
			break
		}
		request := j.Shape.request(held)
		request.Stuck = &apiv1.Stuck{NodeId: t.node.ID(), Remedy: remedy}
		requests = append(requests, request)
		count -= held
	}
	*requests[0].Count += count
	return requests
}
