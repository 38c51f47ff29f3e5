package metrics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/history/archive"
	"github.com/tickscale/tickscale/internal/history/record"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

const (
	// The history is written this often, and less often in a large cluster. That is what a crash can lose.
	storeEvery, storeAtLeastEvery = 5 * time.Second, 30 * time.Second
	storeTimePerNode              = 3 * time.Millisecond
	reopenEvery                   = 30 * time.Second
	// loudTransitions is how many nodes of one tick are logged above the debug level. The state-manager's log sums up more.
	loudTransitions = 20
)

// HistoryOptions say where the history is kept, and how much of it.
type HistoryOptions struct {
	// Dir is the folder of its file. Without one it is kept in memory.
	Dir string
	// NotInDryRun keeps the history of a dry run out of Dir.
	NotInDryRun bool
	// Age and Size bound it. A zero means the default.
	Age  time.Duration
	Size int64
	// CostKeys are the keys of the jobs' metadata by which the metrics count cost.
	CostKeys []string
}

// keeper records the history and stores it. Nothing that goes wrong here stops a service: what cannot be
// stored waits in memory, and trouble says why.
type keeper struct {
	opts  HistoryOptions
	log   *slog.Logger
	state apiv1.StateServiceClient
	// started is closed after the first try to open the archive.
	started chan struct{}
	// stopping is closed once the service is told to stop.
	stopping chan struct{}

	// storing holds a token through each write, and guards the fields up to mu. No snapshot waits for it.
	storing chan struct{}
	dir     string // of the archive
	triedAt time.Time
	stopped bool

	mu       sync.Mutex
	recorder *record.Recorder
	counters *costCounters
	latest   *apiv1.Snapshot
	archive  *archive.Archive // or nil
	trouble  error
}

func newKeeper(opts HistoryOptions, state apiv1.StateServiceClient, log *slog.Logger) *keeper {
	k := &keeper{
		opts: opts, log: log, state: state, started: make(chan struct{}), stopping: make(chan struct{}), storing: make(chan struct{}, 1),
		counters: newCostCounters(opts.CostKeys),
	}
	k.resume(nil)
	return k
}

func (k *keeper) resume(bookmark *internalv1.Bookmark) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.recorder = record.New(record.Options{Bookmark: bookmark, Charged: k.counters.add})
}

// run records until ctx ends, and then stores the rest.
func (k *keeper) run(ctx context.Context, follower *client.Follower) {
	var first *apiv1.Snapshot
	if k.opts.NotInDryRun {
		if first, _ = follower.AtLeast(ctx, 0); first == nil {
			return
		}
	}
	k.storing <- struct{}{}
	k.open(first, true)
	<-k.storing
	close(k.started)

	var recording sync.WaitGroup
	recording.Go(func() { k.follow(ctx, follower) })
	for ctx.Err() == nil {
		select {
		case <-time.After(k.interval()):
			k.store(ctx)
		case <-ctx.Done():
		}
	}
	close(k.stopping)
	recording.Wait()
	k.storing <- struct{}{}
	defer func() { <-k.storing }()
	k.write(ctx)
	k.stopped = true
	k.closeArchive()
}

// interval is the time between two writes.
func (k *keeper) interval() time.Duration {
	return min(max(storeEvery, time.Duration(len(k.newest().GetNodes()))*storeTimePerNode), storeAtLeastEvery)
}

func (k *keeper) follow(ctx context.Context, follower *client.Follower) {
	for {
		snapshot, newer := follower.Latest()
		if snapshot != nil {
			k.mu.Lock()
			events := k.recorder.Observe(snapshot)
			k.latest = snapshot
			k.mu.Unlock()
			k.logEvents(ctx, events)
		}
		select {
		case <-newer:
		case <-ctx.Done():
			return
		}
	}
}

func (k *keeper) logEvents(ctx context.Context, events []*apiv1.Event) {
	transitions := 0
	for _, event := range events {
		level := slog.LevelInfo
		if event.GetKind() == apiv1.Event_NODE {
			if transitions++; transitions > loudTransitions {
				level = slog.LevelDebug
			}
		}
		k.log.Log(ctx, level, "event", "kind", render.Words(event.GetKind()), "tick", event.GetTick(), "text", event.GetMessage())
	}
}

