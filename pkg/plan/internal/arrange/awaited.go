package arrange

import (
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// These bound the rows of Awaited, and the nodes in each. The rest has its turn once these have started or missed.
const mostAwaited, mostAwaitedNodes = 100, 64

// Awaited lists the waiting work that should start now: shapes with room on a running host, and gangs that have all
// their room on such hosts.
func (o *Outcome) Awaited() (rows []*apiv1.Awaited) {
	l := o.layout
	running, needsMore := map[int][]string{}, map[int]bool{}
	for i := range l.bins {
		b := &l.bins[i]
		for _, step := range b.load {
			if !isRunning(b) {
				needsMore[step.Item] = needsMore[step.Item] || b.count > 0
			} else if ids := running[step.Item]; len(ids) < mostAwaitedNodes && !slices.Contains(ids, b.host.GetId()) {
				running[step.Item] = append(ids, b.host.GetId())
			}
		}
	}
	add := func(r *input.Request, nodes []string) {
		if len(nodes) > 0 && len(rows) < mostAwaited {
			row := &apiv1.Awaited{Request: r.Name(), Shape: r.Request, Nodes: nodes[:min(len(nodes), mostAwaitedNodes)]}
			if r.Gang != nil {
				row.GangId = r.Gang.GetId()
			}
			rows = append(rows, row)
		}
	}
	for _, g := range l.world.Gangs {
		if l.admitted[g.Index] && !slices.ContainsFunc(g.Pieces, func(w input.Pieces) bool { return needsMore[w.Index] }) {
			var nodes []string
			for _, w := range g.Pieces {
				nodes = append(nodes, running[w.Index]...)
			}
			slices.Sort(nodes)
			add(g.Requests[0], slices.Compact(nodes))
		}
	}
	for _, s := range l.world.Shapes {
		if s.Rank == input.RankDemand {
			add(s.Requests[0], running[s.Index])
		}
	}
	return rows
}

// Backs says whether a host is kept for a gang that missed on it. The gang is getting one more node instead, and the
// framework may well need both.
func (o *Outcome) Backs(h *input.Host) bool {
	return o.layout.world.HasMisses() && slices.ContainsFunc(o.layout.world.Gangs, func(g *input.Gang) bool {
		miss := g.GetMiss()
		return o.layout.admitted[g.Index] && slices.Contains(miss.GetAvoidNodes(), h.GetId()) &&
			!slices.Contains(miss.GetAvoidTypes(), h.GetNodeType())
	})
}
