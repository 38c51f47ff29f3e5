package plan_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

var seeds = flag.Uint64("seeds", 50, "how many generated clusters each property is tried on")

func forEachCluster(t *testing.T, test func(t *testing.T, s *apiv1.Snapshot)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, smallCluster(seed)) })
	}
}

func TestPlansAreValidPureAndRepeatable(t *testing.T) {
	forEachCluster(t, func(t *testing.T, s *apiv1.Snapshot) {
		before := proto.CloneOf(s)
		p := checked(t, s)
		if !proto.Equal(s, before) {
			t.Error("planning changed the snapshot")
		}
		if again := plan.Decide(before, plan.Options{Placements: true, Explain: true}); !proto.Equal(p, again) {
			t.Errorf("one snapshot gave %q and then %q", summary(p), summary(again))
		}
	})
}

func TestAMemoryChangesNoPlan(t *testing.T) {
	var memory plan.Memory // shared by all the clusters, so that one could be mistaken for another
	var mu sync.Mutex
	forEachCluster(t, func(t *testing.T, s *apiv1.Snapshot) {
		mu.Lock()
		defer mu.Unlock()
		for _, s := range []*apiv1.Snapshot{s, applied(s, plan.Decide(s, plan.Options{Memory: &memory}))} {
			want := plan.Decide(s, plan.Options{Placements: true})
			if got := plan.Decide(s, plan.Options{Placements: true, Memory: &memory}); !proto.Equal(got, want) {
				t.Errorf("with a memory the plan is %q, and without %q", summary(got), summary(want))
			}
		}
	})
}

func TestOrderOfListsDoesNotChangeTheCost(t *testing.T) {
	forEachCluster(t, func(t *testing.T, s *apiv1.Snapshot) {
		want := plan.Decide(s, plan.Options{})
		slices.Reverse(s.Nodes)
		slices.Reverse(s.Demand)
		if len(want.GetUnmet()) == 0 { // otherwise the order of gangs is meant to matter
			slices.Reverse(s.Gangs)
		}
		if got := plan.Decide(s, plan.Options{}); math.Abs(got.GetLaunchPricePerHour()-want.GetLaunchPricePerHour()) > 1e-9 {
			t.Errorf("reversed, the plan is %q, not %q", summary(got), summary(want))
		}
	})
}

func TestTheNextPlanLaunchesAndWithdrawsNothing(t *testing.T) {
	forEachCluster(t, func(t *testing.T, s *apiv1.Snapshot) {
		first := plan.Decide(s, plan.Options{})
		limited := s.GetConfig().GetMaxWorkers() != 100 || s.GetConfig().MaxPricePerHour != nil
		if len(first.GetTerminate()) > 0 && (limited || len(first.GetUnmet()) > 0) {
			s = applied(s, &apiv1.Plan{Terminate: first.GetTerminate()}) // a later plan may rightly use what they free
			first = plan.Decide(s, plan.Options{})
		}
		if got := summary(checked(t, applied(s, first))); strings.Contains(got, "launch") || strings.Contains(got, "UNNEEDED") {
			t.Errorf("after %q comes %q", summary(first), got)
		}
	})
}

func TestLaterRanksTakeNothingFromEarlierOnes(t *testing.T) {
	short := func(p *apiv1.Plan, prefix string) bool {
		return slices.ContainsFunc(p.GetUnmet(), func(u *apiv1.Unmet) bool { return strings.HasPrefix(u.GetRequest(), prefix) })
	}
	forEachCluster(t, func(t *testing.T, s *apiv1.Snapshot) {
		whole := plan.Decide(s, plan.Options{})
		for _, step := range []struct {
			prefix string
			drop   func()
		}{
			{"demand/", func() { s.Config.Headroom = nil }},
			{"gangs/0/", func() { s.Demand, s.Gangs = nil, s.Gangs[:min(1, len(s.Gangs))] }},
			{"minimum/", func() { s.Gangs = nil }},
		} {
			if step.drop(); short(whole, step.prefix) && !short(plan.Decide(s, plan.Options{}), step.prefix) {
				t.Errorf("%s is served only without what comes after it: %q", step.prefix, summary(whole))
			}
		}
	})
}

