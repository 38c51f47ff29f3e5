package input

import (
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// ReadWithRunning is Read for a world that also has shapes for the work that runs on some nodes. That work is not to
// be served. It is returned as pieces, by node id, so that a caller can ask where else it would fit. A node whose work
// makes no sense has no entry.
func ReadWithRunning(snapshot *apiv1.Snapshot, nodes []*apiv1.Node) (*World, map[string][]Pieces) {
	more := shallow.Copy(snapshot)
	more.Demand, more.Gangs = slices.Clone(snapshot.GetDemand()), slices.Clone(snapshot.GetGangs())
	running := map[string][]Pieces{}
	for _, node := range nodes {
		work := slices.DeleteFunc(slices.Clone(node.GetWork()), func(w *apiv1.Work) bool { return !policy.NeedsRoom(w) })
		requests, gangs := policy.RequestsFor(node.GetId(), work)
		more.Demand, more.Gangs, running[node.GetId()] = append(more.Demand, requests...), append(more.Gangs, gangs...), nil
	}
	w := Read(more)
	var invalid []string
	add := func(r *Request, pieces ...Pieces) {
		for _, p := range pieces {
			p.Total -= p.Count
		}
		running[r.GetReplaces()] = append(running[r.GetReplaces()], pieces...)
	}
	for _, r := range w.Requests {
		switch g := r.Gang; {
		case g == nil && (r.Rank != RankDemand || r.Index < len(snapshot.GetDemand())), g != nil && g.Index < len(snapshot.GetGangs()):
		case r.Invalid != nil:
			invalid = append(invalid, r.GetReplaces())
		case g == nil:
			add(r, r.Shape.Times(r.Wanted))
		case r == g.Requests[0]:
			add(r, g.Pieces...)
		}
	}
	for _, id := range invalid {
		delete(running, id)
	}
	w.Gangs = slices.DeleteFunc(w.Gangs, func(g *Gang) bool { return g.Index >= len(snapshot.GetGangs()) })
	return w, running
}
