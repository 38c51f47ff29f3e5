//go:build e2e

package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// folderCloud is the far side of testdata/external. It reuses the ids m1, m2 and so on in each case.
type folderCloud struct {
	dir    string
	head   *raytest.Head
	config string
}

func (c *cluster) newFolderCloud(t *testing.T, rest string) *folderCloud {
	f := &folderCloud{dir: t.TempDir(), head: c.with("PYTHONPATH=" + testdata(t, "external"))}
	write(t, filepath.Join(f.dir, "head-0.json"),
		`{"address": "`+gateway+`", "tags": {"ray-node-type": "head", "ray-user-node-type": "head", "ray-node-status": "up-to-date"}}`)
	f.config = c.config(t, "external") + fmt.Sprintf(`provider: {type: external, module: folder_cloud.FolderCloud, folder: %s}
available_node_types:
  head: {resources: {}, node_config: {}}
%s`, f.dir, rest)
	return f
}

// workers returns the ids of those that have not ended.
func (f *folderCloud) workers() (ids []string) {
	paths, _ := filepath.Glob(filepath.Join(f.dir, "m*.json")) // the pattern is valid
	for _, path := range paths {
		var machine struct{ Ended bool }
		if err := json.Unmarshal([]byte(read(path)), &machine); err != nil || !machine.Ended {
			ids = append(ids, strings.TrimSuffix(filepath.Base(path), ".json"))
		}
	}
	return ids
}

func (f *folderCloud) wantMade(t *testing.T, want int) {
	t.Helper()
	if paths, _ := filepath.Glob(filepath.Join(f.dir, "m*.json")); len(paths) != want {
		t.Errorf("%d machines were made, want %d", len(paths), want)
	}
}

// testExternal has the cheaper type fail in its set-up, and the other take over.
func (c *cluster) testExternal(t *testing.T) {
	const secret = "hunter2-of-the-test"
	f := c.newFolderCloud(t, fmt.Sprintf(`  broken:
    resources: {CPU: 1, licence: 1}
    node_config: {}
    worker_setup_commands: ["true", "export HF_TOKEN=%s; echo no entry for $HF_TOKEN; exit 7"]
  sound: {resources: {CPU: 2, licence: 1}, labels: {rack: a}, node_config: {}}
file_mounts: {~/mounted/job.txt: %s}
initialization_commands: ["echo init $RAY_HEAD_IP >~/steps"]
setup_commands: ["cat ~/mounted/job.txt >>~/steps"]
worker_setup_commands: ["echo worker >>~/steps"]
`, secret, harness.WriteFile(t, "job.txt", "mounted\n")))
	ts := startTickscale(t, f.head, f.config)
	c.driver.Tasks(t, "external", 1, raytest.Options{"resources": raytest.Resources{"licence": 1}})
	c.driver.AwaitStarted(t, 1, "external")
	node := raytest.Workers(ts.AwaitWorkers(t, raytest.Counts{"sound": 1}))[0]
	if node.GetTotal()["CPU"] != 2 || node.GetInstance().GetAddress() != "10.77.0.2" {
		t.Errorf("the worker is %v", node)
	}
	if got, want := read(c.host.path("steps")), "init "+gateway+"\nmounted\nworker\n"; got != want {
		t.Errorf("the set-up wrote %q, want %q", got, want)
	}
	status, log := ts.Run(t, "status"), read(filepath.Join(ts.DataDir, "adapter/logs/m1.log"))
	wantText(t, "status", status, "[setup command 2 of 2] | no entry for [hidden] | [exit status 7]")
	wantText(t, "the machine's log", log, "no entry for [hidden]")
	if all := status + log + ts.Output() + read(filepath.Join(ts.DataDir, "adapter/adapter.log")); strings.Contains(all, secret) {
		t.Errorf("the secret shows in:\n%s", all)
	}

	c.driver.Finish(t, "external")
	awaitEqual(t, "the workers", f.workers)
	c.wantStarts(t, "m2")
}

// testKills has two equal types, so that the second need not wait for the first one's rest.
func (c *cluster) testKills(t *testing.T) {
	f := c.newFolderCloud(t, `  first: {resources: {CPU: 1}, node_config: {}}
  second: {resources: {CPU: 1}, node_config: {}}
setup_commands: ["touch ~/in-setup; while test -e ~/hold-setup; do sleep 0.1; done"]
metadata: {tickscale: {node_types: {first: {price_per_hour: 1}, second: {price_per_hour: 2}}}}
`)
	ts := startTickscale(t, f.head, f.config)
	none := func(text string) {
		t.Helper()
		awaitEqual(t, "the processes with "+text, func() []string {
			return strings.Fields(strings.Trim(fmt.Sprint(raytest.Processes("cmdline", text)), "[]"))
		})
	}

	// tickscale dies in a create that has made its machine.
	write(t, filepath.Join(f.dir, "hold"), "")
	ts.Snapshot(t)
	c.driver.Actors(t, "before", 1, oneCPU)
	harness.Eventually(t, raytest.Patience, "the create", func() error {
		_, err := os.Stat(filepath.Join(f.dir, "m1.json"))
		return err
	})
	ts.Kill()
	none("tickscale_adapter.py")
	check(t, os.Remove(filepath.Join(f.dir, "hold")))
	ts.Process = ts.Again()
	c.driver.AwaitStarted(t, 1, "before")
	awaitSetUp(t, ts, "m1")
	pids := c.driver.PIDs(t, "before")

	// The adapter dies in a set-up.
	write(t, c.host.path("hold-setup"), "")
	check(t, os.Remove(c.host.path("in-setup")))
	c.driver.Actors(t, "after", 1, oneCPU)
	harness.Eventually(t, raytest.Patience, "the set-up", func() error {
		_, err := os.Stat(c.host.path("in-setup"))
		return err
	})
	check(t, syscall.Kill(raytest.Processes("cmdline", "tickscale_adapter.py")[0], syscall.SIGKILL))
	none("hold-setup")
	check(t, os.Remove(c.host.path("hold-setup")))
	c.driver.AwaitStarted(t, 1, "after")

	awaitEqual(t, "the workers", f.workers, "m1", "m3")
	f.wantMade(t, 3)
	c.wantStarts(t, "m1", "m3")
	if now := c.driver.PIDs(t, "before"); !slices.Equal(now, pids) {
		t.Errorf("the first actor is now %v, and was %v", now, pids)
	}
	c.driver.Cancel(t, "before", "after")
	awaitEqual(t, "the workers", f.workers)
}

