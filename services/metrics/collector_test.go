package metrics

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// scrape returns each series of /metrics by its name and labels, as they are written there.
func (s *stage) scrape() map[string]float64 {
	values := map[string]float64{}
	for line := range strings.Lines(s.get("/metrics").Body.String()) {
		if !strings.HasPrefix(line, "#") {
			space := strings.LastIndexByte(line, ' ')
			value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			if err != nil {
				s.t.Fatal(err)
			}
			values[line[:space]] = value
		}
	}
	return values
}

func (s *stage) expect(want map[string]float64) {
	s.t.Helper()
	got := s.scrape()
	for series, value := range want {
		if actual, ok := got[series]; !ok || actual != value {
			s.t.Errorf("%s = %v (present: %v), want %v", series, actual, ok, value)
		}
	}
}

func (s *stage) expectRayNodes(nodeType string, active, pending, failed float64) {
	s.t.Helper()
	autoscaler, cluster := fmt.Sprintf(`{NodeType=%q,SessionName="s1"}`, nodeType), fmt.Sprintf(`{SessionName="s1",Version="2.54.0",node_type=%q}`, nodeType)
	s.expect(map[string]float64{
		"autoscaler_active_nodes" + autoscaler: active, "ray_cluster_active_nodes" + cluster: active,
		"autoscaler_pending_nodes" + autoscaler: pending, "ray_cluster_pending_nodes" + cluster: pending,
		"autoscaler_recently_failed_nodes" + autoscaler: failed, "ray_cluster_failed_nodes" + cluster: failed,
	})
}

func (s *stage) expectRayResource(resource string, cluster, pending float64) {
	s.t.Helper()
	labels := fmt.Sprintf(`{SessionName="s1",resource=%q}`, resource)
	s.expect(map[string]float64{"autoscaler_cluster_resources" + labels: cluster, "autoscaler_pending_resources" + labels: pending})
}

const twoTypes = `"framework": {"name": "ray", "version": "2.54.0", "session_name": "s1"},
"config": {"head_node_type": "head", "node_types": {"type_1": {"resources": {"CPU": 1}}, "type_2": {"resources": {"GPU": 1}}, "head": {"resources": {"CPU": 2}}}}`

func addNodes(snapshot *apiv1.Snapshot, nodeType, states string) *apiv1.Snapshot {
	for state := range strings.FieldsSeq(states) {
		snapshot.Nodes = append(snapshot.Nodes, &apiv1.Node{
			Id: fmt.Sprintf("n%04d", len(snapshot.Nodes)), NodeType: nodeType, State: apiv1.Node_State(apiv1.Node_State_value[state]),
		})
	}
	return snapshot
}

func TestRayGaugesFollowAScaleUpAndDown(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		snapshot := parse(t, twoTypes)
		addNodes(snapshot, "type_1", "RUNNING STOP_REQUESTED STOPPING QUEUED REQUESTED ALLOCATED INSTALLING TERMINATING TERMINATED STOPPED")
		addNodes(snapshot, "type_2", "RUNNING QUEUED ALLOCATED TERMINATING TERMINATED ALLOCATION_FAILED")
		s.show(snapshot)
		s.expectRayNodes("type_1", 3, 4, 1)
		s.expectRayNodes("type_2", 1, 2, 1)
		s.expectRayResource("CPU", 3, 4)
		s.expectRayResource("GPU", 1, 2)

		s.show(parse(t, twoTypes))
		s.expectRayNodes("type_1", 0, 0, 0)
		s.expectRayNodes("type_2", 0, 0, 0)
		s.expectRayResource("CPU", 0, 0)
		s.expectRayResource("GPU", 0, 0)
	})
}

func TestATypeThatLeftTheConfig(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.show(addNodes(parse(t, twoTypes), "removed", "REQUESTED TERMINATING"))
		s.expectRayNodes("removed", 0, 1, 1)
		s.expectRayResource("CPU", 0, 0)

		s.show(parse(t, twoTypes+`, "nodes": [{"id": "a", "node_type": "removed", "total": {"TPU": 4, "node:10.0.0.1": 1}}]`))
		s.expectRayResource("TPU", 4, 0)

		s.show(parse(t, twoTypes))
		if body := s.get("/metrics").Body.String(); strings.Contains(body, "removed") || strings.Contains(body, "TPU") {
			t.Errorf("a series outlived its type:\n%s", body)
		}
	})
}

