//go:build e2e

package aws

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// rayCluster is a real head, with a driver.
type rayCluster struct {
	*raytest.Head
	driver *raytest.Driver
}

func testRealWorkers(t *testing.T, c *cloud) {
	head := raytest.StartHead(t, raytest.HeadOptions{})
	ray := rayCluster{head, head.StartDriver(t)}
	t.Run("SpotOnTheHost", func(t *testing.T) { testSpotWorker(t, c.moto.newCloud(t, "spot"), ray) })
	t.Run("InDocker", func(t *testing.T) { testDockerWorker(t, c.moto.newCloud(t, "docker"), ray) })
}

func (r rayCluster) up(t *testing.T, c *cloud, h *host, topLevel string, types ...string) *raytest.Tickscale {
	t.Helper()
	topLevel += fmt.Sprintf(`
auth: {ssh_user: %s}
initialization_commands: ['echo "initialize $USER $RAY_HEAD_IP $PROXY" >>%s/log']
setup_commands: ['echo "set up $(test -e /.dockerenv -a ! -e /var && echo inside || echo outside)" >>%[2]s/log']
worker_start_ray_commands:
  - ray start --address=$RAY_HEAD_IP:%[3]s --object-store-memory=100000000 --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0
`, sshUser, h.home, raytest.Port(r.Address))
	withCloud := *r.Head
	withCloud.Env = append(slices.Clone(r.Env), "AWS_ENDPOINT_URL="+c.url)
	return withCloud.StartTickscale(t, c.configWith("head_ip: 127.0.0.1, "+h.providerKeys(), topLevel, types...))
}

// drainDeadline returns the deadline of the one node that drains.
func (r rayCluster) drainDeadline(t *testing.T) time.Time {
	t.Helper()
	const program = `import sys, ray
from ray._private.state import state
state._initialize_global_state(ray._raylet.GcsClientOptions.create(sys.argv[1], None, True, False))
print(*state.get_draining_nodes().values())`
	output := harness.Run(t, harness.Command(r.Env, r.Version.Tool(t, "python"), "-c", program, r.Address))
	return time.UnixMilli(must(strconv.ParseInt(strings.TrimSpace(output), 10, 64))(t))
}

// awaitWorker waits for a worker other than the given ones, and returns its id.
func (c *cloud) awaitWorker(t *testing.T, known ...string) (id string) {
	t.Helper()
	harness.Eventually(t, patience, "a new worker", func() error {
		time.Sleep(300 * time.Millisecond) // moto is slow, and shared
		fresh := slices.DeleteFunc(c.workerIDs(t), func(id string) bool { return slices.Contains(known, id) })
		if len(fresh) != 1 {
			return fmt.Errorf("the new workers are %v", fresh)
		}
		id = fresh[0]
		return nil
	})
	return id
}

func (c *cloud) awaitEnd(t *testing.T, id string) {
	t.Helper()
	harness.Eventually(t, patience, id+" to be terminated", func() error {
		time.Sleep(300 * time.Millisecond)
		if slices.Contains(c.workerIDs(t), id) {
			return fmt.Errorf("it runs")
		}
		return nil
	})
}

