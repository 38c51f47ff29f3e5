//go:build e2e

package ray_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

var pushes = flag.Int("pushes", 1, "how many stuck pieces TestUnstickAgainAndAgain frees")

var fraction = options{"num_cpus": 0, "num_gpus": 0.6}

// gpus returns the settled use of each GPU.
func gpus(n *apiv1.Node) []float64 {
	for _, devices := range n.GetDevices() {
		if devices.GetResource() == "GPU" {
			return devices.GetUsed()
		}
	}
	return nil
}

func fragmented(n *apiv1.Node) bool { return slices.Equal(gpus(n), []float64{0.6, 0.6}) }

func TestFractionalGPUs(t *testing.T) {
	t.Parallel()
	c := startCluster(t, raytest.HeadOptions{})
	d := c.driver

	c.buys(t, counts{"gpu": 2}, func() {
		d.Actors(t, "actor", 1, fraction)
		d.AwaitStarted(t, 1, "actor")
		d.Group(t, "empty", "PACK", bundle{"GPU": 0.6})
		worker := raytest.Workers(c.AwaitSnapshot(t, "the actor's and the bundle's devices", theWorker(fragmented)))[0]

		t.Run("a stuck actor buys no node and says why", func(t *testing.T) {
			d.Actors(t, "stuck", 1, fraction)
			snapshot := c.AwaitSnapshot(t, "the actor to be stuck", func(s *apiv1.Snapshot) error {
				if unmet := s.GetLastDecision().GetPlan().GetUnmet(); len(unmet) != 1 || unmet[0].GetCause() != apiv1.Unmet_STUCK {
					return fmt.Errorf("unmet are %v", unmet)
				}
				return noWarnings(s)
			})
			wantLaunches(t, snapshot, counts{"gpu": 1})
			for _, command := range []string{"status", "explain"} {
				wantText(t, command, strings.Join(strings.Fields(c.Run(t, command)), " "), worker.GetId(), "0.4, 0.4", "--ray-unstick-gpus")
			}
			d.Cancel(t, "stuck")
		})
		t.Run("a group with a fractional bundle gets its node", func(t *testing.T) {
			d.Group(t, "pending", "PACK", bundle{"GPU": 0.6})
			d.Actors(t, "member", 1, options{"num_cpus": 0, "num_gpus": 0.6, "in_group": "pending"})
			if machine := d.AwaitStarted(t, 1, "member")[0]; machine == worker.GetInstance().GetMachineId() {
				t.Errorf("the group is on the full node %s", machine)
			}
		})
		d.Cancel(t, "actor", "member", "empty", "pending")
	})
}

func TestUnstickGPUs(t *testing.T) {
	t.Parallel()
	c := startCluster(t, raytest.HeadOptions{}, "--ray-unstick-gpus")
	d := c.driver

	for _, tc := range []struct {
		kind    string
		batches []int
		bridges int
	}{{"actors", []int{3}, 1}, {"actors", []int{1, 1, 1}, 2}, {"tasks", []int{3}, 2}, {"tasks", []int{1, 1, 1}, 1}} {
		t.Run(fmt.Sprintf("%s in batches of %v, bridges: %d", tc.kind, tc.batches, tc.bridges), func(t *testing.T) {
			for range tc.bridges - 1 {
				harness.Serve(t, "another bridge", c.head.Env, "serve", "ray-bridge", "--address", c.Address, "--ray", c.head.Address,
					"--ray-unstick-gpus").AwaitOutput("connected to Ray")
			}
			c.buys(t, counts{"gpu": 2}, func() { runFractions(t, d, tc.kind, tc.batches) })
			wantNoFiller(t, d)
			c.AwaitSnapshot(t, "no warning", noWarnings)
		})
	}
	if len(d.Groups(t)) == 0 {
		t.Error("no filler group was ever needed")
	}
	if jobs := d.Jobs(t); !slices.Contains(jobs, "tickscale --ray-unstick-gpus") {
		t.Errorf("the jobs are %q", jobs)
	}
}

