package replay_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/sim/replay"
	"github.com/tickscale/tickscale/internal/sim/workload"
)

// cpu costs 0.02 a minute, gpu 0.10 and spare 0.20. Nodes boot in 2 minutes, and go after 5 idle ones.
const types = `
available_node_types:
  gpu: {resources: {CPU: 8, GPU: 2}, price_per_hour: 6, max_workers: 9}
  spare: {resources: {CPU: 8, GPU: 2}, price_per_hour: 12, max_workers: 2}
  cpu: {resources: {CPU: 4}, price_per_hour: 1.2, max_workers: 9`

// setup adds settings to the cluster and to the cpu type.
func setup(t testing.TB, cluster, cpu string) replay.Setup {
	t.Helper()
	file, err := config.Parse("test.yaml", []byte("cluster_name: test\n"+cluster+types+cpu+"}\n"))
	if err != nil {
		t.Fatal(err)
	}
	return replay.Setup{Name: "test", Config: file.Config}
}

func scenario(t testing.TB, rows ...string) replay.Scenario {
	t.Helper()
	work, err := workload.Parse("test.csv", []byte("arrival,duration,cpu,gpu,count,gang\n"+strings.Join(rows, "\n")+"\n"), nil)
	if err != nil {
		t.Fatal(err)
	}
	return replay.Scenario{Start: replay.DefaultStart, Jobs: work.Jobs, BootTime: 2 * time.Minute}
}

