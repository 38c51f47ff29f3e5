package system

import (
	"context"
	"errors"
	"sync"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// lease is the longest that a crashed leader keeps its seat, and that a deposed one believes that it has it.
const lease = 8 * time.Second

var errStore = errors.New("the store did not answer")

// faultyStore is one state-manager's way to the store. It shows the judge every write that lands.
type faultyStore struct {
	run  *run
	user *process
}

func (s faultyStore) Lead(ctx context.Context) (store.Term, *internalv1.Ledger, error) {
	term, ledger, err := s.run.store.Lead(ctx)
	if err != nil {
		return nil, nil, err
	}
	s.run.note("%s leads", s.user.name)
	t := &faultyTerm{faultyStore: s, real: term, done: make(chan struct{})}
	t.tell = sync.OnceFunc(func() { close(t.done) })
	s.run.term.Store(t)
	return t, ledger, nil
}

type faultyTerm struct {
	faultyStore
	real store.Term
	done chan struct{}
	tell func()
}

func (t *faultyTerm) Done() <-chan struct{} { return t.done }

func (t *faultyTerm) Apply(ctx context.Context, change *internalv1.Change) (err error) {
	r, d := t.run, t.user.dice
	if t.strikes("is slow") && wait(ctx, d.span(0, longestWrite)) != nil || t.crashes("before") || t.strikes("fails") {
		return errStore
	}
	r.sim.Do(func(*simworld.World, time.Time) {
		if err = t.real.Apply(ctx, change); err == nil {
			r.judge.stored(change)
		}
	})
	if t.crashes("after") || t.strikes("loses its reply") {
		return errStore
	}
	return err
}

func (t *faultyTerm) strikes(what string) bool {
	struck := t.run.suffers(storeFails) && t.user.dice.chance(t.run.rate/4)
	if struck {
		t.run.strike(storeFails, "%s's write %s", t.user.name, what)
	}
	return struck
}

func (t *faultyTerm) crashes(when string) bool {
	struck := t.run.suffers(crashes) && t.user.dice.chance(t.run.rate/8)
	if struck {
		t.run.crash(t.user, when+" a write")
	}
	return struck
}

// Resign leaves the seat of a crashed leader taken until its lease runs out.
func (t *faultyTerm) Resign() {
	t.tell()
	if t.user.ctx.Err() == nil {
		t.real.Resign()
		return
	}
	t.run.after(t.user.dice.span(0, lease), t.real.Resign)
}

// freeze takes the seat away, and tells the leader only later.
func (t *faultyTerm) freeze() {
	t.run.strike(leaderFreezes, "%s is deposed and does not know", t.user.name)
	t.real.Resign()
	t.run.after(t.user.dice.span(0, lease), t.tell)
}
