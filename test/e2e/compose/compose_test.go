//go:build e2e

// Package compose runs docker-compose.yml under a real Docker engine. No image is pulled.
package compose

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
)

const steadyWork = "boot_time: 500ms\nwork: [{at: 0s, name: steady, resources: {CPU: 16}, count: 3}]"

var web = &http.Client{Timeout: 10 * time.Second}

// steadyCluster makes a folder with the shipped config and work that needs three nodes for ever.
func steadyCluster(t *testing.T) (dir string, env []string) {
	dir = t.TempDir()
	harness.Run(t, harness.Command(nil, "install", "-m", "644", harness.Root(t, "deploy/compose/cluster.yaml"), harness.WriteFile(t, "steady.yaml", steadyWork), dir))
	harness.Run(t, harness.Command(nil, "chmod", "755", dir))
	return dir, []string{"CONFIG_DIR=" + dir, "SCENARIO=steady.yaml"}
}

// raiseMinimum edits the config as an editor does, by putting a new file in its place.
func raiseMinimum(t *testing.T, dir string) {
	harness.Run(t, harness.Command(nil, "sed", "-i", `s/^  gpu-spot:$/&\n    min_workers: 1/`, filepath.Join(dir, "cluster.yaml")))
}

func dial(t *testing.T, address string) *rpc.Conn {
	conn, err := rpc.Dial(address, auth.Credentials{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// sameMachines waits for a fresh snapshot from after the call, and checks that nothing was launched or lost.
func sameMachines(t *testing.T, conn *rpc.Conn, before *apiv1.Snapshot) *apiv1.Snapshot {
	t.Helper()
	since := time.Now()
	after := harness.AwaitSnapshot(t, conn, "the cluster to settle", func(s *apiv1.Snapshot) error {
		if s.GetTime().AsTime().Before(since.Add(time.Second)) {
			return fmt.Errorf("tick %d is too early", s.GetTick())
		}
		return harness.RunningNodes(3)(s)
	})
	describe := func(s *apiv1.Snapshot) (facts []string) {
		for _, node := range s.GetNodes() {
			facts = append(facts, node.GetId()+" on "+node.GetInstance().GetMachineId())
		}
		return append(facts, "ledger "+s.GetLedgerId(), fmt.Sprint("launches ", s.GetTotals().GetTypes()["cpu-16"].GetLaunches()))
	}
	if !slices.Equal(describe(before), describe(after)) || after.GetTick() <= before.GetTick() {
		t.Fatalf("tick %d had %q, and tick %d has %q", before.GetTick(), describe(before), after.GetTick(), describe(after))
	}
	return after
}

func TestCompose(t *testing.T) {
	e := startEngine(t)
	t.Run("default", func(t *testing.T) { testDefault(t, e) })
	t.Run("etcd", func(t *testing.T) { testEtcd(t, e) })
	t.Run("ray", func(t *testing.T) { testRayVolumes(t, e) })
	t.Run("source", func(t *testing.T) { testSource(t, e) })
}

func testDefault(t *testing.T, e engine) {
	dir, env := steadyCluster(t)
	p := e.up(t, env)
	conn := dial(t, "127.0.0.1:7420")
	snapshot := harness.AwaitSnapshot(t, conn, "three nodes", harness.RunningNodes(3))
	checkContainers(t, e, p)
	checkWhoMayCall(t, p)
	for _, service := range []string{"state-manager", "scheduler", "instance-manager", "metrics", "simulator"} {
		p.run("restart", "--no-deps", service)
		p.awaitLog(service, "msg=stopped")
		snapshot = sameMachines(t, conn, snapshot)
	}

	// The restarted services still work together.
	raiseMinimum(t, dir)
	harness.AwaitSnapshot(t, conn, "a fourth node", harness.RunningNodes(4))
	harness.Eventually(t, time.Minute, "the metrics", func() error {
		return pageHas("http://127.0.0.1:7421/metrics", `autoscaler_active_nodes{NodeType="cpu-16"`)
	})
	checkProfiles(t, e, p)
}

func pageHas(address, text string) error {
	page, err := harness.Get(web, address)
	if err == nil && !strings.Contains(page, text) {
		return fmt.Errorf("no %q in:\n%s", text, page)
	}
	return err
}

func checkContainers(t *testing.T, e engine, p project) {
	var containers []struct {
		Name       string
		State      struct{ Health struct{ Status string } }
		Config     struct{ User string }
		HostConfig struct{ ReadonlyRootfs bool }
	}
	inspected := harness.Run(t, e.docker(append([]string{"inspect"}, strings.Fields(p.run("ps", "--quiet"))...)...))
	if err := json.Unmarshal([]byte(inspected), &containers); err != nil || len(containers) != 5 {
		t.Fatalf("want five containers, got %+v, %v", containers, err)
	}
	for _, c := range containers {
		if c.State.Health.Status != "healthy" || c.Config.User != "65532:65532" || !c.HostConfig.ReadonlyRootfs {
			t.Errorf("not healthy and confined: %+v", c)
		}
	}

	var file struct {
		Services map[string]struct {
			Ports []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	if err := json.Unmarshal([]byte(p.run("--profile", "*", "config", "--format", "json")), &file); err != nil || len(file.Services["grafana"].Ports) == 0 {
		t.Fatalf("reading the file with all its profiles: %+v, %v", file, err)
	}
	for name, service := range file.Services {
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q", name, port.HostIP)
			}
		}
	}
}

func checkWhoMayCall(t *testing.T, p project) {
	if out := harness.Run(t, harness.Tickscale(t, "status")); !strings.Contains(out, "cpu-16") {
		t.Errorf("status from the host:\n%s", out)
	}
	if out := harness.Run(t, harness.Tickscale(t, "plan", "--address", "127.0.0.1:7420,127.0.0.1:7422", "--demand", "GPU=1")); !strings.Contains(out, "gpu-spot") {
		t.Errorf("a what-if from the host:\n%s", out)
	}
	if result := harness.Try(t, harness.Tickscale(t, "pause")); result.Status != 1 || !strings.Contains(result.Stderr, "operate") {
		t.Errorf("pause without a token: %+v", result)
	}
	p.run("exec", "state-manager", "tickscale", "resume")
	token := filepath.Join(t.TempDir(), "token")
	p.run("cp", "state-manager:/tokens/operate.token", token)
	harness.Run(t, harness.Tickscale(t, "resume", "--token-file", token))
}

// checkProfiles adds what can run here of the profiles observe and ray: Debian's Prometheus, and a bridge that finds no Ray.
func checkProfiles(t *testing.T, e engine, p project) {
	prometheus, err := exec.LookPath("prometheus")
	if err != nil {
		t.Fatal(err)
	}
	e.imageOf(t, "prometheus:local", `ENTRYPOINT ["prometheus"]`, prometheus)
	p.env = append(p.env, "PROMETHEUS_IMAGE=prometheus:local")
	p.run("up", "--detach", "--no-deps", "prometheus", "ray-bridge")
	p.awaitLog("ray-bridge", "host.docker.internal:6379")
	harness.Eventually(t, time.Minute, "Prometheus to scrape", func() error {
		return pageHas("http://127.0.0.1:9090/api/v1/query?query="+url.QueryEscape("autoscaler_active_nodes"), "cpu-16")
	})
}

func testEtcd(t *testing.T, e engine) {
	e.imageOf(t, "etcd:local", "", harness.Tool(t, "compose", "etcd"), harness.Tool(t, "compose", "etcdctl"))
	dir, env := steadyCluster(t)
	p := e.up(t, append(env, "COMPOSE_PROFILES=etcd", "TICKSCALE_ETCD=etcd:2379", "ETCD_IMAGE=etcd:local"))
	conn := dial(t, "127.0.0.1:7420,127.0.0.1:7430")
	snapshot := harness.AwaitSnapshot(t, conn, "three nodes", harness.RunningNodes(3))

	leader := "state-manager"
	if harness.Try(t, harness.Tickscale(t, "health", "--ready")).Status != 0 {
		leader = "state-manager-2"
	}
	p.run("kill", leader, "scheduler", "instance-manager", "metrics")
	sameMachines(t, conn, snapshot)
	raiseMinimum(t, dir)
	harness.AwaitSnapshot(t, conn, "the second copies to launch a node", harness.RunningNodes(4))
	harness.Eventually(t, time.Minute, "the second metrics service", func() error {
		return pageHas("http://127.0.0.1:7431/metrics", `autoscaler_active_nodes{NodeType="cpu-16"`)
	})

	p.env = append(p.env, "TICKSCALE_ETCD=")
	if result := harness.Try(t, p.command("run", "--rm", "--no-deps", "state-manager-2")); result.Status != 2 {
		t.Errorf("the second state-manager must refuse to run without etcd: %+v", result)
	}
}

func testRayVolumes(t *testing.T, e engine) {
	sources := func(env ...string) map[string]string {
		var file struct {
			Services map[string]struct {
				Volumes []struct{ Source, Target string }
			}
		}
		p := project{t, slices.Concat(e.env, env)}
		if err := json.Unmarshal([]byte(p.run("--profile", "*", "config", "--format", "json")), &file); err != nil {
			t.Fatal(err)
		}
		byPlace := map[string]string{}
		for name, service := range file.Services {
			for _, volume := range service.Volumes {
				byPlace[name+":"+volume.Target] = volume.Source
			}
		}
		return byPlace
	}
	simulated, ray := sources(), sources("TICKSCALE_RAY=host.docker.internal:6379", "CONFIG_DIR=examples/provider")
	for _, ledger := range []string{"state-manager:/data", "etcd:/data"} {
		if ray[ledger] == simulated[ledger] {
			t.Errorf("%s is the volume %q for the simulated cluster and for a real one", ledger, ray[ledger])
		}
	}
	if got, want := ray["instance-manager:/config"], harness.Root(t, "examples", "provider"); got != want {
		t.Errorf("the config's folder is %q, want %q", got, want)
	}
}
