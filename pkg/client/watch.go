package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/intern"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// A tick is cut each second, so a stream that is silent for this long has lost its server.
// A large message may be slow, though, and a new stream begins with the largest. So the wait doubles each time that it
// runs out, and grows with the waits that are seen. It shrinks again as messages come.
const (
	silence        = 5 * time.Second
	longestSilence = 40 * time.Second
)

// Watch calls fn with the newest snapshot and then with each later one, on the caller's goroutine.
// A slow fn skips ticks. Within one ledger_id ticks only rise, also across reconnections.
//
// Watch returns nil when ctx ends, and an error only if the server refuses the call, as it does
// for wrong credentials. After any other failure it reconnects.
func (c *Client) Watch(ctx context.Context, fn func(*apiv1.Snapshot)) error {
	return (&watcher{client: c, deliver: fn}).run(ctx)
}

type watcher struct {
	client  *Client
	deliver func(*apiv1.Snapshot)

	started  bool
	ledgerID string // of the last snapshot delivered
	tick     uint64
	failing  bool // an outage has been logged
	patience time.Duration
}

func (w *watcher) run(ctx context.Context) error {
	var pause backoff
	w.patience = max(w.patience, silence)
	for {
		progressed, err := w.stream(ctx)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // the error is the cancellation
		case refused(err):
			return fmt.Errorf("watch: %w", err)
		case progressed:
			pause = 0
		}
		w.logOutage(ctx, err)
		if !pause.wait(ctx) {
			return nil
		}
	}
}

func (w *watcher) logOutage(ctx context.Context, err error) {
	switch {
	case w.failing:
	case w.started:
		w.client.log.WarnContext(ctx, "lost the state-manager; reconnecting", "error", err, "tick", w.tick)
	default:
		w.client.log.InfoContext(ctx, "waiting for the state-manager", "error", err)
	}
	w.failing = true
}

// stream follows one stream until it fails, and tells whether it delivered anything.
func (w *watcher) stream(ctx context.Context) (progressed bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog, since := time.AfterFunc(w.patience, cancel), time.Now()
	defer watchdog.Stop()
	defer func() {
		if time.Since(since) >= w.patience {
			w.patience = min(2*w.patience, longestSilence)
		}
	}()

	stream, err := w.client.state.Watch(ctx, &apiv1.WatchRequest{Deltas: true}, largeMessages...)
	if err != nil {
		return false, err
	}
	var current *apiv1.Snapshot
	var parts intern.Table
	for {
		resp, err := stream.Recv()
		if !watchdog.Stop() {
			return progressed, fmt.Errorf("no snapshot for %v", w.patience)
		}
		if err != nil {
			return progressed, err
		}
		w.patience = min(max(silence, 3*time.Since(since), w.patience-w.patience/8), longestSilence)
		for _, node := range slices.Concat(resp.GetSnapshot().GetNodes(), resp.GetDelta().GetChangedNodes()) {
			parts.Share(node.GetWork()...)
		}
		if whole := resp.GetSnapshot(); whole != nil {
			current = whole
		} else if current, err = ApplyDelta(current, resp.GetDelta()); err != nil {
			return progressed, err
		}
		progressed = w.offer(ctx, current) || progressed
		since = time.Now()
		watchdog.Reset(w.patience)
	}
}

// offer delivers a snapshot unless it, or a later one, has been delivered.
func (w *watcher) offer(ctx context.Context, snapshot *apiv1.Snapshot) bool {
	if w.started && snapshot.GetLedgerId() == w.ledgerID && snapshot.GetTick() <= w.tick {
		return false
	}
	if w.failing && w.started {
		w.client.log.InfoContext(ctx, "reconnected to the state-manager", "tick", snapshot.GetTick())
	}
	w.started, w.failing = true, false
	w.ledgerID, w.tick = snapshot.GetLedgerId(), snapshot.GetTick()
	w.deliver(snapshot)
	return true
}
