package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// configRejected is the code of the state-manager's warning that the last good config stays.
const configRejected = "config_rejected"

// collector computes every metric from one snapshot at each scrape.
type collector struct{ newest func() *view }

// Describe sends nothing, which tells the registry that the set of metrics varies.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect sends each metric only while its source is known to be current.
func (c collector) Collect(out chan<- prometheus.Metric) {
	v := c.newest()
	s := scrape{out, v.snapshot}
	s.gauge("tickscale_snapshot_tick", "The tick of the newest snapshot; 0 before the first.")(float64(s.snapshot.GetTick()))
	s.gauge("tickscale_snapshot_age_seconds", "Time since the newest snapshot arrived.")(v.age().Seconds())
	if s.snapshot == nil {
		return
	}
	if config := s.snapshot.GetConfig(); config != nil {
		s.gauge("tickscale_cluster_info", "1, with the names of the cluster that this target shows.", "cluster_name", "ledger")(
			1, config.GetClusterName(), s.snapshot.GetLedgerId())
	}
	types := status.Types(s.snapshot)
	s.totals(types)
	if !v.recent() {
		return
	}
	s.modes()
	s.ledger(types)
	if s.snapshot.GetStale() {
		return
	}
	s.ray(types)
	s.reports(types)
	if status.Planned(s.snapshot) {
		s.unmet()
	}
}

type scrape struct {
	out      chan<- prometheus.Metric
	snapshot *apiv1.Snapshot
}

// series sends one value of a metric, with the values of its labels.
type series func(value float64, labels ...string)

func (s scrape) gauge(name, help string, labels ...string) series {
	return s.family(prometheus.GaugeValue, name, help, labels)
}

func (s scrape) counter(name, help string, labels ...string) series {
	return s.family(prometheus.CounterValue, name, help, labels)
}

func (s scrape) family(kind prometheus.ValueType, name, help string, labels []string) series {
	desc := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		s.out <- metric
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (s scrape) modes() {
	s.gauge("tickscale_stale", "1 while the view is incomplete or old, so that nothing is launched or ended.")(flag(s.snapshot.GetStale()))
	s.gauge("tickscale_paused", "1 while an operator has paused scaling.")(flag(s.snapshot.GetPaused()))
	s.gauge("tickscale_dry_run", "1 if decisions are shown and never applied.")(flag(s.snapshot.GetDryRun()))
	if age, ok := status.DecisionAge(s.snapshot); ok {
		s.gauge("tickscale_decision_age_seconds", "Time from the newest accepted plan to the snapshot.")(age.Seconds())
	}
	counts := map[string]float64{configRejected: 0, status.SchedulerSilent: 0}
	for _, warning := range status.Warnings(s.snapshot) {
		counts[warning.GetCode()]++
	}
	warnings := s.gauge("tickscale_warnings", "Warnings that status shows, by code.", "code")
	for code, count := range counts {
		warnings(count, code)
	}
}

// ledger sends what the state-manager knows by itself, and so also while the reports are old.
func (s scrape) ledger(types []*apiv1.TypeStatus) {
	instances := s.gauge("tickscale_instances", "Workers in the ledger.", "node_type", "state")
	protected := s.gauge("tickscale_protected_instances", "Workers that an operator has protected.", "node_type")
	drifted := s.gauge("tickscale_drifted_instances", "Workers launched with settings other than the current ones.", "node_type")
	availability := s.gauge("tickscale_node_type_availability", "From 0, while the type rests, to 1.", "node_type")
	price := s.gauge("tickscale_node_type_price_per_hour", "The price of one node.", "node_type")
	minWorkers := s.gauge("tickscale_node_type_min_workers", "Workers kept even when idle, with schedules applied.", "node_type")
	maxWorkers := s.gauge("tickscale_node_type_max_workers", "The cap on the type's workers, if there is one.", "node_type")
	for _, t := range types {
		for _, state := range enumNames(apiv1.Node_State_name) {
			instances(float64(t.GetStates()[state]), t.GetName(), state)
		}
		protected(float64(t.GetProtected()), t.GetName())
		drifted(float64(t.GetDrifted()), t.GetName())
		availability(t.GetAvailability(), t.GetName())
		if !t.GetRemoved() {
			price(t.GetNodePricePerHour(), t.GetName())
			minWorkers(float64(t.GetMinWorkers()), t.GetName())
		}
		if t.MaxWorkers != nil {
			maxWorkers(float64(t.GetMaxWorkers()), t.GetName())
		}
	}
	total, _ := status.PricePerHour(types)
	s.gauge("tickscale_cluster_price_per_hour", "The price of all workers that still exist.")(total)
	if config := s.snapshot.GetConfig(); config != nil && config.MaxPricePerHour != nil {
		s.gauge("tickscale_cluster_max_price_per_hour", "The cap on price, if there is one.")(config.GetMaxPricePerHour())
	}
}

// reports sends what only the framework's reports can tell.
func (s scrape) reports(types []*apiv1.TypeStatus) {
	price := s.gauge("tickscale_price_per_hour", "The price of workers that do work (used) and of those that do none (idle).", "node_type", "usage")
	idle := s.gauge("tickscale_idle_nodes", "Active workers that do no work.", "node_type")
	unmanaged := s.gauge("tickscale_unmanaged_nodes", "Nodes that no instance claims, apart from the head.", "node_type")
	for _, t := range types {
		price(status.UsedPrice(t), t.GetName(), "used")
		price(t.GetIdlePricePerHour(), t.GetName(), "idle")
		idle(float64(t.GetIdle()), t.GetName())
		unmanaged(float64(t.GetUnmanaged()), t.GetName())
	}
	s.gauge("tickscale_stranded_price_per_hour", "The price of the room that busy workers leave unused.")(status.StrandedPrice(s.snapshot))
	s.gauge("tickscale_savings_per_hour", "What the moves that pay, and have not begun, would save.")(status.Savings(s.snapshot))
	capacity := s.gauge("tickscale_resource_capacity", "What the live nodes offer.", "resource")
	used := s.gauge("tickscale_resource_used", "What is in use.", "resource")
	waiting := s.gauge("tickscale_resource_waiting", "What the waiting work asks for.", "resource")
	for _, r := range status.Resources(s.snapshot) {
		capacity(r.GetTotal(), r.GetName())
		used(r.GetUsed(), r.GetName())
		waiting(r.GetWaiting(), r.GetName())
	}
	s.gauge("tickscale_waiting_requests", "Pieces of demand and bundles of gangs that wait.")(float64(status.WaitingCount(s.snapshot)))
}

func (s scrape) unmet() {
	work, headroom := zeros(enumNames(apiv1.Unmet_Cause_name)), zeros(enumNames(apiv1.Unmet_Cause_name))
	for _, unmet := range s.snapshot.GetLastDecision().GetPlan().GetUnmet() {
		counts := work
		if policy.ListOf(unmet.GetRequest()) == policy.Headroom {
			counts = headroom
		}
		counts[unmet.GetCause().String()] += unmet.GetCount()
	}
	s.gauge("tickscale_unmet_requests", "Pieces of demand, gangs and minimums that the newest plan does not serve.", "cause").each(work)
	s.gauge("tickscale_unmet_headroom_requests", "Pieces of headroom that the newest plan does not serve.", "cause").each(headroom)
}

// each sends a series for each key, which is the value of the last label.
func (send series) each(counts map[string]int64, labels ...string) {
	for key, count := range counts {
		send(float64(count), append(slices.Clip(labels), key)...)
	}
}

func zeros(keys []string) map[string]int64 {
	counts := make(map[string]int64, len(keys))
	for _, key := range keys {
		counts[key] = 0
	}
	return counts
}

// enumNames returns the names of an enum's values, but for UNSPECIFIED.
func enumNames(enum map[int32]string) []string {
	var names []string
	for number, name := range enum {
		if number != 0 {
			names = append(names, name)
		}
	}
	return names
}
