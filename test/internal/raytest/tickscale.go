package raytest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/prototext"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
)

// gateScript stands in for `ray`: it logs each start of a worker, and holds it while the gate is closed.
const gateScript = `#!/bin/sh
here=$(dirname "$0")
echo "$RAY_NODE_TYPE_NAME" >>"$here/starts"
while [ -e "$here/closed" ]; do sleep 0.2; done
exec ray "$@"
`

// Counts are numbers of nodes by type. A type with none is missing.
type Counts map[string]int

// Tickscale is `tickscale up` with the process provider.
type Tickscale struct {
	*harness.Process
	// Address is its gRPC address, and HTTP that of its metrics.
	Address, HTTP string
	DataDir       string

	gate  string
	state apiv1.StateServiceClient
}

// StartTickscale runs `tickscale up` on a config, and returns once it serves. Later arguments override earlier ones.
func (h *Head) StartTickscale(t testing.TB, config string, args ...string) *Tickscale {
	t.Helper()
	ts := &Tickscale{Address: harness.FreeAddress(t), HTTP: harness.FreeAddress(t), DataDir: t.TempDir(), gate: t.TempDir()}
	if err := os.WriteFile(filepath.Join(ts.gate, "ray"), []byte(gateScript), 0o700); err != nil {
		t.Fatal(err)
	}
	flags := []string{
		"up", "--config", harness.WriteFile(t, "cluster.yaml", config), "--ray", h.Address, "--data-dir", ts.DataDir,
		"--listen", ts.Address, "--http", ts.HTTP, "--ray-executable", filepath.Join(ts.gate, "ray"),
	}
	if h.PullPeriod > 0 {
		flags = append(flags, "--ray-pull-period", h.PullPeriod.String())
	}
	t.Cleanup(ts.killWorkers)
	ts.Process = harness.Start(t, "tickscale", harness.Command(h.Env, harness.Binary(t), append(flags, args...)...))
	conn, err := grpc.NewClient(ts.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond}, MinConnectTimeout: Patience,
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	ts.state = apiv1.NewStateServiceClient(conn)
	ts.AwaitPort(ts.Address)
	return ts
}

// killWorkers ends the process groups that the provider has recorded, since workers outlive tickscale.
func (ts *Tickscale) killWorkers() {
	paths, _ := filepath.Glob(filepath.Join(ts.DataDir, "workers", "live", "*", "pid")) // the pattern is valid
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); pid > 1 {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // it may be gone
		}
	}
}

// HoldWorkers keeps new workers pending until the returned function is called.
func (ts *Tickscale) HoldWorkers(t testing.TB) (release func()) {
	t.Helper()
	path := filepath.Join(ts.gate, "closed")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return func() { _ = os.Remove(path) }
}

// Starts counts the times that `ray start` has really been run.
func (ts *Tickscale) Starts() Counts {
	text, _ := os.ReadFile(filepath.Join(ts.gate, "starts")) // missing before the first
	counts := Counts{}
	for _, nodeType := range strings.Fields(string(text)) {
		counts[nodeType]++
	}
	return counts
}

// Run runs a command of tickscale's against this one, and returns its output.
func (ts *Tickscale) Run(t testing.TB, args ...string) string {
	t.Helper()
	return harness.Run(t, harness.Tickscale(t, append(args, "--address", ts.Address)...))
}

// AwaitSnapshot returns the first snapshot for which check returns nil.
func (ts *Tickscale) AwaitSnapshot(t testing.TB, what string, check func(*apiv1.Snapshot) error) (snapshot *apiv1.Snapshot) {
	t.Helper()
	defer func() {
		if t.Failed() && snapshot != nil {
			t.Logf("the last snapshot:\n%.12000s", prototext.MarshalOptions{}.Format(&apiv1.Snapshot{
				StaleReason: snapshot.GetStaleReason(), Warnings: snapshot.GetWarnings(), Demand: snapshot.GetDemand(),
				Gangs: snapshot.GetGangs(), LastDecision: snapshot.GetLastDecision(), Nodes: snapshot.GetNodes(),
			}))
		}
	}()
	harness.Eventually(t, Patience, what, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		response, err := ts.state.GetSnapshot(ctx, &apiv1.GetSnapshotRequest{})
		if err != nil {
			return err
		}
		snapshot = response.GetSnapshot()
		return check(snapshot)
	})
	return snapshot
}

// Snapshot returns the newest snapshot that is not stale.
func (ts *Tickscale) Snapshot(t testing.TB) *apiv1.Snapshot {
	t.Helper()
	return ts.AwaitSnapshot(t, "a fresh view", Fresh)
}

// Fresh is a check that a snapshot is not stale.
func Fresh(snapshot *apiv1.Snapshot) error {
	if snapshot.GetStale() {
		return errors.New(snapshot.GetStaleReason())
	}
	return nil
}

// Workers returns the instances that have not ended.
func Workers(snapshot *apiv1.Snapshot) []*apiv1.Node {
	return slices.DeleteFunc(slices.Clone(snapshot.GetNodes()), func(n *apiv1.Node) bool {
		return n.GetInstance() == nil || n.GetState() == apiv1.Node_TERMINATED || n.GetState() == apiv1.Node_ALLOCATION_FAILED
	})
}

// AwaitWorkers waits until the workers are exactly these, and all run.
func (ts *Tickscale) AwaitWorkers(t testing.TB, want Counts) *apiv1.Snapshot {
	t.Helper()
	return ts.AwaitSnapshot(t, fmt.Sprint("the workers ", want), func(snapshot *apiv1.Snapshot) error {
		got := Counts{}
		for _, worker := range Workers(snapshot) {
			if worker.GetState() != apiv1.Node_RUNNING {
				return fmt.Errorf("%s is %v", worker.GetId(), worker.GetState())
			}
			got[worker.GetNodeType()]++
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("there are %v", got)
		}
		return Fresh(snapshot)
	})
}

// Launches counts the instances that the ledger has sent to the provider.
func Launches(snapshot *apiv1.Snapshot) Counts {
	counts := Counts{}
	for name, totals := range snapshot.GetTotals().GetTypes() {
		if totals.GetLaunches() > 0 {
			counts[name] = int(totals.GetLaunches())
		}
	}
	return counts
}

// Since returns what has been added to an earlier count.
func (c Counts) Since(earlier Counts) Counts {
	added := Counts{}
	for name, count := range c {
		if count != earlier[name] {
			added[name] = count - earlier[name]
		}
	}
	return added
}
