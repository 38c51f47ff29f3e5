//go:build e2e

package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// TestLocal follows the manual's page, on hosts whose sizes differ and are written nowhere in the config.
func TestLocal(t *testing.T) {
	// A raylet leaves a minute after its head has gone, unless it is told otherwise.
	const leaveSoon = "RAY_gcs_rpc_server_reconnect_timeout_s=5"
	head := startHost(t, 10, leaveSoon)
	workers := []*host{startHost(t, 11, "CPUS=1", leaveSoon), startHost(t, 12, "CPUS=2", leaveSoon)}
	t.Cleanup(func() { showLogs(t, head.path("tickscale-data")) })
	config := harness.WriteFile(t, "cluster.yaml", fmt.Sprintf(`cluster_name: hosts
provider: {type: local, head_ip: 10.88.0.10, worker_ips: [10.88.0.11, 10.88.0.12]}
%smin_workers: 0
upscaling_speed: 10
file_mounts: {~/tickscale: %s, ~/spread.py: %s}
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6380 --no-monitor --num-cpus=0 --include-dashboard=false %[4]s
  - ~/tickscale up --config ~/ray_bootstrap_config.yaml --detach
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6380 --num-cpus=$CPUS %[4]s
`, auth, harness.Binary(t), testdata(t, "spread.py"), smallRay))
	laptop := []string{"RAY_TMPDIR=" + t.TempDir(), "PATH=" + filepath.Dir(raytest.Newest.Tool(t, "ray")) + ":" + os.Getenv("PATH")}
	ray := func(args ...string) string {
		t.Helper()
		return harness.Run(t, harness.Command(laptop, raytest.Newest.Tool(t, "ray"), args...))
	}
	processes := func(h *host, name string) []string {
		return strings.Fields(harness.Try(t, h.command("pgrep -x "+name)).Stdout)
	}

	var last []string
	for round := range 2 {
		wantText(t, "ray up", ray("up", "-y", "--no-config-cache", "--disable-usage-stats", config), "tickscale is healthy")
		copies := processes(head, "tickscale")
		if len(copies) != 1 || round > 0 && copies[0] == last[0] {
			t.Errorf("tickscale runs as %v, after %v", copies, last)
		}
		last = copies
		wantText(t, "the job's output", harness.Run(t, head.command("python spread.py")), "machines: 10.88.0.11 10.88.0.12 10.88.0.12")
		ray("down", "-y", config)
	}
	for _, worker := range workers {
		awaitEqual(t, "the raylets of "+worker.address, func() []string { return processes(worker, "raylet") })
		if _, err := os.Stat(worker.path("tickscale")); err == nil || read(worker.path("spread.py")) == "" {
			t.Errorf("%s should have every mount but tickscale", worker.address)
		}
	}

	// Without a head it is not healthy, and a start command that fails makes `ray up` fail.
	result := harness.Try(t, head.command("~/tickscale up --config ~/ray_bootstrap_config.yaml --detach --detach-timeout 4s"))
	wantText(t, "the error", result.Stderr, "not healthy within 4s")
	if left := processes(head, "tickscale"); result.Status != 1 || len(left) > 0 {
		t.Errorf("exit status %d, and tickscale runs as %v", result.Status, left)
	}
}