// runFractions runs three pieces of 0.6 GPU to their end. None may be restarted or lost on the way.
func runFractions(t *testing.T, d *raytest.Driver, kind string, batches []int) {
	var names []string
	for i, count := range batches {
		name := fmt.Sprintf("%s-%d-of-%d", kind, i, len(batches))
		if names = append(names, name); kind == "actors" {
			d.Actors(t, name, count, fraction)
		} else {
			d.Tasks(t, name, count, fraction)
		}
		d.AwaitStarted(t, count, name)
	}
	if machines := d.Started(names...); distinct(machines) != 2 {
		t.Errorf("the work is on %v", machines)
	}
	for _, name := range names {
		if kind == "actors" {
			d.PIDs(t, name)
			d.Cancel(t, name)
		} else {
			d.Finish(t, name)
		}
	}
}

func liveGroups(t *testing.T, d *raytest.Driver) (ids []string) {
	for id, state := range d.Groups(t) {
		if state != "REMOVED" {
			ids = append(ids, id)
		}
	}
	return ids
}

func wantNoFiller(t *testing.T, d *raytest.Driver) {
	t.Helper()
	harness.Eventually(t, raytest.Patience, "the fillers to go", func() error {
		if ids := liveGroups(t, d); len(ids) > 0 {
			return fmt.Errorf("%v are left", ids)
		}
		return nil
	})
}

// TestUnstickAgainAndAgain keeps one node fragmented and pushes one piece after another off it.
// The last push is cut short by a crash.
func TestUnstickAgainAndAgain(t *testing.T) {
	t.Parallel()
	twoNodes := harness.WriteFile(t, "cluster.yaml", strings.Replace(config, "max_workers: 8", "max_workers: 2", 1))
	c := startCluster(t, raytest.HeadOptions{PullPeriod: 100 * time.Millisecond}, "--ray-unstick-gpus", "--config", twoNodes)
	d := c.driver
	d.Actors(t, "residents", 2, fraction)
	pids := d.PIDs(t, "residents")
	d.Request(t, bundle{"GPU": 2}, bundle{"GPU": 2})

	// jam keeps the second node full until the piece waits on the first.
	jam := func(name string, submit func(testing.TB, string, int, options)) {
		d.Group(t, "blocker", "PACK", bundle{"GPU": 2})
		c.AwaitSnapshot(t, "the second node to be full", func(s *apiv1.Snapshot) error {
			if len(s.GetDemand()) > 0 || !slices.ContainsFunc(s.GetNodes(), func(n *apiv1.Node) bool { return n.GetUsedNow()["GPU"] == 2 }) {
				return errors.New("it is not")
			}
			return nil
		})
		submit(t, name, 1, fraction)
		c.AwaitSnapshot(t, "the piece to wait", func(s *apiv1.Snapshot) error {
			if len(s.GetDemand()) == 0 {
				return errors.New("it does not")
			}
			return nil
		})
		d.Cancel(t, "blocker")
	}
	submitters := []func(testing.TB, string, int, options){
		d.Actors, func(t testing.TB, name string, count int, opts options) { d.Tasks(t, name, count, opts) },
	}
	for round := range *pushes {
		name := fmt.Sprint("round-", round)
		jam(name, submitters[round%2])
		d.AwaitStarted(t, 1, name)
		d.Cancel(t, name)
		wantNoFiller(t, d)
	}
	fillers := len(d.Groups(t)) - *pushes
	if t.Logf("%d pieces were freed by %d fillers", *pushes, fillers); fillers < *pushes {
		t.Error("some were never stuck")
	}

	jam("last", d.Actors)
	harness.Eventually(t, raytest.Patience, "a filler", func() error {
		if len(liveGroups(t, d)) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	c.Kill()
	if len(liveGroups(t, d)) != 1 {
		t.Fatal("the crash left no filler")
	}
	c.Process = c.Again()
	wantNoFiller(t, d)
	if got := d.PIDs(t, "residents"); !slices.Equal(got, pids) {
		t.Errorf("the actors are %v, and were %v", got, pids)
	}
	wantLaunches(t, c.Snapshot(t), counts{"gpu": 2})
}