func TestTheHeadIsActiveAndAnUnmanagedNodeIsNot(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.show(parse(t, twoTypes+`, "nodes": [{"id": "h", "head": true}, {"id": "u", "node_type": "type_1", "unmanaged": true}]`))
		s.expectRayNodes("head", 1, 0, 0)
		s.expectRayNodes("type_1", 0, 0, 0)
		s.expectRayResource("CPU", 2, 0)
		s.expect(map[string]float64{
			`tickscale_unmanaged_nodes{node_type="type_1"}`: 1, `tickscale_resource_capacity{resource="CPU"}`: 3, "tickscale_cluster_price_per_hour": 0,
		})
	})
}

const everything = `
"config": {"max_price_per_hour": 9, "node_types": {
  "gpu": {"resources": {"GPU": 2}, "price_per_hour": 1.1, "min_workers": 1, "max_workers": 8}, "spot": {"resources": {"GPU": 2}}}},
"nodes": [
  {"id": "a", "node_type": "gpu", "used_now": {"GPU": 1.5}, "protected": true, "labels": {"zone": "b"}},
  {"id": "b", "node_type": "gpu", "drifted": true}, {"id": "c", "node_type": "gpu", "state": "TERMINATING"},
  {"id": "d", "node_type": "gpu", "state": "TERMINATED"}],
"demand": [{"resources": {"GPU": 1}, "count": 5}], "gangs": [{"bundles": [{"resources": {"GPU": 2}, "count": 2}]}],
"availability": {"spot": 0}, "warnings": [{"code": "config_rejected"}],
"last_decision": {"plan": {"unmet": [
  {"request": "demand/0", "cause": "LIMIT", "count": 3}, {"request": "gangs/0/0", "cause": "LIMIT", "count": 2},
  {"request": "headroom/0", "cause": "PRICE_CAP", "count": 1}]}},
"totals": {
  "types": {"spot": {"launches": 7, "failures": {"STOCK_OUT": 7}}, "gone": {"terminations": {"OUTDATED": 2}}},
  "planning": {"bounds": [0.1, 1], "cumulative_counts": [3, 4], "count": 5, "sum": 2.5}}`

func TestOurOwnMetrics(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.show(parse(t, everything))
		s.expect(map[string]float64{
			`tickscale_instances{node_type="gpu",state="RUNNING"}`:            2,
			`tickscale_instances{node_type="spot",state="QUEUED"}`:            0,
			`tickscale_protected_instances{node_type="gpu"}`:                  1,
			`tickscale_drifted_instances{node_type="gpu"}`:                    1,
			`tickscale_idle_nodes{node_type="gpu"}`:                           1,
			`tickscale_node_type_availability{node_type="gpu"}`:               1,
			`tickscale_node_type_availability{node_type="spot"}`:              0,
			`tickscale_node_type_price_per_hour{node_type="spot"}`:            2,
			`tickscale_node_type_min_workers{node_type="gpu"}`:                1,
			`tickscale_node_type_max_workers{node_type="gpu"}`:                8,
			`tickscale_price_per_hour{node_type="gpu",usage="used"}`:          1.1,
			`tickscale_price_per_hour{node_type="gpu",usage="idle"}`:          2.2,
			`tickscale_cluster_price_per_hour`:                                3.3,
			`tickscale_cluster_max_price_per_hour`:                            9,
			`tickscale_resource_capacity{resource="GPU"}`:                     4,
			`tickscale_resource_used{resource="GPU"}`:                         1.5,
			`tickscale_resource_waiting{resource="GPU"}`:                      9,
			`tickscale_waiting_requests`:                                      7,
			`tickscale_unmet_requests{cause="LIMIT"}`:                         5,
			`tickscale_unmet_requests{cause="PRICE_CAP"}`:                     0,
			`tickscale_unmet_headroom_requests{cause="PRICE_CAP"}`:            1,
			`tickscale_warnings{code="config_rejected"}`:                      1,
			`tickscale_launches_total{node_type="spot"}`:                      7,
			`tickscale_launches_total{node_type="gpu"}`:                       0,
			`tickscale_failures_total{class="STOCK_OUT",node_type="spot"}`:    7,
			`tickscale_failures_total{class="QUOTA",node_type="spot"}`:        0,
			`tickscale_terminations_total{cause="OUTDATED",node_type="gone"}`: 2,
			`tickscale_planning_seconds_bucket{le="1"}`:                       4,
			`tickscale_planning_seconds_bucket{le="+Inf"}`:                    5,
			`tickscale_planning_seconds_sum`:                                  2.5,
			`tickscale_demand_to_join_seconds_count`:                          0,
			`tickscale_stale`:                                                 0,
			`other_total`:                                                     0,
		})
		problems, err := promlint.New(s.get("/metrics").Body).Lint()
		if err != nil {
			t.Fatal(err)
		}
		for _, problem := range problems {
			if strings.HasPrefix(problem.Metric, "tickscale_") {
				t.Errorf("%s: %s", problem.Metric, problem.Text)
			}
		}
	})
}

