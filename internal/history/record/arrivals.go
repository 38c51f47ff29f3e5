package record

import (
	"slices"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// claimWithin is how long after a request has left the demand a piece of work may still be matched with it.
	claimWithin = time.Minute
	// mostCohorts bounds the queue of one shape. Past it, newcomers count with the last cohort.
	mostCohorts = 10_000
)

// arrivals tells when a piece began to wait. Demand has counts and no ids, so pieces of one shape are taken to start in
// the order in which they came.
type arrivals map[string][]cohort

// cohort is pieces that began to wait together, and have left the demand together or not at all.
type cohort struct {
	since, left time.Time
	count       int64
}

func (a arrivals) update(now time.Time, snapshot *apiv1.Snapshot) {
	waiting := map[string]int64{}
	count := func(requests []*apiv1.Request) {
		for _, request := range requests {
			if request.GetReplaces() == "" {
				waiting[resources.Describe(request.GetResources())] += resources.Count(request)
			}
		}
	}
	count(snapshot.GetDemand())
	for _, gang := range snapshot.GetGangs() {
		count(gang.GetBundles())
	}
	for shape := range a {
		waiting[shape] += 0
	}
	for shape, n := range waiting {
		if a[shape] = resize(a[shape], now, n); len(a[shape]) == 0 {
			delete(a, shape)
		}
	}
}

// resize makes a queue have a number of pieces that wait. Those that have left stand first.
func resize(queue []cohort, now time.Time, waiting int64) []cohort {
	queue = slices.DeleteFunc(queue, func(c cohort) bool { return c.expired(now) })
	excess := -waiting
	for _, c := range queue {
		if c.left.IsZero() {
			excess += c.count
		}
	}
	switch last := len(queue) - 1; {
	case excess < 0 && last >= mostCohorts && queue[last].left.IsZero():
		queue[last].count -= excess
	case excess < 0:
		queue = append(queue, cohort{since: now, count: -excess})
	}
	for i := 0; excess > 0; i++ {
		if c := queue[i]; c.left.IsZero() {
			if c.count > excess {
				queue = slices.Insert(queue, i+1, cohort{since: c.since, count: c.count - excess})
				queue[i].count = excess
			}
			queue[i].left, excess = now, excess-queue[i].count
		}
	}
	return queue
}

func (c cohort) expired(now time.Time) bool {
	return c.count == 0 || !c.left.IsZero() && now.Sub(c.left) > claimWithin
}

// claim returns when a piece that has started arrived.
func (a arrivals) claim(now, started time.Time, needs map[string]float64) time.Time {
	if len(a) == 0 {
		return started
	}
	queue := a[resources.Describe(needs)]
	for i, c := range queue {
		if !c.expired(now) && c.since.Before(started) {
			queue[i].count--
			return c.since
		}
	}
	return started
}
