//go:build e2e

package etcd

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// ensemble is three etcd members, which talk to each other through proxies so that one can be cut off.
type ensemble struct {
	t       *testing.T
	members [3]*server
	ids     [3]string // as in the header that names a request's sender
	cutOff  atomic.Pointer[isolation]
}

// isolation is the member that its peers cannot reach. Its clients still can.
type isolation struct {
	member int
	id     string
}

func startEnsemble(t *testing.T) *ensemble {
	e := &ensemble{t: t}
	var listen, advertised, cluster [3]string
	for i := range e.members {
		listen[i] = "http://" + harness.FreeAddress(t)
		advertised[i] = e.startProxy(i, got(url.Parse(listen[i]))(t))
		cluster[i] = fmt.Sprint(i, "=", advertised[i])
	}
	for i := range e.members {
		e.members[i] = spawnEtcd(t, fmt.Sprint("etcd ", i), "http://", "--name", fmt.Sprint(i), "--listen-peer-urls", listen[i],
			"--initial-advertise-peer-urls", advertised[i], "--initial-cluster", strings.Join(cluster[:], ","))
	}
	for i, m := range e.members {
		m.AwaitOutput(etcdIsReady)
		m.connect(t, clientv3.Config{})
		e.ids[i] = strconv.FormatUint(got(m.client.Status(deadline(t), m.address))(t).Header.MemberId, 16)
	}
	return e
}

func (e *ensemble) startProxy(member int, to *url.URL) string {
	forward := httputil.NewSingleHostReverseProxy(to)
	forward.FlushInterval, forward.ErrorLog = -1, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		isCut := func() bool {
			cut := e.cutOff.Load()
			return cut != nil && (cut.member == member || cut.id == req.Header.Get("X-Server-From"))
		}
		if isCut() {
			panic(http.ErrAbortHandler)
		}
		// Raft's streams stay open, so a cut must also break those that are under way.
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		go func() {
			for ctx.Err() == nil && !isCut() {
				time.Sleep(20 * time.Millisecond)
			}
			cancel()
		}()
		forward.ServeHTTP(w, req.WithContext(ctx))
	}))
	e.t.Cleanup(proxy.Close)
	return proxy.URL
}

func (e *ensemble) endpoints() string {
	return e.members[0].address + "," + e.members[1].address + "," + e.members[2].address
}

// raftLeader waits for all members but one that is out, or -1, to agree on which of them leads etcd itself.
func (e *ensemble) raftLeader(out int) (leader int) {
	e.t.Helper()
	harness.Eventually(e.t, patience, "etcd has a leader", func() error {
		var votes []int
		for i, m := range e.members {
			if i != out {
				votes = append(votes, slices.Index(e.ids[:], m.raftLeaderID()))
			}
		}
		if leader = votes[0]; leader < 0 || leader == out || slices.Min(votes) != slices.Max(votes) {
			return fmt.Errorf("the members name %v", votes)
		}
		return nil
	})
	return leader
}

func (s *server) raftLeaderID() string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	status, err := s.client.Status(ctx, s.address)
	if err != nil {
		return ""
	}
	return strconv.FormatUint(status.Leader, 16)
}

func (e *ensemble) isolate(member int) { e.cutOff.Store(&isolation{member, e.ids[member]}) }
