//go:build e2e

// Package loop measures the whole loop at scale, on the real binary, with the simulator in this process.
package loop

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/simulator"
	"github.com/tickscale/tickscale/test/internal/harness"
)

const patience = 5 * time.Minute

// rig is a simulated cloud and framework around a tickscale that the benchmark starts.
type rig struct {
	b        *testing.B
	sim      *simulator.Service
	state    string // the state-manager's address
	config   string
	conn     *grpc.ClientConn
	follower *client.Follower
	tasks    sync.WaitGroup

	mu       sync.Mutex
	launches []time.Time // of the provider call, one for each key
}

// newRig serves the simulator's cloud. The types are YAML, as under available_node_types.
func newRig(b *testing.B, types string) *rig {
	r := &rig{b: b, state: harness.FreeAddress(b)}
	provider := harness.FreeAddress(b)
	r.config = harness.WriteFile(b, "cluster.yaml", fmt.Sprintf(`
cluster_name: bench
max_workers: 20000
idle_timeout_minutes: 0.05
provider: {type: remote, address: %q}
available_node_types:
%s`, provider, types))
	r.conn = check(grpc.NewClient(r.state, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(256<<20))))
	quiet := slog.New(slog.DiscardHandler)
	r.sim = check(simulator.New(simulator.Options{
		State: r.conn, Log: quiet, OnCall: r.noteCall,
		Fate: func(string) simworld.Fate { return simworld.Fate{Boot: 2 * time.Second} },
	}))
	r.follower = client.New(r.conn, client.WithLogger(quiet)).NewFollower()
	r.serve(provider, r.sim.Register)
	b.Cleanup(func() {
		r.conn.Close()
	})
	return r
}

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) serve(address string, register func(grpc.ServiceRegistrar)) {
	server, listener := grpc.NewServer(grpc.MaxRecvMsgSize(256<<20)), check(net.Listen("tcp", address))
	register(server)
	r.run(func(ctx context.Context) error {
		context.AfterFunc(ctx, server.Stop)
		return server.Serve(listener)
	})
}

// run keeps a task going until the benchmark ends.
func (r *rig) run(task func(context.Context) error) {
	r.b.Cleanup(r.tasks.Wait)
	r.tasks.Go(func() {
		if err := task(r.b.Context()); err != nil {
			r.b.Error(err)
		}
	})
}

func (r *rig) start(args ...string) *harness.Process {
	return harness.Start(r.b, strings.Join(args[:2], " "), harness.Tickscale(r.b, args...))
}

// follow waits until tickscale has a complete view.
func (r *rig) follow() {
	r.run(r.follower.Run)
	r.await("a complete view", func(s *apiv1.Snapshot) bool { return !s.GetStale() })
}

func (r *rig) await(what string, done func(*apiv1.Snapshot) bool) *apiv1.Snapshot {
	r.b.Helper()
	deadline := time.After(patience)
	for {
		snapshot, newer := r.follower.Latest()
		if snapshot != nil && done(snapshot) {
			return snapshot
		}
		select {
		case <-newer:
		case <-deadline:
			r.b.Fatalf("gave up waiting for %s; %d running, stale: %q", what, count(snapshot, policy.Running), snapshot.GetStaleReason())
		}
	}
}

func (r *rig) awaitRunning(nodes int) *apiv1.Snapshot {
	return r.await(fmt.Sprint(nodes, " running nodes"), func(s *apiv1.Snapshot) bool { return count(s, policy.Running) == nodes })
}

func count(snapshot *apiv1.Snapshot, state policy.State) (n int) {
	for _, node := range snapshot.GetNodes() {
		if node.GetState() == state && !node.GetHead() {
			n++
		}
	}
	return n
}

func (r *rig) noteCall(request proto.Message) {
	if launch, ok := request.(*apiv1.LaunchRequest); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.launches = append(r.launches, slices.Repeat([]time.Time{time.Now()}, len(launch.GetKeys()))...)
	}
}

func (r *rig) launched() []time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.launches)
}

func (r *rig) submit(pieces int, resources map[string]float64, duration time.Duration) simworld.JobID {
	return check(r.sim.Submit(simworld.Job{
		Request: &apiv1.Request{Resources: resources, Count: proto.Int64(int64(pieces))}, Duration: duration,
	}))
}
