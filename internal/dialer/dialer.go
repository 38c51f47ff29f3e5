// Package dialer opens gRPC connections to tickscale's servers, for the SDK and for package rpc alike.
//
// It imports no server code, so a program that uses the SDK links none.
package dialer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	_ "google.golang.org/grpc/health" // lets a connection follow its servers' health
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/tickscale/tickscale/internal/dialer/hostport"
)

// MaxMessageSize is the largest message, in bytes, that is sent or received.
const MaxMessageSize = 256 << 20

// A frozen or cut-off peer is given up after the sum of these.
const (
	PingAfter   = 10 * time.Second
	PingTimeout = 5 * time.Second
)

// Target says which servers a connection may use.
type Target struct {
	Servers hostport.List
	// Service, unless it is empty, sends calls only to the servers whose health says that they serve it.
	// Only the leader says so of the state-manager's services, which is how a connection finds the leader.
	Service string
	// ConnectTimeout is how long an attempt to connect may take.
	ConnectTimeout time.Duration
}

// Open returns a connection, which connects at its first call. The options override those that Open sets.
func Open(target Target, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	name, resolving := resolve(target.Servers)
	defaults := []grpc.DialOption{
		resolving,
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageSize), grpc.MaxCallSendMsgSize(MaxMessageSize)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: target.ConnectTimeout,
		}),
	}
	if target.Service != "" {
		defaults = append(defaults, grpc.WithDefaultServiceConfig(fmt.Sprintf(
			`{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": %q}}`, target.Service)))
	}
	return grpc.NewClient(name, slices.Concat(defaults, options)...)
}

// resolve returns the gRPC target for some servers, and the resolver that understands it.
func resolve(servers hostport.List) (target string, resolving grpc.DialOption) {
	if servers.Expand {
		return hostport.EveryAddress + servers.Addresses[0], FollowDNS()
	}
	// Names are looked up on each attempt to connect. gRPC's own resolver would keep
	// the old address of a restarted container for half a minute.
	var state resolver.State
	for _, address := range servers.Addresses {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address, ServerName: address})
	}
	fixed := manual.NewBuilderWithScheme("list")
	fixed.InitialState(state)
	return "list:///" + servers.Addresses[0], grpc.WithResolvers(fixed)
}

// WithPings finds out a frozen server, which keeps its connections open.
func WithPings() grpc.DialOption {
	return grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: PingAfter, Timeout: PingTimeout})
}

// WithToken sends a bearer token with each call, and asks for it anew each time.
func WithToken(token func() string) grpc.DialOption { return grpc.WithPerRPCCredentials(bearer(token)) }

type bearer func() string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + b()}, nil
}

// RequireTransportSecurity is false, because a private network or a service mesh may stand in for TLS.
func (bearer) RequireTransportSecurity() bool { return false }