// open makes the archive the one that a snapshot calls for. The first time, the recorder goes on from its bookmark.
func (k *keeper) open(snapshot *apiv1.Snapshot, first bool) {
	dir := k.opts.Dir
	if k.opts.NotInDryRun && snapshot.GetDryRun() {
		dir = ""
	}
	if opened, _ := k.current(); !first && dir == k.dir && (opened != nil || time.Since(k.triedAt) < reopenEvery) {
		return
	}
	k.closeArchive()
	k.dir, k.triedAt = dir, time.Now()
	limits := archive.Limits{Age: k.opts.Age, Size: k.opts.Size}
	opened, loss, err := archive.InMemory(limits), "", error(nil)
	if dir != "" {
		if opened, loss, err = archive.Open(dir, limits); err != nil {
			k.setTrouble(fmt.Errorf("the history cannot be opened: %w", err))
			return
		}
	}
	if first {
		bookmark, _ := opened.Bookmark() // without one, the cluster is recorded as if it were new
		k.resume(bookmark)
	}
	k.setTrouble(nil)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.archive = opened; loss != "" {
		k.log.Warn(loss)
		k.recorder.Note(apiv1.Event_GAP, loss)
	}
}

func (k *keeper) closeArchive() {
	k.mu.Lock()
	opened := k.archive
	k.archive = nil
	k.mu.Unlock()
	if opened != nil {
		if err := opened.Close(); err != nil {
			k.log.Warn("closing the history", "error", err)
		}
	}
}

func (k *keeper) setTrouble(err error) {
	k.mu.Lock()
	before := k.trouble
	k.trouble = err
	k.mu.Unlock()
	switch {
	case err != nil && before == nil:
		k.log.Warn("the history is not being stored; scaling goes on", "error", err)
	case err == nil && before != nil:
		k.log.Info("the history is stored again")
	}
}

// current returns the archive, which may be nil, and what is wrong with it, if anything is.
func (k *keeper) current() (*archive.Archive, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.archive == nil && k.trouble == nil {
		return nil, errors.New("the history is not open yet")
	}
	return k.archive, k.trouble
}

// store writes what has been recorded, unless ctx ends while another write is under way.
func (k *keeper) store(ctx context.Context) {
	select {
	case k.storing <- struct{}{}:
		defer func() { <-k.storing }()
	case <-ctx.Done():
		return
	}
	if k.stopped {
		return
	}
	if snapshot := k.newest(); snapshot != nil {
		k.open(snapshot, false)
	}
	k.write(ctx)
}

func (k *keeper) newest() *apiv1.Snapshot {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.latest
}

func (k *keeper) write(ctx context.Context) {
	opened, _ := k.current()
	if opened == nil {
		return
	}
	k.mu.Lock()
	batch := k.recorder.Take()
	k.mu.Unlock()
	k.fetchMissed(ctx, batch)
	err := opened.Append(batch)
	k.mu.Lock()
	if err == nil {
		k.recorder.Stored(batch)
	} else {
		k.recorder.Return(batch)
		err = fmt.Errorf("the history cannot be written: %w", err)
	}
	k.mu.Unlock()
	k.setTrouble(err)
	if archive.IsDamaged(err) {
		k.closeArchive() // opening it again saves what can be read
	}
}

// fetchMissed asks the state-manager for the snapshots behind decisions that this service skipped. One that it no
// longer has is not kept.
func (k *keeper) fetchMissed(ctx context.Context, batch *record.Batch) {
	if len(batch.Missed) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storeEvery)
	defer cancel()
	for _, tick := range batch.Missed {
		if response, err := k.state.GetSnapshot(ctx, &apiv1.GetSnapshotRequest{Tick: &tick}); err == nil {
			batch.Snapshots = append(batch.Snapshots, response.GetSnapshot())
		}
	}
}
