//go:build e2e

package etcd

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
	"github.com/tickscale/tickscale/services/statemanager/store/etcd"
	"github.com/tickscale/tickscale/services/statemanager/store/storetest"
	"github.com/tickscale/tickscale/test/internal/harness"
)

func TestStoreConforms(t *testing.T) {
	t.Parallel()
	s, prefix := startEtcd(t), ""
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		prefix += "/ledger" // each within the last, which must not matter
		opts := etcd.Options{Prefix: prefix}
		return storetest.Subject{Store: s.open(t, opts), Rival: s.open(t, opts), Restart: func() store.Store { return s.open(t, opts) }}
	})
}

// The fixture was written by the first release. Never write it again: add one for each new format.
func format1(t *testing.T) (keys map[string][]byte) {
	must(t, json.Unmarshal(got(os.ReadFile("testdata/format1.json"))(t), &keys))
	return keys
}

func TestStoreOpensFormat1AndRefusesDamage(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	s.load(t, "/good", format1(t))
	storetest.Expect(t, s.open(t, etcd.Options{Prefix: "/good"}), storetest.Sample())

	const entry = "/:ledger/log/00000000000000000002/000000"
	for want, damage := range map[string]func(map[string][]byte){
		"has format 2":           func(keys map[string][]byte) { keys["/:ledger/format"] = []byte("2") },
		"has no format":          func(keys map[string][]byte) { delete(keys, "/:ledger/format") },
		"its head is":            func(keys map[string][]byte) { delete(keys, "/:ledger/head") },
		"entry 2: it is missing": func(keys map[string][]byte) { delete(keys, entry) },
		"invalid checksum":       func(keys map[string][]byte) { keys[entry][len(keys[entry])-6] ^= 1 },
	} {
		keys, prefix := format1(t), "/"+rand.Text()
		damage(keys)
		s.load(t, prefix, keys)
		if _, _, err := s.open(t, etcd.Options{Prefix: prefix}).Lead(deadline(t)); !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), want) {
			t.Errorf("Lead returned %v, want %q", err, want)
		}
		if !reflect.DeepEqual(s.dump(t, prefix), keys) {
			t.Errorf("%s: the keys were changed", want)
		}
	}
}

// The old leader has not noticed, as if it had been frozen: only the fence stops it.
func TestStoreFencesADeposedLeader(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	old, _ := storetest.Lead(t, s.open(t, etcd.Options{}))
	got(s.client.Delete(deadline(t), etcd.DefaultPrefix+"/:leader"))(t)
	rival := s.open(t, etcd.Options{})
	current, _ := storetest.Lead(t, rival)
	if err := old.Apply(t.Context(), storetest.AsChange(storetest.Sample())); !errors.Is(err, store.ErrTermEnded) {
		t.Errorf("Apply returned %v", err)
	}
	<-old.Done()
	current.Resign()
	storetest.Expect(t, rival, &internalv1.Ledger{})
}

// cutAfter passes one connection on to a server, and breaks it once the client has sent so many bytes.
func cutAfter(t *testing.T, address string, bytes int64) string {
	listener := got(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { listener.Close() })
	upstream := got(net.Dial("tcp", address))(t)
	go func() {
		defer upstream.Close()
		client, err := listener.Accept()
		listener.Close()
		if err != nil {
			return
		}
		defer client.Close()
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.CopyN(upstream, client, bytes)
	}()
	return listener.Addr().String()
}

func TestStoreTakes100000InstancesAtomically(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	direct, want := s.open(t, etcd.Options{}), storetest.Sample()
	storetest.Fill(t, direct, want)
	change := &internalv1.Change{Put: storetest.Instances(100_000)}

	before := len(s.dump(t, etcd.DefaultPrefix))
	term, _ := storetest.Lead(t, s.open(t, etcd.Options{Endpoints: []string{cutAfter(t, s.address, 5<<20)}}))
	if err := term.Apply(t.Context(), change); err == nil {
		t.Fatal("the change went through a broken connection")
	}
	got(s.client.Delete(deadline(t), etcd.DefaultPrefix+"/:leader"))(t)
	if parts := len(s.dump(t, etcd.DefaultPrefix)) - before; parts < 5 {
		t.Fatalf("only %d parts were written before the break", parts)
	}
	storetest.Expect(t, direct, want)
	storetest.Fill(t, direct, want) // a short entry in the place of the long one's parts
	storetest.Expect(t, direct, want)

	term, _ = storetest.Lead(t, direct)
	storetest.Apply(t, term, change)
	term.Resign()
	want.Instances = append(want.Instances, change.GetPut()...)
	storetest.Expect(t, direct, want)
}

// noise returns a change of a quarter of a MiB that does not compress.
func noise() *internalv1.Change {
	random := make([]byte, 256<<10)
	rand.Read(random)
	return &internalv1.Change{Meta: &internalv1.Meta{PauseReason: base64.StdEncoding.EncodeToString(random)}}
}

func TestStoreDropsItsLogAndHistory(t *testing.T) {
	t.Parallel()
	s := startEtcd(t)
	term, _ := storetest.Lead(t, s.open(t, etcd.Options{}))
	storetest.Apply(t, term, noise())
	first := got(s.client.Get(deadline(t), "any"))(t).Header.Revision
	harness.Eventually(t, patience, "etcd's history is compacted", func() error {
		for range 10 {
			storetest.Apply(t, term, noise())
		}
		if _, err := s.client.Get(deadline(t), "any", clientv3.WithRev(first+10)); !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("reading an early revision returned %w", err)
		}
		return nil
	})
	if keys := s.dump(t, etcd.DefaultPrefix); len(keys) > 8 {
		t.Errorf("the log was not cut: %v", maps.Keys(keys))
	}
}

func TestStoreSaysWhenEtcdIsFull(t *testing.T) {
	t.Parallel()
	s := startEtcd(t, "--quota-backend-bytes", fmt.Sprint(4<<20))
	full := s.open(t, etcd.Options{KeepHistory: true})
	term, _ := storetest.Lead(t, full)
	var stored, tried *internalv1.Change
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		stored, tried = tried, noise()
		err = term.Apply(t.Context(), tried)
	}
	if err == nil || !strings.Contains(err.Error(), "is full") || errors.Is(err, store.ErrUnusable) {
		t.Fatalf("Apply returned %v", err)
	}
	term.Resign()

	revision := got(s.client.Get(deadline(t), "any"))(t).Header.Revision
	got(s.client.Compact(deadline(t), revision, clientv3.WithCompactPhysical()))(t)
	got(s.client.Defragment(deadline(t), s.address))(t)
	got(s.client.AlarmDisarm(deadline(t), &clientv3.AlarmMember{}))(t)
	// etcd may take the write that fills it, and still answer with the error.
	if _, ledger := storetest.Lead(t, full); ledger.GetMeta().GetPauseReason() != tried.GetMeta().GetPauseReason() {
		storetest.Equal(t, ledger, &internalv1.Ledger{Meta: stored.GetMeta()})
	}
}
