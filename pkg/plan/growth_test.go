//go:build unix

package plan_test

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// cpuTime returns the CPU time of some plans, on average and with the collection of their garbage.
func cpuTime(b *testing.B, s *apiv1.Snapshot, plans int) time.Duration {
	now := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	start := now()
	for range plans {
		plan.Decide(s, plan.Options{})
	}
	return (now() - start) / time.Duration(plans)
}

// BenchmarkGrowth reports how many times the CPU of a plan for 1,000 nodes one for 10,000 takes.
func BenchmarkGrowth(b *testing.B) {
	for _, bench := range []struct {
		name    string
		cluster func(nodes int) *apiv1.Snapshot
	}{
		{"full", fullCluster},
		{"full-with-gangs", fullClusterWithGangs},
		{"growing", growingCluster},
		{"pinned-by-label", pinnedByLabel},
		{"pinned-by-resource", pinnedByResource},
	} {
		b.Run(bench.name, func(b *testing.B) {
			var small, large time.Duration
			for b.Loop() {
				small += cpuTime(b, bench.cluster(1000), 20)
				large += cpuTime(b, bench.cluster(10_000), 2)
			}
			growth := float64(large) / float64(small)
			b.ReportMetric(growth, "times")
			b.ReportMetric(large.Seconds()*1000/float64(b.N), "cpu-ms/10000")
			if growth > 15 {
				b.Errorf("ten times the nodes take %.1f times the CPU, want at most 15", growth)
			}
		})
	}
}

// BenchmarkOfferings reports how many times the CPU of a plan over 100 offerings one over 1,000 takes.
func BenchmarkOfferings(b *testing.B) {
	for _, shapes := range []int{1, 10, 100, 1000} {
		b.Run(fmt.Sprint("shapes=", shapes), func(b *testing.B) {
			var small, large time.Duration
			plans := 3 + 300/shapes // enough for the quick ones to pay for their garbage at both sizes
			// Both stay alive, so that a collection costs the same at each size.
			few, many := jobsOnOfferings(100, shapes), jobsOnOfferings(1000, shapes)
			for b.Loop() {
				small += cpuTime(b, few, plans)
				large += cpuTime(b, many, plans)
			}
			growth := float64(large) / float64(small)
			b.ReportMetric(growth, "times")
			b.ReportMetric(large.Seconds()*1000/float64(b.N), "cpu-ms/1000")
			if growth > 10 {
				b.Errorf("ten times the offerings take %.1f times the CPU, want at most 10", growth)
			}
		})
	}
}
