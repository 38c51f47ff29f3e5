package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tickscale/tickscale/services/statemanager/store"
)

const (
	// A stand-by polls: unlike a watch, a read cannot hang unnoticed on a member that is cut off.
	pollPeriod    = 250 * time.Millisecond
	revokeTimeout = 2 * time.Second
)

// campaign waits until it has created the leader key.
func (s *Store) campaign(ctx context.Context) (*term, error) {
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	poll := time.NewTicker(pollPeriod)
	defer poll.Stop()
	for announced := false; ; {
		leader, err := s.currentLeader(ctx, client)
		if err != nil {
			return nil, err
		}
		if leader == "" {
			if t, err := s.claim(ctx, client); t != nil || err != nil {
				return t, err
			}
		} else if !announced {
			announced = true
			s.opts.Log.InfoContext(ctx, "standing by", "leader", leader)
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// currentLeader returns the leader's name, or "" if there is none. It also checks the format, so
// that a store that this version must not use is refused before anything is written.
func (s *Store) currentLeader(ctx context.Context, client *clientv3.Client) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := client.Txn(ctx).Then(clientv3.OpGet(s.keys.format), clientv3.OpGet(s.keys.leader)).Commit()
	if err != nil {
		return "", err
	}
	for _, kv := range resp.Responses[0].GetResponseRange().Kvs {
		if err := store.CheckFormat(s.String(), kv.Value, format); err != nil {
			return "", err
		}
	}
	leaders := resp.Responses[1].GetResponseRange().Kvs
	if len(leaders) == 0 {
		return "", nil
	}
	lease := leaders[0].Lease
	if lease != 0 && lease == s.abandoned.Load() {
		s.revoke(client, clientv3.LeaseID(lease))
	}
	return fmt.Sprintf("%s (lease %x)", leaders[0].Value, lease), nil
}

// claim tries to create the leader key. It returns no term and no error if another was quicker.
func (s *Store) claim(ctx context.Context, client *clientv3.Client) (*term, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	asked := time.Now()
	lease, err := client.Grant(ctx, int64(math.Ceil(s.opts.Lease.Seconds())))
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	resp, err := client.Txn(ctx).
		If(clientv3.Compare(clientv3.CreateRevision(s.keys.leader), "=", 0)).
		Then(clientv3.OpPut(s.keys.leader, fmt.Sprintf("%s, process %d", host, os.Getpid()), clientv3.WithLease(lease.ID))).
		Commit()
	if err != nil || !resp.Succeeded {
		s.revoke(client, lease.ID)
		return nil, err
	}
	return s.begin(client, lease.ID, asked), nil
}

// revoke frees the leader key at once. If etcd is away, the next campaign tries again: etcd renews
// every lease when it restarts, and nobody could lead until that ran out.
func (s *Store) revoke(client *clientv3.Client, lease clientv3.LeaseID) {
	ctx, cancel := context.WithTimeout(context.Background(), revokeTimeout)
	defer cancel()
	if _, err := client.Revoke(ctx, lease); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		s.abandoned.Store(int64(lease))
	}
}
