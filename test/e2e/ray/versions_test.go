//go:build e2e

package ray_test

import (
	"slices"
	"strings"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// TestOlderRay takes one node through its life, on a head without the v2 flag, as older launchers start it.
// TICKSCALE_E2E_RAY runs the other tests on such a version.
func TestOlderRay(t *testing.T) {
	t.Parallel()
	for _, version := range []raytest.Version{raytest.Oldest, "2.52"} {
		t.Run(version.String(), func(t *testing.T) {
			c := startCluster(t, raytest.HeadOptions{Version: version, HeadEnv: []string{"RAY_enable_autoscaler_v2=0"}})
			listener := harness.Start(t, "a driver that prints its logs", harness.Command(c.head.Env, version.Tool(t, "python"), "-u", "-c",
				"import ray, sys, time; ray.init(sys.argv[1]); print('listening'); time.sleep(3600)", c.head.Address))
			listener.AwaitOutput("listening")
			c.buys(t, counts{"small": 1}, func() {
				c.driver.Request(t, bundle{"CPU": 1})
				c.AwaitWorkers(t, counts{"small": 1})
				listener.AwaitOutput("(autoscaler +")
				c.driver.Tasks(t, "task", 1, options{"num_cpus": 1})
				c.driver.AwaitStarted(t, 1, "task")
				c.driver.Request(t)
				c.AwaitSnapshot(t, "the task to show", theWorker(func(n *apiv1.Node) bool {
					return slices.ContainsFunc(n.GetWork(), func(w *apiv1.Work) bool { return w.GetKind() == apiv1.Work_TASK && w.GetResources()["CPU"] == 1 })
				}))
				c.driver.Finish(t, "task")
			})
			if version == raytest.Oldest { // which numbers the fields of a raylet's reply differently
				c.buys(t, counts{"gpu": 1}, func() {
					c.driver.Tasks(t, "shares", 2, fraction)
					c.AwaitSnapshot(t, "the tasks' devices", theWorker(fragmented))
					c.driver.Finish(t, "shares")
				})
			}
			snapshot := c.AwaitSnapshot(t, "a warning", warns("ray_v2_flag_off", "scaling is not affected"))
			if got := snapshot.GetFramework().GetVersion(); !strings.HasPrefix(got, version.String()+".") || len(snapshot.GetWarnings()) != 1 {
				t.Errorf("Ray's version is %s, and the warnings are %v", got, snapshot.GetWarnings())
			}
		})
	}
}

// needsRay skips a case that uses what the chosen Ray lacks. The default one lacks nothing.
func (c cluster) needsRay(t *testing.T, since raytest.Version) {
	t.Helper()
	if c.head.Version.Before(since) {
		t.Skipf("Ray %v does not have this", c.head.Version)
	}
}
