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

// Jam is a shape that fits some nodes by their sums and none of their devices. Ray sends such work to
// those nodes and keeps it there, however many new ones join.
type Jam struct {
	Waiting
	traps []trap  // those that hold the most first
	exits []*Node // nodes on which it would really fit
}

type trap struct {
	node    *Node
	devices []*apiv1.Devices
	queued  int64
}

// Jams finds the jams in a reading, in the order of its demand. The nodes are the reading's, with their devices.
func Jams(r *Reading, nodes []*apiv1.ReportedNode, queues Queues) []*Jam {
	var f fitter
	var jams []*Jam
	for _, w := range r.Demand {
		if w.Shape.device != "" && r.couldRun(w.Shape) {
			f.add(w.Shape)
			jams = append(jams, &Jam{Waiting: w})
		}
	}
	if len(jams) == 0 || !slices.ContainsFunc(nodes, func(n *apiv1.ReportedNode) bool { return len(n.GetDevices()) > 0 }) {
		return nil
	}
	for at, n := range r.Nodes {
		if !n.TakesWork() {
			continue
		}
		devices := nodes[at].GetDevices()
		sums, exact := f.room(n, n.Reported.GetUsed(), nil), f.room(n, n.Reported.GetUsed(), devices)
		for i, jam := range jams {
			if f.fits(i, n, &exact) {
				jam.exits = append(jam.exits, n)
			} else if len(devices) > 0 && f.fits(i, n, &sums) {
				jam.traps = append(jam.traps, trap{n, devices, queues[queueKey{n.ID(), jam.Shape.key}]})
			}
		}
	}
	for _, jam := range jams {
		slices.SortStableFunc(jam.traps, func(a, b trap) int { return cmp.Compare(b.queued, a.queued) })
		jam.traps = jam.traps[:min(len(jam.traps), maxTraps)]
	}
	return slices.DeleteFunc(jams, func(jam *Jam) bool { return len(jam.traps) == 0 })
}

// Requests returns the settled demand. A jammed shape for which remedy has a sentence is marked as stuck, so
// that it buys no node.
func Requests(demand []Waiting, jams []*Jam, remedy func(*Jam) string) []*apiv1.Request {
	byShape := make(map[string]*Jam, len(jams))
	for _, jam := range jams {
		byShape[jam.Shape.key] = jam
	}
	var requests []*apiv1.Request
	for _, w := range demand {
		if jam := byShape[w.Shape.key]; jam != nil && remedy(jam) != "" {
			requests = append(requests, jam.stuck(w.Count, remedy(jam))...)
		} else {
			requests = append(requests, w.Shape.request(w.Count))
		}
	}
	return requests[:min(len(requests), maxRequests)]
}

// stuck splits a count by the nodes that hold it. What no raylet holds yet is a driver's backlog, which will
// follow the rest, so it goes with the first.
func (j *Jam) stuck(count int64, remedy string) []*apiv1.Request {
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
