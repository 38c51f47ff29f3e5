package client

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/health" // enables healthCheckConfig
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

// Only the leader reports StateService as serving, so balancing over the healthy servers finds it.
const leaderOnly = `{
	"loadBalancingConfig": [{"round_robin": {}}],
	"healthCheckConfig": {"serviceName": "tickscale.v1.StateService"}
}`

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
// Dial does not wait for a connection. Close the client when done.
func Dial(address string, opts ...Option) (*Client, error) {
	o := collect(opts)
	target, dial, err := resolve(address)
	if err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if o.tls != nil {
		transport = credentials.NewTLS(o.tls)
	}
	if o.token != "" {
		dial = append(dial, grpc.WithPerRPCCredentials(bearer(o.token)))
	}
	dial = append(dial,
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultServiceConfig(leaderOnly),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultCallOptions(largeMessages...),
		grpc.WithChainUnaryInterceptor(propagateTrace),
		// A frozen leader keeps its connections open; only a ping finds it out.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           grpcbackoff.Config{BaseDelay: firstPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: longestPause},
			MinConnectTimeout: 10 * time.Second,
		}),
	)
	conn, err := grpc.NewClient(target, append(dial, o.dial...)...)
	if err != nil {
		return nil, fmt.Errorf("address %q: %w", address, err)
	}
	c := New(conn, opts...)
	c.dialed = conn
	return c, nil
}

// resolve turns a list of addresses into a gRPC target and the options that it needs.
func resolve(list string) (string, []grpc.DialOption, error) {
	var addresses []resolver.Address
	for address := range strings.SplitSeq(list, ",") {
		address = strings.TrimSpace(address)
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
			return "", nil, fmt.Errorf("address %q is not HOST:PORT", address)
		}
		addresses = append(addresses, resolver.Address{Addr: address, ServerName: address})
	}
	if len(addresses) == 1 {
		return "dns:///" + addresses[0].Addr, []grpc.DialOption{FollowDNS()}, nil
	}
	fixed := manual.NewBuilderWithScheme("tickscale")
	fixed.InitialState(resolver.State{Addresses: addresses})
	return "tickscale:///state-manager", []grpc.DialOption{grpc.WithResolvers(fixed)}, nil
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

// propagateTrace lets the server continue the caller's trace.
func propagateTrace(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	for key, value := range headers {
		ctx = metadata.AppendToOutgoingContext(ctx, key, value)
	}
	return invoke(ctx, method, req, reply, cc, opts...)
}
