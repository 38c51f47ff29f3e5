//go:build e2e

package ray_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// With so slow a pull, the GCS shows each node as it was up to 20 seconds ago.
func TestSlowPull(t *testing.T) {
	t.Parallel()
	c := startCluster(t, raytest.HeadOptions{PullPeriod: 20 * time.Second})
	d := c.driver

	t.Run("one actor launches one node", func(t *testing.T) {
		d.Actors(t, "first", 1, options{"num_cpus": 1})
		d.AwaitStarted(t, 1, "first")
		snapshot := c.AwaitSnapshot(t, "Ray to show the actor as running, and no longer as waiting", func(s *apiv1.Snapshot) error {
			if len(s.GetDemand()) > 0 || !slices.ContainsFunc(s.GetNodes(), func(n *apiv1.Node) bool { return n.GetUsedNow()["CPU"] == 1 }) {
				return fmt.Errorf("the demand is %v", s.GetDemand())
			}
			return nil
		})
		wantLaunches(t, snapshot, counts{"small": 1})
	})
	t.Run("a node that takes work just before its drain stays", func(t *testing.T) {
		c.Run(t, "pause")
		d.Cancel(t, "first")
		c.AwaitSnapshot(t, "Ray to show the node idle", theWorker(func(n *apiv1.Node) bool { return n.GetIdleSince() != nil }))
		d.Tasks(t, "late", 1, options{"num_cpus": 1}) // an actor would show at once, by subscription
		d.AwaitStarted(t, 1, "late")
		c.Run(t, "resume")

		c.Await("the raylet to refuse the drain", func() error {
			if !strings.Contains(c.Output(), "accepted=false") {
				return fmt.Errorf("it has not")
			}
			return nil
		})
		snapshot := c.AwaitWorkers(t, counts{"small": 1})
		d.Finish(t, "late")
		wantLaunches(t, snapshot, counts{"small": 1})
	})
}

// A driver's backlog outlives its tasks by up to a second, and a fast pull shows it beside the full node.
// The test does not run in parallel, because a burst that is starved of CPU really does need another node.
func TestShortBurstsBuyNoSecondNode(t *testing.T) {
	c := startCluster(t, raytest.HeadOptions{PullPeriod: 100 * time.Millisecond})
	d := c.driver
	d.Request(t, bundle{"CPU": 4})
	c.AwaitWorkers(t, counts{"large": 1})
	d.Tasks(t, "warm-up", 4, options{"num_cpus": 1})
	d.AwaitStarted(t, 4, "warm-up")
	d.Finish(t, "warm-up")

	for i := range 10 {
		d.Burst(t, 34, 10*time.Millisecond)
		time.Sleep(1200*time.Millisecond + time.Duration(i)*70*time.Millisecond) // each meets the driver's report at another moment
	}
	d.Request(t)
	wantLaunches(t, c.awaitEmpty(t), counts{"large": 1})
}
