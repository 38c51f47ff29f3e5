// Package client is the Go SDK of tickscale: it reports a framework's nodes and waiting work,
// answers drains, and watches snapshots.
//
// Everything here outlives a restart of the server or a change of leader: streams reconnect and
// reports are sent again without the caller's help. Snapshots share memory with each other and
// between readers, so never modify one. The package starts goroutines only inside Run and Watch,
// which stop them before they return.
package client

import (
	"context"
	"crypto/tls"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/dialer"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// MaxMessageSize is the largest message, in bytes, that the SDK and the servers send or accept.
const MaxMessageSize = dialer.MaxMessageSize

var largeMessages = []grpc.CallOption{
	grpc.MaxCallRecvMsgSize(MaxMessageSize),
	grpc.MaxCallSendMsgSize(MaxMessageSize),
}

// Client talks to the state-manager. It is safe for concurrent use.
type Client struct {
	state  apiv1.StateServiceClient
	log    *slog.Logger
	dialed *grpc.ClientConn // nil if the connection is the caller's
}

// Option configures New or Dial.
type Option func(*options)

type options struct {
	log   *slog.Logger
	tls   *tls.Config
	token string
	dial  []grpc.DialOption
}

// WithLogger tells where to log lost connections and refused reports. The default is slog.Default.
func WithLogger(log *slog.Logger) Option { return func(o *options) { o.log = log } }

func collect(opts []Option) options {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	if o.log == nil {
		o.log = slog.Default()
	}
	return o
}

// New returns a client on a connection that stays the caller's. Of the options, only WithLogger applies.
func New(conn grpc.ClientConnInterface, opts ...Option) *Client {
	return &Client{state: apiv1.NewStateServiceClient(conn), log: collect(opts).log}
}

// Close closes the connection if Dial opened it.
func (c *Client) Close() error {
	if c.dialed == nil {
		return nil
	}
	return c.dialed.Close()
}

// State returns the generated client, for calls such as Pause that need no help.
func (c *Client) State() apiv1.StateServiceClient { return c.state }

// Snapshot returns the newest snapshot. It makes one call, and does not retry.
func (c *Client) Snapshot(ctx context.Context) (*apiv1.Snapshot, error) {
	resp, err := c.state.GetSnapshot(ctx, &apiv1.GetSnapshotRequest{}, largeMessages...)
	return resp.GetSnapshot(), err
}

// refused tells whether the server understood a call and would refuse it again.
func refused(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented:
		return true
	}
	return false
}

const (
	firstPause   = 50 * time.Millisecond
	longestPause = time.Second
)

// backoff is the pause before the next attempt. The zero value is ready.
type backoff time.Duration

// wait pauses, for longer each time, and returns false if ctx ended first.
func (b *backoff) wait(ctx context.Context) bool {
	*b = backoff(min(max(2*time.Duration(*b), firstPause), longestPause))
	return wait.For(ctx, time.Duration(*b))
}
