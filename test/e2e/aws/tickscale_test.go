//go:build e2e

package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

const patience = raytest.Patience

// tickscale is `tickscale up` on a cloud, with the test as its framework.
type tickscale struct {
	*harness.Process
	cloud    *cloud
	address  string
	follower *client.Follower
	reporter *client.Reporter
}

func (c *cloud) up(t *testing.T, config string) *tickscale {
	t.Helper()
	c.plant(t, c.name, "head", "head")
	ts := &tickscale{cloud: c, address: harness.FreeAddress(t)}
	ts.Process = harness.Start(t, "tickscale", harness.Command([]string{"AWS_ENDPOINT_URL=" + c.url}, harness.Binary(t), "up",
		"--config", harness.WriteFile(t, "cluster.yaml", config), "--data-dir", t.TempDir(), "--listen", ts.address, "--http", harness.FreeAddress(t)))
	ts.AwaitPort(ts.address)
	api := must(client.Dial(ts.address))(t)
	ts.follower, ts.reporter = api.NewFollower(), api.NewReporter("test", client.ReporterOptions{})
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error, 2)
	go func() { done <- ts.follower.Run(ctx) }()
	go func() { done <- ts.reporter.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		if err := errors.Join(<-done, <-done, api.Close()); err != nil {
			t.Error(err)
		}
	})
	ts.want(t, &apiv1.DemandSection{})
	ts.await(t, "a fresh view", raytest.Fresh)
	return ts
}

// want reports waiting work, and no nodes: the machines stay pending.
func (ts *tickscale) want(t *testing.T, demand *apiv1.DemandSection) {
	t.Helper()
	if err := ts.reporter.Update(client.View{Nodes: &client.Nodes{}, Demand: demand}); err != nil {
		t.Fatal(err)
	}
}

// wholeNodes is work that fills so many machines of 2 CPUs.
func wholeNodes(count int64) *apiv1.Request {
	return &apiv1.Request{Resources: map[string]float64{"CPU": 2}, Count: &count}
}

func demand(requests ...*apiv1.Request) *apiv1.DemandSection {
	return &apiv1.DemandSection{Demand: requests}
}

func (ts *tickscale) await(t *testing.T, what string, check func(*apiv1.Snapshot) error) (snapshot *apiv1.Snapshot) {
	t.Helper()
	harness.Eventually(t, patience, what, func() error {
		if snapshot, _ = ts.follower.Latest(); snapshot == nil {
			return errors.New("no snapshot")
		}
		return check(snapshot)
	})
	return snapshot
}

// settle waits until so many instances have a machine that is listed, and then for some quiet seconds.
// It returns the workers that the cloud has by type, which must be the ledger's.
func (ts *tickscale) settle(t *testing.T, count int) raytest.Counts {
	t.Helper()
	const quiet = 3 * time.Second
	machines := func(snapshot *apiv1.Snapshot) error {
		listed := 0
		for _, node := range raytest.Workers(snapshot) {
			if node.GetInstance().GetListed() {
				listed++
			}
		}
		if all := len(raytest.Workers(snapshot)); listed != count || all != count {
			return fmt.Errorf("%d of %d instances are listed", listed, all)
		}
		return raytest.Fresh(snapshot)
	}
	since := ts.await(t, fmt.Sprint(count, " machines"), machines).GetTime().AsTime()
	snapshot := ts.await(t, "quiet", func(snapshot *apiv1.Snapshot) error {
		if snapshot.GetTime().AsTime().Sub(since) < quiet {
			return errors.New("too soon")
		}
		return machines(snapshot)
	})
	inLedger, counts := map[string]string{}, raytest.Counts{}
	for _, node := range raytest.Workers(snapshot) {
		inLedger[node.GetInstance().GetMachineId()] = node.GetNodeType()
		counts[node.GetNodeType()]++
	}
	if inCloud := ts.cloud.workers(t); !maps.Equal(inCloud, inLedger) {
		t.Fatalf("the cloud has %v, and the ledger %v", inCloud, inLedger)
	}
	return counts
}

func (ts *tickscale) settleAt(t *testing.T, want raytest.Counts) {
	t.Helper()
	total := 0
	for _, count := range want {
		total += count
	}
	if got := ts.settle(t, total); !maps.Equal(got, want) {
		t.Fatalf("the workers are %v, want %v", got, want)
	}
}

func (ts *tickscale) status(t *testing.T) string {
	t.Helper()
	return harness.Run(t, harness.Tickscale(t, "status", "--address", ts.address))
}

// at returns the snapshot of a recent or coming tick.
func (ts *tickscale) at(t *testing.T, tick uint64) *apiv1.Snapshot {
	t.Helper()
	ts.await(t, fmt.Sprint("tick ", tick), func(snapshot *apiv1.Snapshot) error {
		if snapshot.GetTick() < tick {
			return fmt.Errorf("the tick is %d", snapshot.GetTick())
		}
		return nil
	})
	snapshot := &apiv1.Snapshot{}
	text := harness.Run(t, harness.Tickscale(t, "snapshot", "--address", ts.address, "--tick", fmt.Sprint(tick)))
	if err := protojson.Unmarshal([]byte(text), snapshot); err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// requested checks that a call to the provider has been claimed for the type.
func requested(nodeType string) func(*apiv1.Snapshot) error {
	return func(snapshot *apiv1.Snapshot) error {
		for _, node := range snapshot.GetNodes() {
			if node.GetNodeType() == nodeType && node.GetInstance().GetLaunch() != nil {
				return nil
			}
		}
		return fmt.Errorf("the nodes are %v", snapshot.GetNodes())
	}
}

func resting(nodeType string, want bool) func(*apiv1.Snapshot) error {
	return func(snapshot *apiv1.Snapshot) error {
		if score, scored := snapshot.GetAvailability()[nodeType]; (scored && score == 0) != want {
			return fmt.Errorf("availability is %v", snapshot.GetAvailability())
		}
		return nil
	}
}
