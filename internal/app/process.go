package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	"github.com/tickscale/tickscale/internal/telemetry"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/instancemanager/provider/kuberay"
)

// service may also have Register(grpc.ServiceRegistrar), and with it Ready() bool.
type service interface {
	Run(ctx context.Context) error
}

// owner is the service that holds the state. It is ready while it leads.
type owner interface {
	service
	Ready() bool
}

// Process runs services behind one server. The first to fail stops the others.
type Process struct {
	log      *slog.Logger
	server   *rpc.Server
	registry *prometheus.Registry
	// web answers HTTP. By default it has only the process's own metrics.
	web          http.Handler
	grpcListener net.Listener // or nil
	httpListener net.Listener // or nil

	// follower, if set, is shared by the services, which would otherwise each decode and hold every snapshot.
	follower *client.Follower

	// Clients stop first, so that they can still record what they were doing.
	clients, owners []task
	ownerReady      func() bool
	closers         []func()
}

// ProcessOptions say what a process is called, where it listens, and who may call it.
type ProcessOptions struct {
	// Name and Version identify the process in its log and its traces.
	Name, Version string
	// Listen and HTTP are the HOST:PORT of gRPC and of HTTP, or "" for none.
	Listen, HTTP string
	Security     auth.Security
	Log          *slog.Logger
}

// Run lets wire add services to a new process, and runs them until ctx ends or one fails.
// KubeRay's sidecar starts again after a failure, and does without a port that it cannot or may not open.
func Run(ctx context.Context, opts ProcessOptions, wire func(*Process) error) error {
	if kuberay.SidecarOf() == "" {
		return runOnce(ctx, opts, wire, false)
	}
	return keepRunning(ctx, opts.Log, func() error { return runOnce(ctx, opts, wire, true) })
}

func runOnce(ctx context.Context, opts ProcessOptions, wire func(*Process) error, sidecar bool) error {
	p, err := newProcess(opts.Log, opts.Security)
	if err != nil && sidecar {
		opts.Log.Warn("scaling goes on with no port open", "error", err)
		opts.Listen, opts.HTTP = "", ""
		p, err = newProcess(opts.Log, auth.Security{})
	}
	if err != nil {
		return err
	}
	defer p.close()
	limitMemory(p.log)
	p.onClose(telemetry.Export(ctx, opts.Name, opts.Version, p.log))
	// Ports are opened last, so that bad input is named even where they are taken.
	if err := errors.Join(p.checkAddress("--listen", opts.Listen), p.checkAddress("--http", opts.HTTP)); err != nil && !sidecar {
		return err
	}
	if err := wire(p); err != nil {
		return err
	}
	if p.grpcListener, err = p.listen("--listen", opts.Listen, sidecar); err != nil {
		return err
	}
	if p.httpListener, err = p.listen("--http", opts.HTTP, sidecar); err != nil {
		return err
	}
	p.log.Info("started", "name", opts.Name, "version", opts.Version,
		"grpc", addressOf(p.grpcListener), "http", addressOf(p.httpListener))
	if err := p.run(ctx); err != nil {
		return err
	}
	p.log.Info("stopped")
	return nil
}

// limitMemory aims the garbage collector below the limit of the process's cgroup, unless GOMEMLIMIT is set.
// Otherwise the heap may grow to twice what is live, and the kernel kills a process that would have fitted.
func limitMemory(log *slog.Logger) {
	const shareForGo = 0.8
	if _, err := memlimit.Set(memlimit.WithRatio(shareForGo)); err != nil {
		log.Debug("found no memory limit", "error", err) // as on a system without cgroups
	}
}

// newProcess returns a process that listens nowhere. The caller closes it.
func newProcess(log *slog.Logger, security auth.Security) (*Process, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	server, err := rpc.NewServer(rpc.ServerOptions{Security: security, Log: log, Metrics: registry})
	if err != nil {
		return nil, BadInput(err)
	}
	web := http.NewServeMux()
	web.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return &Process{log: log, server: server, registry: registry, web: web, ownerReady: func() bool { return true }}, nil
}

func (p *Process) checkAddress(flag, address string) error {
	if address == "" {
		return nil
	}
	if _, err := p.server.Resolve(address); err != nil {
		return badInputf("%s: %w", flag, err)
	}
	return nil
}

func (p *Process) listen(flag, address string, optional bool) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := p.server.Listen(address)
	if err != nil && optional {
		p.log.Warn("scaling goes on without this port", "flag", flag, "error", err)
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	p.onClose(func() { _ = listener.Close() }) // a server that ran has closed it
	return listener, nil
}

func addressOf(listener net.Listener) string {
	if listener == nil {
		return ""
	}
	return listener.Addr().String()
}

// local returns a connection to this process's own services.
func (p *Process) local() *rpc.Conn {
	conn := p.server.Local()
	p.onClose(func() { _ = conn.Close() })
	return conn
}

// logFor returns the log of one service.
func (p *Process) logFor(name string) *slog.Logger { return p.log.With("service", name) }

// add adds a client of the state-manager.
func (p *Process) add(name string, s service) { p.clients = append(p.clients, p.serve(name, s)) }

// addOwner adds the service that owns the state.
func (p *Process) addOwner(name string, s owner) {
	p.owners, p.ownerReady = append(p.owners, p.serve(name, s)), s.Ready
}

func (p *Process) serve(name string, s service) task {
	var registrar grpc.ServiceRegistrar = p.server
	if s, ok := s.(interface{ Ready() bool }); ok {
		registrar = p.server.When(s.Ready)
	}
	if s, ok := s.(interface{ Register(grpc.ServiceRegistrar) }); ok {
		s.Register(registrar)
	}
	return func(ctx context.Context) error {
		if err := s.Run(ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
}

// run returns once ctx has ended or a service has failed, and everything has stopped.
func (p *Process) run(ctx context.Context) error {
	var listeners []net.Listener
	if p.grpcListener != nil {
		listeners = append(listeners, p.grpcListener)
	}
	servers := []task{func(ctx context.Context) error { return p.server.Serve(ctx, listeners...) }}
	if p.httpListener != nil {
		servers = append(servers, func(ctx context.Context) error { return p.server.ServeWeb(ctx, p.httpListener, p.web) })
	}
	for _, layer := range [][]task{servers, p.clients} {
		for i, run := range layer {
			layer[i] = func(ctx context.Context) error {
				p.awaitOwners(ctx)
				return run(ctx)
			}
		}
	}
	return runInLayers(ctx, p.owners, servers, p.clients)
}

// awaitOwners waits up to a second for the state-manager to lead, so that a caller's first call is not refused.
// A stand-by does not come to lead, and its process starts when the second is over.
func (p *Process) awaitOwners(ctx context.Context) {
	for range 100 {
		if ctx.Err() != nil || p.ownerReady() {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (p *Process) onClose(release func()) { p.closers = append(p.closers, release) }

func (p *Process) close() {
	for _, release := range slices.Backward(p.closers) {
		release()
	}
}
