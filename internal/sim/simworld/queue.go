package simworld

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// queue is the jobs that wait with one shape, oldest first.
type queue struct {
	shape   *shape
	jobs    []*job
	waiting int64
	// request is what Demand last said of the queue, or nil if that no longer holds.
	request *apiv1.Request
	// tried means that no node had room when all were last looked at. Only a node that has gained room since can have any.
	tried bool
}

// SetMinimum sets a floor on the nodes' totals, which is reported with the demand and runs nothing.
func (w *World) SetMinimum(now time.Time, minimum []*apiv1.Request) {
	w.Advance(now)
	w.minimum = minimum
	w.demandVersion++
}

// Demand returns the work that waits, one request for each shape, without an as_of.
// Later calls share the requests that have not changed, so the caller must not change them.
func (w *World) Demand() *apiv1.DemandSection {
	section := &apiv1.DemandSection{Minimum: w.minimum}
	section.Demand = slices.Grow(section.Demand, len(w.queues))
	for _, q := range w.queues {
		if q.request == nil {
			r := q.shape.request
			q.request = &apiv1.Request{
				Resources: r.GetResources(), Selector: r.GetSelector(), Constraints: r.GetConstraints(),
				Count: proto.Int64(q.waiting), Id: q.jobs[0].name,
			}
		}
		section.Demand = append(section.Demand, q.request)
	}
	for _, j := range w.gangs {
		section.Gangs = append(section.Gangs, j.gang)
	}
	return section
}

// DemandVersion rises whenever Demand changes.
func (w *World) DemandVersion() uint64 { return w.demandVersion }

func (w *World) enqueue(j *job, count int64) {
	if j.waiting == 0 {
		if j.gang != nil {
			w.gangs = insertByAge(w.gangs, j)
			j.tried = false
		} else {
			q := w.queueFor(j.bundles[0].shape)
			q.jobs = insertByAge(q.jobs, j)
		}
	}
	w.addWaiting(j, count)
}

func (w *World) queueFor(s *shape) *queue {
	q := w.queueOf[s.key]
	if q == nil {
		q = &queue{shape: s}
		w.queueOf[s.key] = q
		w.queues = append(w.queues, q)
	}
	return q
}

func byAge(j *job, id JobID) int { return cmp.Compare(j.id, id) }

func insertByAge(jobs []*job, j *job) []*job {
	i, _ := slices.BinarySearchFunc(jobs, j.id, byAge)
	return slices.Insert(jobs, i, j)
}

func removeByAge(jobs []*job, j *job) []*job {
	i, _ := slices.BinarySearchFunc(jobs, j.id, byAge)
	if i == 0 {
		return jobs[1:]
	}
	return slices.Delete(jobs, i, i+1)
}

// addWaiting changes the number of a job's pieces that wait, and takes a job with none out of its queue.
func (w *World) addWaiting(j *job, count int64) {
	if count == 0 {
		return
	}
	j.waiting += count
	w.waiting += count
	w.demandVersion++
	if j.gang != nil {
		if j.waiting == 0 {
			w.gangs = removeByAge(w.gangs, j)
		}
		return
	}
	q := w.queueOf[j.bundles[0].shape.key]
	q.waiting, q.request = q.waiting+count, nil
	if j.waiting == 0 {
		q.jobs = removeByAge(q.jobs, j)
	}
	if q.waiting == 0 {
		delete(w.queueOf, q.shape.key)
		w.queues = slices.DeleteFunc(w.queues, func(other *queue) bool { return other == q })
	}
}