func run(t testing.TB, s replay.Scenario, setups ...replay.Setup) []replay.Result {
	t.Helper()
	results, err := replay.Run(t.Context(), s, setups, nil)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

// In minutes, with b for booting, w for work and i for idle:
//
//	cpu 1:    b 0-2   w 2-12   i 12-14   w 14-20   i 20-25
//	cpu 2:    b 0-2   w 2-12   i 12-17
//	gpu 1, 2: b 30-32 w 32-52  i 52-57   (no GPU holds two shares of 0.6, so three need two nodes)
//
// For their 20 minutes of work, the two gpu nodes leave 0.4 and 0.7 of their GPUs stranded.
func TestWorkedOnPaper(t *testing.T) {
	got := run(t, scenario(t, "0,10m,4,0,2", "14m,6m,4,0,1", "30m,20m,1,0.6,3"), setup(t, "", ""))[0]
	want := replay.Result{
		Name: "test", Seconds: 57 * 60, Finished: 6, Unmet: []replay.Unmet{},
		Usage: replay.Usage{
			Cost: 6.24, IdleCost: 1.24, BootCost: 0.48, StrandedCost: 2.2, NodeHours: 1.6, GPUHours: 1.8, GPUHoursUsed: 0.6, Launches: 4, PeakNodes: 2,
		},
		GPUUtilization: new(0.3333),
		Wait:           &replay.Wait{Mean: 100, P50: 120, P95: 120, Max: 120},
		Offerings:      map[string]replay.Usage{},
		NodeTypes: map[string]replay.Usage{
			"cpu": {Cost: 42 * 0.02, IdleCost: 12 * 0.02, BootCost: 4 * 0.02, NodeHours: 0.7, Launches: 2, PeakNodes: 2},
			"gpu": {Cost: 5.4, IdleCost: 1, BootCost: 0.4, StrandedCost: 2.2, NodeHours: 0.9, GPUHours: 1.8, GPUHoursUsed: 0.6, Launches: 2, PeakNodes: 2},
		},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(want, "Timeline", "WaitPercentiles")); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	var plotted float64
	for _, period := range got.Timeline {
		plotted += period.PricePerHour * got.Seconds / 3600 / float64(len(got.Timeline))
	}
	if math.Abs(plotted-want.Cost) > 1e-4 {
		t.Errorf("the timeline adds up to %v", plotted)
	}
}

func TestSettings(t *testing.T) {
	type outcome struct {
		Cost, Minutes, MaxWaitMinutes float64
		Launches, Unserved            int64
	}
	for _, tc := range []struct {
		name, cluster, cpu string
		rows               []string
		stock              []replay.Stock
		boot               map[string]time.Duration
		want               outcome
	}{
		{
			name: "a short idle time-out buys the node twice", cluster: "idle_timeout_minutes: 1",
			rows: []string{"0,10m,4,0,1", "20m,10m,4,0,1"}, want: outcome{26 * 0.02, 33, 2, 2, 0},
		}, {
			name: "a long one keeps it", cluster: "idle_timeout_minutes: 30",
			rows: []string{"0,10m,4,0,1", "20m,10m,4,0,1"}, want: outcome{60 * 0.02, 60, 2, 1, 0},
		}, {
			name: "a type's own boot time", boot: map[string]time.Duration{"cpu": 7 * time.Minute},
			rows: []string{"0,10m,4,0,1"}, want: outcome{22 * 0.02, 22, 7, 1, 0},
		}, {
			name: "no boot time and no duration", boot: map[string]time.Duration{"cpu": 0},
			rows: []string{"0,0,4,0,1"}, want: outcome{5 * 0.02, 5, 0, 1, 0},
		}, {
			name: "a limit makes work queue", cluster: "max_workers: 1",
			rows: []string{"0,10m,8,1,3"}, want: outcome{37 * 0.1, 37, 22, 1, 0},
		}, {
			name: "min_workers is ready and stays", cpu: ", min_workers: 1",
			rows: []string{"1h,10m,4,0,1"}, want: outcome{75 * 0.02, 75, 0, 1, 0},
		}, {
			name: "upscaling_speed launches one each 5 seconds", cluster: "upscaling_speed: 1",
			rows: []string{"0,10m,4,0,4"}, want: outcome{4 * 17 * 0.02, 17.25, 2.25, 4, 0},
		}, {
			name: "a stock-out falls back to the dearer type", stock: []replay.Stock{{NodeType: "gpu", Machines: 1}},
			rows: []string{"0,10m,8,2,2"}, want: outcome{17*0.1 + 17*0.2, 17, 2, 2, 0},
		}, {
			name: "a gang waits for its last node", stock: []replay.Stock{{NodeType: "gpu", Machines: 1}}, boot: map[string]time.Duration{"spare": 4 * time.Minute},
			rows: []string{"0,10m,1,1,2,STRICT_SPREAD"}, want: outcome{19*0.1 + 19*0.2, 19, 4, 2, 0},
		}, {
			name:    "a schedule has a node ready",
			cluster: `schedules: [{cron: "0 8 * * *", duration: 2h, min_workers: {cpu: 1}}]`,
			rows:    []string{"9h,10m,4,0,1", "11h,10m,4,0,1"}, want: outcome{(120 + 17) * 0.02, 11*60 + 17, 2, 2, 0},
		}, {
			name: "work that fits nowhere holds nothing up",
			rows: []string{"0,10m,4,0,1", "0,10m,4,3,5"}, want: outcome{17 * 0.02, 17, 2, 1, 5},
		}, {
			name: "nor does work that a cap blocks for good", cluster: "max_price_per_hour: 2",
			rows: []string{"0,10m,4,0,1", "0,10m,4,1,1"}, want: outcome{17 * 0.02, 17, 2, 1, 1},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := scenario(t, tc.rows...)
			s.Stock, s.BootTimes = tc.stock, tc.boot
			r := run(t, s, setup(t, tc.cluster, tc.cpu))[0]
			got := outcome{r.Cost, r.Seconds / 60, r.Wait.Max / 60, r.Launches, r.Unserved}
			if diff := cmp.Diff(tc.want, got, cmpopts.EquateApprox(0, 1e-4)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if (r.Unserved > 0) != (len(r.Unmet) > 0) {
				t.Errorf("%d are unserved, for these reasons: %v", r.Unserved, r.Unmet)
			}
		})
	}
}

func TestWorkWaitsOutAStockOut(t *testing.T) {
	s := scenario(t, "0,10m,8,2,1")
	s.Stock = []replay.Stock{{NodeType: "gpu", Until: 3 * time.Hour}, {NodeType: "spare"}}
	got := run(t, s, setup(t, "", ""))[0]
	// Two resting types take turns at being tried each minute.
	if wait := got.Wait.Max / 60; wait < 182 || wait > 184 || got.Cost != 1.7 || got.StockOuts < 180 {
		t.Errorf("waited %v minutes: %+v", wait, got.Usage)
	}
}

func TestGivesUpOnWhatNeverComes(t *testing.T) {
	soldOut, neverJoins := scenario(t, "0,10m,8,2,1"), scenario(t, "0,10m,8,2,1")
	soldOut.Stock = []replay.Stock{{NodeType: "gpu"}, {NodeType: "spare"}}
	neverJoins.BootTime = 12 * time.Hour
	for _, s := range []replay.Scenario{soldOut, neverJoins} {
		if got := run(t, s, setup(t, "", ""))[0]; got.Unserved != 1 || got.Wait != nil || got.Seconds > 24*3600 {
			t.Errorf("got %d unserved after %v s", got.Unserved, got.Seconds)
		}
	}
}

func TestHeadTakesWorkForNothing(t *testing.T) {
	s := setup(t, "head_node_type: head", "}\n  head: {resources: {CPU: 64}, price_per_hour: 9, max_workers: 0")
	got := run(t, scenario(t, "0,10m,64,0,2", "0,10m,65,0,3", "1m,10m,65,0,4"), s)[0]
	if got.Cost != 0 || got.Finished != 2 || got.Wait.Max != 600 || got.Unserved != 7 || len(got.Unmet) != 1 || got.Unmet[0].Count != 7 {
		t.Errorf("got %+v, %+v and %+v", got.Usage, got.Wait, got.Unmet)
	}
}

func TestConfigsAreMeasuredOverOneSpan(t *testing.T) {
	got := run(t, scenario(t, "0,10m,4,0,1"), setup(t, "", ", min_workers: 1"), setup(t, "idle_timeout_minutes: 48", ""), setup(t, "", ""))
	for i, cost := range []float64{1.2, 1.2, 0.34} {
		if got[i].Seconds != 3600 || got[i].Cost != cost {
			t.Errorf("config %d cost %v over %v s, want %v over an hour", i, got[i].Cost, got[i].Seconds, cost)
		}
	}
}

func TestSameInputGivesSameResult(t *testing.T) {
	s := scenario(t, "0,1h,1,0.3,9", "5m,7m,3,0,11", "9m,20m,2,1,5", "9m,3m,8,2,2,PACK", "40m,1m,1,0,50")
	got := run(t, s, setup(t, "", ""), setup(t, "", ""))
	if diff := cmp.Diff(got[0], got[1]); diff != "" || got[0].Finished != 77 {
		t.Errorf("%d finished; the runs differ by:\n%s", got[0].Finished, diff)
	}
}

func TestProgressRisesAndCancellingStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var told []float64
	_, err := replay.Run(ctx, scenario(t, "0,10m,4,0,1", "1h,10m,4,0,1"), []replay.Setup{setup(t, "", "")}, func(_ int, done float64) {
		if told = append(told, done); done >= 0.5 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) || !cmp.Equal(slices.Compact(told), []float64{0, 0.25, 0.5}) {
		t.Errorf("told %v, and returned %v", told, err)
	}
}

func TestATypeThatNeverJoinsIsTriedOneMachineAtATime(t *testing.T) {
	launches := func(count string) int64 {
		s := scenario(t, "0,10m,8,2,"+count)
		s.BootTime = time.Hour // past the join time-out
		return run(t, s, setup(t, "", ""))[0].NodeTypes["gpu"].Launches
	}
	// Two whole batches, and then single machines ever further apart, until the replay gives up after a day.
	if three, nine := launches("3"), launches("9"); three != 2*3+5 || nine != 2*9+5 {
		t.Errorf("three tasks bought %d machines and nine bought %d", three, nine)
	}
}
