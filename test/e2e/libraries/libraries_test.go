//go:build e2e

// Package libraries_test runs real Serve, Data, Tune and a submitted job through scale-up, `retire` and scale-down.
// The programs and their checks are in testdata/cases.py.
package libraries_test

import (
	"strings"
	"testing"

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
}
