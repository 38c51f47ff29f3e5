// Package raybridge connects an unmodified Ray cluster to tickscale, as an ordinary client of the public API.
//
// It polls the GCS and reports nodes, their work and demand. It passes drains on to Ray, moves work off draining nodes,
// and tells `ray status`, drivers and libraries what tickscale does.
// While it cannot read the GCS it reports no view, so that nothing is launched or ended on old news. It keeps no
// state of its own, so it may be killed at any moment or run twice. In a dry run it writes nothing to Ray.
package raybridge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/raybridge/internal/census"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	// Source is the name under which the bridge reports.
	Source = "ray"
	// DefaultPullPeriod is how often Ray's GCS asks each raylet for its usage, unless told otherwise.
	DefaultPullPeriod = time.Second

	// maxViewAge backs up the poll's own time-out: a view this old is no longer repeated.
	maxViewAge = 20 * time.Second
)

// Conn is a connection to the GCS or to a raylet.
type Conn interface {
	grpc.ClientConnInterface
	io.Closer
}

// DialFunc returns a connection to HOST:PORT without waiting for it to open.
type DialFunc func(address string) (Conn, error)

// Dialer connects with the token and the certificates that Ray's own variables name: RAY_AUTH_MODE,
// RAY_USE_TLS and those that go with them.
func Dialer(getenv func(string) string) (DialFunc, error) {
	dialer, err := gcs.NewDialer(getenv)
	if err != nil {
		return nil, err
	}
	return func(address string) (Conn, error) { return dialer.Dial(address) }, nil
}

// Options configures a Service.
type Options struct {
	// State is the state-manager.
	State grpc.ClientConnInterface
	// Follower, if set, supplies the snapshots, so that the services of one process can share them.
	Follower *client.Follower
	// Address is the GCS's HOST:PORT.
	Address string
	// Dial connects to the GCS and to raylets.
	Dial DialFunc
	// PullPeriod is the head's RAY_gcs_pull_resource_loads_period_milliseconds, which Ray does not reveal.
	PullPeriod time.Duration
	// MetricsAddress is the HOST:PORT to list in Ray's Prometheus discovery, if any.
	MetricsAddress string
	// UnstickGPUs buys a node for work that is stuck on a raylet's leftover shares, and pushes the work there.
	UnstickGPUs bool
	// JobMetadata lists the keys of jobs' metadata that are reported. No other is kept.
	JobMetadata []string
	// DryRun forbids every write to Ray, as does a state-manager that is in a dry run.
	DryRun bool
	Log    *slog.Logger
}

// Service is the bridge.
type Service struct {
	opts     Options
	log      *slog.Logger
	conn     Conn
	follower *client.Follower
	reporter *client.Reporter
	warnings *warnings
	lastPoll atomic.Pointer[pollResult] // nil while the GCS cannot be read
}

// pollResult is the cluster at the last poll. It never changes.
type pollResult struct {
	gcs     *gcs.Client // a new one whenever the GCS may have restarted
	survey  *survey
	reading *view.Reading
	stored  *ray.AutoscalingState
	askedAt time.Time
}

// New checks the options. Nothing is called until Run.
func New(opts Options) (*Service, error) {
	if opts.PullPeriod < 0 {
		return nil, errors.New("the pull period must be positive")
	}
	if err := census.CheckKeys(opts.JobMetadata); err != nil {
		return nil, err
	}
	opts.PullPeriod = cmp.Or(opts.PullPeriod, DefaultPullPeriod)
	conn, err := opts.Dial(opts.Address)
	if err != nil {
		return nil, err
	}
	s := &Service{opts: opts, log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), conn: conn}
	state := client.New(opts.State, client.WithLogger(s.log))
	s.follower = cmp.Or(opts.Follower, state.NewFollower())
	s.reporter = state.NewReporter(Source, client.ReporterOptions{OnDrain: s.drain, Follower: s.follower, MaxAge: maxViewAge})
	s.warnings = &warnings{log: s.log, publish: s.reporter.SetWarnings, byCode: map[string]*warning{}}
	return s, nil
}

// Register adds nothing: the bridge serves health alone.
func (*Service) Register(grpc.ServiceRegistrar) {}

// Run bridges until ctx ends, and then returns nil. Call it once.
func (s *Service) Run(ctx context.Context) error {
	defer s.conn.Close()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { _ = s.follower.Run(ctx) }) // both end with ctx, and only then
	tasks.Go(func() { _ = s.reporter.Run(ctx) })
	tasks.Go(func() { s.keepUp(ctx) })
	s.poll(ctx)
	return nil
}

// mayWrite is false in a dry run, and until a snapshot has said that this is none.
func (s *Service) mayWrite() bool {
	snapshot, _ := s.follower.Latest()
	return !s.opts.DryRun && snapshot != nil && !snapshot.GetDryRun()
}
