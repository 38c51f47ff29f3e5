package census

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// node is one live raylet.
type node struct {
	sample
	raylet   *view.Node
	outdated bool // a source has said something new about it

	bare, reported *apiv1.ReportedNode // without and with its work
	unexplained    bool                // it has usage that is no actor's or bundle's
	unlisted       bool                // nor that of the tasks in its sample
	hasOwners      bool
	tasks, unnamed int
}

func (n *node) label() string { return cmp.Or(n.raylet.Reported.GetMachineId(), n.raylet.ID()) }

func (c *Census) nodeOf(raylet *view.Node) *node {
	if c.nodes[raylet.ID()] == nil {
		c.nodes[raylet.ID()] = &node{raylet: raylet}
	}
	return c.nodes[raylet.ID()]
}

func (c *Census) touch(id string) {
	if n := c.nodes[id]; n != nil {
		n.outdated = true
	}
}

func (c *Census) touchAll() {
	c.waiters = nil
	for _, a := range c.actors {
		a.piece = nil
	}
	for _, n := range c.nodes {
		n.outdated = true
	}
}

// Nodes returns the given nodes, which are the reading's in its order, with their work. One that has not changed is
// the same pointer as before.
func (c *Census) Nodes(r *view.Reading, bare []*apiv1.ReportedNode) []*apiv1.ReportedNode {
	list, live, most := slices.Clone(bare), 0, min(maxPiecesOnNode, maxPiecesInAll/max(1, len(bare)))
	for i, raylet := range r.Nodes {
		if bare[i].GetStatus() == apiv1.ReportedNode_DEAD {
			delete(c.nodes, raylet.ID())
			continue
		}
		live++
		n := c.nodeOf(raylet)
		if n.outdated || n.bare != bare[i] {
			work := c.WorkOn(raylet)
			n.report(bare[i], work[:min(len(work), most)])
			n.raylet, n.outdated = raylet, false
		}
		list[i] = n.reported
	}
	if len(c.nodes) > live {
		maps.DeleteFunc(c.nodes, func(id string, _ *node) bool { return r.Node(id) == nil })
	}
	return list
}

func (n *node) report(bare *apiv1.ReportedNode, work []*apiv1.Work) {
	same := slices.EqualFunc(n.reported.GetWork(), work, func(a, b *apiv1.Work) bool { return a == b || proto.Equal(a, b) })
	if same && n.bare == bare {
		return
	}
	if same {
		work = n.reported.GetWork()
	}
	if n.bare, n.reported = bare, bare; len(work) > 0 {
		n.reported = shallow.Copy(bare)
		n.reported.Work = work
	}
}

// WorkOn lists the pieces on a node. Those that would be lost although Ray calls it idle come first.
func (c *Census) WorkOn(raylet *view.Node) []*apiv1.Work {
	n := c.nodeOf(raylet)
	var placed []*apiv1.Work
	for a := range c.hosted[raylet.ID()] {
		if !a.inGroup {
			placed = append(placed, c.pieceOf(a))
		}
	}
	for _, id := range raylet.Reported.GetGangs() {
		placed = append(placed, c.bundlesOn(raylet.ID(), id)...)
	}
	tasks := c.tasksOn(n, raylet, placed)
	anchors := c.anchorsOn(n, raylet)
	return c.markDisruptive(slices.Concat(sortedByID(anchors), sortedByID(placed), sortedByID(tasks)))
}

func sortedByID(pieces []*apiv1.Work) []*apiv1.Work {
	slices.SortStableFunc(pieces, func(a, b *apiv1.Work) int { return strings.Compare(a.GetId(), b.GetId()) })
	return slices.CompactFunc(pieces, func(a, b *apiv1.Work) bool { return a.GetId() == b.GetId() })
}

// tasksOn lists the sample's tasks, as far as the node's usage still leaves room for them.
func (c *Census) tasksOn(n *node, raylet *view.Node, placed []*apiv1.Work) (pieces []*apiv1.Work) {
	left := map[string]resources.Amount{}
	for resource, amount := range raylet.Reported.GetUsed() {
		if resource != "object_store_memory" {
			left[resource] = resources.FromFloat(amount)
		}
	}
	take := func(needs map[string]float64) {
		for resource, amount := range needs {
			left[resource] -= resources.FromFloat(amount)
		}
	}
	anyLeft := func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(left)), func(a resources.Amount) bool { return a > 0 })
	}
	for _, piece := range placed {
		take(piece.GetResources())
	}
	n.unexplained, n.unnamed = anyLeft(), 0
	for _, w := range n.workers {
		fits := w.resources != nil
		for resource, amount := range w.resources {
			fits = fits && left[resource] >= resources.FromFloat(amount)
		}
		if !fits {
			continue
		}
		take(w.resources)
		j := c.jobOf(w.job)
		piece := &apiv1.Work{Id: "task/" + w.id, Kind: apiv1.Work_TASK, Owner: j.owner, Resources: w.resources, Movable: j.moves(false)}
		if t := c.running[w.id]; t != nil {
			piece.Name, piece.Selector, piece.StartedAt = t.name, t.selector, stamp(t.startedAt)
		} else {
			n.unnamed++
		}
		pieces = append(pieces, piece)
	}
	n.unlisted, n.tasks = anyLeft(), len(pieces)
	return pieces
}

// anchorsOn lists the drivers, and the workers that run nothing and own something. Ray counts neither as work.
func (c *Census) anchorsOn(n *node, raylet *view.Node) (pieces []*apiv1.Work) {
	listed := map[string]bool{} // workers whose end would end some other piece, too
	for j := range c.drivers[raylet.ID()] {
		pieces, listed[j.driverWorker] = append(pieces, j.driver), true
	}
	for a := range c.hosted[raylet.ID()] {
		listed[a.worker] = true
	}
	for _, w := range n.workers {
		listed[w.id] = listed[w.id] || w.driver || (w.working || w.inActor) && !raylet.Idle()
	}
	drivers := len(pieces)
	add := func(worker, jobID, what string) {
		if j := c.jobOf(jobID); !listed[worker] && !j.internal {
			listed[worker] = true
			pieces = append(pieces, &apiv1.Work{Id: "owner/" + worker, Kind: apiv1.Work_OWNER, Name: name(what), Owner: j.owner})
		}
	}
	var owned []*actor
	for a := range c.owned[raylet.ID()] {
		if !listed[a.owner] {
			owned = append(owned, a)
		}
	}
	slices.SortFunc(owned, func(a, b *actor) int { return strings.Compare(a.id, b.id) })
	for _, a := range owned {
		add(a.owner, a.job, "actor "+cmp.Or(a.name, a.class))
	}
	for _, w := range n.workers {
		switch j := c.jobOf(w.job); {
		case w.driver && !c.inSync && !j.internal:
			pieces = append(pieces, &apiv1.Work{Id: "driver/" + w.job, Kind: apiv1.Work_DRIVER, Owner: j.owner})
		case w.ownsActors && !c.inSync: // the table is exact, and this count includes the dead
			add(w.id, w.job, "actors")
		case w.ownsObjects:
			add(w.id, w.job, "objects")
		}
	}
	n.hasOwners = len(pieces) > drivers
	return pieces
}
