//go:build e2e

package loop

import (
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/test/internal/harness"
)

// BenchmarkStarved gives `tickscale up` a sixth of a core, and 10,000 nearly full nodes with 20,000 distinct requests
// waiting. It times the launch for one more task, which needs a TPU.
func BenchmarkStarved(b *testing.B) {
	const nodes = 10_000
	r := newRig(b, "  tpu: {resources: {TPU: 4}}\n")
	b.Setenv("GOMAXPROCS", "1")
	up := r.start("up", "--config", r.config, "--listen", r.state, "--http", harness.FreeAddress(b), "--data-dir", b.TempDir())
	up.AwaitPort(r.state)
	r.run(r.sim.Run)
	r.follow()

	view, random := client.View{Nodes: &client.Nodes{}, Demand: &apiv1.DemandSection{}}, rand.New(rand.NewPCG(1, 2))
	amounts := func(cpus, moreCPUs, memory, moreMemory int) map[string]float64 {
		return map[string]float64{
			"CPU": float64(cpus + random.IntN(moreCPUs)), "memory": float64(memory*gib + random.IntN(moreMemory*gib)),
		}
	}
	for i := range nodes {
		view.Nodes.List = append(view.Nodes.List, &apiv1.ReportedNode{
			Id: fmt.Sprint("n", i), Total: map[string]float64{"CPU": 32, "memory": 128 * gib}, Used: amounts(20, 13, 90, 38),
		})
		for range 2 {
			view.Demand.Demand = append(view.Demand.Demand, &apiv1.Request{Resources: amounts(1, 8, 2, 30)})
		}
	}
	reporter := client.New(r.conn).NewReporter("backlog", client.ReporterOptions{})
	r.run(reporter.Run)
	report := func() {
		if err := reporter.Update(view); err != nil {
			b.Fatal(err)
		}
	}
	r.run(func(ctx context.Context) error { return starve(ctx, up.PID()) })
	report()
	r.await("the backlog", func(s *apiv1.Snapshot) bool { return len(s.GetDemand()) == 2*nodes })

	view.Nodes, view.Demand.Demand = nil, append(view.Demand.Demand, &apiv1.Request{Resources: map[string]float64{"TPU": 4}})
	began := time.Now()
	report()
	for len(r.launched()) == 0 {
		if time.Sleep(100 * time.Millisecond); time.Since(began) > 30*time.Second {
			b.Fatal("no launch within 30 s")
		}
	}
	b.ReportMetric(r.launched()[0].Sub(began).Seconds(), "s-to-launch")
	b.ReportMetric(0, "ns/op")
}

// starve lets a process run for a sixth of the time, until ctx ends.
func starve(ctx context.Context, pid int) error {
	for ctx.Err() == nil {
		if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
		if err := syscall.Kill(pid, syscall.SIGCONT); err != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}
