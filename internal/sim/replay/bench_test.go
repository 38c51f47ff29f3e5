package replay_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/replay"
	"github.com/tickscale/tickscale/internal/sim/workload"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// backlog is jobs that arrive far faster than ten nodes run them. Each needs `step` more memory than the last.
func backlog(jobs int, step float64) (replay.Scenario, []replay.Setup) {
	const gib = 1 << 30
	s := replay.Scenario{Start: replay.DefaultStart, BootTime: time.Minute}
	for i := range jobs {
		s.Jobs = append(s.Jobs, workload.Job{
			Name: fmt.Sprint("job-", i), Arrival: time.Duration(i) * time.Second, Duration: time.Duration(600+i*7919%600) * time.Second,
			Request: &apiv1.Request{Resources: map[string]float64{"CPU": 2, "memory": 4*gib + step*float64(i*7919%jobs)}},
		})
	}
	return s, []replay.Setup{{Name: "ten nodes", Config: &apiv1.Config{
		MaxWorkers: new(int64(10)),
		NodeTypes:  map[string]*apiv1.NodeType{"cpu": {Resources: map[string]float64{"CPU": 8, "memory": 32 * gib}}},
	}}}
}

// BenchmarkBacklog reports how many times as long a backlog takes to replay if no two jobs need the same memory.
func BenchmarkBacklog(b *testing.B) {
	var took [2]time.Duration
	for b.Loop() {
		for i, step := range []float64{0, 2 << 20} {
			scenario, setups := backlog(2000, step)
			start := time.Now()
			if _, err := replay.Run(b.Context(), scenario, setups, nil); err != nil {
				b.Fatal(err)
			}
			took[i] += time.Since(start)
		}
	}
	ratio := float64(took[1]) / float64(took[0])
	b.ReportMetric(ratio, "times")
	if ratio > 10 {
		b.Errorf("distinct amounts take %v, %.1f times as long as one, want at most 10", took[1], ratio)
	}
}