// With one shape, the cheapest plan is known by dynamic programming.
func TestOneShapeGetsTheCheapestPlanWithTheFewestNodes(t *testing.T) {
	for seed := range *seeds {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		count := 1 + g.IntN(150)
		text := fmt.Sprint("demand ", count, " CPU=1")
		best := slices.Repeat([]int{math.MaxInt / 2}, count+1) // the price in cents times 1000, plus the nodes
		best[0] = 0
		for i := range 2 + g.IntN(3) {
			cpus := 2 << g.IntN(6)
			cents := cpus * (4 + g.IntN(3))
			text += fmt.Sprintf("; type t%d CPU=%d | price_per_hour:%v", i, cpus, float64(cents)/100)
			for n := 1; n <= count; n++ {
				best[n] = min(best[n], best[max(0, n-cpus)]+1000*cents+1)
			}
		}
		p := checked(t, scenario(t, text))
		got := 1000 * int(math.Round(100*p.GetLaunchPricePerHour()))
		for _, nodes := range launched(p) {
			got += int(nodes)
		}
		if got != best[count] {
			t.Errorf("%s: %q scores %d, and the best is %d", text, summary(p), got, best[count])
		}
	}
}

// Pieces cut from full nodes fit on just those nodes again.
func TestPiecesOfFullNodesArePackedTightlyAndSteadily(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(7, 7))}
	text, nodes := "type a CPU=100 memory=100 | price_per_hour:1", 0
	for range 8 {
		count, cpu, memory := 10+g.IntN(20), 20+g.IntN(20), 20+g.IntN(20)
		cpu2, memory2 := 20+g.IntN(20), 20+g.IntN(20)
		text += fmt.Sprintf("; demand %[1]d CPU=%d memory=%d; demand %[1]d CPU=%[4]d memory=%d; demand %[1]d CPU=%[6]d memory=%d",
			count, cpu, memory, cpu2, memory2, 100-cpu-cpu2, 100-memory-memory2)
		nodes += count
	}
	s := scenario(t, text)
	p := checked(t, s)
	if got := launched(p)["a"]; float64(got) > 1.01*float64(nodes) {
		t.Errorf("launched %d nodes for the pieces of %d", got, nodes)
	}
	if got := summary(checked(t, applied(s, p))); got != "" {
		t.Errorf("the next plan is %q", got)
	}
}

func TestMoreShapesThanOneSearchTakes(t *testing.T) {
	s := generator{rand.New(rand.NewPCG(1, 2))}.cluster(size{types: 2, shapes: 260, nodes: 10, gangs: 5, count: 1})
	for i, r := range s.Demand {
		r.Resources["CPU"] += float64(i) / 1000
	}
	checked(t, s)
}

func BenchmarkDecide(b *testing.B) {
	for _, bench := range []struct {
		name string
		size size
	}{
		{"at-rest", size{types: 3, nodes: 10}},
		{"one-shape", size{types: 3, shapes: 1, nodes: 2, count: 20}},
		{"small", size{types: 5, shapes: 5, nodes: 10, gangs: 1, count: 20}},
		{"1000-tasks", size{types: 25, shapes: 80, count: 24}},
		{"1000-nodes", size{types: 50, shapes: 200, nodes: 1000, gangs: 50, count: 1000}},
		{"10000-nodes", size{types: 50, shapes: 200, nodes: 10_000, gangs: 500, count: 10_000}},
		{"20000-shapes", size{types: 10, shapes: 20_000, nodes: 2000, count: 4}},
		{"huge-counts", size{types: 10, shapes: 10, count: 200_000_000}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			s := generator{rand.New(rand.NewPCG(3, 4))}.cluster(bench.size)
			b.ReportAllocs()
			var p *apiv1.Plan
			for b.Loop() {
				p = plan.Decide(s, plan.Options{})
			}
			b.ReportMetric(p.GetLaunchPricePerHour(), "price/h")
		})
	}
}
