// Package metrics shows the newest snapshot: as Prometheus metrics, as a status page, and over gRPC.
//
// It keeps no gauge. Each is computed on request from one snapshot, so no value outlives its cause.
// It also keeps the history: what the workers cost, what happened, and what ran.
package metrics

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

// maxAge is how long a snapshot is shown. The state-manager cuts one at least each second.
const maxAge = 10 * time.Second

// Options configure a Service.
type Options struct {
	// State is the connection to the state-manager.
	State grpc.ClientConnInterface
	// Follower, if set, supplies the snapshots, so that the services of one process can share them.
	Follower *client.Follower
	Log      *slog.Logger
	// Gatherers hold more metrics to serve on /metrics, such as those of gRPC and the process.
	Gatherers []prometheus.Gatherer
	History   HistoryOptions
}

// Service is the metrics service.
type Service struct {
	apiv1.UnimplementedMetricsServiceServer

	log       *slog.Logger
	follower  *client.Follower
	gatherers prometheus.Gatherers
	newest    atomic.Pointer[view]
	samples   samples
	keeper    *keeper
	// planning holds a token while the planner runs for the page, and summing while costs are added up for it.
	planning, summing chan struct{}
}

// view is a snapshot and when it came. Age is taken on this process's clock, so skew between hosts cannot hide it.
type view struct {
	snapshot *apiv1.Snapshot // nil before the first
	received time.Time       // before the first, when the service was made
	// staleSince is when this service first saw the view stale, if it is.
	staleSince time.Time
}

func (v *view) next(snapshot *apiv1.Snapshot, now time.Time) *view {
	next := &view{snapshot: snapshot, received: now}
	if snapshot.GetStale() {
		next.staleSince = cmp.Or(v.staleSince, now)
	}
	return next
}

func (v *view) age() time.Duration { return time.Since(v.received) }

func (v *view) recent() bool { return v.snapshot != nil && v.age() <= maxAge }

// New returns a service that shows nothing until it runs.
func New(options Options) *Service {
	log := cmp.Or(options.Log, slog.Default())
	s := &Service{
		log:      log,
		follower: cmp.Or(options.Follower, client.New(options.State, client.WithLogger(log)).NewFollower()),
		planning: make(chan struct{}, 1),
		summing:  make(chan struct{}, 1),
		keeper:   newKeeper(options.History, apiv1.NewStateServiceClient(options.State), log),
	}
	s.newest.Store(&view{received: time.Now()})
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s.newest.Load}, s.keeper)
	s.gatherers = slices.Concat(prometheus.Gatherers{registry}, options.Gatherers)
	return s
}

// Register serves MetricsService and HistoryService.
func (s *Service) Register(registrar grpc.ServiceRegistrar) {
	apiv1.RegisterMetricsServiceServer(registrar, s)
	apiv1.RegisterHistoryServiceServer(registrar, historyServer{keeper: s.keeper})
}

// Handler serves /metrics and, under /, the status page. It changes nothing, and checks no credential.
func (s *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.gatherers, promhttp.HandlerOpts{
		ErrorLog:      slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ErrorHandling: promhttp.ContinueOnError,
	}))
	s.routePage(mux)
	return mux
}

// Run follows the state-manager until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error { return s.follower.Run(ctx) })
	group.Go(func() error {
		s.keeper.run(ctx, s.follower)
		return nil
	})
	for {
		snapshot, newer := s.follower.Latest()
		if snapshot != nil {
			now := time.Now()
			s.newest.Store(s.newest.Load().next(snapshot, now))
			s.samples.observe(now, snapshot)
		}
		select {
		case <-newer:
		case <-ctx.Done():
			return group.Wait()
		}
	}
}

// GetStatus summarises the newest snapshot, unless that is old.
func (s *Service) GetStatus(context.Context, *apiv1.GetStatusRequest) (*apiv1.GetStatusResponse, error) {
	v := s.newest.Load()
	if !v.recent() {
		return nil, grpcstatus.Error(codes.Unavailable, v.outage())
	}
	return &apiv1.GetStatusResponse{Status: status.Summarize(v.snapshot)}, nil
}

func (v *view) outage() string {
	return "the state-manager has sent no snapshot for " + render.Duration(v.age())
}