func (c *cluster) testSwitchAndDown(t *testing.T) {
	// Ray's own code wants every key.
	f := c.newFolderCloud(t, `  worker: {resources: {CPU: 1}, node_config: {}}
file_mounts: {}
cluster_synced_files: []
initialization_commands: []
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands: []
`)
	path := harness.WriteFile(t, "cluster.yaml", f.config)
	startRays := func() *harness.Process {
		return harness.Start(t, "Ray's autoscaler", harness.Command(append(f.head.Env, "AUTOSCALER_UPDATE_INTERVAL_S=1"),
			c.head.Version.Tool(t, "python"), "-m", "ray.autoscaler.v2.monitor", "--gcs-address="+c.head.Address,
			"--autoscaling-config="+path, "--logs-dir="+t.TempDir(), "--logging-filename=", "--logging-rotate-bytes=0", "--logging-rotate-backup-count=0"))
	}
	// Ray takes a dead node for that of any later machine with its id, so this case's ids must be new.
	for i := 1; i <= 4; i++ {
		write(t, filepath.Join(f.dir, fmt.Sprintf("old%d.json", i)), `{"ended": true}`)
	}
	rays := startRays()
	c.driver.Actors(t, "Ray's", 1, oneCPU)
	c.driver.AwaitStarted(t, 1, "Ray's")
	harness.Eventually(t, raytest.Patience, "Ray's update to end", func() error {
		if machine := read(filepath.Join(f.dir, "m5.json")); !strings.Contains(machine, "up-to-date") {
			return errors.New(machine)
		}
		return nil
	})
	rays.Kill()

	ts := startTickscale(t, f.head, f.config, "--config", path)
	ts.AwaitWorkers(t, raytest.Counts{"worker": 1})
	c.driver.Actors(t, "ours", 1, oneCPU)
	c.driver.AwaitStarted(t, 1, "ours")
	awaitSetUp(t, ts, "m6")
	pids := slices.Concat(c.driver.PIDs(t, "Ray's"), c.driver.PIDs(t, "ours"))
	ts.Stop()

	// Ray's autoscaler shows that it has taken our worker back by ending it once it is idle.
	rays = startRays()
	rays.Await("both workers", func() error {
		if count := strings.Count(rays.Output(), "->RAY_RUNNING"); count < 3 { // the head's too
			return fmt.Errorf("it runs %d nodes", count)
		}
		return nil
	})
	if now := slices.Concat(c.driver.PIDs(t, "Ray's"), c.driver.PIDs(t, "ours")); !slices.Equal(now, pids) {
		t.Errorf("the actors are now %v, and were %v", now, pids)
	}
	c.driver.Cancel(t, "ours")
	awaitEqual(t, "the workers", f.workers, "m5")
	c.wantStarts(t, "m5", "m6")
	rays.Kill()

	// `ray down` ends a machine that is being set up, and tickscale, which wants more, makes no other.
	write(t, c.host.path(".bashrc"), read(c.host.path(".bashrc"))+"case $SSH_CONNECTION in *' 10.77.0.7 '*) sleep 600;; esac\n")
	setMinimum := func(workers int64) {
		write(t, path, strings.Replace(f.config, "worker: {", fmt.Sprintf("worker: {min_workers: %d, ", workers), 1))
		ts.AwaitSnapshot(t, "the new minimum", func(s *apiv1.Snapshot) error {
			if got := s.GetConfig().GetNodeTypes()["worker"].GetMinWorkers(); got != workers {
				return fmt.Errorf("it is %d", got)
			}
			return nil
		})
	}
	ts.Process = ts.Again()
	setMinimum(2)
	awaitEqual(t, "the workers", f.workers, "m5", "m7")
	ts.Run(t, "pause")
	setMinimum(4)
	harness.Run(t, f.head.Ray(t, "down", "-y", path))
	ts.Run(t, "resume")
	ts.AwaitSnapshot(t, "a launch that is held back", func(s *apiv1.Snapshot) error {
		if !s.GetStale() && !strings.Contains(fmt.Sprint(s.GetWarnings()), "the head is gone") {
			return errors.New("the view is fresh, and no warning says so")
		}
		return nil
	})
	if left := f.workers(); len(left) > 0 {
		t.Errorf("`ray down` has left %v", left)
	}
}

// awaitSetUp waits for the end of a machine's set-up, which comes a moment after its node has joined.
func awaitSetUp(t *testing.T, ts *raytest.Tickscale, id string) {
	t.Helper()
	harness.Eventually(t, raytest.Patience, "the set-up of "+id, func() error {
		if log := read(filepath.Join(ts.DataDir, "adapter/logs", id+".log")); !strings.HasSuffix(log, "[done]\n") {
			return errors.New(log)
		}
		return nil
	})
}
