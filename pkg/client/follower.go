package client

import (
	"context"
	"sync"

	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Follower holds the newest snapshot for any number of readers, each at its own pace.
// While the server is out of reach it keeps the last one: check its time if age matters.
type Follower struct {
	// turn holds the watcher while no call of Run uses it.
	turn chan *watcher

	mu     sync.Mutex
	latest *apiv1.Snapshot
	newer  chan struct{}
}

// NewFollower returns a follower, which does nothing until Run.
func (c *Client) NewFollower() *Follower {
	f := &Follower{turn: make(chan *watcher, 1), newer: make(chan struct{})}
	f.turn <- &watcher{client: c, deliver: f.publish}
	return f
}

// Run follows the server until ctx ends, and then returns nil. Unlike Watch it also outlasts a
// refusal, which it logs, since credentials may be in the middle of a rotation.
//
// Several users may share a follower, and each run it. They then take turns at a single stream.
func (f *Follower) Run(ctx context.Context) error {
	var w *watcher
	select {
	case w = <-f.turn:
		defer func() { f.turn <- w }()
	case <-ctx.Done():
		return nil
	}
	for {
		if err := w.run(ctx); err != nil {
			w.client.log.ErrorContext(ctx, "the state-manager refuses to send snapshots", "error", err)
		}
		if !wait.For(ctx, silence) {
			return nil
		}
	}
}

func (f *Follower) publish(snapshot *apiv1.Snapshot) {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.newer)
	f.latest, f.newer = snapshot, make(chan struct{})
}

// Latest returns the newest snapshot, which is nil before the first, and a channel that is closed
// once there is a newer one.
func (f *Follower) Latest() (*apiv1.Snapshot, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest, f.newer
}

// AtLeast waits for a snapshot of the given tick or a later one, and returns the newest. Ticks
// compare only within a ledger, so it also returns if another ledger begins during the wait.
// The only error is ctx's.
func (f *Follower) AtLeast(ctx context.Context, tick uint64) (*apiv1.Snapshot, error) {
	var previous *apiv1.Snapshot
	for {
		snapshot, newer := f.Latest()
		if snapshot != nil && snapshot.GetTick() >= tick || previous != nil && previous.GetLedgerId() != snapshot.GetLedgerId() {
			return snapshot, nil
		}
		previous = snapshot
		select {
		case <-newer:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
