//go:build e2e

// Package etcd tests the stores on real parts: etcd, a disk that fills up, and every service run twice.
package etcd

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/tickscale/tickscale/services/statemanager/store/etcd"
	"github.com/tickscale/tickscale/test/internal/harness"
)

const patience = 2 * time.Minute

var quiet = slog.New(slog.DiscardHandler)

// server is one etcd with its default limits.
type server struct {
	*harness.Process
	address string
	client  *clientv3.Client
}

const etcdIsReady = "ready to serve client requests"

// spawnEtcd starts the installed etcd, or the one that TICKSCALE_E2E_ETCD names.
func spawnEtcd(t *testing.T, name, scheme string, flags ...string) *server {
	t.Helper()
	s, binary := &server{address: harness.FreeAddress(t)}, cmp.Or(os.Getenv("TICKSCALE_E2E_ETCD"), harness.Tool(t, "etcd", "etcd"))
	flags = append(flags, "--data-dir", t.TempDir(), "--listen-client-urls", scheme+s.address, "--advertise-client-urls", scheme+s.address)
	s.Process = harness.Start(t, name, harness.Command(nil, binary, flags...))
	return s
}

func launchEtcd(t *testing.T, scheme string, flags ...string) *server {
	t.Helper()
	peer := "http://" + harness.FreeAddress(t)
	s := spawnEtcd(t, "etcd", scheme, append(flags, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)...)
	s.AwaitOutput(etcdIsReady)
	return s
}

func (s *server) restart() { s.Process = s.Again() }

func startEtcd(t *testing.T, flags ...string) *server {
	t.Helper()
	s := launchEtcd(t, "http://", flags...)
	s.connect(t, clientv3.Config{})
	return s
}

func (s *server) connect(t *testing.T, config clientv3.Config) {
	t.Helper()
	config.Endpoints, config.Logger = []string{s.address}, zap.NewNop()
	s.client = got(clientv3.New(config))(t)
	t.Cleanup(func() { _ = s.client.Close() })
}

func (s *server) open(t *testing.T, opts etcd.Options) *etcd.Store {
	t.Helper()
	if opts.Endpoints == nil {
		opts.Endpoints = []string{s.address}
	}
	if opts.Lease == 0 {
		opts.Lease = time.Minute // a busy machine must not end a term
	}
	opts.Log = quiet
	store := got(etcd.Open(opts))(t)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// dump returns the keys under a prefix, without it.
func (s *server) dump(t *testing.T, prefix string) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	for _, kv := range got(s.client.Get(deadline(t), prefix, clientv3.WithPrefix()))(t).Kvs {
		all[string(kv.Key[len(prefix):])] = kv.Value
	}
	return all
}

func (s *server) load(t *testing.T, prefix string, all map[string][]byte) {
	t.Helper()
	for key, value := range all {
		got(s.client.Put(deadline(t), prefix+key, string(value)))(t)
	}
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// got unwraps the result of a call that must succeed: got(call())(t).
func got[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}
