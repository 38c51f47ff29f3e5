// Package scheduler plans on the newest snapshot and commits the plan, and answers what-if questions.
//
// It holds nothing that a restart would lose, and several may run at once, since the state-manager checks each commit.
// It plans only when something that a plan depends on has changed, and for a bounded share of the time.
package scheduler

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

// callTimeout bounds each call to the state-manager.
const callTimeout = 10 * time.Second

// Options are what a scheduler needs.
type Options struct {
	// State is the connection to the state-manager.
	State grpc.ClientConnInterface
	// Follower, if set, supplies the snapshots, so that the services of one process can share them.
	Follower *client.Follower
	// Log may be nil.
	Log *slog.Logger
}

// Service is the scheduler.
type Service struct {
	apiv1.UnimplementedSchedulerServiceServer
	state    apiv1.StateServiceClient
	ledger   internalv1.LedgerServiceClient
	follower *client.Follower
	log      *slog.Logger
}

// New returns a scheduler, which does nothing until Run.
func New(options Options) *Service {
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &Service{
		state:    apiv1.NewStateServiceClient(options.State),
		ledger:   internalv1.NewLedgerServiceClient(options.State),
		follower: cmp.Or(options.Follower, client.New(options.State, client.WithLogger(log)).NewFollower()),
		log:      log,
	}
}

// Register serves SchedulerService.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	apiv1.RegisterSchedulerServiceServer(server, s)
}

// Run plans and commits until ctx ends, and then returns nil.
func (s *Service) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.follower.Run(ctx) })
	group.Go(func() error {
		(&loop{Service: s, patience: patience}).run(ctx)
		return nil
	})
	return group.Wait()
}