// testSpotWorker buys an offering whose instance type and market are not those that are written.
func testSpotWorker(t *testing.T, c *cloud, ray rayCluster) {
	const awkward = `it's "$(odd)"`
	h := newHost(t, ray.Env)
	ts := ray.up(t, c, h, offering("gpu", "instance_types: [g6.xlarge], markets: [spot]"), fmt.Sprintf("gpu c5.large resources: {%q: 2}, labels: {team: a}", awkward))
	labels := map[string]string{
		"team": "a", "ray.io/node-group": "gpu", "tickscale.io/instance-type": "g6.xlarge", "ray.io/market-type": "spot",
		"ray.io/availability-zone": c.moto.zones[1], "ray.io/accelerator-type": "L4",
	}
	work := raytest.Options{"num_cpus": 3, "num_gpus": 1, "resources": raytest.Resources{awkward: 1}, "label_selector": labels}
	ray.driver.Tasks(t, "first", 1, work)
	id := c.awaitWorker(t)
	h.boot(t, c, id)
	if machines := ray.driver.AwaitStarted(t, 1, "first"); machines[0] != id {
		t.Errorf("the task runs on %v, want %s", machines, id)
	}
	if got, want := h.read(t, "log"), "initialize "+sshUser+" 127.0.0.1 from the system\nset up outside\n"; got != want {
		t.Errorf("the commands logged %q, want %q", got, want)
	}
	ts.AwaitWorkers(t, raytest.Counts{"gpu": 1})
	// Ray tells of a running task's selector some seconds after its start. Room that is bought before then may not suit it.
	ts.AwaitSnapshot(t, "the task's selector", func(snapshot *apiv1.Snapshot) error {
		workers := raytest.Workers(snapshot)
		if len(workers) != 1 || !slices.ContainsFunc(workers[0].GetWork(), func(w *apiv1.Work) bool { return len(w.GetSelector()) == len(labels) }) {
			return fmt.Errorf("the workers are %v", workers)
		}
		return nil
	})

	deadline := time.Now().Add(10 * time.Minute) // far off, for a slow machine
	h.interrupt(deadline)
	ts.AwaitSnapshot(t, "the interruption", func(snapshot *apiv1.Snapshot) error {
		score, scored := snapshot.GetAvailability()["gpu@g6.xlarge/spot/"+c.moto.zones[1]]
		workers := raytest.Workers(snapshot)
		if !slices.ContainsFunc(workers, func(n *apiv1.Node) bool { return n.GetState() == apiv1.Node_STOPPING }) || !scored || score >= 1 {
			return fmt.Errorf("availability %v, workers %v", snapshot.GetAvailability(), workers)
		}
		return nil
	})
	// Ray takes a number of seconds, and starts to count once its command has loaded.
	if got := ray.drainDeadline(t); got.Sub(deadline).Abs() > patience {
		t.Errorf("Ray has the deadline %v, want %v", got, deadline)
	}
	c.awaitWorker(t, id) // the replacement, though nothing waits yet
	for _, worker := range raytest.Workers(ts.Snapshot(t)) {
		if got, want := worker.GetInstance().GetOffering(), "g6.xlarge/spot/"+c.moto.zones[1]; got != want {
			t.Errorf("%s is a %s, and the task selects %s", worker.GetId(), got, want)
		}
	}
	if !slices.Contains(c.workerIDs(t), id) {
		t.Error("the interrupted worker was ended while it had work")
	}
	ray.driver.Finish(t, "first")
	c.awaitEnd(t, id)
}

func testDockerWorker(t *testing.T, c *cloud, ray rayCluster) {
	engine := startEngine(t)
	h := newHost(t, []string{engine}) // Ray is on the PATH only inside the container
	makeImage(t, engine, "ray-image", "export '"+strings.Join(ray.Env, "' '")+"'")
	var mounts []string
	tools := harness.Root(t, ".tools/ray")
	// If a link leads to Ray, its scripts name the real path.
	for _, path := range slices.Compact([]string{"/usr", tools, must(filepath.EvalSymlinks(tools))(t)}) {
		mounts = append(mounts, fmt.Sprintf("'-v %s:%[1]s:ro'", path))
	}
	for _, path := range slices.Compact([]string{"/tmp", os.TempDir()}) { // the files of the head, the driver and the user
		mounts = append(mounts, fmt.Sprintf("'-v %s:%[1]s'", path))
	}
	docker := fmt.Sprintf("docker: {image: ray-image, container_name: ray_container, pull_before_run: false, run_options: [%s]}", strings.Join(mounts, ", "))
	ts := ray.up(t, c, h, docker, "spot m5.large resources: {boxed: 1}")

	ray.driver.Tasks(t, "boxed", 1, raytest.Options{"resources": raytest.Resources{"boxed": 1}})
	id := c.awaitWorker(t)
	h.boot(t, c, id)
	if machines := ray.driver.AwaitStarted(t, 1, "boxed"); machines[0] != id {
		t.Errorf("the task runs on %v, want %s", machines, id)
	}
	if got, want := h.read(t, "log"), "initialize "+sshUser+" 127.0.0.1 from the system\nset up inside\n"; got != want {
		t.Errorf("the commands logged %q, want %q", got, want)
	}
	ray.driver.Finish(t, "boxed")

	// An idle worker is gone as soon as it drains, so it is never seen draining.
	ts.AwaitSnapshot(t, "the worker to be idle", func(snapshot *apiv1.Snapshot) error {
		if workers := raytest.Workers(snapshot); len(workers) != 1 || workers[0].GetState() != apiv1.Node_RUNNING || workers[0].GetBusy() {
			return fmt.Errorf("the workers are %v", workers)
		}
		return nil
	})
	h.interrupt(time.Now().Add(10 * time.Minute))
	c.awaitEnd(t, id)
	snapshot := ts.Snapshot(t)
	if score, scored := snapshot.GetAvailability()["spot"]; !scored || score >= 1 {
		t.Errorf("after an interruption, availability is %v", snapshot.GetAvailability())
	}
}
