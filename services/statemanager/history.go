package statemanager

import (
	"cmp"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// keptTicks is how many snapshots GetSnapshot can look back.
	keptTicks = 300
	// keptBytes ends that history sooner in a large, busy cluster. It counts what the snapshots do not share, as encoded.
	keptBytes = 8 << 20
	// keptAtLeast is how many are kept whatever their size.
	keptAtLeast = 10
)

// history holds the recent snapshots for readers.
type history struct {
	mu      sync.Mutex
	entries []entry // oldest first
	bytes   int
	decided map[uint64]*apiv1.Snapshot // those that the recent decisions were made from
	next    chan struct{}              // closed at the next publish
}

type entry struct {
	snapshot *apiv1.Snapshot
	delta    *apiv1.Delta // from the entry before
	bytes    int
}

func newHistory() *history {
	return &history{next: make(chan struct{})}
}

// publish has one caller at a time.
func (h *history) publish(snapshot *apiv1.Snapshot) {
	e := entry{snapshot: snapshot}
	if previous := h.newest(); previous != nil {
		e.delta = diff(previous, snapshot)
		e.bytes = proto.Size(e.delta) + 2*len(snapshot.GetNodes())
	}
	decided := map[uint64]*apiv1.Snapshot{}
	for _, decision := range append([]*apiv1.Decision{snapshot.GetLastDecision()}, snapshot.GetRecentDecisions()...) {
		if source := h.at(decision.GetTick()); source != nil {
			decided[decision.GetTick()] = source
		}
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.entries, h.bytes, h.decided = append(h.entries, e), h.bytes+e.bytes, decided
	for len(h.entries) > keptTicks || (h.bytes > keptBytes && len(h.entries) > keptAtLeast) {
		h.bytes -= h.entries[0].bytes
		h.entries[0], h.entries = entry{}, h.entries[1:]
	}
	close(h.next)
	h.next = make(chan struct{})
}

// latest returns the newest entry, and a channel that is closed once there is a newer one.
func (h *history) latest() (entry, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.entries) == 0 {
		return entry{}, h.next
	}
	return h.entries[len(h.entries)-1], h.next
}

func (h *history) newest() *apiv1.Snapshot {
	e, _ := h.latest()
	return e.snapshot
}

// at returns nil for a tick that is not kept.
func (h *history) at(tick uint64) *apiv1.Snapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	i, found := slices.BinarySearchFunc(h.entries, tick, func(e entry, tick uint64) int { return cmp.Compare(e.snapshot.GetTick(), tick) })
	if found {
		return h.entries[i].snapshot
	}
	return h.decided[tick]
}
