package record

import (
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// listingLag is how long a reporter may take to list a piece whose usage it has reported. Unlisted usage that
	// lasts no longer is not a run, or such a piece would count twice.
	listingLag = 15 * time.Second
	// mostLayers bounds the runs into which a node's unlisted usage is divided.
	mostLayers = 256
)

// hashOf is never 0, which stands for unlisted usage.
func hashOf(id string) uint32 { return max(1, crc32.ChecksumIEEE([]byte(id))) }

func (t *tracked) adopt(run *apiv1.Run) {
	if run.GetIdHash() == 0 {
		t.unlisted = append(t.unlisted, run)
		return
	}
	if t.runs == nil {
		t.runs = map[uint32]*apiv1.Run{}
	}
	t.runs[run.GetIdHash()] = run
}

// trackWork starts and ends the runs of a node whose report is current.
func (r *Recorder) trackWork(t *tracked) {
	old := t.runs
	t.runs = make(map[uint32]*apiv1.Run, len(t.node.GetWork()))
	for _, piece := range t.node.GetWork() {
		hash := hashOf(piece.GetId())
		if run := old[hash]; run != nil {
			if saysMore(piece, run.GetWork()) {
				run.Work, r.needsMark = describe(piece), true
			}
			t.runs[hash] = run
			delete(old, hash)
			continue
		}
		started := r.now
		if at := piece.GetStartedAt(); at != nil && at.AsTime().Before(started) {
			started = at.AsTime()
		}
		r.start(t, describe(piece), hash, started)
	}
	for _, hash := range slices.Sorted(maps.Keys(old)) {
		r.end(old[hash])
	}
	r.trackUnlisted(t)
}

func describe(piece *apiv1.Work) *apiv1.Work {
	work := shallow.Copy(piece)
	work.Id, work.StartedAt = "", nil
	return work
}

// saysMore says whether a report has something of a piece that was not known. A reporter may learn a name late.
func saysMore(piece, known *apiv1.Work) bool {
	return piece.GetName() != "" && piece.GetName() != known.GetName() || piece.GetPool() != "" && known.GetPool() == "" ||
		piece.GetMovable() && !known.GetMovable() || len(piece.GetResources()) > len(known.GetResources()) ||
		len(piece.GetSelector()) > len(known.GetSelector()) || piece.GetOwner() != nil && known.GetOwner() == nil ||
		len(piece.GetOwner().GetMetadata()) > len(known.GetOwner().GetMetadata())
}

// trackUnlisted keeps the usage that no piece accounts for as a stack of runs: a rise starts one, and a fall ends the newest.
func (r *Recorder) trackUnlisted(t *tracked) {
	rest := bill.Unlisted(t.node)
	maps.DeleteFunc(rest, func(name string, _ float64) bool { return !policy.Portable(name) })
	fitting := 0
	for ; fitting < min(len(t.unlisted), mostLayers) && subtract(rest, t.unlisted[fitting].GetWork().GetResources()); fitting++ {
	}
	for _, run := range t.unlisted[fitting:] {
		r.end(run)
	}
	t.unlisted = t.unlisted[:fitting]
	for name, amount := range rest {
		// A request is for a fraction of one device, or for whole ones.
		if whole, fraction := math.Modf(amount); resources.IsDevice(name) && whole > 0 && fraction > 0 {
			r.start(t, &apiv1.Work{Resources: map[string]float64{name: status.RoundAmount(fraction)}}, 0, r.now)
			rest[name] = whole
		}
	}
	if len(rest) > 0 {
		r.start(t, &apiv1.Work{Resources: rest}, 0, r.now)
	}
}

// subtract takes a part from rest, if all of it is there.
func subtract(rest, part map[string]float64) bool {
	for name, amount := range part {
		if rest[name] < amount {
			return false
		}
	}
	for name, amount := range part {
		if rest[name] = status.RoundAmount(rest[name] - amount); rest[name] == 0 {
			delete(rest, name)
		}
	}
	return true
}

func (r *Recorder) start(t *tracked, work *apiv1.Work, hash uint32, started time.Time) {
	arrived := started
	if hash != 0 {
		arrived = r.arrivals.claim(r.now, started, work.GetResources())
	}
	t.adopt(&apiv1.Run{
		Work: work, NodeId: t.node.GetId(), Unmanaged: t.node.GetUnmanaged() && !t.node.GetHead(), IdHash: hash,
		ArrivedAt: stamp(arrived), StartedAt: stamp(started),
	})
	r.needsMark = true
}

// stamp keeps a run's times to a tenth of a second. The rest would be most of its stored size.
func stamp(t time.Time) *timestamppb.Timestamp {
	return timestamppb.New(t.Truncate(100 * time.Millisecond))
}

func (r *Recorder) end(run *apiv1.Run) {
	if ended := r.until(run); counts(ended) {
		r.batch.Runs = append(r.batch.Runs, ended)
	}
	r.needsMark = true
}

func counts(run *apiv1.Run) bool {
	return run.GetIdHash() != 0 || run.GetEndedAt().AsTime().Sub(run.GetStartedAt().AsTime()) > listingLag
}

// until returns a copy of a run that ends now.
func (r *Recorder) until(run *apiv1.Run) *apiv1.Run {
	return &apiv1.Run{
		Work: run.GetWork(), NodeId: run.GetNodeId(), Unmanaged: run.GetUnmanaged(), IdHash: run.GetIdHash(),
		ArrivedAt: run.GetArrivedAt(), StartedAt: run.GetStartedAt(), EndedAt: stamp(r.workSeen),
	}
}

func (t *tracked) running() (runs []*apiv1.Run) {
	for _, hash := range slices.Sorted(maps.Keys(t.runs)) {
		runs = append(runs, t.runs[hash])
	}
	return append(runs, t.unlisted...)
}

func (r *Recorder) endRuns(t *tracked) {
	for _, run := range t.running() {
		r.end(run)
	}
	t.runs, t.unlisted = nil, nil
}

// Running returns the work that still runs, as if it ended with the last snapshot.
func (r *Recorder) Running() (runs []*apiv1.Run) {
	for _, id := range slices.Sorted(maps.Keys(r.nodes)) {
		for _, run := range r.nodes[id].running() {
			if run = r.until(run); counts(run) {
				runs = append(runs, run)
			}
		}
	}
	return runs
}
