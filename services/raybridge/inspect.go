package raybridge

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/wait"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

const (
	rayletsPerRound = 16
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
	raylets   *raylets
	log       *slog.Logger
	silent    map[string]time.Time // raylets that did not answer, and when
	nextRound time.Time
	// These calls return the whole cluster.
	listActors, listQueues throttle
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

func newInspector(cluster *gcs.Client, raylets *raylets, log *slog.Logger) *inspector {
	return &inspector{results: make(chan findings, 1), gcs: cluster, raylets: raylets, log: log, silent: map[string]time.Time{}}
}

// inspect asks the first few nodes' raylets, which also know about tasks, and the actor table about the rest.
func (in *inspector) inspect(ctx context.Context, nodes []*view.Node, withQueues bool) findings {
	if !wait.For(ctx, time.Until(in.nextRound)) {
		return findings{}
	}
	in.nextRound = time.Now().Add(shortestRound)
	var found findings
	var rest []*view.Node
	found.answers, rest = in.askRaylets(ctx, nodes)
	if len(rest) > 0 {
		in.note(ctx, in.listActors.do(func() error {
			reply, err := in.gcs.Actors(ctx, ray.ActorTableData_ALIVE)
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
	maps.DeleteFunc(in.silent, func(_ string, at time.Time) bool { return time.Since(at) > rayletRest })
	var asked []*view.Node
	for _, node := range nodes {
		if _, silent := in.silent[node.ID()]; silent || len(asked) == rayletsPerRound || in.raylets.address(ctx, node.ID()) == "" {
			rest = append(rest, node)
		} else {
			asked = append(asked, node)
		}
	}
	replies := in.raylets.askAll(ctx, asked)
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
