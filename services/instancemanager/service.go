// Package instancemanager makes the provider match the ledger, and feeds the config to the state-manager.
//
// It is the only service that holds cloud credentials and launch settings. It stores nothing: what to do next is a pure
// function of the newest snapshot, and a launch is claimed in the ledger before the provider hears of it. So it may
// crash at any step, and any number of copies may run.
package instancemanager

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/ids"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

const (
	providerTimeout     = 30 * time.Second
	ledgerTimeout       = 10 * time.Second
	defaultListInterval = 5 * time.Second
)

// Options configure a Service.
type Options struct {
	// State is the connection to the state-manager.
	State grpc.ClientConnInterface
	// Follower, if set, supplies the snapshots, so that the services of one process can share them.
	Follower *client.Follower
	// Provider may be nil in a dry run.
	Provider provider.Provider
	Config   ConfigSource
	// ListInterval is the time between lists while nothing changes. Zero means 5 seconds.
	ListInterval time.Duration
	Log          *slog.Logger
	// Random is the source of launch ids. It defaults to crypto/rand, and must differ between copies and restarts.
	Random io.Reader
}

// Service is the instance-manager.
type Service struct {
	apiv1.UnimplementedInstanceServiceServer

	opts         Options
	log          *slog.Logger
	ids          *ids.Source
	ledger       *ledgerClient
	snapshots    *client.Follower
	capabilities provider.Capabilities
	scaler       provider.Scaler // nil if the provider's machines have keys

	file     atomic.Pointer[config.File] // the last good config
	listing  atomic.Pointer[listing]
	warnings warnings
	listSoon signal
}

// New returns a service, which does nothing until Run.
func New(opts Options) *Service {
	opts.ListInterval = cmp.Or(opts.ListInterval, defaultListInterval)
	log := cmp.Or(opts.Log, slog.Default())
	scaler, _ := opts.Provider.(provider.Scaler)
	return &Service{
		opts:         opts,
		log:          log,
		ids:          ids.NewSource(opts.Random, 16),
		ledger:       &ledgerClient{rpc: internalv1.NewLedgerServiceClient(opts.State)},
		snapshots:    cmp.Or(opts.Follower, client.New(opts.State, client.WithLogger(log)).NewFollower()),
		capabilities: provider.CapabilitiesOf(opts.Provider),
		scaler:       scaler,
		listSoon:     newSignal(),
	}
}

// Register serves InstanceService.
func (s *Service) Register(r grpc.ServiceRegistrar) { apiv1.RegisterInstanceServiceServer(r, s) }

// Run works until ctx ends, and then returns nil. Machines keep running.
func (s *Service) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	loops.Go(func() { (&configLoader{Service: s}).run(ctx) })
	loops.Go(func() { (&lister{Service: s}).run(ctx) })
	if s.opts.Provider != nil {
		loops.Go(func() { newLauncher(s).run(ctx) })
		loops.Go(func() { (&terminator{Service: s}).run(ctx) })
	}
	if runner, ok := s.opts.Provider.(provider.Runner); ok {
		loops.Go(func() {
			if s.await(ctx, func(snap *apiv1.Snapshot) bool { return !snap.GetDryRun() }) != nil {
				runner.Run(ctx)
			}
		})
	}
	defer loops.Wait()
	return s.snapshots.Run(ctx)
}

// await returns the newest snapshot once it is wanted, or nil if ctx ends first.
func (s *Service) await(ctx context.Context, wanted func(*apiv1.Snapshot) bool) *apiv1.Snapshot {
	for {
		snap, newer := s.snapshots.Latest()
		if snap != nil && wanted(snap) {
			return snap
		}
		select {
		case <-newer:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Service) latest() *apiv1.Snapshot {
	snap, _ := s.snapshots.Latest()
	return snap
}

// cluster is what the provider is told along with a snapshot. Without a good config it falls back on the ledger's,
// so that a broken file does not stop lists and terminations.
func (s *Service) cluster(snap *apiv1.Snapshot, spared map[string]bool) provider.Cluster {
	cluster := provider.Cluster{File: s.file.Load()}
	if cluster.File == nil {
		cluster.File = &config.File{Config: snap.GetConfig()}
	}
	if !s.capabilities.Keyed {
		cluster.Ledger = ledgerOf(snap, spared)
	}
	return cluster
}

// clusterToScale is what a keyless provider is told with a call that changes something. Any such call may end all
// that the ledger has given up, so those terminations are claimed first.
func (s *Service) clusterToScale(ctx context.Context, snap *apiv1.Snapshot) (provider.Cluster, error) {
	spared, err := s.ledger.claimTerminate(ctx, snap.GetNodes())
	return s.cluster(snap, spared), err
}

// signal wakes one loop. Signals that come while it works count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
