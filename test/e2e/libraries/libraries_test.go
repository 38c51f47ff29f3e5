//go:build e2e

// Package libraries_test runs real Serve, Data, Tune and a submitted job through scale-up, `retire` and scale-down.
// The programs and their checks are in testdata/cases.py.
package libraries_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// config has idle nodes go after two seconds. Like most people's, it does not say how much memory a node has.
const config = `
cluster_name: test
provider: {type: process}
max_workers: 2
idle_timeout_minutes: 0.034
head_node_type: head
available_node_types:
  head: {resources: {CPU: 0}}
  cpu: {resources: {CPU: 2, object_store_memory: 100000000}}
`

func TestLibraries(t *testing.T) {
	dashboard := harness.FreeAddress(t)
	head := raytest.StartHead(t, raytest.HeadOptions{
		Version: raytest.WithLibraries,
		Env: []string{
			"PYTHONPATH=" + harness.Root(t, "deploy", "ray"), "PYTHONDONTWRITEBYTECODE=1",
			"RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S=60", "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S=60", // for a slow machine
			"RAY_enable_worker_prestart=0", "RAY_prestart_worker_first_driver=0", // spare processes only cost time here
		},
		Args: []string{
			"--include-dashboard=true", "--dashboard-port=" + raytest.Port(dashboard),
			"--dashboard-agent-listen-port=" + raytest.Port(harness.FreeAddress(t)),
		},
	})
	ts := head.StartTickscale(t, config)
	ts.Snapshot(t)
	env := append([]string{
		"RAY_ADDRESS=" + head.Address, "DASHBOARD=http://" + dashboard, "TICKSCALE=" + harness.Binary(t), "TICKSCALE_ADDRESS=" + ts.Address,
	}, head.Env...)

	for _, c := range []struct{ name, program, prints string }{
		{"Data scales from nothing and loses no row", "data", "Adding 1 node(s) of type cpu"},
		{"a node is kept for what its idle worker owns", "owners", "Removing node cpu-"},
		{"Serve's replicas move one at a time and no request fails", "serve", "an operator retired it"},
		{"under the hook an only replica is replaced before it stops", "hook", "(autoscaler +"},
		{"a submitted job's trials outlast a deadline and none is lost", "job", "the job ends"},
	} {
		passed := t.Run(c.name, func(t *testing.T) {
			script := harness.Root(t, "test", "e2e", "libraries", "testdata", "cases.py")
			driver := harness.Start(t, c.program, harness.Command(env, head.Version.Tool(t, "python"), "-u", script, c.program))
			if status := driver.Wait(3 * raytest.Patience); status != 0 {
				t.Fatalf("exit status %d", status)
			}
			if !strings.Contains(driver.Output(), c.prints) {
				t.Errorf("the driver did not print %q", c.prints)
			}
			ts.AwaitWorkers(t, nil)
		})
		if !passed {
			return // the cluster may not be empty
		}
	}
	ts.Stop()
	t.Run("a large node is replaced by a small one through a crash", func(t *testing.T) { consolidate(t, head) })
}

const movingConfig = `
cluster_name: test
provider: {type: process}
max_workers: 2
idle_timeout_minutes: 0.5
head_node_type: head
available_node_types:
  head: {resources: {CPU: 0}}
  small: {resources: {CPU: 2, object_store_memory: 100000000}}
  large: {resources: {CPU: 6, object_store_memory: 100000000}}
consolidation: {mode: move, min_age: 4s}
`

// consolidate kills tickscale while the replacement boots, and again while the large node drains.
func consolidate(t *testing.T, head *raytest.Head) {
	ts := head.StartTickscale(t, movingConfig)
	ts.Snapshot(t)
	env := append([]string{"RAY_ADDRESS=" + head.Address, "TICKSCALE=" + harness.Binary(t), "TICKSCALE_ADDRESS=" + ts.Address}, head.Env...)
	script := harness.Root(t, "test", "e2e", "libraries", "testdata", "cases.py")
	driver := harness.Start(t, "consolidate", harness.Command(env, head.Version.Tool(t, "python"), "-u", script, "consolidate"))
	driver.AwaitOutput("each replica serves")
	for _, role := range []apiv1.MovePart_Role{apiv1.MovePart_WAITING, apiv1.MovePart_LEAVING} {
		ts.AwaitSnapshot(t, "the large node is "+role.String(), func(s *apiv1.Snapshot) error {
			if !slices.ContainsFunc(s.GetNodes(), func(n *apiv1.Node) bool { return n.GetInstance().GetMove().GetRole() == role }) {
				return errors.New("it is not yet")
			}
			return nil
		})
		ts.Kill()
		ts.Process = ts.Again()
	}
	if status := driver.Wait(3 * raytest.Patience); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	s := ts.Snapshot(t)
	if launches := raytest.Launches(s); !maps.Equal(launches, raytest.Counts{"large": 1, "small": 1}) || s.GetTotals().GetMoves()["done"] != 1 {
		t.Errorf("the launches are %v, and the moves %v", launches, s.GetTotals().GetMoves())
	}
}
