//go:build e2e

package etcd

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/test/internal/harness"
)

// Each fault strikes while the provider has a launch in hand, so its answer cannot be recorded as usual.
func TestEveryServiceTwiceLaunchesNothingTwice(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	cloud, conn := startCloud(t, p.address), dial(t, p.address)
	twice := func(name string, flags ...string) (copies [2]harness.Server) {
		for i := range copies {
			copies[i] = harness.Serve(t, fmt.Sprint(name, " ", i), nil, append([]string{"serve", name, "--address", p.address}, flags...)...)
		}
		return copies
	}
	schedulers, managers, metrics := twice("scheduler"), twice("instance-manager", "--config", cloud.config), twice("metrics")
	harness.AwaitSnapshot(t, conn, "a fresh view", harness.RunningNodes(0))

	const batch = 5
	var jobs []simworld.JobID
	for _, f := range append(p.faults(), fault{
		name: "one scheduler and one instance-manager die for good",
		strike: func(int) {
			schedulers[0].Kill()
			managers[0].Kill()
		},
		repair: func(int) {},
	}) {
		began, leader, struck := time.Now(), p.leader(), make(chan struct{})
		cloud.duringLaunch.Store(new(func() {
			f.strike(leader)
			close(struck)
		}))
		jobs = append(jobs, cloud.occupy(t, batch))
		select {
		case <-struck:
		case <-time.After(patience):
			t.Fatalf("%s: nothing was launched", f.name)
		}
		f.repair(leader)
		harness.AwaitSnapshot(t, conn, f.name, harness.RunningNodes(batch*len(jobs)))
		cloud.expect(t, int64(batch*len(jobs)), 0)
		t.Logf("%s: the work ran after %.1f s", f.name, time.Since(began).Seconds())
		f.end()
	}

	total := int64(batch * len(jobs))
	for _, replica := range metrics {
		harness.Eventually(t, patience, "metrics follow the leader", func() error {
			page, err := harness.Get(&http.Client{Timeout: 5 * time.Second}, "http://"+replica.HTTP+"/metrics")
			for line := range strings.Lines(page) {
				if strings.HasPrefix(line, "autoscaler_active_nodes") && strings.HasSuffix(line, fmt.Sprintf(" %d\n", total)) {
					return nil
				}
			}
			return fmt.Errorf("no gauge of %d active nodes; error: %w", total, err)
		})
	}
	cloud.Do(func(w *simworld.World, now time.Time) {
		for _, job := range jobs {
			w.Cancel(now, job)
		}
	})
	last := harness.AwaitSnapshot(t, conn, "the way back to zero", harness.RunningNodes(0))
	cloud.expect(t, total, total)
	if counted := last.GetTotals().GetTypes()["cpu"].GetLaunches(); counted != total {
		t.Errorf("the ledger counts %d launches, want %d", counted, total)
	}
}
