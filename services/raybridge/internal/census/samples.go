package census

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// How old a raylet's sample may get, as far as the bound on calls allows.
const (
	// resampleSoon is for a node that is leaving, has changed, or is kept only by an owner.
	resampleSoon = time.Second
	// resampleSilent is for a raylet that did not answer, or did not explain its usage.
	resampleSilent = 5 * time.Second
	// resampleSteady is for a node with tasks, which others of the same size may have followed.
	resampleSteady = 15 * time.Second
)

const driverType = 1

// worker is a process that runs a task or a driver, or owns something.
type worker struct {
	id, job                 string
	driver, inActor         bool
	working                 bool
	ownsObjects, ownsActors bool
	resources               map[string]float64 // of its task, unless that is in a group
}

// sample is a raylet's last word on its workers.
type sample struct {
	of          *view.Node // as it was then
	askedAt     time.Time
	silentSince time.Time // zero if the last call was answered
	workers     []worker
}

// DueRaylets returns the nodes to ask now: those that are leaving, then the idle ones, then those whose usage the
// tables do not explain.
func (c *Census) DueRaylets(r *view.Reading, leaving map[string]bool, most int) (nodes []*view.Node) {
	type ranked struct {
		*node
		rank int
	}
	var due []ranked
	for _, n := range c.nodes {
		raylet, age := n.raylet, r.At.Sub(n.askedAt)
		changed, silent := n.of != raylet, !n.silentSince.IsZero()
		switch {
		case age < resampleSoon, silent && age < resampleSilent:
		case raylet.Idle() && raylet.Reported.GetHead():
		case leaving[raylet.ID()] || !raylet.TakesWork():
			due = append(due, ranked{n, 0})
		case raylet.Idle() && (changed || silent):
			due = append(due, ranked{n, 1})
		case raylet.Idle() && len(n.workers) > 0,
			n.unexplained && (changed || n.unlisted && age >= resampleSilent),
			(n.unexplained || n.hasOwners) && age >= resampleSteady:
			due = append(due, ranked{n, 2})
		}
	}
	slices.SortFunc(due, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), a.askedAt.Compare(b.askedAt), strings.Compare(a.raylet.ID(), b.raylet.ID()))
	})
	for _, n := range due[:min(len(due), most)] {
		nodes = append(nodes, n.raylet)
	}
	return nodes
}

// TakeSample takes a raylet's reply, which is nil if it gave none. What it last said then stands.
func (c *Census) TakeSample(raylet *view.Node, reply *ray.GetNodeStatsReply, askedAt time.Time) {
	n := c.nodeOf(raylet)
	if askedAt.Before(n.askedAt) {
		return
	}
	if n.askedAt = askedAt; reply == nil {
		n.silentSince = cmp.Or(n.silentSince, askedAt)
		return
	}
	n.sample, n.outdated = sample{of: raylet, askedAt: askedAt}, true
	for _, stats := range reply.GetCoreWorkersStats() {
		w := worker{
			id: idOf(stats.GetWorkerId()), job: idOf(stats.GetJobId()), driver: stats.GetWorkerType() == driverType,
			inActor: idOf(stats.GetActorId()) != "", working: len(stats.GetUsedResources()) > 0,
			ownsObjects: stats.GetNumOwnedObjects() > 0 || stats.GetNumPendingTasks() > 0, ownsActors: stats.GetNumOwnedActors() > 0,
		}
		if w.working && !w.inActor && !view.InGroup(stats.GetUsedResources()) {
			amounts := map[string]float64{}
			for resource, held := range stats.GetUsedResources() {
				for _, slot := range held.GetResourceSlots() {
					amounts[resource] += slot.GetAllocation()
				}
			}
			w.resources, _ = needsOf(amounts, nil)
		}
		if w.id != "" && (w.driver || w.resources != nil || w.ownsObjects || w.ownsActors) {
			n.workers = append(n.workers, w)
		}
	}
	slices.SortFunc(n.workers, func(a, b worker) int { return strings.Compare(a.id, b.id) })
}

// GaveUpOn says whether a raylet has been silent for so long that the tables must speak for it.
func (c *Census) GaveUpOn(raylet *view.Node) bool { return c.nodeOf(raylet).gaveUp() }

func (s *sample) gaveUp() bool {
	return !s.silentSince.IsZero() && s.askedAt.Sub(s.silentSince) >= patience
}
