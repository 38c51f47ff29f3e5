package rpc

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/dialer"
	"github.com/tickscale/tickscale/internal/dialer/hostport"
	"github.com/tickscale/tickscale/internal/rpc/auth"
)

// Conn is a connection to one server or several. With several, each call goes to one whose health
// says that it serves the call's service: the leader, in the case of the state-manager.
type Conn struct {
	servers hostport.List
	options []grpc.DialOption

	mu       sync.Mutex
	channels map[string]*grpc.ClientConn // by the service whose health they follow; nil once closed
}

// Dial returns a connection to HOST:PORT, to several separated by commas, or to every address of dns:///HOST:PORT.
// Nothing is opened until the first call, so an error means a bad address or bad credentials.
func Dial(address string, credentials auth.Credentials) (*Conn, error) {
	servers, err := hostport.Parse(address)
	if err != nil {
		return nil, err
	}
	options, err := credentials.DialOptions()
	if err != nil {
		return nil, err
	}
	return newConn(servers, append(options, dialer.WithPings())), nil
}

func newConn(servers hostport.List, options []grpc.DialOption) *Conn {
	options = append(options, grpc.WithStatsHandler(otelgrpc.NewClientHandler(tracing()...)))
	return &Conn{servers: servers, options: options, channels: map[string]*grpc.ClientConn{}}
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
func (c *Conn) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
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
	// A single server is called whatever its health, so that a stand-by can say why it refuses.
	service := ""
	if c.servers.Several() {
		service = auth.ServiceOf(method)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.channels == nil {
		return nil, status.Error(codes.Canceled, "the connection is closed")
	}
	if channel := c.channels[service]; channel != nil {
		return channel, nil
	}
	target := dialer.Target{Servers: c.servers, Service: service, ConnectTimeout: 5 * time.Second}
	channel, err := dialer.Open(target, c.options...)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	c.channels[service] = channel
	return channel, nil
}
