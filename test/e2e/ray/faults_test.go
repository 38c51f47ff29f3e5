//go:build e2e

package ray_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

func TestCrashes(t *testing.T) {
	t.Parallel()
	c := startCluster(t, raytest.HeadOptions{})
	d, want := c.driver, counts{"small": 3}
	restart := func() {
		c.Kill()
		c.Process = c.Again()
	}
	atLeast := func(count int, state apiv1.Node_State) func(*apiv1.Snapshot) error {
		return func(s *apiv1.Snapshot) error {
			if workers := slices.DeleteFunc(raytest.Workers(s), func(n *apiv1.Node) bool { return n.GetState() < state }); len(workers) < count {
				return fmt.Errorf("%d workers have come so far", len(workers))
			}
			return nil
		}
	}

	t.Run("three kills during a scale-up", func(t *testing.T) {
		release := c.HoldWorkers(t)
		d.Actors(t, "actors", 3, options{"num_cpus": 1, "resources": bundle{"node:__internal_implicit_resource_one_a_node": 1}})
		c.AwaitSnapshot(t, "the decision", atLeast(1, apiv1.Node_QUEUED))
		restart()
		c.AwaitSnapshot(t, "a worker to start", atLeast(1, apiv1.Node_INSTALLING))
		release()
		restart()
		c.AwaitSnapshot(t, "a worker to join", atLeast(1, apiv1.Node_RUNNING))
		restart()

		d.AwaitStarted(t, 3, "actors")
		wantLaunches(t, c.AwaitWorkers(t, want), want)
	})
	t.Run("with the store lost, the workers are adopted", func(t *testing.T) {
		pids, before := d.PIDs(t, "actors"), c.Snapshot(t)
		c.Kill()
		if err := os.Remove(filepath.Join(c.DataDir, "ledger.db")); err != nil {
			t.Fatal(err)
		}
		c.Process = c.Again()
		adopted := c.AwaitWorkers(t, want)
		if adopted.GetLedgerId() == before.GetLedgerId() {
			t.Fatal("the ledger was not lost")
		}
		c.AwaitSnapshot(t, "the idle time-out to pass twice", func(s *apiv1.Snapshot) error {
			if s.GetTime().GetSeconds() < adopted.GetTime().GetSeconds()+5 {
				return fmt.Errorf("it is %v", s.GetTime().AsTime())
			}
			return nil
		})
		if got := d.PIDs(t, "actors"); !slices.Equal(got, pids) {
			t.Errorf("the actors are %v, and were %v", got, pids)
		}
		d.Cancel(t, "actors")
		wantLaunches(t, c.awaitEmpty(t), nil)
	})
	if got := c.Starts(); !maps.Equal(got, want) {
		t.Errorf("ran `ray start` for %v, want %v", got, want)
	}
	t.Run("two jobs on one node are billed by their team", c.billsTwoTeams)
}

func TestGCSRestart(t *testing.T) {
	t.Parallel()
	redis := harness.FreeAddress(t)
	harness.Start(t, "Redis", harness.Command(nil, harness.Tool(t, "redis", "redis-server"),
		"--bind", "127.0.0.1", "--port", raytest.Port(redis), "--save", "", "--dir", t.TempDir())).AwaitPort(redis)
	c := startCluster(t, raytest.HeadOptions{
		Env:     []string{"RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN=" + token}, // a token needs no TLS
		HeadEnv: []string{"RAY_REDIS_ADDRESS=" + redis},
	})
	d := c.driver

	c.buys(t, counts{"small": 1, "zoned": 1}, func() {
		d.Tasks(t, "before", 1, options{"num_cpus": 1})
		d.AwaitStarted(t, 1, "before")
		release := c.HoldWorkers(t)
		d.Tasks(t, "across", 1, options{"num_cpus": 1, "label_selector": map[string]string{"zone": "b"}})
		c.awaitRayStatus(t, ": zoned, setting up")

		restart := c.head.KillGCS(t)
		c.AwaitSnapshot(t, "a warning", warns("ray_unreachable", c.head.Address))
		restart()
		c.AwaitSnapshot(t, "the warning to end", noWarnings)
		c.awaitRayStatus(t, ": zoned, setting up") // the GCS has lost the report

		release()
		d.AwaitStarted(t, 1, "across")
		d.Finish(t, "across")
		d.Finish(t, "before")
	})
}

// The second head is started as Ray's own instructions say, which is wrong for tickscale in two ways.
func TestReplacedHead(t *testing.T) {
	t.Parallel()
	first := raytest.StartHead(t, raytest.HeadOptions{})
	ts := first.StartTickscale(t, config)
	session := ts.AwaitSnapshot(t, "the first cluster", func(s *apiv1.Snapshot) error {
		if s.GetFramework().GetSessionName() == "" {
			return fmt.Errorf("no session yet")
		}
		return noWarnings(s)
	}).GetFramework().GetSessionName()
	first.Kill(t)

	second := raytest.StartHead(t, raytest.HeadOptions{Address: first.Address, Monitor: true, HeadEnv: []string{"RAY_enable_autoscaler_v2=0"}})
	d := second.StartDriver(t)
	d.Tasks(t, "task", 1, options{"num_cpus": 1})
	d.AwaitStarted(t, 1, "task")
	snapshot := ts.AwaitWorkers(t, counts{"small": 1})
	if got := snapshot.GetFramework().GetSessionName(); got == session || len(snapshot.GetNodes()) != 2 {
		t.Errorf("the session is %s, and was %s; the nodes are %v", got, session, snapshot.GetNodes())
	}

	ts.AwaitSnapshot(t, "a warning", warns("ray_v2_flag_off", "RAY_enable_autoscaler_v2=1"))
	ts.AwaitSnapshot(t, "a warning", warns("ray_autoscaler_running", "--no-monitor"))
	wantText(t, "the log", ts.Output(), "head was replaced", "RAY_enable_autoscaler_v2=1", "--no-monitor")
}
