package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// hurried plans greedily from the start.
func hurried() plan.Options {
	now := make(chan struct{})
	close(now)
	return plan.Options{Hurry: now}
}

func TestScarceSlotsGoToLargeNodes(t *testing.T) {
	for name, s := range map[string]*apiv1.Snapshot{
		"180 tasks": tasksBehindFewSlots(180), "1000 tasks": tasksBehindFewSlots(1000), "300 gangs": gangsBehindFewSlots(300),
	} {
		t.Run(name, func(t *testing.T) {
			for _, options := range []plan.Options{{}, hurried()} {
				if p := checkedWith(t, s, options); len(p.GetUnmet()) > 0 {
					t.Errorf("%d requests are unmet after launching %v", len(p.GetUnmet()), launched(p))
				}
			}
		})
	}
}

// The limit is just what the largest type needs alone, or a little more. It is the dearest for its size.
func TestNothingIsUnmetThatTheLargestTypeAloneCouldServe(t *testing.T) {
	for seed := range *seeds / 4 {
		g := seeded(seed)
		largest := machine(64, 512, 8, 20)
		s := &apiv1.Snapshot{Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"largest": largest}}}
		for i := range oneOf(g, 3, 10, 30, 300) {
			r := g.job(oneOf(g, 1, 4))
			if r.Selector = nil; g.chance(85) {
				s.Demand = append(s.Demand, r)
				continue
			}
			strategy := apiv1.Gang_Strategy(g.IntN(5))
			s.Gangs = append(s.Gangs, &apiv1.Gang{Id: fmt.Sprint(i), Strategy: strategy, Bundles: []*apiv1.Request{r}})
		}
		options := oneOf(g, plan.Options{}, hurried())
		s.Config.MaxWorkers = new(launched(plan.Decide(s, options))["largest"] + oneOf[int64](g, 0, 0, 1, 3))
		if len(plan.Decide(s, options).GetUnmet()) > 0 {
			*s.Config.MaxWorkers++ // a limit changes the search, which may then miss the tightest packing
		}
		for i := range 1 + g.IntN(6) {
			cpus, gpus := oneOf(g, 4.0, 8, 16, 32), oneOf(g, 0.0, 0, 1, 4)
			small := machine(cpus, cpus*oneOf(g, 2.0, 4, 8), gpus, (0.04*cpus+gpus)*(0.5+g.Float64()))
			small.Priority = oneOf[int64](g, 0, 0, 0, 0, 0, 1)
			s.Config.NodeTypes[fmt.Sprint("small", i)] = small
		}
		if p := checkedWith(t, s, options); len(p.GetUnmet()) > 0 {
			t.Errorf("seed %d: %d requests are unmet after launching %v, though %d of the largest hold all",
				seed, len(p.GetUnmet()), launched(p), s.GetConfig().GetMaxWorkers())
		}
	}
}

// wideCluster has enough shapes and nodes for classes and an index, and may use any limit.
func wideCluster(seed uint64) *apiv1.Snapshot {
	g := seeded(seed)
	s := g.cluster(size{types: 4, shapes: oneOf(g, 70, 300), nodes: 80, gangs: 10, count: 2})
	for i, node := range s.Nodes {
		node.Labels = map[string]string{"id": fmt.Sprint(i)}
	}
	for _, r := range s.Demand {
		if r.Resources["memory"] = g.memory(0, 16); g.chance(30) {
			r.Selector = map[string]string{"id": fmt.Sprint(oneOf(g, "", "", "!"), g.IntN(90))}
		}
	}
	s.Config.MaxWorkers = oneOf(g, nil, new(int64(70+g.IntN(20))))
	for range oneOf(g, 0, 20) {
		s.Minimum = append(s.Minimum, g.request(3))
	}
	return s
}

