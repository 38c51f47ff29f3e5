package simworld

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Forever is the duration of work that runs until it is cancelled.
const Forever time.Duration = math.MaxInt64

// Job is work to run. It has either a Request or a Gang.
type Job struct {
	// Name is the id of its request in reports, and the start of its gang's.
	Name string
	// Request is pieces that each start as soon as a node has room.
	Request *apiv1.Request
	// Gang is pieces that start together. If one is killed, all wait again.
	Gang *apiv1.Gang
	// Duration is how long each piece runs. A piece that is killed starts from the beginning.
	Duration time.Duration
	// Service, if set, makes the pieces replicas. After Duration, whether or not they have run, so many of the service's
	// replicas are stopped.
	Service string
	// Restartable lets the framework move the pieces off a node that drains by force.
	Restartable bool
}

// JobID names a submitted job. The first is 1.
type JobID uint64

type job struct {
	id        JobID
	name      string
	duration  time.Duration
	submitted time.Time
	gang      *apiv1.Gang // as it is reported
	bundles   []bundle    // one, unless it is a gang
	waiting   int64
	tried     bool // for a gang, as for a queue
	runs      map[*run]struct{}

	service     string
	restartable bool
	// copies is what the job is a copy of, while a move lasts: one piece, or a whole gang.
	copies []*run
}

type bundle struct {
	shape *shape
	count int64
}

// run is pieces of one job that started together on one node.
type run struct {
	bundle
	job   *job
	node  *Machine
	holds []hold
	order uint64
	// endsAt is zero for a run with no end of its own.
	startedAt, endsAt time.Time
	copy              *job // set while it is being moved
}

// Validate says what is wrong with the job, if anything.
func (j Job) Validate() error {
	_, err := j.bundles()
	return err
}

func (j Job) bundles() ([]bundle, error) {
	if (j.Request == nil) == (j.Gang == nil) {
		return nil, errors.New("a job needs either a request or a gang")
	}
	if j.Duration < 0 {
		return nil, errors.New("the duration is negative")
	}
	requests := j.Gang.GetBundles()
	if j.Request != nil {
		requests = []*apiv1.Request{j.Request}
	}
	var bundles []bundle
	for _, req := range requests {
		s, err := newShape(req)
		if err != nil {
			return nil, err
		}
		if count := resources.Count(req); count > 0 {
			bundles = append(bundles, bundle{s, count})
		}
	}
	return bundles, nil
}

// Submit adds work, and starts what there is room for. The world keeps the job's messages: do not change them.
func (w *World) Submit(now time.Time, spec Job) (JobID, error) {
	bundles, err := spec.bundles()
	if err != nil {
		return 0, fmt.Errorf("job %q: %w", spec.Name, err)
	}
	w.Advance(now)
	w.lastJob++
	if len(bundles) == 0 {
		return w.lastJob, nil
	}
	j := &job{id: w.lastJob, name: spec.Name, duration: spec.Duration, submitted: w.now, bundles: bundles, runs: map[*run]struct{}{}}
	j.service, j.restartable, w.jobs[j.id] = spec.Service, spec.Restartable, j
	if j.service != "" && spec.Gang == nil {
		w.addReplicas(j)
	}
	if spec.Gang != nil {
		j.gang = proto.CloneOf(spec.Gang)
		j.gang.Id = fmt.Sprintf("%s-%d", spec.Name, j.id)
		slices.SortStableFunc(j.bundles, func(a, b bundle) int { return hardestFirst(a.shape, b.shape) })
	}
	for _, b := range bundles {
		w.enqueue(j, b.count)
	}
	w.settle()
	return j.id, nil
}

// Cancel ends a job, whether it waits or runs.
func (w *World) Cancel(now time.Time, id JobID) {
	w.Advance(now)
	j := w.jobs[id]
	if j == nil {
		return
	}
	w.addWaiting(j, -j.waiting)
	for _, r := range j.orderedRuns() {
		w.end(r, Finished)
	}
	delete(w.jobs, id)
	w.settle()
}

func (w *World) start(j *job, b bundle, m *Machine, holds []hold) {
	r := w.addRun(j, b, m, holds)
	w.addWaiting(j, -b.count)
	if j.copies != nil {
		w.startedCopy(r)
		return
	}
	w.emit(r.event(Started, w.now.Sub(j.submitted)))
	if j.duration != Forever {
		w.finishAt(r, w.now.Add(j.duration))
	}
}

func (w *World) addRun(j *job, b bundle, m *Machine, holds []hold) *run {
	w.timed++
	r := &run{bundle: b, job: j, node: m, holds: holds, order: w.timed, startedAt: w.now}
	j.runs[r] = struct{}{}
	m.runs = append(m.runs, r)
	w.running += b.count
	w.touch(m)
	return r
}

func (r *run) running() bool {
	_, running := r.job.runs[r]
	return running
}

func (w *World) finishAt(r *run, at time.Time) {
	if r.endsAt = at; !at.IsZero() {
		w.at(at, func() { w.finish(r) })
	}
}

func (w *World) finish(r *run) {
	if !r.running() {
		return
	}
	w.end(r, Finished)
	if j := r.job; j.waiting == 0 && len(j.runs) == 0 {
		delete(w.jobs, j.id)
	}
}

func (w *World) kill(r *run) {
	victims, how := []*run{r}, Killed
	if r.job.gang != nil {
		victims = r.job.orderedRuns()
	}
	if r.job.copies != nil {
		how = CopyDropped
	}
	for _, victim := range victims {
		w.end(victim, how)
		w.enqueue(victim.job, victim.count)
	}
}

func (w *World) end(r *run, how Kind) {
	m := r.node
	w.removeRun(r)
	m.idleSince = w.now
	w.loosened = append(w.loosened, m)
	w.emit(r.event(how, 0))
	if r.copy != nil && how != Moved {
		w.dropCopy(r.copy)
	}
	if m.Phase == Draining && !m.Busy() {
		w.stopNode(m)
	}
}

func (w *World) removeRun(r *run) {
	release(r.holds)
	delete(r.job.runs, r)
	i := slices.Index(r.node.runs, r)
	r.node.runs = slices.Delete(r.node.runs, i, i+1)
	w.running -= r.count
	w.touch(r.node)
}

func (r *run) event(kind Kind, waited time.Duration) Event {
	return Event{
		Kind: kind, Machine: r.node, Job: r.job.id, JobName: r.job.name,
		Count: r.count, Resources: r.shape.request.GetResources(), Waited: waited,
	}
}

func (j *job) orderedRuns() []*run {
	return slices.SortedFunc(maps.Keys(j.runs), func(a, b *run) int { return cmp.Compare(a.order, b.order) })
}
