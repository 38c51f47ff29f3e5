//go:build e2e

package loop

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
)

// BenchmarkBurst runs the four services as separate processes, bursts to many nodes, and returns to none.
func BenchmarkBurst(b *testing.B) {
	p99 := map[int]time.Duration{}
	for _, nodes := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) { p99[nodes] = burst(b, nodes) })
	}
	if len(p99) == 2 {
		fmt.Printf("p99 from report to provider call: %.1f times as long at 10,000 nodes as at 1,000\n", p99[10_000].Seconds()/p99[1_000].Seconds())
	}
}

func burst(b *testing.B, nodes int) time.Duration {
	r := newRig(b, "  cpu: {resources: {CPU: 16, memory: 68719476736}}\n")
	r.start("serve", "state-manager", "--listen", r.state, "--http", harness.FreeAddress(b), "--data-dir", b.TempDir()).AwaitPort(r.state)
	for _, args := range [][]string{{"scheduler"}, {"metrics", "--data-dir", b.TempDir()}, {"instance-manager", "--config", r.config}} {
		listen := harness.FreeAddress(b)
		r.start(slices.Concat([]string{"serve"}, args, []string{"--address", r.state, "--listen", listen, "--http", harness.FreeAddress(b)})...).AwaitPort(listen)
	}
	r.run(r.sim.Run)
	r.follow()
	time.Sleep(time.Second) // let the ticks of the start pass

	wholeNode, began := map[string]float64{"CPU": 16}, time.Now()
	jobs := []simworld.JobID{r.submit(nodes, wholeNode, simworld.Forever)}
	r.awaitRunning(nodes)
	b.ReportMetric(time.Since(began).Seconds(), "s-to-running")
	p99 := r.launched()[nodes*99/100-1].Sub(began)
	b.ReportMetric(p99.Seconds()*1000, "ms-p99")

	// One more node at a time, in the cluster of that size.
	const extra = 10
	var waits []time.Duration
	for i := range extra {
		time.Sleep(time.Second)
		began = time.Now()
		jobs = append(jobs, r.submit(1, wholeNode, simworld.Forever))
		r.awaitRunning(nodes + i + 1)
		waits = append(waits, r.launched()[nodes+i].Sub(began))
	}
	b.ReportMetric(slices.Max(waits).Seconds()*1000, "ms-one-more-worst")
	r.measureDelta(jobs[len(jobs)-1])

	began = time.Now()
	r.sim.Do(func(w *simworld.World, now time.Time) {
		for _, job := range jobs {
			w.Cancel(now, job)
		}
	})
	r.await("no workers", func(s *apiv1.Snapshot) bool { return count(s, policy.Terminated) >= nodes+extra })
	b.ReportMetric(time.Since(began).Seconds(), "s-to-zero")
	r.sim.Do(func(w *simworld.World, _ time.Time) {
		if left := w.Counts().Machines; left != 0 {
			b.Errorf("%d machines are left", left)
		}
	})
	if launched := len(r.launched()); launched != nodes+extra {
		b.Errorf("%d launches, want %d", launched, nodes+extra)
	}
	b.ReportMetric(0, "ns/op")
	return p99
}

// measureDelta frees one node, and compares the update that a watcher gets with a snapshot.
func (r *rig) measureDelta(job simworld.JobID) {
	ctx, cancel := context.WithTimeout(r.b.Context(), patience)
	defer cancel()
	stream := check(apiv1.NewStateServiceClient(r.conn).Watch(ctx, &apiv1.WatchRequest{Deltas: true}))
	r.b.ReportMetric(float64(proto.Size(check(stream.Recv()))), "B-snapshot")
	r.sim.Do(func(w *simworld.World, now time.Time) { w.Cancel(now, job) })
	for {
		if update := check(stream.Recv()); len(update.GetDelta().GetChangedNodes()) > 0 {
			r.b.ReportMetric(float64(proto.Size(update)), "B-delta")
			return
		}
	}
}
