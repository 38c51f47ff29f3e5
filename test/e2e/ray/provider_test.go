//go:build e2e

package ray_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	configfile "github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/process"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

func TestProviders(t *testing.T) {
	t.Parallel()
	head := raytest.StartHead(t, raytest.HeadOptions{})
	example := harness.Root(t, "examples", "provider")
	t.Run("process passes the conformance suite", func(t *testing.T) { checkProcessProvider(t, head, example) })
	binary := filepath.Join(t.TempDir(), "provider")
	harness.Run(t, harness.Command(nil, "go", "build", "-C", example, "-o", binary, "."))
	t.Run("the example passes it and runs a task", func(t *testing.T) { checkExampleProvider(t, head, binary) })
	t.Run("the example sells offerings", func(t *testing.T) { checkExampleOfferings(t, head, binary) })
}

func checkProcessProvider(t *testing.T, head *raytest.Head, example string) {
	file, err := configfile.Load(filepath.Join(example, "cluster.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	ray := filepath.Join(dir, "ray")
	script := fmt.Sprintf("#!/bin/sh\nexec env '%s' '%s' \"$@\"\n", strings.Join(head.Env, "' '"), head.Version.Tool(t, "ray"))
	if err := os.WriteFile(ray, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	var started []string
	providertest.Test(t, providertest.Subject{
		Open: func() (provider.Provider, error) {
			return process.New(process.Options{Dir: dir, HeadAddress: head.Address, Executable: ray, Log: slog.New(slog.DiscardHandler)})
		},
		File: file, NodeType: "small", Patience: raytest.Patience,
		Await: func(_ context.Context, ids []string) error {
			for _, id := range ids {
				harness.Eventually(t, raytest.Patience, "Ray to start on "+id, func() error {
					_, err := os.Stat(filepath.Join(dir, "live", id, "ready"))
					return err
				})
				if len(raytest.Processes("environ", "RAY_CLOUD_INSTANCE_ID="+id)) < 2 {
					return fmt.Errorf("%s has no raylet", id)
				}
			}
			started = append(started, ids...)
			return nil
		},
	})
	for _, id := range started {
		if left := raytest.Processes("environ", "RAY_CLOUD_INSTANCE_ID="+id); len(left) > 0 {
			t.Errorf("%s has left the processes %v", id, left)
		}
	}
}

// exampleConfig returns one of the example's configs with a free address, and a short idle time-out.
func exampleConfig(t *testing.T, name string) (config, address string) {
	text, err := os.ReadFile(harness.Root(t, "examples", "provider", name))
	if err != nil {
		t.Fatal(err)
	}
	address = harness.FreeAddress(t)
	return strings.NewReplacer("127.0.0.1:7440", address, "0.25", "0.02").Replace(string(text)), address
}

func startExampleWithRay(t *testing.T, head *raytest.Head, binary, address string) {
	harness.Start(t, "the example with Ray", harness.Command(head.Env, binary, "-listen", address,
		"ray", "start", "--block", "--address="+head.Address, "--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0",
	)).AwaitPort(address)
}

func checkExampleOfferings(t *testing.T, head *raytest.Head, binary string) {
	cluster, address := exampleConfig(t, "offerings.yaml")
	startExampleWithRay(t, head, binary, address)
	ts, driver := head.StartTickscale(t, cluster), head.StartDriver(t)
	// The T4 is cheaper and has too little memory, and zone a is cheaper and is not selected.
	selector := map[string]string{"ray.io/availability-zone": "b", "ray.io/node-group": "gpu"}
	driver.Tasks(t, "work", 1, raytest.Options{"num_gpus": 1, "label_selector": selector})
	machine := driver.AwaitStarted(t, 1, "work")[0]
	ts.AwaitWorkers(t, raytest.Counts{"gpu": 1})
	told := ts.Run(t, "explain", machine)
	if !strings.Contains(told, "is the offering l4.small/spot/b") || !strings.Contains(told, "why this offering") {
		t.Errorf("explain printed:\n%s", told)
	}
	driver.Finish(t, "work")
	ts.AwaitWorkers(t, raytest.Counts{})
}

func checkExampleProvider(t *testing.T, head *raytest.Head, binary string) {
	cluster, address := exampleConfig(t, "cluster.yaml")
	server := harness.Start(t, "the example", harness.Command(nil, binary, "-listen", address, "sleep", "600"))
	server.AwaitPort(address)
	out := harness.Run(t, harness.Tickscale(t, "conformance", "--config", harness.WriteFile(t, "cluster.yaml", cluster), "--node-type=small", "--poll=20ms"))
	if strings.Count(out, "ok  ") != 5 {
		t.Errorf("conformance printed:\n%s", out)
	}
	server.Stop()

	startExampleWithRay(t, head, binary, address)
	ts, driver := head.StartTickscale(t, cluster), head.StartDriver(t)
	driver.Tasks(t, "work", 2, raytest.Options{"num_cpus": 1, "label_selector": map[string]string{"size": "small"}})
	machines := driver.AwaitStarted(t, 2, "work")
	if machines[0] != machines[1] || !strings.HasPrefix(machines[0], "machine-") {
		t.Errorf("the tasks run on %v, want one machine of the example's", machines)
	}
	driver.Finish(t, "work")
	ts.AwaitWorkers(t, raytest.Counts{})
	harness.Eventually(t, time.Minute, "the machine's processes to end", func() error {
		if left := raytest.Processes("environ", "RAY_CLOUD_INSTANCE_ID="+machines[0]); len(left) > 0 {
			return fmt.Errorf("%v are left", left)
		}
		return nil
	})
}
