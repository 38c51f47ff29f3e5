package replay

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/sim/workload"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// The agenda must not miss a moment at which a live tickscale, with its tick each second, would act.
func TestJumpingEqualsTickingEachSecond(t *testing.T) {
	file, err := config.Parse("test.yaml", []byte(`
cluster_name: test
upscaling_speed: 1
idle_timeout_minutes: 0.5
max_price_per_hour: 30
headroom: [{resources: {CPU: 2}, count: 1}]
schedules: [{cron: "*/5 * * * *", duration: 2m, min_workers: {dear: 1}}]
available_node_types:
  cpu: {resources: {CPU: 4}, price_per_hour: 1, max_workers: 4}
  spot: {resources: {CPU: 8, GPU: 2}, price_per_hour: 3, max_workers: 6, group_size: 2}
  dear: {resources: {CPU: 8, GPU: 2}, price_per_hour: 7, max_workers: 2, idle_timeout_s: 10}
`))
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 0))
		seconds := func(most int) time.Duration { return time.Duration(1+random.IntN(most)) * time.Second }
		s := Scenario{Start: DefaultStart, BootTime: 20 * time.Second, Stock: []Stock{{NodeType: "spot", From: seconds(60), Until: 4 * time.Minute}}}
		var arrival time.Duration
		for range 8 {
			arrival += seconds(60)
			s.Jobs = append(s.Jobs, workload.Job{Arrival: arrival, Duration: seconds(90), Request: &apiv1.Request{
				Resources: map[string]float64{"CPU": 3, "GPU": []float64{0, 0.6, 2}[random.IntN(3)]}, Count: new(1 + random.Int64N(4)),
			}})
		}
		results, err := Run(t.Context(), s, []Setup{{Config: file.Config}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		jumped := results[0]
		r := newRun(s, file.Config)
		for second := 0.0; err == nil && second <= jumped.Seconds; second++ {
			now := s.Start.Add(time.Duration(second) * time.Second)
			err = r.step(t.Context(), now)
			if err == nil && slices.ContainsFunc(r.stepper.Snapshot().GetNodes(), func(n *apiv1.Node) bool { return n.GetIdleSince() != nil }) {
				err = r.step(t.Context(), now.Add(time.Microsecond)) // idle for longer than the time-out
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		ticked := r.result("")
		if math.Abs(ticked.Cost-jumped.Cost) > 1e-3 || math.Abs(ticked.Wait.Mean-jumped.Wait.Mean) > 1e-3 || ticked.Launches != jumped.Launches {
			t.Errorf("seed %d: jumping gave %+v %+v, and ticking %+v %+v", seed, jumped.Usage, jumped.Wait, ticked.Usage, ticked.Wait)
		}
	}
}
