package etcd

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// etcd keeps every old value until told otherwise, and stops at its quota of 2 GiB. Each round
// compacts up to the start of the round before, which leaves others' watches some history.
const (
	historyAge   = 5 * time.Minute
	historyBytes = 16 << 20
)

func (t *term) compactHistory() {
	check := time.NewTicker(time.Second)
	defer check.Stop()
	var mark int64 // etcd's revision when this round began
	var markedAt time.Time
	for warned := false; ; {
		if mark == 0 || t.written.Load() >= historyBytes || t.written.Load() > 0 && time.Since(markedAt) >= historyAge {
			t.written.Store(0)
			if err := t.compact(mark); err != nil && !warned && t.ctx.Err() == nil {
				warned = true
				t.store.opts.Log.Warn("cannot compact etcd's history; unless etcd does so itself, it will fill up", "error", err)
			}
			if resp, err := t.fenced(t.ctx); err == nil {
				mark, markedAt = resp.Header.Revision, time.Now()
			}
		}
		select {
		case <-t.ctx.Done():
			return
		case <-check.C:
		}
	}
}

func (t *term) compact(revision int64) error {
	if revision == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(t.ctx, callTimeout)
	defer cancel()
	if _, err := t.client.Compact(ctx, revision); !errors.Is(err, rpctypes.ErrCompacted) {
		return err
	}
	return nil
}
