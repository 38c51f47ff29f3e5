// Package etcd keeps the ledger in etcd, so that the state-manager can run more than once.
//
// The leader is whoever created the leader key, which lives by a lease. Every write is a
// transaction on the condition that this very key still exists, so a deposed leader writes nothing.
// The ledger is a checkpoint and a log of changes. An entry of any size is stored in parts and
// becomes visible by one last transaction, which keeps within etcd's default limits.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/status"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// Defaults and limits of Options.
const (
	DefaultPrefix = "/tickscale"
	DefaultLease  = 5 * time.Second
	MinLease      = 2 * time.Second // etcd grants no shorter one by default
)

const callTimeout = 10 * time.Second

// Options configures a Store.
type Options struct {
	// Endpoints are etcd's members, as HOST:PORT or URLs.
	Endpoints []string
	// Prefix is put before every key. Each cluster needs its own.
	Prefix string
	// TLS, Username and Password are optional.
	TLS                *tls.Config
	Username, Password string
	// Lease is how long a leader that has died or frozen keeps the stand-bys waiting.
	Lease time.Duration
	// KeepHistory leaves compaction to etcd's own settings. Compaction applies to all of etcd's keys.
	KeepHistory bool
	Log         *slog.Logger
}

// Store is a store.Store in etcd.
type Store struct {
	opts Options
	keys keys

	lastFailure atomic.Pointer[string] // gRPC's words, which the etcd client reduces to a time-out
	abandoned   atomic.Int64           // a lease of ours that could not be revoked
	loggedOut   atomic.Bool            // only a new client can log in again

	mu     sync.Mutex
	client *clientv3.Client
	closed bool
}

// Open checks the options. It does not connect, so that etcd may be away at the start.
func Open(opts Options) (*Store, error) {
	if len(opts.Endpoints) == 0 {
		return nil, errors.New("no etcd endpoint is given")
	}
	if opts.Prefix == "" {
		opts.Prefix = DefaultPrefix
	}
	if opts.Lease == 0 {
		opts.Lease = DefaultLease
	}
	if opts.Lease < MinLease {
		return nil, fmt.Errorf("the etcd lease is %v, and must be at least %v", opts.Lease, MinLease)
	}
	if opts.Log == nil {
		opts.Log = slog.Default()
	}
	return &Store{opts: opts, keys: newKeys(opts.Prefix)}, nil
}

// Close closes the connection. Resign first, or the stand-bys wait for the lease to expire.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.client != nil {
		_ = s.client.Close() // it returns only its own cancellation
	}
	return nil
}

// Lead implements store.Store. It fails, and may be called again, if etcd is out of reach.
func (s *Store) Lead(ctx context.Context) (store.Term, *internalv1.Ledger, error) {
	t, err := s.campaign(ctx)
	if err == nil {
		if err = t.load(ctx); err != nil {
			t.Resign()
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		return nil, nil, s.explain(err)
	}
	return t, t.log.contents.Ledger(), nil
}

func (s *Store) connect() (*clientv3.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the store is closed")
	}
	if s.loggedOut.Swap(false) && s.client != nil {
		_ = s.client.Close()
		s.client = nil
	}
	if s.client != nil {
		return s.client, nil
	}
	config := clientv3.Config{
		Endpoints: s.opts.Endpoints, TLS: s.opts.TLS, Username: s.opts.Username, Password: s.opts.Password,
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
		Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{
			grpc.WithChainUnaryInterceptor(skipLeaderless, s.noteFailure),
			// gRPC's default would let the pause between attempts grow to two minutes.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: callTimeout,
			}),
		},
	}
	if s.opts.Username != "" {
		config.DialTimeout = callTimeout // New logs in, and would otherwise wait for ever
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	s.client = client
	return client, nil
}

func (s *Store) noteFailure(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	err := invoke(ctx, method, req, reply, cc, opts...)
	if err == nil {
		return nil
	}
	s.lastFailure.Store(new(status.Convert(err).Message()))
	// The client sends its old token along when it logs in again. etcd 3.4 refuses that, and the client would go round for ever.
	if strings.HasSuffix(method, "/Authenticate") && errors.Is(rpctypes.Error(err), rpctypes.ErrInvalidAuthToken) {
		s.loggedOut.Store(true)
		return errors.New("the login has expired")
	}
	return err
}

func (s *Store) String() string {
	return fmt.Sprintf("etcd at %s (prefix %s)", strings.Join(s.opts.Endpoints, ","), s.opts.Prefix)
}

// explain names the store, and says what to do where that is known.
func (s *Store) explain(err error) error {
	switch {
	case errors.Is(err, store.ErrUnusable), errors.Is(err, store.ErrTermEnded):
		return err
	case errors.Is(err, rpctypes.ErrAuthFailed), errors.Is(err, rpctypes.ErrPermissionDenied), errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w: %s refuses the credentials, which need to read and write the prefix: %w", store.ErrUnusable, s, err)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%s is full; compact and defragment it, then disarm its alarm (what was stored before is intact): %w", s, err)
	case errors.Is(err, context.DeadlineExceeded) && s.lastFailure.Load() != nil:
		return fmt.Errorf("%s does not answer (%s): %w", s, *s.lastFailure.Load(), err)
	}
	return fmt.Errorf("%s: %w", s, err)
}
