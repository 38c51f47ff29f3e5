//go:build e2e

package loop

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
)

const gib = 1 << 30

// BenchmarkSidecar measures `tickscale up`, bridge included, on a full cluster of 2,000 nodes with 20,000 actors,
// and 50,000 tasks waiting. Tasks and actors keep ending and arriving, so that some hundred nodes change each second.
func BenchmarkSidecar(b *testing.B) {
	const nodes, types, waiting, window = 2_000, 4, 50_000, time.Minute
	var config strings.Builder
	for i := range types {
		fmt.Fprintf(&config, "  type-%d: {resources: {CPU: %d, GPU: %d, memory: %d}, max_workers: %d}\n", i, 32*(1+i%2), 4*(i/2), 128*gib*(1+i%2), nodes/types)
	}
	r := newRig(b, config.String())
	gcs, http := harness.FreeAddress(b), harness.FreeAddress(b)
	r.serve(gcs, (&emulatedGCS{sim: r.sim, work: &emulatedWork{address: gcs, nodes: map[string]bool{}, replacedAt: time.Now()}}).register)
	b.Setenv("GOMEMLIMIT", "409MiB") // what `up` gives itself in the sidecar's cgroup of 512 MiB
	up := r.start("up", "--config", r.config, "--ray", gcs, "--listen", r.state, "--http", http, "--data-dir", b.TempDir())
	up.AwaitPort(r.state)
	r.follow()

	topUp := func() {
		var short int
		r.sim.Do(func(w *simworld.World, _ time.Time) { short = waiting - int(w.Counts().Waiting) })
		const shapes = 48
		for shape := 0; shape < shapes && short >= shapes; shape++ {
			cpus := 1 + shape%8
			resources := map[string]float64{"CPU": float64(cpus), "memory": float64(cpus * (1 + shape/8) * gib)}
			if shape%5 == 0 {
				resources["GPU"] = 1
			}
			r.submit(short/shapes, resources, time.Duration(5+shape*7)*time.Second)
		}
	}
	r.await("a full cluster", func(s *apiv1.Snapshot) bool {
		topUp()
		return count(s, policy.Running) == nodes
	})
	before, began := cpuTime(b, up.PID()), time.Now()
	for time.Since(began) < window {
		topUp()
		time.Sleep(time.Second)
	}
	b.ReportMetric((cpuTime(b, up.PID())-before).Seconds()/time.Since(began).Seconds(), "cores")
	b.ReportMetric(peakMiB(b, up.PID()), "MiB-peak")
	b.ReportMetric(0, "ns/op")
	snapshot, _ := r.follower.Latest()
	pieces := map[apiv1.Work_Kind]int{}
	for _, node := range snapshot.GetNodes() {
		for _, piece := range node.GetWork() {
			pieces[piece.GetKind()]++
		}
	}
	b.ReportMetric(float64(pieces[apiv1.Work_TASK]), "tasks-listed")
	if got := pieces[apiv1.Work_ACTOR]; got != nodes*actorsOnNode {
		b.Errorf("%d actors are listed", got)
	}
	if snapshot.GetStale() || len(snapshot.GetLastDecision().GetPlan().GetUnmet()) == 0 {
		b.Errorf("tickscale was not planning the waiting work; stale: %q", snapshot.GetStaleReason())
	}
}

func cpuTime(b *testing.B, pid int) time.Duration {
	stat := string(check(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 13 {
		b.Fatalf("cannot read %q", stat)
	}
	user, system := check(strconv.Atoi(fields[11])), check(strconv.Atoi(fields[12]))
	return time.Duration(user+system) * 10 * time.Millisecond
}

func peakMiB(b *testing.B, pid int) float64 {
	_, rest, found := strings.Cut(string(check(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	if !found {
		b.Fatal("the kernel reports no peak memory")
	}
	return check(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}
