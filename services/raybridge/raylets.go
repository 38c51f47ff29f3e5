package raybridge

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const rayletTimeout = 3 * time.Second

// raylets asks the raylets of one cluster about their workers. It is safe for concurrent use.
type raylets struct {
	gcs  *gcs.Client
	dial DialFunc
	log  *slog.Logger

	mu        sync.Mutex
	addresses map[string]string
	list      throttle
}

// address is empty while the node's is not known.
func (r *raylets) address(ctx context.Context, id string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.addresses[id] == "" {
		err := r.list.do(func() error {
			addresses, err := r.gcs.Raylets(ctx)
			if err == nil {
				r.addresses = addresses
			}
			return err
		})
		if err != nil && ctx.Err() == nil {
			r.log.DebugContext(ctx, "cannot list the raylets", "error", err)
		}
	}
	return r.addresses[id]
}

// ask returns nil if the raylet gives no answer.
func (r *raylets) ask(ctx context.Context, id string) *ray.GetNodeStatsReply {
	address := r.address(ctx, id)
	if address == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, rayletTimeout)
	defer cancel()
	conn, err := r.dial(address)
	if err == nil {
		defer conn.Close()
		var reply *ray.GetNodeStatsReply
		if reply, err = ray.NewNodeManagerServiceClient(conn).GetNodeStats(ctx, &ray.GetNodeStatsRequest{}); err == nil {
			return reply
		}
	}
	r.log.DebugContext(ctx, "cannot ask a raylet about its workers", "address", address, "error", err)
	return nil
}

// askAll asks several raylets at once.
func (r *raylets) askAll(ctx context.Context, nodes []*view.Node) []*ray.GetNodeStatsReply {
	replies := make([]*ray.GetNodeStatsReply, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { replies[i] = r.ask(ctx, node.ID()) })
	}
	calls.Wait()
	return replies
}

// throttle spaces out a call by what it cost.
type throttle struct{ next time.Time }

// do runs the call unless the last one was too recent.
func (t *throttle) do(call func() error) error {
	const costFactor = 30
	began := time.Now()
	if began.Before(t.next) {
		return nil
	}
	err := call()
	t.next = time.Now().Add(min(costFactor*time.Since(began), time.Minute))
	return err
}
