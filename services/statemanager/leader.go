package statemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/cluster"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

const (
	// A burst lets a report, its commit and its launch each have a tick at once. Burst and rate make at most ten in any second.
	tickBurst, tickRate = 3, 7
	// idleTick is the longest time between ticks.
	idleTick = time.Second
	// storeTimeout bounds one write.
	storeTimeout = 30 * time.Second
)

var errDeposed = errors.New("the term as leader has ended")

// leader is one term as the owner of the state.
type leader struct {
	ctx     context.Context // ends with the term
	stop    context.CancelCauseFunc
	term    store.Term
	log     *slog.Logger
	history *history
	wake    chan struct{}

	// lock guards the fields below. It is a channel so that callers wait in turn, and no longer than their deadlines.
	lock chan struct{}
	core *cluster.Cluster
	news string // the trace context of a report that no tick has shown yet
}

func newLeader(ctx context.Context, term store.Term, core *cluster.Cluster, log *slog.Logger) *leader {
	l := &leader{term: term, core: core, log: log, history: newHistory(), wake: make(chan struct{}, 1), lock: make(chan struct{}, 1)}
	l.ctx, l.stop = context.WithCancelCause(ctx)
	return l
}

func (l *leader) ended() bool {
	select {
	case <-l.term.Done():
		return true
	default:
		return l.ctx.Err() != nil
	}
}

// resign ends the term, once no write is under way.
func (l *leader) resign() {
	l.stop(errDeposed)
	l.lock <- struct{}{}
	l.term.Resign()
}

// run cuts snapshots until the term ends.
func (l *leader) run() error {
	pace := rate.NewLimiter(tickRate, tickBurst)
	pace.Allow() // the term's first tick
	idle := time.NewTimer(idleTick)
	defer idle.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		case <-l.term.Done():
			return errDeposed
		case <-l.wake:
		case <-idle.C:
		}
		select {
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		case <-time.After(pace.Reserve().Delay()):
		}
		idle.Reset(idleTick)
		if err := l.cut(); err != nil {
			return cmp.Or(context.Cause(l.ctx), err)
		}
	}
}

// update runs apply with the core to itself, and asks for a tick if that brought news.
func (l *leader) update(ctx context.Context, apply func() error) (nextTick uint64, err error) {
	select {
	case l.lock <- struct{}{}:
	case <-l.ctx.Done():
		return 0, errStandby
	case <-ctx.Done():
		return 0, status.FromContextError(ctx.Err()).Err()
	}
	returned := false
	defer func() {
		if !returned {
			l.stop(errors.New("a panic may have left the state half changed"))
		}
		<-l.lock
	}()
	if err = errStandby; !l.ended() {
		err = apply()
	}
	returned = true
	if l.core.Changed() {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
	return l.core.NextTick(), toStatus(err)
}

// save stores what the core has changed. If that fails the core is ahead of the store, and the term ends.
func (l *leader) save() error {
	change := l.core.TakeChange()
	if change == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(l.ctx, storeTimeout)
	defer cancel()
	if err := l.term.Apply(ctx, change); err != nil {
		l.stop(fmt.Errorf("writing the ledger: %w", err))
		return status.Errorf(codes.Unavailable, "writing the ledger: %v", err)
	}
	return nil
}

func (l *leader) cut() error {
	var events []cluster.Event
	var snapshot, previous *apiv1.Snapshot
	_, err := l.update(l.ctx, func() error {
		select {
		case <-l.wake: // this tick answers it
		default:
		}
		defer l.traceTick()()
		snapshot, previous = l.core.Cut(time.Now()), l.history.newest()
		if err := l.save(); err != nil {
			return err
		}
		events = l.core.TakeEvents()
		l.history.publish(snapshot)
		return nil
	})
	if err == nil {
		logChanges(l.ctx, l.log, previous, snapshot, events)
		traceJoins(l.ctx, snapshot, events)
	}
	return err
}

func toStatus(err error) error {
	switch {
	case errors.Is(err, cluster.ErrInvalid):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, cluster.ErrRefused):
		return status.Error(codes.Aborted, err.Error())
	case errors.Is(err, cluster.ErrPrecondition):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, cluster.ErrNotFound):
		return status.Error(codes.NotFound, err.Error())
	}
	return err
}
