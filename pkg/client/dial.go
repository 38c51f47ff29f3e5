package client

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/tickscale/tickscale/internal/dialer"
	"github.com/tickscale/tickscale/internal/dialer/hostport"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// WithTLS makes Dial use TLS. For mutual TLS, give the config a certificate.
func WithTLS(config *tls.Config) Option { return func(o *options) { o.tls = config } }

// WithToken makes Dial send a bearer token with each call. Without WithTLS it travels in the clear.
func WithToken(token string) Option { return func(o *options) { o.token = token } }

// WithDialOptions adds to the options that Dial gives gRPC, and overrides them.
func WithDialOptions(opts ...grpc.DialOption) Option {
	return func(o *options) { o.dial = append(o.dial, opts...) }
}

// Dial returns a client of the state-manager at address, which is HOST:PORT. Given several,
// separated by commas, or a name with several addresses, calls go to whichever is the leader.
// A single name may have the prefix dns:///, as it may on the command line.
// Dial does not wait for a connection. Close the client when done.
func Dial(address string, opts ...Option) (*Client, error) {
	o := collect(opts)
	servers, err := hostport.Parse(address)
	if err != nil {
		return nil, err
	}
	// Calls go only to a leader, so it does no harm to try every address of a single name.
	servers.Expand = len(servers.Addresses) == 1
	transport := insecure.NewCredentials()
	if o.tls != nil {
		transport = credentials.NewTLS(o.tls)
	}
	dial := []grpc.DialOption{
		grpc.WithTransportCredentials(transport), grpc.WithChainUnaryInterceptor(propagateTrace), dialer.WithPings(),
	}
	if o.token != "" {
		dial = append(dial, dialer.WithToken(func() string { return o.token }))
	}
	conn, err := dialer.Open(dialer.Target{
		Servers: servers, Service: apiv1.StateService_ServiceDesc.ServiceName, ConnectTimeout: 10 * time.Second,
	}, append(dial, o.dial...)...)
	if err != nil {
		return nil, fmt.Errorf("address %q: %w", address, err)
	}
	c := New(conn, opts...)
	c.dialed = conn
	return c, nil
}

// FollowDNS makes a connection look its name up every 30 seconds. gRPC alone does so only when a connection breaks, and
// would never find a leader that started after it.
// Dial sets it; use it for a connection of your own to several servers.
func FollowDNS() grpc.DialOption { return dialer.FollowDNS() }

// propagateTrace lets the server continue the caller's trace.
func propagateTrace(
	ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	for key, value := range headers {
		ctx = metadata.AppendToOutgoingContext(ctx, key, value)
	}
	return invoke(ctx, method, req, reply, cc, opts...)
}