func TestWidePlansAreValidAndRepeatable(t *testing.T) {
	for seed := range *seeds / 10 {
		s := wideCluster(seed)
		options := oneOf(seeded(seed), plan.Options{}, hurried(), hurried())
		options.Placements, options.Explain = true, true
		if !proto.Equal(checkedWith(t, s, options), plan.Decide(s, options)) {
			t.Errorf("seed %d: one snapshot gave two plans", seed)
		}
	}
}

func TestHurriedPlansAreValid(t *testing.T) {
	forEachCluster(t, func(t *testing.T, s *apiv1.Snapshot) { checkedWith(t, s, hurried()) })
}

func TestPinnedTasksAreServedJustWhereTheirNodeHasRoom(t *testing.T) {
	for _, s := range []*apiv1.Snapshot{pinnedByLabel(100), pinnedByResource(100)} {
		p := checked(t, s)
		if len(p.GetLaunch()) > 0 || len(p.GetPlacements()) == 0 || len(p.GetUnmet()) == 0 {
			t.Errorf("plan = %q, want no launch, and some of the tasks served", summary(p))
		}
		for _, row := range p.GetUnmet() {
			node := "such as n" + strings.TrimPrefix(row.GetRequest(), "demand/") + ","
			if row.GetCause() != apiv1.Unmet_NODES_FULL || !strings.Contains(row.GetReason(), node) {
				t.Errorf("%s is unmet as %v: %s", row.GetRequest(), row.GetCause(), row.GetReason())
			}
		}
	}
}

func TestManyNearEqualShapesArePackedTightlyAndSteadily(t *testing.T) {
	g := seeded(4)
	s := scenario(t, "type c CPU=32 memory=68719476736 | price_per_hour:1.3; type r CPU=32 memory=274877906944 | price_per_hour:2")
	for range 600 {
		need := map[string]float64{"CPU": oneOf(g, 1.0, 2, 4), "memory": g.memory(2, 16)}
		s.Demand = append(s.Demand, &apiv1.Request{Resources: need, Count: new(int64(1 + g.IntN(6)))})
	}
	p := checked(t, s)
	if ratio := p.GetLaunchPricePerHour() / lowerBound(s); ratio < 1 || ratio > 1.03 {
		t.Errorf("%q costs %.3f of the lower bound", summary(p), ratio)
	}
	if got := summary(plan.Decide(applied(s, p), plan.Options{})); got != "" {
		t.Errorf("the next plan is %q", got)
	}
}

func TestManyShapesWithHugeCountsAreNotPlacedOneByOne(t *testing.T) {
	s := tasksBehindFewSlots(300)
	s.Config.MaxWorkers = nil
	for _, r := range s.Demand {
		r.Count = new(int64(1_000_000_000))
	}
	p := plan.Decide(s, hurried())
	if ratio := p.GetLaunchPricePerHour() / lowerBound(s); len(p.GetUnmet()) > 0 || ratio < 0.9999 || ratio > 1.03 {
		t.Errorf("%q costs %.3f of the lower bound", summary(p), ratio)
	}
}

// BenchmarkCatalogue reports what a plan on 348 types costs against a lower bound.
func BenchmarkCatalogue(b *testing.B) {
	for _, shapes := range []int{100, 300, 3000} {
		s := jobsOnACatalogue(0, shapes)
		b.Run(fmt.Sprint(shapes, "-shapes"), func(b *testing.B) {
			var p *apiv1.Plan
			for b.Loop() {
				p = plan.Decide(s, plan.Options{})
			}
			bound := lowerBound(s)
			b.ReportMetric(p.GetLaunchPricePerHour()/bound, "of-bound")
			b.ReportMetric(plan.Decide(s, hurried()).GetLaunchPricePerHour()/bound, "hurried-of-bound")
			if ratio := p.GetLaunchPricePerHour() / bound; ratio > 1.03 || len(p.GetUnmet()) > 0 {
				b.Errorf("the plan costs %.3f of the bound with %d unmet, want at most 1.03 and none", ratio, len(p.GetUnmet()))
			}
		})
	}
}
