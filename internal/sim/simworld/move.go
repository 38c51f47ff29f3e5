package simworld

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// A piece is moved by a copy, which waits for room like any job. The piece runs on until the copy has restarted, so
// both places are held meanwhile. A job is then set back by that time, and a replica is not.

// mostListed bounds the pieces on one node that are listed, and so can be moved.
const mostListed = 1000

func (m *Machine) pieces() (count int64) {
	for _, r := range m.runs {
		count += r.count
	}
	return count
}

// work lists the pieces on a node. If there are too many, it lists none.
func (m *Machine) work() (list []*apiv1.Work) {
	if m.pieces() > mostListed {
		return nil
	}
	for _, r := range m.runs {
		for i := range r.count {
			piece := &apiv1.Work{
				Id: fmt.Sprint(r.order, "/", i), Name: r.job.name, Pool: r.job.service, Movable: r.job.restartable,
				Resources: r.shape.request.GetResources(), Selector: r.shape.request.GetSelector(), StartedAt: timestamppb.New(r.startedAt),
				Gang: r.job.gang.GetId(), GangStrategy: r.job.gang.GetStrategy(),
			}
			// Constraints cannot be listed, so room for such a piece could not be planned.
			piece.Movable = piece.GetMovable() && len(r.shape.request.GetConstraints()) == 0
			list = append(list, piece)
		}
	}
	return list
}

// moveWorkOff asks for a copy of each piece on a draining node that can be restarted.
func (w *World) moveWorkOff(m *Machine) {
	if m.pieces() > mostListed {
		return
	}
	for _, r := range slices.Clone(m.runs) {
		switch j := r.job; {
		case !j.restartable || j.copies != nil || r.copy != nil:
		case j.gang != nil:
			w.copyOf(j.orderedRuns(), j.bundles)
		default:
			for _, single := range w.split(r) {
				w.copyOf([]*run{single}, []bundle{single.bundle})
			}
		}
	}
}

// split turns a run into one for each of its pieces.
func (w *World) split(r *run) (singles []*run) {
	if r.count == 1 {
		return []*run{r}
	}
	w.removeRun(r)
	for range r.count {
		single := w.addRun(r.job, bundle{r.shape, 1}, r.node, r.node.room.take(r.shape.needs, 1))
		single.startedAt, singles = r.startedAt, append(singles, single)
		w.finishAt(single, r.endsAt)
	}
	return singles
}

func (w *World) copyOf(originals []*run, bundles []bundle) {
	from := originals[0].job
	w.lastJob++
	j := &job{
		id: w.lastJob, name: from.name, service: from.service, restartable: true, duration: Forever, submitted: w.now,
		bundles: bundles, runs: map[*run]struct{}{}, copies: originals,
	}
	if from.gang != nil {
		j.gang = proto.CloneOf(from.gang)
		j.gang.Id = fmt.Sprintf("%s-%d", j.name, j.id)
	}
	for _, r := range originals {
		r.copy = j
	}
	for _, b := range bundles {
		w.enqueue(j, b.count)
	}
}

func (w *World) startedCopy(r *run) {
	w.emit(r.event(Copied, 0))
	if r.job.waiting == 0 {
		w.at(w.now.Add(w.opts.RestartTime), func() {
			if r.running() {
				w.takeOver(r.job)
			}
		})
	}
}

// takeOver ends the originals, and makes a copy's runs those of their job.
func (w *World) takeOver(copied *job) {
	j, endsAt := copied.copies[0].job, copied.copies[0].endsAt
	if !endsAt.IsZero() {
		endsAt = endsAt.Add(w.opts.RestartTime)
	}
	for _, r := range copied.copies {
		w.end(r, Moved)
	}
	j.gang = copied.gang
	runs := copied.orderedRuns()
	for _, r := range runs {
		r.job, j.runs[r] = j, struct{}{}
		w.finishAt(r, endsAt)
	}
	for _, r := range runs {
		if r.node.Phase == Draining && r.node.forced {
			w.moveWorkOff(r.node)
		}
	}
}

// dropCopy gives up a copy whose original has ended.
func (w *World) dropCopy(j *job) {
	for _, r := range j.copies {
		r.copy = nil
	}
	w.addWaiting(j, -j.waiting)
	for _, r := range j.orderedRuns() {
		w.end(r, CopyDropped)
	}
}
