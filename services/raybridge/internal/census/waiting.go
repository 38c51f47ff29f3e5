package census

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// Names must not multiply the demand, so only the first requests get them, and only a few each.
const mostNamedRequests, mostNamesOfShape = 200, 8

// waiter is like work that waits. Ray's demand has only shapes and counts, so the two are matched by shape.
type waiter struct {
	name, job, namespace string
	count                int64
	isTask               bool
}

func addWaiter(byShape map[string][]waiter, shape string, w waiter) {
	list := byShape[shape]
	if i := slices.IndexFunc(list, func(other waiter) bool { return other.name == w.name && other.job == w.job }); i >= 0 {
		list[i].count += w.count
	} else if len(list) < mostNamesOfShape {
		byShape[shape] = append(list, w)
	}
}

func (c *Census) findWaiters() {
	c.waiters = map[string][]waiter{}
	actors := make([]*actor, 0, len(c.waiting))
	for a := range c.waiting {
		actors = append(actors, a)
	}
	slices.SortFunc(actors, func(a, b *actor) int { return strings.Compare(a.id, b.id) })
	for _, a := range actors {
		if a.shape == "" {
			a.shape = view.ShapeKey(&apiv1.Request{Resources: a.resources, Selector: a.selector})
		}
		addWaiter(c.waiters, a.shape, waiter{name: c.pieceOf(a).GetName(), job: a.job, namespace: a.namespace, count: 1})
	}
	for shape, list := range c.waitingTasks {
		for _, w := range list {
			if c.jobOf(w.job).endedAt.IsZero() {
				addWaiter(c.waiters, shape, w)
			}
		}
	}
	for _, list := range c.waiters {
		slices.SortFunc(list, func(a, b waiter) int { return cmp.Or(strings.Compare(a.job, b.job), strings.Compare(a.name, b.name)) })
	}
}

// NameRequests splits requests by whose work they are. The counts of each shape stay as they were.
func (c *Census) NameRequests(requests []*apiv1.Request) (named []*apiv1.Request) {
	if c.unnamed = false; len(requests) > 0 && c.waiters == nil {
		c.findWaiters()
	}
	for _, request := range requests[:min(len(requests), mostNamedRequests)] {
		waiters, left := c.waiters[view.ShapeKey(request)], resources.Count(request)
		if amounts := request.GetResources(); len(amounts) == 1 && amounts["CPU"] == 1 {
			// An actor that states no resources waits for one CPU, and holds none.
			waiters = slices.Concat(waiters, c.waiters[view.ShapeKey(&apiv1.Request{Constraints: request.GetConstraints()})])
		}
		for _, w := range waiters {
			count := min(left, w.count)
			if w.isTask && len(waiters) == 1 {
				count = left // events come late, and a list of them is cut
			}
			if left -= count; count > 0 {
				part := shallow.Copy(request)
				part.Name, part.Owner, part.Count = w.name, c.jobOf(w.job).ownerIn(w.namespace), &count
				named = append(named, part)
			}
		}
		if left > 0 {
			rest := shallow.Copy(request)
			rest.Count, named, c.unnamed = &left, append(named, rest), true
		}
	}
	return append(named, requests[min(len(requests), mostNamedRequests):]...)
}

// NameGangs returns the gangs with their names and owners.
func (c *Census) NameGangs(gangs []*apiv1.Gang) []*apiv1.Gang {
	gangs = slices.Clone(gangs)
	for i, gang := range gangs {
		if g := c.groups[gang.GetId()]; g != nil {
			gangs[i] = shallow.Copy(gang)
			gangs[i].Name, gangs[i].Owner = g.name, c.jobOf(g.job).ownerIn(g.namespace)
		}
	}
	return gangs
}
