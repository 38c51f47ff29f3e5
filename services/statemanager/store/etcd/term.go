package etcd

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/wait"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

type term struct {
	store  *Store
	client *clientv3.Client
	lease  clientv3.LeaseID

	ctx    context.Context // ends with the term
	end    context.CancelFunc
	expiry atomic.Pointer[time.Time] // etcd keeps the lease at least until then
	tasks  sync.WaitGroup
	resign sync.Once

	written atomic.Int64 // bytes of history since the last compaction

	mu  sync.Mutex
	log ledgerLog
}

func (s *Store) begin(client *clientv3.Client, lease clientv3.LeaseID, asked time.Time) *term {
	t := &term{store: s, client: client, lease: lease, log: ledgerLog{keys: s.keys}}
	t.ctx, t.end = context.WithCancel(client.Ctx())
	t.expiry.Store(new(asked.Add(s.opts.Lease)))
	t.tasks.Go(t.keepAlive)
	if !s.opts.KeepHistory {
		t.tasks.Go(t.compactHistory)
	}
	return t
}

// keepAlive renews the lease. It counts each renewal from when it was asked for, so the term ends
// here before etcd can give it to another.
func (t *term) keepAlive() {
	defer t.end()
	lease := t.store.opts.Lease
	for {
		if !wait.For(t.ctx, min(lease/5, time.Until(*t.expiry.Load()))) {
			return
		}
		asked := time.Now()
		left := t.expiry.Load().Sub(asked)
		if left <= 0 {
			return
		}
		switch err := t.renew(min(left, lease/2)); {
		case err == nil:
			t.expiry.Store(new(asked.Add(lease)))
		case errors.Is(err, rpctypes.ErrLeaseNotFound), errors.Is(err, store.ErrTermEnded), t.store.loggedOut.Load():
			return
		}
	}
}

// renew also checks the key, which can be deleted while the lease lives.
func (t *term) renew(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	// A stream, which skipLeaderless does not see. The client itself tries the next member.
	if _, err := t.client.KeepAliveOnce(clientv3.WithRequireLeader(ctx), t.lease); err != nil {
		return err
	}
	_, err := t.fenced(ctx)
	return err
}

// fenced runs operations as one transaction, if this is still the leader.
func (t *term) fenced(ctx context.Context, ops ...clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	resp, err := t.client.Txn(ctx).If(clientv3.Compare(clientv3.LeaseValue(t.store.keys.leader), "=", t.lease)).Then(ops...).Commit()
	if err != nil && t.ctx.Err() != nil || err == nil && !resp.Succeeded {
		return nil, store.ErrTermEnded
	}
	return resp, err
}

// load reads the ledger, all at one revision.
func (t *term) load(ctx context.Context) error {
	resp, err := t.fenced(ctx, clientv3.OpGet(t.store.keys.ledger, clientv3.WithPrefix()))
	if err != nil {
		return err
	}
	stored := map[string][]byte{}
	for _, kv := range resp.Responses[0].GetResponseRange().Kvs {
		stored[string(kv.Key)] = kv.Value
	}
	if len(stored) == 0 {
		return nil
	}
	if err := store.CheckFormat(t.store.String(), stored[t.store.keys.format], format); err != nil {
		return err
	}
	if err := t.log.replay(stored); err != nil {
		return store.Corrupt(t.store.String(), err)
	}
	return nil
}

func (t *term) Apply(ctx context.Context, change *internalv1.Change) error {
	if err := errors.Join(ctx.Err(), store.CheckChange(change)); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return store.ErrTermEnded
	}
	if err := t.write(ctx, change); err != nil {
		t.end() // the write may yet land, so nothing may be built on top of it
		return t.store.explain(err)
	}
	return nil
}

func (t *term) write(ctx context.Context, change *internalv1.Change) error {
	transactions, size, err := t.log.append(change)
	if err != nil {
		return err
	}
	for _, ops := range transactions {
		if _, err := t.fenced(ctx, ops...); err != nil {
			return err
		}
	}
	t.written.Add(int64(size))
	return nil
}

func (t *term) Done() <-chan struct{} {
	// A process that wakes from a freeze may get here before keepAlive runs.
	if time.Now().After(*t.expiry.Load()) {
		t.end()
	}
	return t.ctx.Done()
}

func (t *term) Resign() {
	t.resign.Do(func() {
		t.end()
		t.tasks.Wait()
		t.store.revoke(t.client, t.lease)
	})
}
