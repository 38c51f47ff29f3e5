// Package simulator stands in for a cloud and a framework, so that tickscale can run with neither.
//
// It is an ordinary client of the public API: it serves ProviderService, reports through the SDK and answers drains.
// The model is package simworld; this package gives it a clock, a scenario and a state file.
package simulator

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

// Source is the name under which the simulator reports.
const Source = "simulator"

// Options configure a Service. Its functions are called one at a time, and must not call the Service.
type Options struct {
	// State is the connection to the state-manager.
	State grpc.ClientConnInterface
	Log   *slog.Logger
	// Scenario is played from the start of the first Run. Nil means no work, and machines that join at once.
	Scenario *Scenario
	// StateFile, if set, keeps the machines across a restart. Work is not kept: the scenario starts again.
	StateFile string
	// Fate, if set, takes the place of the scenario's boot time and failures.
	Fate func(nodeType string) simworld.Fate
	// Placement is how the framework chooses nodes.
	Placement simworld.Placement
	// RestartTime, if set, makes reports list work, and is how long a piece takes to move.
	RestartTime time.Duration
	// Observe is told of all that happens in the world.
	Observe func(simworld.Event)
	// OnCall is given the request of each call to the provider, before it takes effect.
	OnCall func(request proto.Message)
}

// Service is the simulator.
type Service struct {
	opts Options
	wake chan struct{}

	mu      sync.Mutex
	world   *simworld.World
	player  player
	unsaved bool
}

// New returns a simulator with the machines of its state file, if there is one.
func New(opts Options) (*Service, error) {
	opts.Log = cmp.Or(opts.Log, slog.Default())
	opts.Scenario = cmp.Or(opts.Scenario, &Scenario{})
	if opts.Fate == nil {
		opts.Fate = opts.Scenario.fate
	}
	s := &Service{opts: opts, wake: make(chan struct{}, 1), player: player{scenario: opts.Scenario}}
	var err error
	s.world, err = loadWorld(opts.StateFile, simworld.Options{
		Fate: opts.Fate, Observe: s.observe, Placement: opts.Placement,
		ListsWork: opts.RestartTime > 0, RestartTime: opts.RestartTime,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Register serves ProviderService and CatalogService.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	apiv1.RegisterProviderServiceServer(server, cloud{service: s})
	apiv1.RegisterCatalogServiceServer(server, shop{scenario: s.opts.Scenario})
}

// Submit adds work.
func (s *Service) Submit(job simworld.Job) (id simworld.JobID, err error) {
	s.Do(func(w *simworld.World, now time.Time) { id, err = w.Submit(now, job) })
	return id, err
}

// Do lets fn read or change the world as it is now. It must not keep the world or call the Service.
func (s *Service) Do(fn func(w *simworld.World, now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.world.Advance(now)
	fn(s.world, now)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Run plays the scenario, reports and answers drains until ctx ends. Called again later, it is a new reporter on the same world.
func (s *Service) Run(ctx context.Context) error {
	reporter := client.New(s.opts.State, client.WithLogger(s.opts.Log)).NewReporter(Source, client.ReporterOptions{OnDrain: s.drain})
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() { _ = reporter.Run(ctx) })

	view := viewer{}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.wake:
		case <-timer.C:
		}
		news, next := s.step(ctx, &view)
		if news != nil {
			if err := reporter.Update(*news); err != nil {
				return err
			}
		}
		timer.Reset(time.Until(next))
	}
}

// step brings the world up to now, and returns what there is to report and when to step again.
func (s *Service) step(ctx context.Context, view *viewer) (*client.View, time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.player.play(s.world, now)
	s.world.Advance(now)
	if err := s.save(); err != nil {
		s.opts.Log.ErrorContext(ctx, "cannot save the simulated machines", "error", err)
	}
	next := now.Add(time.Minute)
	for _, due := range []func() (time.Time, bool){s.world.NextEvent, s.player.next} {
		if at, ok := due(); ok && at.Before(next) {
			next = at
		}
	}
	return view.news(s.world, now), next
}

func (s *Service) drain(_ context.Context, node *apiv1.Node) (answer client.Answer, _ error) {
	s.Do(func(w *simworld.World, now time.Time) {
		answer.Accepted, answer.Reason = w.Drain(now, node.GetFrameworkId(), node.GetInstance().GetDrain().GetForce())
	})
	return answer, nil
}

func (s *Service) observe(e simworld.Event) {
	if e.Job == 0 && e.Machine != nil {
		s.unsaved = true
	}
	if s.opts.Observe != nil {
		s.opts.Observe(e)
	}
}
