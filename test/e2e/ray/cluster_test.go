//go:build e2e

// Package ray_test runs `tickscale up` against real Ray.
package ray_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

type (
	counts  = raytest.Counts
	options = raytest.Options
	bundle  = raytest.Resources
)

// config has idle nodes go after two seconds. `broken` cannot start: Ray refuses so small an object store.
const config = `
cluster_name: test
provider: {type: process}
max_workers: 8
idle_timeout_minutes: 0.034
upscaling_speed: 100
head_node_type: head
available_node_types:
  head: {resources: {CPU: 0}}
  small: {resources: {CPU: 1, object_store_memory: 100000000}, price_per_hour: 1}
  large: {resources: {CPU: 4, object_store_memory: 100000000}, price_per_hour: 3}
  zoned: {resources: {CPU: 1, object_store_memory: 100000000}, labels: {zone: b}, price_per_hour: 2}
  gpu: {resources: {CPU: 0, GPU: 2, object_store_memory: 100000000}, price_per_hour: 10}
  broken: {resources: {CPU: 0, Rare: 1, object_store_memory: 1}, price_per_hour: 10}
`

// cluster is a head, tickscale and a driver.
type cluster struct {
	*raytest.Tickscale
	head   *raytest.Head
	driver *raytest.Driver
}

func startCluster(t *testing.T, opts raytest.HeadOptions, args ...string) cluster {
	t.Helper()
	head := raytest.StartHead(t, opts)
	c := cluster{Tickscale: head.StartTickscale(t, config, args...), head: head, driver: head.StartDriver(t)}
	c.Snapshot(t)
	return c
}

// buys runs a scenario on an empty cluster. It must launch exactly these nodes, and leave nothing behind.
func (c cluster) buys(t *testing.T, want counts, scenario func()) {
	t.Helper()
	launches, starts := raytest.Launches(c.AwaitWorkers(t, nil)), c.Starts()
	scenario()
	if got := raytest.Launches(c.awaitEmpty(t)).Since(launches); !maps.Equal(got, want) {
		t.Errorf("launched %v, want %v", got, want)
	}
	if got := c.Starts().Since(starts); !maps.Equal(got, want) {
		t.Errorf("ran `ray start` for %v, want %v", got, want)
	}
}

// awaitEmpty waits until there is no worker, and no process of one.
func (c cluster) awaitEmpty(t *testing.T) *apiv1.Snapshot {
	t.Helper()
	snapshot := c.AwaitWorkers(t, nil)
	for _, node := range snapshot.GetNodes() {
		if machine := node.GetInstance().GetMachineId(); machine != "" {
			if pids := raytest.Processes("environ", "RAY_CLOUD_INSTANCE_ID="+machine+" "); len(pids) > 0 {
				t.Errorf("the ended worker %s has left the processes %v", machine, pids)
			}
		}
	}
	return snapshot
}

func (c cluster) awaitRayStatus(t *testing.T, text string) {
	t.Helper()
	harness.Eventually(t, raytest.Patience, "`ray status` to show "+text, func() error {
		if status := c.head.Status(t); !strings.Contains(status, text) {
			return errors.New(status)
		}
		return nil
	})
}

// warns is a check for a warning with this code and these words.
func warns(code, text string) func(*apiv1.Snapshot) error {
	return func(snapshot *apiv1.Snapshot) error {
		if !slices.ContainsFunc(snapshot.GetWarnings(), func(w *apiv1.Warning) bool { return w.GetCode() == code && strings.Contains(w.GetMessage(), text) }) {
			return fmt.Errorf("the warnings are %v", snapshot.GetWarnings())
		}
		return nil
	}
}

func noWarnings(snapshot *apiv1.Snapshot) error {
	if len(snapshot.GetWarnings()) > 0 {
		return fmt.Errorf("the warnings are %v", snapshot.GetWarnings())
	}
	return raytest.Fresh(snapshot)
}

// theWorker is a check of the cluster's only worker.
func theWorker(check func(*apiv1.Node) bool) func(*apiv1.Snapshot) error {
	return func(snapshot *apiv1.Snapshot) error {
		if workers := raytest.Workers(snapshot); len(workers) != 1 || !check(workers[0]) {
			return fmt.Errorf("the workers are %v", workers)
		}
		return nil
	}
}

func distinct(machines []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(machines))))
}

func wantText(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func wantLaunches(t *testing.T, snapshot *apiv1.Snapshot, want counts) {
	t.Helper()
	if got := raytest.Launches(snapshot); !maps.Equal(got, want) {
		t.Errorf("launched %v, want %v", got, want)
	}
}
