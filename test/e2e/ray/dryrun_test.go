//go:build e2e

package ray_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

func TestBesideRaysAutoscaler(t *testing.T) {
	t.Parallel()
	head := raytest.StartHead(t, raytest.HeadOptions{Monitor: true})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(harness.Try(t, harness.Command(nil, "sh", "-c", `tail -n 40 "$0"/session_latest/logs/monitor.*`, head.Dir)).Stdout)
		}
	})

	// First, since Ray's autoscaler reports nothing in a round that fails, and a worker that is killed may upset it.
	t.Run("a real run warns", func(t *testing.T) {
		head.StartTickscale(t, config).AwaitSnapshot(t, "a warning", warns("ray_autoscaler_running", "--no-monitor"))
	})
	t.Run("a dry run shows its plan and writes nothing", func(t *testing.T) {
		head.StartWorker(t, "by-hand", "small", "--num-cpus=1")
		gcs := startProxy(t, head.Address)
		ts := head.StartTickscale(t, config, "--dry-run", "--ray-unstick-gpus", "--ray", gcs.address)
		d := head.StartDriver(t)
		d.Tasks(t, "large", 1, options{"num_cpus": 4})
		d.Tasks(t, "infeasible", 1, options{"num_cpus": 64})
		ts.AwaitSnapshot(t, "a plan to launch and to end, which has stood for two rounds of upkeep", func(s *apiv1.Snapshot) error {
			plan := s.GetLastDecision().GetPlan()
			if len(plan.GetLaunch()) != 1 || len(plan.GetTerminate()) != 1 || len(plan.GetUnmet()) != 1 || gcs.seen()["InternalKVGet"] < 5 {
				return fmt.Errorf("the plan is %v", plan)
			}
			return noWarnings(s)
		})
		wantText(t, "status", strings.ToLower(ts.Run(t, "status")), "dry run", "would launch", "large", "would end")

		if status := ts.Stop(); status != 0 {
			t.Errorf("exit status %d", status)
		}
		for method := range gcs.seen() {
			if !strings.HasPrefix(method, "Get") && method != "InternalKVGet" && method != "ServerReflectionInfo" && !strings.HasPrefix(method, "GcsSubscriber") {
				t.Errorf("the dry run called %s", method)
			}
		}
		if files, _ := filepath.Glob(filepath.Join(ts.DataDir, "*")); slices.ContainsFunc(files, notHistory) || len(ts.Starts()) > 0 {
			t.Errorf("the dry run wrote %v and started %v", files, ts.Starts())
		}
		d.Cancel(t, "large", "infeasible")
		d.Tasks(t, "small", 1, options{"num_cpus": 1})
		if machine := d.AwaitStarted(t, 1, "small")[0]; machine != "by-hand" {
			t.Errorf("the task ran on %s", machine)
		}
	})
}

func notHistory(path string) bool { return !strings.HasPrefix(filepath.Base(path), "history.") }
