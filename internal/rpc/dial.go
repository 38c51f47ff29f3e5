package rpc

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/health" // lets a connection follow its servers' health
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/pkg/client"
)

// everyAddressOf marks a name that stands for several servers, such as a headless Kubernetes Service.
const everyAddressOf = "dns:///"

// Conn is a connection to one server or several. With several, each call goes to one whose health
// says that it serves the call's service: the leader, in the case of the state-manager.
type Conn struct {
	addresses []string
	options   []grpc.DialOption

	mu       sync.Mutex
	channels map[string]*grpc.ClientConn // by the service whose health they follow; nil once closed
}

// Dial returns a connection to HOST:PORT, to several separated by commas, or to every address of dns:///HOST:PORT.
// Nothing is opened until the first call, so an error means a bad address or bad credentials.
func Dial(address string, credentials Credentials) (*Conn, error) {
	addresses, err := SplitAddresses(address)
	if err != nil {
		return nil, err
	}
	options, err := credentials.dialOptions()
	if err != nil {
		return nil, err
	}
	return newConn(addresses, append(options, grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}))), nil
}

func newConn(addresses []string, options []grpc.DialOption) *Conn {
	options = append(options,
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageSize), grpc.MaxCallSendMsgSize(MaxMessageSize)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		grpc.WithStatsHandler(otelgrpc.NewClientHandler(tracing()...)),
		grpc.WithDisableServiceConfig(),
	)
	return &Conn{addresses: addresses, options: options, channels: map[string]*grpc.ClientConn{}}
}

// SplitAddresses checks what Dial takes, and returns its addresses.
func SplitAddresses(list string) ([]string, error) {
	addresses := strings.Split(list, ",")
	for i, address := range addresses {
		addresses[i] = strings.TrimSpace(address)
		hostPort := addresses[i]
		if len(addresses) == 1 {
			hostPort = strings.TrimPrefix(hostPort, everyAddressOf)
		}
		if err := checkHostPort(hostPort); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

func checkHostPort(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.Contains(host, "/") {
		return fmt.Errorf("address %q is not HOST:PORT", address)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("address %q: the port must be a number up to 65535", address)
	}
	return nil
}

// Invoke implements grpc.ClientConnInterface.
func (c *Conn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	channel, err := c.channelFor(method)
	if err != nil {
		return err
	}
	return channel.Invoke(ctx, method, request, response, options...)
}

// NewStream implements grpc.ClientConnInterface.
func (c *Conn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	channel, err := c.channelFor(method)
	if err != nil {
		return nil, err
	}
	return channel.NewStream(ctx, desc, method, options...)
}

// Close ends all calls.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, channel := range c.channels {
		_ = channel.Close() // fails only if closed already
	}
	c.channels = nil
	return nil
}

func (c *Conn) channelFor(method string) (*grpc.ClientConn, error) {
	service := ""
	if len(c.addresses) > 1 || strings.HasPrefix(c.addresses[0], everyAddressOf) {
		service = serviceOf(method)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.channels == nil {
		return nil, status.Error(codes.Canceled, "the connection is closed")
	}
	if channel := c.channels[service]; channel != nil {
		return channel, nil
	}
	channel, err := c.open(service)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	c.channels[service] = channel
	return channel, nil
}

func (c *Conn) open(service string) (*grpc.ClientConn, error) {
	var options []grpc.DialOption
	if service != "" {
		options = append(options, grpc.WithDefaultServiceConfig(
			fmt.Sprintf(`{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": %q}}`, service)))
	}
	if strings.HasPrefix(c.addresses[0], everyAddressOf) {
		return grpc.NewClient(c.addresses[0], append(append(options, client.FollowDNS()), c.options...)...)
	}
	// Names are looked up on each attempt to connect. gRPC's own resolver would keep
	// the old address of a restarted container for half a minute.
	var state resolver.State
	for _, address := range c.addresses {
		state.Endpoints = append(state.Endpoints, resolver.Endpoint{Addresses: []resolver.Address{{Addr: address, ServerName: address}}})
	}
	list := manual.NewBuilderWithScheme("list")
	list.InitialState(state)
	return grpc.NewClient("list:///"+c.addresses[0], append(append(options, grpc.WithResolvers(list)), c.options...)...)
}

// serviceOf returns the service of a method such as "/tickscale.v1.StateService/Watch".
func serviceOf(method string) string {
	service, _, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
	return service
}
