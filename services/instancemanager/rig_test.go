package instancemanager

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/statemanager"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

const testConfig = `
cluster_name: test
provider: {type: remote, address: "127.0.0.1:1"}
max_workers: 20000
head_node_type: head
available_node_types:
  head: {resources: {}, node_config: {}}
  small: {resources: {CPU: 1}, node_config: {image: one}}
  large: {resources: {CPU: 8}, node_config: {}}
`

var quiet = slog.New(slog.DiscardHandler)

// cloud is a provider that keeps the contract. Its hooks run in place of a call, and may make the real one.
type cloud struct {
	onLaunch    func(ctx context.Context, nth int, call provider.Call) (provider.Outcome, error)
	onTerminate func(ids []string) (map[string]error, error)
	onList      func(provider.Listing) (provider.Listing, error)

	mu         sync.Mutex
	machines   map[string]*apiv1.Machine
	used       map[string]bool
	calls      []provider.Call
	images     []any
	terminates [][]string
	lists      int
}

func (c *cloud) Launch(ctx context.Context, cluster provider.Cluster, call provider.Call) (provider.Outcome, error) {
	c.mu.Lock()
	c.calls, c.images = append(c.calls, call), append(c.images, cluster.File.Launch[call.NodeType].NodeConfig["image"])
	nth := len(c.calls)
	c.mu.Unlock()
	if c.onLaunch != nil {
		return c.onLaunch(ctx, nth, call)
	}
	return c.start(call), nil
}

func (c *cloud) start(call provider.Call) (outcome provider.Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range call.Keys {
		m := &apiv1.Machine{Id: "m-" + key, NodeType: call.NodeType}
		if !c.used[key] {
			c.used[key], c.machines[m.GetId()] = true, m
		}
		outcome.Results = append(outcome.Results, provider.Started(key, m))
	}
	return outcome
}

func (c *cloud) Terminate(_ context.Context, _ provider.Cluster, ids []string) (failed map[string]error, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.terminates = append(c.terminates, ids)
	if c.onTerminate != nil {
		failed, err = c.onTerminate(ids)
	}
	for _, id := range ids {
		if err == nil && failed[id] == nil {
			delete(c.machines, id)
		}
	}
	return failed, err
}

func (c *cloud) List(context.Context, provider.Cluster) (provider.Listing, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lists++
	listing := provider.Listing{Machines: slices.Collect(maps.Values(c.machines))}
	if c.onList != nil {
		return c.onList(listing)
	}
	return listing, nil
}

// with reads or changes the cloud while the services run.
func with[T any](c *cloud, f func() T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return f()
}

func (c *cloud) launches() []provider.Call {
	return with(c, func() []provider.Call { return slices.Clone(c.calls) })
}

func (c *cloud) ids() []string {
	return with(c, func() []string { return slices.Sorted(maps.Keys(c.machines)) })
}

// rig is a real state-manager and a framework, on virtual time. The test plays the scheduler.
type rig struct {
	*testing.T
	cloud  *cloud
	config *MemorySource
	conn   *rpc.Conn
	state  apiv1.StateServiceClient
	// stopState ends the state-manager's term, and startState begins another.
	stopState  func()
	startState func()

	mu    sync.Mutex
	nodes []*apiv1.ReportedNode
}

func run(t *testing.T, test func(*rig)) { runWith(t, false, test) }

func runWith(t *testing.T, dryRun bool, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{
			T: t, config: NewMemorySource("test.yaml", []byte(testConfig)),
			cloud: &cloud{machines: map[string]*apiv1.Machine{}, used: map[string]bool{}},
		}
		server, err := rpc.NewServer(rpc.ServerOptions{Log: quiet})
		r.must(err)
		manager := statemanager.New(statemanager.Options{Store: store.NewMemory(), DryRun: dryRun, Log: quiet})
		manager.Register(server)
		r.background(func(ctx context.Context) error { return server.Serve(ctx) })
		r.startState = func() { r.stopState = r.background(manager.Run) }
		r.startState()
		r.conn = server.Local()
		t.Cleanup(func() { r.conn.Close() })
		r.state = apiv1.NewStateServiceClient(r.conn)
		r.background(r.report)
		test(r)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			r.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.Cleanup(stop)
	return stop
}

func (r *rig) report(ctx context.Context) error {
	for wait.For(ctx, 500*time.Millisecond) {
		r.mu.Lock()
		req := &apiv1.ReportRequest{Source: "test", Nodes: &apiv1.NodesSection{Nodes: r.nodes}, Demand: &apiv1.DemandSection{}}
		r.mu.Unlock()
		_, _ = r.state.Report(ctx, req) // fails while the state-manager is stopped
	}
	return nil
}

// reportAll has the framework report every machine of the cloud.
func (r *rig) reportAll(status apiv1.ReportedNode_Status) {
	var nodes []*apiv1.ReportedNode
	for _, id := range r.cloud.ids() {
		nodes = append(nodes, &apiv1.ReportedNode{Id: id, NodeType: "small", Status: status})
	}
	r.mu.Lock()
	r.nodes = nodes
	r.mu.Unlock()
	time.Sleep(time.Second)
}

// start runs an instance-manager for long enough that the view is fresh.
func (r *rig) start(edits ...func(*Options)) (s *Service, stop func()) {
	opts := Options{State: r.conn, Provider: r.cloud, Config: r.config, Log: quiet}
	for _, edit := range edits {
		edit(&opts)
	}
	s = New(opts)
	stop = r.background(s.Run)
	time.Sleep(2 * time.Second)
	return s, stop
}

func (r *rig) edit(from, to string) { r.config.Set([]byte(strings.Replace(testConfig, from, to, 1))) }

func (r *rig) snapshot() *apiv1.Snapshot {
	r.Helper()
	resp, err := r.state.GetSnapshot(r.Context(), &apiv1.GetSnapshotRequest{})
	r.must(err)
	return resp.GetSnapshot()
}

func (r *rig) buy(nodeType string, count int64) { r.Helper(); r.buyIn(r.Context(), nodeType, count) }

func (r *rig) buyIn(ctx context.Context, nodeType string, count int64) {
	r.Helper()
	_, err := internalv1.NewLedgerServiceClient(r.conn).Commit(ctx, &internalv1.CommitRequest{
		Tick: r.snapshot().GetTick(), Plan: &apiv1.Plan{Launch: []*apiv1.Launch{{NodeType: nodeType, Count: &count}}},
	})
	r.must(err)
}

// after lets time pass, and then wants these instances, such as "2 ALLOCATED, 1 QUEUED".
func (r *rig) after(d time.Duration, want string) {
	r.Helper()
	time.Sleep(d)
	counts := map[string]int{}
	for _, n := range r.snapshot().GetNodes() {
		counts[n.GetState().String()]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	if got := strings.Join(parts, ", "); got != want {
		r.Fatalf("instances = %q, want %q", got, want)
	}
}

func (r *rig) wantMachines(want int) {
	r.Helper()
	if got := len(r.cloud.ids()); got != want {
		r.Fatalf("the cloud has %d machines, want %d", got, want)
	}
}

// warning is the message of the warning with this code, or "".
func (r *rig) warning(code string) string {
	for _, w := range r.snapshot().GetWarnings() {
		if w.GetCode() == code {
			return w.GetMessage()
		}
	}
	return ""
}

func (r *rig) wantWarning(code, part string) {
	r.Helper()
	if got := r.warning(code); !strings.Contains(got, part) {
		r.Fatalf("warning %s = %q, want it to contain %q", code, got, part)
	}
}
