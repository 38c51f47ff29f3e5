//go:build e2e

package launcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// direct calls the provider in this process, for cases that need no Ray node.
type direct struct {
	provider.Provider
	cluster provider.Cluster
	open    func() (provider.Provider, error)
}

func (c *cluster) newDirect(t *testing.T, text string) *direct {
	t.Setenv("PYTHONPATH", testdata(t, "external"))
	file, err := config.Parse("cluster.yaml", []byte(text))
	check(t, err)
	factory, err := app.FindProvider(file)
	check(t, err)
	env := provider.Env{DataDir: t.TempDir(), HeadAddress: c.head.Address, RayPython: c.head.Version.Tool(t, "python"), Log: slog.Default()}
	d, closeLast := &direct{cluster: provider.Cluster{File: file}}, func() {}
	d.open = func() (provider.Provider, error) {
		closeLast()
		ctx, cancel := context.WithCancel(t.Context())
		closeLast = cancel
		harness.Eventually(t, raytest.Patience, "the last provider to close", func() (err error) {
			d.Provider, err = factory.Open(ctx, file, env)
			return err
		})
		return d.Provider, nil
	}
	return d
}

// setUp lists until no set-up is under way.
func (d *direct) setUp(ctx context.Context) ([]*apiv1.Machine, error) {
	for ; ; time.Sleep(100 * time.Millisecond) {
		listing, err := d.List(ctx, d.cluster)
		if !slices.ContainsFunc(listing.Machines, func(m *apiv1.Machine) bool { return m.GetStatus() == apiv1.Machine_INSTALLING }) {
			return listing.Machines, err
		}
	}
}

func (d *direct) conform(t *testing.T) {
	providertest.Test(t, providertest.Subject{
		File: d.cluster.File, NodeType: "worker", Patience: raytest.Patience, Open: d.open,
		// A restart would cut a set-up short, and that machine would rightly be replaced.
		Await: func(ctx context.Context, _ []string) error {
			_, err := d.setUp(ctx)
			return err
		},
	})
}

const oneWorkerType = "  worker: {resources: {CPU: 1}, node_config: {}}\n"

func (c *cluster) testConformance(t *testing.T) {
	c.newDirect(t, c.newFolderCloud(t, oneWorkerType+"worker_start_ray_commands: ['true']\n").config).conform(t)
}

func (c *cluster) testBatching(t *testing.T) {
	c.newDirect(t, c.config(t, "batching")+fmt.Sprintf(`provider: {type: external, module: batch_cloud.BatchCloud, file: %s,
  disable_node_updaters: true, disable_launch_config_check: true, foreground_node_launch: true}
available_node_types:
  head: {resources: {}, node_config: {}}
`, harness.WriteFile(t, "cloud.json", `{"made": 0, "workers": {}}`))+oneWorkerType).conform(t)
}

// testPool has three hosts, of which the first is down.
func (c *cluster) testPool(t *testing.T) {
	t.Setenv("RAY_TMPDIR", t.TempDir())
	t.Setenv("AUTOSCALER_NODE_START_WAIT_S", "4")
	const down, first, second = "10.99.0.1", "10.77.2.1", "10.77.2.2"
	d := c.newDirect(t, fmt.Sprintf("provider: {type: local, head_ip: %s, worker_ips: [%s, %s, %s]}\n%s", gateway, down, first, second, auth)+
		"worker_start_ray_commands: ['echo would ray stop >>~/stops']")
	p, err := d.open()
	check(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { p.(provider.Runner).Run(t.Context()) })

	for i, want := range []string{down, first, second, first} {
		const nodeType = "local.cluster.node"
		call := provider.NewCall(fmt.Sprint("call", i), nodeType, 1, p.(provider.Preparer).Prepare(d.cluster, nodeType))
		harness.Eventually(t, raytest.Patience, "the host "+want, func() error {
			outcome, err := p.Launch(t.Context(), d.cluster, call)
			if err == nil && outcome.Results[0].GetMachine().GetId() != want {
				err = fmt.Errorf("the answer is %v", outcome.Results)
			}
			return err
		})
		machines, err := d.setUp(t.Context())
		check(t, err)
		if want == down {
			wantText(t, "the failure", machines[0].GetFailure().GetMessage(), "No route to host")
		}
		failed, err := p.Terminate(t.Context(), d.cluster, []string{want})
		if (errors.Join(err, failed[want]) != nil) != (want == down) {
			t.Fatalf("giving back %s: %v, %v", want, failed, err)
		}
		awaitEqual(t, "the hosts in use", func() (ids []string) {
			machines, _ := d.setUp(t.Context()) // an error shows as no host
			for _, m := range machines {
				ids = append(ids, m.GetId())
			}
			return ids
		}, down)
	}
	if stops := strings.Count(read(c.host.path("stops")), "\n"); stops != 6 {
		t.Errorf("Ray was stopped %d times, want before and after each of three uses", stops)
	}
}
