//go:build e2e

package ray_test

import (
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

var pushes = flag.Int("pushes", 2, "how many stuck pieces TestUnstickAgainAndAgain frees")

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

	for _, kind := range []string{"actors", "tasks"} {
		for _, batches := range [][]int{{3}, {1, 1, 1}} {
			t.Run(fmt.Sprint(kind, " in batches of ", batches), func(t *testing.T) {
				c.buys(t, counts{"gpu": 2}, func() { runFractions(t, d, kind, batches) })
				wantNoFiller(t, d)
			})
		}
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
	c := startCluster(t, raytest.HeadOptions{PullPeriod: 100 * time.Millisecond}, "--ray-unstick-gpus")
	d := c.driver
	d.Actors(t, "residents", 2, fraction)
	pids := d.PIDs(t, "residents")
	full := raytest.Workers(c.AwaitSnapshot(t, "the devices", theWorker(fragmented)))[0]
	d.Request(t, bundle{"GPU": 2}, bundle{"GPU": 2})
	c.AwaitWorkers(t, counts{"gpu": 2})

	// Ray keeps work that it was asked to put on that node there for as long as the node's sum fits it.
	prefersFull := options{"num_cpus": 0, "num_gpus": 0.6, "prefer_node": full.GetFrameworkId()}
	rounds := *pushes
	for round := range rounds {
		name := fmt.Sprint("round-", round)
		if round%2 == 0 {
			d.Actors(t, name, 1, prefersFull)
		} else {
			d.Tasks(t, name, 1, prefersFull)
		}
		d.AwaitStarted(t, 1, name)
		d.Cancel(t, name)
		wantNoFiller(t, d)
	}
	t.Logf("%d pieces took %d fillers", rounds, len(d.Groups(t)))
	if fillers := len(d.Groups(t)); fillers < rounds {
		t.Errorf("only %d of %d pieces were stuck", fillers, rounds)
	}

	d.Actors(t, "last", 1, prefersFull)
	for len(liveGroups(t, d)) == 0 {
		if len(d.Started("last")) > 0 {
			t.Fatal("the test missed the filler")
		}
		time.Sleep(20 * time.Millisecond)
	}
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
