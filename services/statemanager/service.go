// Package statemanager owns the cluster's state, and serves it as atomic snapshots whose ticks only rise.
//
// The rules are in package core. This package adds the clock, the store and the RPCs: a change is stored before it is
// acknowledged or shown, and a reader never holds up a writer. Several copies may run; all but the leader answer UNAVAILABLE.
package statemanager

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/ids"
	"github.com/tickscale/tickscale/internal/intern"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// leadAgainAfter is the pause before the next try at a store that failed.
const leadAgainAfter = time.Second

// Options configure a Service.
type Options struct {
	// Store holds the ledger. A dry run should get one in memory.
	Store store.Store
	// DryRun shows decisions and never applies them.
	DryRun bool
	// Log defaults to slog's.
	Log *slog.Logger
	// Random is the source of ids. It defaults to crypto/rand, and must not repeat itself after a restart.
	Random io.Reader
}

// Service is one copy of the state-manager.
type Service struct {
	opts   Options
	ids    *ids.Source
	parts  *intern.Table
	leader atomic.Pointer[leader] // nil on stand-by
}

// New returns a Service, which serves once Run has made it the leader.
func New(opts Options) *Service {
	opts.Log = cmp.Or(opts.Log, slog.Default())
	return &Service{opts: opts, ids: ids.NewSource(opts.Random, 8), parts: &intern.Table{}}
}

// Register adds StateService and LedgerService to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	apiv1.RegisterStateServiceServer(server, stateServer{service: s})
	internalv1.RegisterLedgerServiceServer(server, ledgerServer{service: s})
}

// Ready says whether this copy is the leader.
func (s *Service) Ready() bool {
	_, err := s.current()
	return err == nil
}

// Run leads whenever it can, until ctx ends. It fails only if the store is unusable.
func (s *Service) Run(ctx context.Context) error {
	for {
		err := s.lead(ctx)
		if errors.Is(err, store.ErrUnusable) {
			return err
		}
		if ctx.Err() == nil {
			s.opts.Log.ErrorContext(ctx, "not leading; nothing is launched or ended until the store can be written", "error", err)
		}
		if !wait.For(ctx, leadAgainAfter) {
			return nil
		}
	}
}

// lead serves one term. Each starts from what the store holds, so a write with an unknown outcome needs no repair.
func (s *Service) lead(ctx context.Context) error {
	term, ledger, err := s.opts.Store.Lead(ctx)
	if err != nil {
		return err
	}
	instances := len(ledger.GetInstances())
	state := core.New(ledger, time.Now(), core.Options{DryRun: s.opts.DryRun, NewID: s.ids.Next})
	l := newLeader(ctx, term, state, s.opts.Log)
	defer l.resign()
	if err := l.cut(); err != nil {
		return err
	}
	s.leader.Store(l)
	defer s.leader.Store(nil)
	s.opts.Log.InfoContext(ctx, "leading", "tick", l.history.newest().GetTick(), "instances", instances)
	return l.run()
}

var errStandby = status.Error(codes.Unavailable, "this state-manager is not the leader: it is starting, on stand-by, or cannot write its store")

func (s *Service) current() (*leader, error) {
	if l := s.leader.Load(); l != nil && !l.ended() {
		return l, nil
	}
	return nil, errStandby
}

// step applies an input at the leader, and stores its effects.
func (s *Service) step(ctx context.Context, in core.Input) (reply core.Reply, err error) {
	l, err := s.current()
	if err != nil {
		return reply, err
	}
	err = l.locked(ctx, func() (err error) {
		reply, _, err = l.step(in)
		return err
	})
	return reply, err
}
