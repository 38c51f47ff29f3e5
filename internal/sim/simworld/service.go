package simworld

import (
	"cmp"
	"slices"
)

// addReplicas makes a job's pieces replicas of its service, of which as many are stopped when its time is up.
func (w *World) addReplicas(j *job) {
	key, lasts := j.service+"\x00"+j.bundles[0].shape.key, j.duration
	w.services[key], j.duration = append(w.services[key], j), Forever
	if lasts != Forever {
		w.at(w.now.Add(lasts), func() { w.scaleDown(key, j.bundles[0].count) })
	}
}

// scaleDown stops replicas as Serve does: those that still wait, then those on the nodes with the fewest, the newest first.
func (w *World) scaleDown(key string, count int64) {
	var runs []*run
	for _, j := range slices.Backward(w.services[key]) {
		if waiting := min(count, j.waiting); waiting > 0 {
			w.addWaiting(j, -waiting)
			w.emit(Event{Kind: Withdrawn, Job: j.id, JobName: j.name, Count: waiting, Waited: w.now.Sub(j.submitted)})
			count -= waiting
		}
		runs = append(runs, j.orderedRuns()...)
	}
	crowd := map[*Machine]int64{}
	for _, r := range runs {
		crowd[r.node] = r.node.replicas()
	}
	slices.SortStableFunc(runs, func(a, b *run) int {
		return cmp.Or(cmp.Compare(crowd[a.node], crowd[b.node]), cmp.Compare(a.node.Serial, b.node.Serial), b.startedAt.Compare(a.startedAt))
	})
	for _, r := range runs {
		if count == 0 {
			break
		}
		if r.count > count {
			r = w.carve(r, count)
		}
		count -= r.count
		w.finish(r)
	}
	w.services[key] = slices.DeleteFunc(w.services[key], func(j *job) bool { return j.waiting == 0 && len(j.runs) == 0 })
}

// carve splits a run of replicas in two, and returns the part with so many.
func (w *World) carve(r *run, count int64) (part *run) {
	w.removeRun(r)
	for _, n := range []int64{r.count - count, count} {
		part = w.addRun(r.job, bundle{r.shape, n}, r.node, r.node.room.take(r.shape.needs, n))
		part.startedAt = r.startedAt
	}
	return part
}

func (m *Machine) replicas() (count int64) {
	for _, r := range m.runs {
		if r.job.service != "" {
			count += r.count
		}
	}
	return count
}
