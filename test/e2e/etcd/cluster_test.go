//go:build e2e

package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/simulator"
	"github.com/tickscale/tickscale/test/internal/harness"
)

const lease = 3 * time.Second

// pair is two state-managers on one etcd.
type pair struct {
	t       *testing.T
	etcd    *ensemble
	members [2]harness.Server
	address string
}

func startPair(t *testing.T) *pair {
	p := &pair{t: t, etcd: startEnsemble(t)}
	for i := range p.members {
		p.members[i] = harness.Serve(t, fmt.Sprint("state-manager ", i), nil, "serve", "state-manager", "--etcd", p.etcd.endpoints(), "--etcd-lease", lease.String())
	}
	p.address = p.members[0].GRPC + "," + p.members[1].GRPC
	return p
}

func leads(address string) bool {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	resp, _ := healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{Service: apiv1.StateService_ServiceDesc.ServiceName})
	return resp.GetStatus() == healthv1.HealthCheckResponse_SERVING
}

// leader waits for one of the given members, by default both, to lead.
func (p *pair) leader(among ...int) (leader int) {
	p.t.Helper()
	if among == nil {
		among = []int{0, 1}
	}
	harness.Eventually(p.t, patience, "a leader", func() error {
		for _, leader = range among {
			if leads(p.members[leader].GRPC) {
				return nil
			}
		}
		return errors.New("none leads")
	})
	return leader
}

// fault is a failure, which strikes at once, and its repair, which waits until the failure has taken effect.
type fault struct {
	name           string
	strike, repair func(leader int)
	// heal, if set, ends a failure under which the work had to go on.
	heal func()
}

func (f fault) end() {
	if f.heal != nil {
		f.heal()
	}
}

func (p *pair) faults() []fault {
	member := -1
	atRaftLeader := func(strike func()) func(int) {
		return func(int) {
			member = p.etcd.raftLeader(-1)
			strike()
		}
	}
	awaitRaftLeader := func(int) { p.etcd.raftLeader(member) }
	healed := func(heal func()) func() {
		return func() {
			heal()
			p.etcd.raftLeader(-1)
		}
	}
	return []fault{{
		name:   "the leader is killed",
		strike: func(leader int) { p.members[leader].Kill() },
		repair: func(old int) {
			p.leader(1 - old)
			p.members[old].Process = p.members[old].Again()
			p.members[old].AwaitOutput("started")
		},
	}, {
		name:   "the leader is frozen past its lease",
		strike: func(leader int) { p.members[leader].Signal(syscall.SIGSTOP) },
		repair: func(old int) {
			p.leader(1 - old)
			time.Sleep(time.Second) // the new leader moves on, and calls pile up at the old
			p.members[old].Signal(syscall.SIGCONT)
		},
	}, {
		name:   "etcd's own leader is cut off from its peers",
		strike: atRaftLeader(func() { p.etcd.isolate(member) }),
		repair: awaitRaftLeader,
		heal:   healed(func() { p.etcd.cutOff.Store(nil) }),
	}, {
		name:   "etcd's own leader is frozen",
		strike: atRaftLeader(func() { p.etcd.members[member].Signal(syscall.SIGSTOP) }),
		repair: awaitRaftLeader,
		heal:   healed(func() { p.etcd.members[member].Signal(syscall.SIGCONT) }),
	}, {
		name:   "etcd's own leader is killed",
		strike: atRaftLeader(func() { p.etcd.members[member].Kill() }),
		repair: awaitRaftLeader,
		heal:   healed(func() { p.etcd.members[member].restart() }),
	}, {
		name: "etcd is away",
		strike: func(int) {
			for _, m := range p.etcd.members {
				m.Kill()
			}
		},
		repair: func(int) {
			harness.Eventually(p.t, patience, "the leader steps down", func() error {
				if leads(p.members[0].GRPC) || leads(p.members[1].GRPC) {
					return errors.New("one leads without etcd")
				}
				return nil
			})
			time.Sleep(lease)
			for _, m := range p.etcd.members {
				m.restart()
			}
		},
	}}
}

func dial(t *testing.T, address string) *rpc.Conn {
	conn := got(rpc.Dial(address, auth.Credentials{}))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// background runs a task until stop is called or the test ends.
func background(t *testing.T, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var done sync.WaitGroup
	done.Go(func() { task(ctx) })
	stop = func() {
		cancel()
		done.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// cloud is the simulator within the test, which so knows the truth about the machines.
type cloud struct {
	*simulator.Service
	config          string
	launched, ended atomic.Int64
	duringLaunch    atomic.Pointer[func()] // runs once, while the provider has yet to answer
}

func startCloud(t *testing.T, stateAddress string) *cloud {
	c := &cloud{}
	c.Service = got(simulator.New(simulator.Options{
		State: dial(t, stateAddress), Log: quiet,
		Fate: func(string) simworld.Fate { return simworld.Fate{Boot: 200 * time.Millisecond} },
		Observe: func(event simworld.Event) {
			switch event.Kind {
			case simworld.Launched:
				c.launched.Add(1)
			case simworld.Terminated:
				c.ended.Add(1)
			case simworld.Killed:
				t.Errorf("work was killed: %v", event)
			}
		},
		OnCall: func(request proto.Message) {
			if _, launch := request.(*apiv1.LaunchRequest); launch {
				if strike := c.duringLaunch.Swap(nil); strike != nil {
					(*strike)()
				}
			}
		},
	}))(t)
	listener, provider := got(net.Listen("tcp", "127.0.0.1:0"))(t), grpc.NewServer()
	c.Register(provider)
	go func() { _ = provider.Serve(listener) }()
	t.Cleanup(provider.Stop)
	background(t, func(ctx context.Context) { _ = c.Run(ctx) })
	c.config = harness.WriteFile(t, "cluster.yaml", strings.ReplaceAll(`
cluster_name: stores
max_workers: 100
idle_timeout_minutes: 0.02
provider: {type: remote, address: "PROVIDER"}
available_node_types:
  cpu: {resources: {CPU: 4}, max_workers: 100}
`, "PROVIDER", listener.Addr().String()))
	return c
}

// occupy submits endless work for so many more nodes.
func (c *cloud) occupy(t *testing.T, nodes int64) simworld.JobID {
	request := &apiv1.Request{Resources: map[string]float64{"CPU": 4}, Count: &nodes}
	return got(c.Submit(simworld.Job{Name: "work", Request: request, Duration: simworld.Forever}))(t)
}

func (c *cloud) expect(t *testing.T, launched, ended int64) {
	t.Helper()
	if c.launched.Load() != launched || c.ended.Load() != ended {
		t.Fatalf("the cloud launched %d machines and ended %d, want %d and %d", c.launched.Load(), c.ended.Load(), launched, ended)
	}
}
