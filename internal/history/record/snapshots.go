package record

import (
	"slices"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Storing a snapshot takes time in proportion to its size, which is counted in entries: nodes, requests, offerings
// and work.
const (
	piecesPerEntry = 8
	// timePerEntry spaces the snapshots that follow events: 10 seconds apart at 200 entries, and at least a second.
	timePerEntry = 50 * time.Millisecond
	// Without an event, a change is kept after ten times that long, and anything after sixty.
	changeFactor, quietFactor = 10, 60
	// The snapshots behind decisions may use this many entries a second, and save up this many.
	entriesPerSecond, mostEntries = 500, 50_000
	// mostRecent covers the 30 seconds within which a plan may be committed.
	mostRecent = 320
)

// snapshotKeeper picks the snapshots that are worth storing.
type snapshotKeeper struct {
	recent           []*apiv1.Snapshot // those that a decision may yet name
	keptAt           time.Time
	eventful, change bool // since then
	spent            float64
}

func (k *snapshotKeeper) observe(batch *Batch, before, snapshot *apiv1.Snapshot, decided []uint64, eventful bool) {
	now, size := snapshot.GetTime().AsTime(), len(snapshot.GetNodes())+len(snapshot.GetDemand())+len(snapshot.GetGangs())
	pieces := 0
	for _, node := range snapshot.GetNodes() {
		pieces += len(node.GetWork())
	}
	size += pieces / piecesPerEntry
	for _, nodeType := range snapshot.GetConfig().GetNodeTypes() {
		size += len(nodeType.GetOfferings())
	}
	k.spent = max(0, k.spent-entriesPerSecond*now.Sub(before.GetTime().AsTime()).Abs().Seconds())
	for _, tick := range decided {
		if k.spent > mostEntries {
			break
		}
		k.spent += float64(size)
		if i := slices.IndexFunc(k.recent, func(s *apiv1.Snapshot) bool { return s.GetTick() == tick }); i >= 0 {
			batch.Snapshots = append(batch.Snapshots, k.recent[i])
		} else {
			batch.Missed = append(batch.Missed, tick)
		}
	}
	k.recent = append(slices.DeleteFunc(k.recent, func(s *apiv1.Snapshot) bool {
		return s.GetTick() < snapshot.GetLastDecision().GetTick() || s.GetLedgerId() != snapshot.GetLedgerId()
	}), snapshot)
	if snapshot.GetStale() || snapshot.GetPaused() { // no plan is accepted
		keepLast(&k.recent, 1)
	}
	keepLast(&k.recent, mostRecent)

	k.eventful = k.eventful || eventful
	k.change = k.change || !sameList(before.GetNodes(), snapshot.GetNodes()) || !sameDemand(before, snapshot)
	spacing := max(time.Second, time.Duration(size)*timePerEntry)
	switch {
	case k.eventful:
	case k.change:
		spacing *= changeFactor
	default:
		spacing *= quietFactor
	}
	if now.Sub(k.keptAt).Abs() >= min(spacing, time.Hour) {
		batch.Snapshots = append(batch.Snapshots, snapshot)
		k.keptAt, k.eventful, k.change = now, false, false
	}
}
