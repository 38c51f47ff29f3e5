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

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

const (
	// A burst lets a report, its commit and its launch each have a tick at once. Burst and rate make at most ten in any second.
	tickBurst, tickRate = 3, 7
	// idleTick is the longest time between ticks. It also serves the core's timers, none of which is finer.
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
	lock        chan struct{}
	core        *core.Core
	traceparent string // of a report that no tick has shown yet
}

func newLeader(ctx context.Context, term store.Term, state *core.Core, log *slog.Logger) *leader {
	l := &leader{term: term, core: state, log: log, history: newHistory(), wake: make(chan struct{}, 1), lock: make(chan struct{}, 1)}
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
		if !wait.For(l.ctx, pace.Reserve().Delay()) {
			return context.Cause(l.ctx)
		}
		idle.Reset(idleTick)
		if err := l.cut(); err != nil {
			return cmp.Or(context.Cause(l.ctx), err)
		}
	}
}

// locked runs apply with the core to itself.
func (l *leader) locked(ctx context.Context, apply func() error) (err error) {
	select {
	case l.lock <- struct{}{}:
	case <-l.ctx.Done():
		return errStandby
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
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
	return toStatus(err)
}

// step applies one input, stores what it changed, and asks for a tick if it brought news. The caller holds the lock.
func (l *leader) step(in core.Input) (core.Reply, core.Ready, error) {
	reply, err := l.core.Step(time.Now(), in)
	if err != nil {
		return reply, core.Ready{}, err
	}
	ready := l.core.Ready()
	if ready.News {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
	return reply, ready, l.save(ready.Change)
}

// save stores a change. If that fails the core is ahead of the store, and the term ends.
func (l *leader) save(change *internalv1.Change) error {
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

// cut publishes the next snapshot.
func (l *leader) cut() error {
	var ready core.Ready
	var previous *apiv1.Snapshot
	err := l.locked(l.ctx, func() (err error) {
		select {
		case <-l.wake: // this tick answers it
		default:
		}
		previous = l.history.newest()
		traceparent, endSpan := l.traceTick()
		_, ready, err = l.step(core.Tick{Traceparent: traceparent})
		defer endSpan(ready.Snapshot.GetTick())
		if err == nil {
			l.history.publish(ready.Snapshot)
		}
		return err
	})
	if err == nil {
		logChanges(l.ctx, l.log, previous, ready.Snapshot, ready.Events)
		traceJoins(l.ctx, ready.Snapshot, ready.Events)
	}
	return err
}

func toStatus(err error) error {
	switch {
	case errors.Is(err, core.ErrInvalid):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, core.ErrRefused):
		return status.Error(codes.Aborted, err.Error())
	case errors.Is(err, core.ErrPrecondition):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, core.ErrNotFound):
		return status.Error(codes.NotFound, err.Error())
	}
	return err
}
