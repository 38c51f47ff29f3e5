// Package statemanager owns the cluster's state, and serves it as atomic snapshots whose ticks only rise.
//
// The rules are in package cluster. This package adds the clock, the store and the RPCs: a change is stored before it is
// acknowledged or shown, and a reader never holds up a writer. Several copies may run; all but the leader answer UNAVAILABLE.
package statemanager

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/cluster"
	"github.com/tickscale/tickscale/internal/safeguard"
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
	// Safeguards are the rules in force.
	Safeguards safeguard.Set
}

// Service is one copy of the state-manager.
type Service struct {
	opts   Options
	leader atomic.Pointer[leader] // nil on stand-by
}

// New returns a Service, which serves once Run has made it the leader.
func New(opts Options) *Service {
	opts.Log = cmp.Or(opts.Log, slog.Default())
	return &Service{opts: opts}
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
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(leadAgainAfter):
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
	core := cluster.New(ledger, time.Now(), cluster.Options{DryRun: s.opts.DryRun, NewID: newID, Safeguards: s.opts.Safeguards})
	l := newLeader(ctx, term, core, s.opts.Log)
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

// change applies an input at the leader and stores its effects. It returns the first tick that shows them.
func (s *Service) change(ctx context.Context, apply func(*cluster.Cluster, time.Time) error) (uint64, error) {
	l, err := s.current()
	if err != nil {
		return 0, err
	}
	return l.update(ctx, func() error {
		if err := apply(l.core, time.Now()); err != nil {
			return err
		}
		return l.save()
	})
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }
