package metrics

import (
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// totals sends the counters and histograms. They are history, so an old snapshot does not make them wrong.
func (s scrape) totals(types []*apiv1.TypeStatus) {
	totals := s.snapshot.GetTotals()
	byType := map[string]*apiv1.TypeTotals{}
	for _, t := range types {
		byType[t.GetName()] = nil
	}
	maps.Copy(byType, totals.GetTypes())

	launches := s.counter("tickscale_launches_total", "Instances sent to the provider.", "node_type")
	failures := s.counter("tickscale_failures_total", "Instances that failed.", "node_type", "class")
	terminations := s.counter("tickscale_terminations_total", "Instances that were ended.", "node_type", "cause")
	misses := s.counter("tickscale_misses_total", "Nodes that were lost soon after they joined, or on which waiting work did not start.", "node_type")
	classes, causes := failureClasses(), enumNames(apiv1.Termination_Cause_name)
	for name, t := range byType {
		launches(float64(t.GetLaunches()), name)
		misses(float64(t.GetMisses()), name)
		failures.each(over(zeros(classes), t.GetFailures()), name)
		terminations.each(over(zeros(causes), t.GetTerminations()), name)
	}
	moves := s.counter("tickscale_moves_total", "Moves of work that have ended.", "outcome")
	moves.each(over(zeros([]string{policy.MoveDone, policy.MoveDropped, policy.MoveWasted}), totals.GetMoves()))
	s.histogram("tickscale_planning_seconds", "The time that accepted plans took.", totals.GetPlanning())
	s.histogram("tickscale_demand_to_launch_seconds", "Time from the report of demand to the call to the provider.", totals.GetDemandToLaunch())
	s.histogram("tickscale_demand_to_join_seconds", "Time from the report of demand to the node's join.", totals.GetDemandToJoin())
}

// failureClasses leaves out the classes after which the same call is repeated, since they fail no instance.
func failureClasses() []string {
	return slices.DeleteFunc(enumNames(apiv1.Failure_Class_name), func(class string) bool {
		return !policy.Final(apiv1.Failure_Class(apiv1.Failure_Class_value[class]))
	})
}

func over(base, counts map[string]int64) map[string]int64 {
	maps.Copy(base, counts)
	return base
}

func (s scrape) histogram(name, help string, h *apiv1.Histogram) {
	buckets := map[float64]uint64{}
	for i, count := range h.GetCumulativeCounts()[:min(len(h.GetBounds()), len(h.GetCumulativeCounts()))] {
		buckets[h.GetBounds()[i]] = count
	}
	// With no labels, this cannot fail.
	s.out <- prometheus.MustNewConstHistogram(prometheus.NewDesc(name, help, nil, nil), h.GetCount(), h.GetSum(), buckets)
}