// names returns the metrics of one kind that are served now.
func (s *stage) names(kind string) (names []string) {
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (\w+) `+kind+`$`).FindAllStringSubmatch(s.get("/metrics").Body.String(), -1) {
		names = append(names, match[1])
	}
	return names
}

// aboutTheService picks the gauges that say nothing of the cluster's state.
func aboutTheService(name string) bool {
	return name == "tickscale_cluster_info" || name == "tickscale_history_failing"
}

func TestAnOldSnapshotLeavesOnlyItsAgeAndTick(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		expectNoOtherGauge := func() {
			t.Helper()
			if got, want := slices.DeleteFunc(s.names("gauge"), aboutTheService), []string{"tickscale_snapshot_age_seconds", "tickscale_snapshot_tick"}; !slices.Equal(got, want) {
				t.Errorf("gauges = %v, want %v", got, want)
			}
		}
		s.pass(2 * maxAge)
		expectNoOtherGauge()
		s.expect(map[string]float64{"tickscale_snapshot_tick": 0, "tickscale_snapshot_age_seconds": 20})

		s.show(parse(t, everything))
		all := s.names("gauge")
		s.show(nil)
		s.pass(maxAge)
		expectNoOtherGauge()
		s.expect(map[string]float64{"tickscale_snapshot_tick": float64(s.tick.Load()), `tickscale_launches_total{node_type="spot"}`: 7})
		if age := s.scrape()["tickscale_snapshot_age_seconds"]; age < 13 || age > 14 {
			t.Errorf("age = %v after 13 s of silence", age)
		}

		s.show(parse(t, everything))
		if got := s.names("gauge"); !slices.Equal(got, all) || len(all) < 25 {
			t.Errorf("after the outage, gauges = %v, want %v", got, all)
		}
	})
}

func TestGaugesAreWithheldWhileTheirSourceIsOld(t *testing.T) {
	const ledger, reports, ray, plan = "tickscale_instances", "tickscale_price_per_hour", "autoscaler_active_nodes", "tickscale_unmet_requests"
	for _, tc := range []struct {
		name   string
		change func(*apiv1.Snapshot)
		want   []string
		flag   string
	}{
		{"stale", func(s *apiv1.Snapshot) { s.Stale = true }, []string{ledger}, "tickscale_stale"},
		{"paused", func(s *apiv1.Snapshot) { s.Paused = true }, []string{ledger, reports, ray}, "tickscale_paused"},
		{"dry run", func(s *apiv1.Snapshot) { s.DryRun = true }, []string{ledger, reports, ray, plan}, "tickscale_dry_run"},
		{"silent scheduler", func(s *apiv1.Snapshot) { s.LastDecision.Time = parse(t, `"time": "1999-01-01T00:00:00Z"`).GetTime() },
			[]string{ledger, reports, ray}, `tickscale_warnings{code="scheduler_silent"}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			onStage(t, func(t *testing.T, s *stage) {
				snapshot := parse(t, everything)
				tc.change(snapshot)
				s.show(snapshot)
				s.expect(map[string]float64{tc.flag: 1})
				served := s.names("gauge")
				got := slices.DeleteFunc([]string{ledger, reports, ray, plan}, func(name string) bool { return !slices.Contains(served, name) })
				if !slices.Equal(got, tc.want) {
					t.Errorf("served %v, want %v", got, tc.want)
				}
			})
		})
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/observability.md")
	if err != nil {
		t.Fatal(err)
	}
	onStage(t, func(t *testing.T, s *stage) {
		s.show(parse(t, everything))
		for _, name := range s.names(`\w+`) {
			if name != "other_total" && !strings.Contains(string(manual), "`"+name+"`") {
				t.Errorf("docs/observability.md lacks %s", name)
			}
		}
	})
}
