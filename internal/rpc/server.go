package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/test/bufconn"

	"github.com/tickscale/tickscale/internal/dialer"
	"github.com/tickscale/tickscale/internal/dialer/hostport"
	"github.com/tickscale/tickscale/internal/rpc/auth"
)

const (
	// A call that waits for its turn holds at most one window of its request.
	maxCallsPerConnection = 1024
	callWindow            = 64 << 10
	connectionWindow      = 4 << 20
	maxHeaderSize         = 64 << 10
	handshakeTimeout      = 10 * time.Second
	// stopGrace is how long calls in flight may take once the server stops.
	stopGrace = 3 * time.Second
)

// ServerOptions configure a Server. The zero value works.
type ServerOptions struct {
	Security auth.Security
	Log      *slog.Logger
	// Metrics receives the counts and durations of calls.
	Metrics prometheus.Registerer
}

// Server serves gRPC, and HTTP beside it, under one Security.
type Server struct {
	grpc      *grpc.Server
	guard     *auth.Guard
	readiness *readiness
	local     *bufconn.Listener
	log       *slog.Logger
	// stopping ends when streams should.
	stopping    context.Context
	stopStreams context.CancelFunc
}

// NewServer returns a server with no services but health and reflection. An error means bad Security.
func NewServer(options ServerOptions) (*Server, error) {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	guard, err := auth.NewGuard(options.Security, options.Log)
	if err != nil {
		return nil, err
	}
	s := &Server{guard: guard, readiness: newReadiness(), local: bufconn.Listen(localBuffer), log: options.Log}
	s.stopping, s.stopStreams = context.WithCancel(context.Background())
	interceptors, err := s.interceptors(options.Metrics)
	if err != nil {
		return nil, err
	}
	s.grpc = grpc.NewServer(append(s.transportOptions(), interceptors...)...)
	s.readiness.register(s)
	reflection.Register(s.grpc)
	return s, nil
}

func (s *Server) transportOptions() []grpc.ServerOption {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(MaxMessageSize),
		grpc.MaxSendMsgSize(MaxMessageSize),
		grpc.MaxHeaderListSize(maxHeaderSize),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.StaticStreamWindowSize(callWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: maxIdle, Time: 3 * dialer.PingAfter, Timeout: 4 * dialer.PingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.StatsHandler(otelgrpc.NewServerHandler(tracing()...)),
		grpc.StatsHandler(throttleHandler{}),
	}
	if s.guard.TLS() != nil {
		options = append(options, grpc.Creds(exceptLocal{credentials.NewTLS(s.guard.TLS())}))
	}
	return options
}

// RegisterService adds a service that is always ready. Call it before Serve.
func (s *Server) RegisterService(desc *grpc.ServiceDesc, implementation any) {
	s.When(func() bool { return true }).RegisterService(desc, implementation)
}

// When returns a registrar for services whose health follows ready.
func (s *Server) When(ready func() bool) grpc.ServiceRegistrar { return registrar{s, ready} }

type registrar struct {
	server *Server
	ready  func() bool
}

func (r registrar) RegisterService(desc *grpc.ServiceDesc, implementation any) {
	r.server.grpc.RegisterService(readLate(desc), implementation)
	r.server.readiness.checks[desc.ServiceName] = r.ready
}

// Resolve looks up HOST:PORT, and fails unless the server's Security allows listening there.
func (s *Server) Resolve(address string) (*net.TCPAddr, error) {
	if err := hostport.Check(address); err != nil {
		return nil, err
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err == nil && !resolved.IP.IsLoopback() && !s.guard.ChecksCallers() && !s.guard.Insecure {
		return nil, fmt.Errorf("%s is not a loopback address, so it needs credentials: give --access-file or --client-ca, or let anyone in with --insecure", address)
	}
	return resolved, err
}

// Listen opens HOST:PORT, for gRPC or HTTP, if Resolve allows it.
func (s *Server) Listen(address string) (net.Listener, error) {
	resolved, err := s.Resolve(address)
	switch {
	case err != nil:
		return nil, err
	case resolved.IP.IsLoopback():
	case !s.guard.ChecksCallers():
		s.log.Warn("anyone who reaches this address may use it", "address", address)
	case s.guard.TLS() == nil:
		s.log.Warn("tokens cross the network in plain text; give --server-cert unless the network is private", "address", address)
	}
	listener, err := net.Listen("tcp", resolved.String())
	if err != nil {
		return nil, err
	}
	return limitConnections(listener, connectionLimit(), s.log), nil
}

// Serve serves gRPC on the listeners and to Local until ctx ends. It then ends streams, gives other calls
// a moment to finish, and returns nil.
func (s *Server) Serve(ctx context.Context, listeners ...net.Listener) error {
	s.readiness.update()
	group, ctx := errgroup.WithContext(ctx)
	for _, listener := range append([]net.Listener{s.local}, listeners...) {
		group.Go(func() error {
			if err := s.grpc.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
				return err
			}
			return nil
		})
	}
	s.readiness.follow(ctx)
	s.stopStreams()
	force := time.AfterFunc(stopGrace, s.grpc.Stop)
	defer force.Stop()
	s.grpc.GracefulStop()
	return group.Wait()
}
