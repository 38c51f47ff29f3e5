//go:build e2e

package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// cluster is a real head with a driver, and the host on which its workers run.
type cluster struct {
	head   *raytest.Head
	driver *raytest.Driver
	host   *host
}

func startCluster(t *testing.T, version raytest.Version) *cluster {
	head := raytest.StartHead(t, raytest.HeadOptions{
		Version: version, Address: gateway + ":" + raytest.Port(harness.FreeAddress(t)), Args: []string{"--node-ip-address=" + gateway},
	})
	return &cluster{head, head.StartDriver(t), startCloudHost(t, version)}
}

// TestClouds runs its cases in turn on one head. The last one takes it down.
func TestClouds(t *testing.T) {
	c := startCluster(t, raytest.Newest)
	t.Run("Conformance", c.testConformance)
	t.Run("Batching", c.testBatching)
	t.Run("Pool", c.testPool)
	t.Run("Refusals", c.testRefusals)
	t.Run("External", c.testExternal)
	t.Run("Kills", c.testKills)
	t.Run("AWS", c.testAWS)
	t.Run("GCP", c.testGCP)
	t.Run("SwitchAndDown", c.testSwitchAndDown)
}

func TestExternalOnTheOldestRay(t *testing.T) { startCluster(t, raytest.Oldest).testExternal(t) }

// config has the parts that the clouds share. Workers start one at a time, since they share a host.
func (c *cluster) config(t *testing.T, name string) string {
	check(t, os.RemoveAll(c.host.path("starts")))
	return fmt.Sprintf(`cluster_name: %s
max_workers: 4
upscaling_speed: 10
idle_timeout_minutes: 0.03
head_node_type: head
%sworker_start_ray_commands:
  - echo $RAY_CLOUD_INSTANCE_ID >>~/starts
  - flock -o ~/turn ray start --address=$RAY_HEAD_IP:%s %s
`, name, auth, raytest.Port(c.head.Address), smallRay)
}

// wantStarts compares the machines on which the start commands have run, once for each run.
func (c *cluster) wantStarts(t *testing.T, want ...string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(strings.Fields(read(c.host.path("starts"))))); !slices.Equal(got, want) {
		t.Errorf("Ray was started on %v, want %v", got, want)
	}
}

// with returns the head as seen by programs that have more variables.
func (c *cluster) with(variables ...string) *raytest.Head {
	head := *c.head
	head.Env = slices.Concat(head.Env, variables)
	return &head
}

func testdata(t *testing.T, name string) string {
	return harness.Root(t, "test", "e2e", "launcher", "testdata", name)
}

// sdk returns the variables with which Ray's Python finds the SDK in a folder of tools.
func sdk(t *testing.T, tools string) []string {
	return []string{"PYTHONPATH=" + testdata(t, "sdks"), "SDK_PATH=" + harness.Root(t, ".tools", tools, "lib/python3.11/site-packages")}
}

func startTickscale(t *testing.T, head *raytest.Head, config string, args ...string) *raytest.Tickscale {
	ts := head.StartTickscale(t, config, append(args, "--ray-executable", "ray")...)
	t.Cleanup(func() { showLogs(t, ts.DataDir) })
	return ts
}

func showLogs(t *testing.T, dataDir string) {
	for _, pattern := range []string{"*.log*", "adapter/*.log", "adapter/logs/*"} {
		paths, _ := filepath.Glob(filepath.Join(dataDir, pattern)) // the patterns are valid
		for _, path := range paths {
			if text := read(path); t.Failed() {
				t.Logf("the end of %s:\n%s", path, text[max(0, len(text)-3000):])
			}
		}
	}
}

func awaitEqual(t *testing.T, what string, get func() []string, want ...string) {
	t.Helper()
	harness.Eventually(t, raytest.Patience, fmt.Sprint(what, " to be ", want), func() error {
		if got := get(); !slices.Equal(got, want) {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
}

var oneCPU = raytest.Options{"num_cpus": 1}

func (c *cluster) testRefusals(t *testing.T) {
	const gcp = "provider: {type: gcp, project_id: p, availability_zone: z, gcp_credentials: {type: credentials_token, credentials: made-up}}"
	for want, args := range map[string][]string{
		"pip install google-api-python-client": nil,
		"is not installed for":                 {"--ray-python", harness.Tool(t, "moto", "python")},
	} {
		args = append(args, "--config", harness.WriteFile(t, "c.yaml", gcp), "--data-dir", t.TempDir())
		result := harness.Try(t, harness.Command(c.head.Env, harness.Binary(t), append([]string{"up"}, args...)...))
		if wantText(t, "the error", result.Stderr, want); result.Status != 2 {
			t.Errorf("exit status %d, want 2", result.Status)
		}
	}
}
