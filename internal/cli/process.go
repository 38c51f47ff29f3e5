package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/memlimit"
	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/telemetry"
)

// service may also have Register(grpc.ServiceRegistrar), and with it Ready() bool.
type service interface {
	Run(ctx context.Context) error
}

type owner interface {
	service
	Ready() bool
}

type task = func(ctx context.Context) error

// process runs services behind one server. The first to fail stops the others.
type process struct {
	log      *slog.Logger
	server   *rpc.Server
	registry *prometheus.Registry
	// web answers HTTP. By default it has only the process's own metrics.
	web          http.Handler
	grpcListener net.Listener // or nil
	httpListener net.Listener // or nil

	// Clients stop first, so that they can still record what they were doing.
	clients, owners []task
	ownerReady      func() bool
	closers         []func()
}

// runProcess lets wire add services, listens where the flags say, and runs them until the command's context ends.
func runProcess(cmd *cobra.Command, name string, flags *serverFlags, wire func(*process) error) error {
	p, err := newProcess(flags.log.logger(cmd), flags.security)
	if err != nil {
		return err
	}
	defer p.close()
	memlimit.Apply()
	stopExport, err := telemetry.Export(cmd.Context(), name, cmd.Root().Version, p.log)
	if err != nil {
		return badInput(err)
	}
	p.onClose(stopExport)
	// Ports are opened last, so that bad input is named even where they are taken.
	if err := errors.Join(p.checkAddress("--listen", flags.listen), p.checkAddress("--http", flags.http)); err != nil {
		return err
	}
	if err := wire(p); err != nil {
		return err
	}
	if p.grpcListener, err = p.listen("--listen", flags.listen); err != nil {
		return err
	}
	if p.httpListener, err = p.listen("--http", flags.http); err != nil {
		return err
	}
	p.log.Info("started", "name", name, "version", cmd.Root().Version, "grpc", addressOf(p.grpcListener), "http", addressOf(p.httpListener))
	if err := p.run(cmd.Context()); err != nil {
		return err
	}
	p.log.Info("stopped")
	return nil
}

// newProcess returns a process that listens nowhere. The caller closes it.
func newProcess(log *slog.Logger, security rpc.Security) (*process, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	server, err := rpc.NewServer(rpc.ServerOptions{Security: security, Log: log, Metrics: registry})
	if err != nil {
		return nil, badInput(err)
	}
	web := http.NewServeMux()
	web.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return &process{log: log, server: server, registry: registry, web: web, ownerReady: func() bool { return true }}, nil
}

func (p *process) checkAddress(flag, address string) error {
	if address == "" {
		return nil
	}
	if _, err := p.server.Resolve(address); err != nil {
		return badInputf("%s: %w", flag, err)
	}
	return nil
}

func (p *process) listen(flag, address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := p.server.Listen(address)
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
func (p *process) local() *rpc.Conn {
	conn := p.server.Local()
	p.onClose(func() { _ = conn.Close() })
	return conn
}

// logFor returns the log of one service.
func (p *process) logFor(name string) *slog.Logger { return p.log.With("service", name) }

// add adds a client of the state-manager.
func (p *process) add(name string, s service) { p.clients = append(p.clients, p.serve(name, s)) }

// addOwner adds the service that owns the state.
func (p *process) addOwner(name string, s owner) {
	p.owners, p.ownerReady = append(p.owners, p.serve(name, s)), s.Ready
}

func (p *process) serve(name string, s service) task {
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
func (p *process) run(ctx context.Context) error {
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

// awaitOwners gives the state-manager a moment to lead, so that a caller's first call is not refused. A stand-by never does.
func (p *process) awaitOwners(ctx context.Context) {
	for range 100 {
		if ctx.Err() != nil || p.ownerReady() {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// runInLayers runs all tasks at once. It stops them a layer at a time, the last layer first.
func runInLayers(ctx context.Context, layers ...[]task) error {
	if len(layers) == 0 {
		<-ctx.Done()
		return nil
	}
	above, stopAbove := context.WithCancel(ctx)
	defer stopAbove()
	own, stopOwn := context.WithCancel(context.WithoutCancel(ctx))
	var group errgroup.Group
	for _, run := range layers[0] {
		group.Go(func() error {
			err := run(own)
			if err != nil {
				stopAbove()
			}
			return err
		})
	}
	err := runInLayers(above, layers[1:]...)
	stopOwn()
	return errors.Join(group.Wait(), err)
}

func (p *process) onClose(release func()) { p.closers = append(p.closers, release) }

func (p *process) close() {
	for _, release := range slices.Backward(p.closers) {
		release()
	}
}
