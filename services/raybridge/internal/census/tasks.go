package census

import (
	"maps"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// How old a list of tasks may get while some work has no name, and while all of it has.
const renameSoon, renameSteady = 2 * time.Second, 10 * time.Second

// Ray's numbers for a plain task and for its states.
const plainTask, awaitsNode, submitted, running, finished, failed = 0, 2, 5, 8, 11, 12

type task struct {
	name      string
	selector  map[string]string
	startedAt time.Time
}

// DueTasks says whether to list the tasks that run, and those that wait.
func (c *Census) DueTasks(r *view.Reading) (running, waiting bool) {
	due := func(last time.Time, unnamed bool) bool {
		return r.At.Sub(last) >= renameSteady || unnamed && r.At.Sub(last) >= renameSoon
	}
	for _, n := range c.nodes {
		running = running || n.tasks > 0 && due(c.runningAt, n.unnamed > 0)
	}
	if len(r.Demand) == 0 && c.waitingTasks != nil {
		c.waitingTasks, c.waiters = nil, nil
	}
	return running, len(r.Demand) > 0 && due(c.waitingAt, c.unnamed)
}

// isIn says whether a plain task has entered a state, and none of the later ones.
func isIn(row *ray.TaskEvents, state int32, later ...int32) bool {
	entered := row.GetStateUpdates().GetStateTsNs()
	for _, next := range later {
		if entered[next] != 0 {
			return false
		}
	}
	return entered[state] != 0 && row.GetTaskInfo() != nil && row.GetTaskInfo().GetType() == plainTask
}

// TakeRunningTasks takes a list of the tasks that run.
func (c *Census) TakeRunningTasks(rows []*ray.TaskEvents, now time.Time) {
	before := c.running
	c.running, c.runningAt = map[string]*task{}, now
	for _, row := range rows {
		if isIn(row, running, finished, failed) {
			t := &task{name: name(row.GetTaskInfo().GetName()), startedAt: time.Unix(0, row.GetStateUpdates().GetStateTsNs()[running])}
			_, t.selector = needsOf(nil, row.GetTaskInfo().GetLabelSelector())
			c.running[idOf(row.GetStateUpdates().GetWorkerId())] = t
		}
	}
	for _, n := range c.nodes {
		for _, w := range n.workers {
			old, t := before[w.id], c.running[w.id]
			if old != t && (old == nil || t == nil || !old.startedAt.Equal(t.startedAt) || !maps.Equal(old.selector, t.selector)) {
				n.outdated = true
			}
		}
	}
}

// TakeWaitingTasks takes a list of the tasks that wait for a node.
func (c *Census) TakeWaitingTasks(rows []*ray.TaskEvents, now time.Time) {
	c.waitingTasks, c.waitingAt, c.waiters = map[string][]waiter{}, now, nil
	for _, row := range rows {
		if info := row.GetTaskInfo(); isIn(row, awaitsNode, submitted, running, finished, failed) {
			shape := view.ShapeKey(&apiv1.Request{Resources: info.GetRequiredResources(), Selector: info.GetLabelSelector()})
			addWaiter(c.waitingTasks, shape, waiter{name: name(info.GetName()), job: idOf(row.GetJobId()), count: 1, isTask: true})
		}
	}
}
