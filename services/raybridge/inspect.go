package raybridge

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	rayletsPerRound = 16
	rayletTimeout   = 3 * time.Second
	// rayletRest is how long the actor table stands in for a raylet that did not answer.
	rayletRest = 15 * time.Second
	// shortestRound keeps the calls to raylets under 32 a second, however many nodes there are.
	shortestRound = 500 * time.Millisecond
)

// inspector asks raylets and the GCS who holds which device. One round runs at a time.
type inspector struct {
	results chan findings
	busy    bool // for the polling goroutine

	gcs       *gcs.Client
	dial      DialFunc
	log       *slog.Logger
	addresses map[string]string
	silent    map[string]time.Time // raylets that did not answer, and when
	nextRound time.Time
	// These calls return the whole cluster.
	listRaylets, listActors, listQueues throttle
}

type findings struct {
	answers []answer
	queues  view.Queues // nil if they were not fetched
}

type answer struct {
	node     *view.Node
	holdings []view.Holding
	source   string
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

func newInspector(cluster *gcs.Client, dial DialFunc, log *slog.Logger) *inspector {
	return &inspector{results: make(chan findings, 1), gcs: cluster, dial: dial, log: log, silent: map[string]time.Time{}}
}

// inspect asks the first few nodes' raylets, which also know about tasks, and the actor table about the rest.
func (in *inspector) inspect(ctx context.Context, nodes []*view.Node, withQueues bool) findings {
	if !sleep(ctx, time.Until(in.nextRound)) {
		return findings{}
	}
	in.nextRound = time.Now().Add(shortestRound)
	var found findings
	var rest []*view.Node
	found.answers, rest = in.askRaylets(ctx, nodes)
	if len(rest) > 0 {
		in.note(ctx, in.listActors.do(func() error {
			reply, err := in.gcs.Actors(ctx)
			if err != nil {
				return err
			}
			byNode := view.ActorHoldings(reply)
			for _, node := range rest {
				found.answers = append(found.answers, answer{node, byNode[node.ID()], "the actor table, which lacks tasks"})
			}
			return nil
		}))
	}
	if withQueues {
		in.note(ctx, in.listQueues.do(func() error {
			reply, err := in.gcs.Queues(ctx)
			if err == nil {
				found.queues = view.QueuesOf(reply)
			}
			return err
		}))
	}
	return found
}

func (in *inspector) note(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		in.log.DebugContext(ctx, "cannot ask the GCS about devices", "error", err)
	}
}

func (in *inspector) askRaylets(ctx context.Context, nodes []*view.Node) (answers []answer, rest []*view.Node) {
	if slices.ContainsFunc(nodes, func(n *view.Node) bool { return in.addresses[n.ID()] == "" }) {
		in.note(ctx, in.listRaylets.do(func() error {
			addresses, err := in.gcs.Raylets(ctx)
			if err == nil {
				in.addresses = addresses
			}
			return err
		}))
	}
	maps.DeleteFunc(in.silent, func(_ string, at time.Time) bool { return time.Since(at) > rayletRest })
	var asked []*view.Node
	for _, node := range nodes {
		if _, silent := in.silent[node.ID()]; silent || in.addresses[node.ID()] == "" || len(asked) == rayletsPerRound {
			rest = append(rest, node)
		} else {
			asked = append(asked, node)
		}
	}
	replies := make([]*ray.GetNodeStatsReply, len(asked))
	var calls sync.WaitGroup
	for i, node := range asked {
		calls.Go(func() { replies[i] = in.askRaylet(ctx, in.addresses[node.ID()]) })
	}
	calls.Wait()
	for i, node := range asked {
		if replies[i] == nil {
			in.silent[node.ID()] = time.Now()
			rest = append(rest, node)
		} else {
			answers = append(answers, answer{node, view.WorkerHoldings(replies[i]), "its raylet"})
		}
	}
	return answers, rest
}

// askRaylet returns nil if the raylet gives no answer.
func (in *inspector) askRaylet(ctx context.Context, address string) *ray.GetNodeStatsReply {
	ctx, cancel := context.WithTimeout(ctx, rayletTimeout)
	defer cancel()
	conn, err := in.dial(address)
	if err == nil {
		defer conn.Close()
		var reply *ray.GetNodeStatsReply
		if reply, err = ray.NewNodeManagerServiceClient(conn).GetNodeStats(ctx, &ray.GetNodeStatsRequest{}); err == nil {
			return reply
		}
	}
	in.log.DebugContext(ctx, "cannot ask a raylet about its devices", "address", address, "error", err)
	return nil
}
