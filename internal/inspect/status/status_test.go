package status_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func parse(t testing.TB, fields string) *apiv1.Snapshot {
	t.Helper()
	snapshot := &apiv1.Snapshot{}
	if err := protojson.Unmarshal([]byte(`{"tick": 90, "time": "2030-01-01T12:00:00Z", `+fields+`}`), snapshot); err != nil {
		t.Fatal(err)
	}
	return snapshot
}

const busyCluster = `
"config": {
  "cluster_name": "research", "provider": "aws", "max_workers": 20, "head_node_type": "head",
  "max_price_per_hour": 10, "max_busy_draining": 2, "replace_drifted": "WHEN_IDLE",
  "headroom": [{"resources": {"GPU": 1}, "count": 2}],
  "schedules": [
    {"name": "night", "cron": "0 20 * * *", "duration": "43200s", "max_price_per_hour": 2},
    {"name": "day", "cron": "0 8 * * *", "time_zone": "Europe/Paris", "duration": "36000s", "min_workers": {"gpu": 1}, "active": true}],
  "node_types": {
    "head": {"resources": {"CPU": 2}},
    "gpu": {"resources": {"CPU": 8, "GPU": 2}, "price_per_hour": 2.4, "min_workers": 1, "max_workers": 4, "priority": 5},
    "spot": {"resources": {"CPU": 8, "GPU": 2}, "price_per_hour": 0.9, "price_source": "spot price history"}}},
"nodes": [
  {"id": "h", "head": true},
  {"id": "a", "node_type": "gpu", "framework_id": "ray-a", "used": {"GPU": 0.6}, "used_now": {"GPU": 1.2, "CPU": 2},
   "devices_now": [{"resource": "GPU", "used": [0.6, 0.6]}], "protected": true},
  {"id": "b", "node_type": "gpu", "drifted": true},
  {"id": "c", "node_type": "gpu", "state": "ALLOCATED"},
  {"id": "d", "node_type": "old", "state": "STOPPING", "total": {"CPU": 4, "node:10.0.0.4": 1}, "busy": true,
   "instance": {"price_per_hour": 0.5, "drain": {"force": true}}},
  {"id": "e", "node_type": "spot", "state": "ALLOCATION_FAILED"},
  {"id": "u", "node_type": "gpu", "unmanaged": true}],
"demand": [
  {"resources": {"CPU": 1}, "count": 3},
  {"resources": {"GPU": 8}, "id": "big"},
  {"resources": {"GPU": 0.6}, "stuck": {"node_id": "ray-a", "remedy": "start with --ray-unstick-gpus"}}],
"gangs": [{"id": "pg", "strategy": "STRICT_SPREAD", "bundles": [{"resources": {"GPU": 2}}, {"resources": {"GPU": 2}}]}],
"availability": {"spot": 0},
"type_states": {"spot": {"rest_until": "2030-01-01T12:01:30Z", "failure": {"class": "STOCK_OUT", "message": "none left"}}},
"warnings": [{"code": "config_rejected", "message": "cluster.yaml:3: no such key"}],
"last_decision": {"tick": 89, "time": "2030-01-01T11:59:59Z", "plan": {"unmet": [
  {"request": "demand/0", "count": 1, "cause": "INFEASIBLE", "reason": "no type has 8 GPU", "shape": {"resources": {"GPU": 8}, "id": "big"}},
  {"request": "demand/1", "count": 9, "cause": "LIMIT", "reason": "has since left", "shape": {"resources": {"CPU": 64}}},
  {"request": "gangs/3/0", "gang_id": "pg", "count": 1, "cause": "PRICE_CAP", "reason": "over the cap"},
  {"request": "gangs/3/1", "gang_id": "pg", "count": 1, "cause": "PRICE_CAP", "reason": "over the cap"}]}},
"recent_decisions": [
  {"tick": 70, "time": "2030-01-01T11:58:55Z", "launched": 1, "terminated": 0,
   "plan": {"launch": [{"node_type": "gpu", "count": 1}], "terminate": [{"id": "deferred", "cause": "OUTDATED"}]}},
  {"tick": 20, "time": "2030-01-01T11:00:00Z", "terminated": 25, "plan": {"terminate": [{"id": "x", "cause": "IDLE"}]}}]`

// The last decision names its requests as they were a tick ago, so each reason must find its request by shape.
func TestText(t *testing.T) {
	const want = `research · aws · tick 90 · 2030-01-01 12:00:00 UTC
3 active workers, 1 pending (max 20) · ~7.70 an hour, 4.80 of it idle or pending

Warnings
  config_rejected: cluster.yaml:3: no such key

TYPE  ACTIVE  IDLE  PENDING  MIN-MAX  PER HOUR  EACH  PRICED BY
gpu        2     1        1      1-4      7.20  2.40  config
old        1     0        0        -      0.50     -  at launch
head       0     0        0      0-0      0.00  0.08  size
spot       0     0        0     0-20      0.00  0.90  spot price history
  gpu: 1 allocated, 1 protected, 1 drifted, 1 unmanaged
  old: 1 stopping, type not in the config
  head: 1 head

Failing types
  spot rests and is tried again in 1m30s, after STOCK_OUT: none left

RESOURCE  USED  TOTAL  USE  PENDING  WAITING
GPU        1.2      6  20%        2     12.6
CPU          2     30   7%        8        3

Waiting: 7 requests
  pg: STRICT_SPREAD gang of 2 x {2 GPU}, 2 unmet as PRICE_CAP: over the cap
  big: 1 x {8 GPU}, 1 unmet as INFEASIBLE: no type has 8 GPU
  1 x {0.6 GPU}, 1 unmet as STUCK: held on node a, where the free share of each
    GPU is 0.4, 0.4; it would not move to a new node, so none is bought; start
    with --ray-unstick-gpus
  3 x {1 CPU}: has room on nodes that run or are starting

Controls
  price cap: 7.70 of 10.00 an hour
  headroom: 2 x {1 GPU}
  disruption budget: 1 of 2 busy nodes draining
  priority, ahead of price: gpu 5
  drift: 1 node with old launch settings; replaced when idle
  schedule day (active): at "0 8 * * *" Europe/Paris for 10h, min_workers of gpu
    1
  schedule night (not active): at "0 20 * * *" UTC for 12h, price cap 2.00

Recent decisions
  tick 70, 1m5s ago: launch 1 gpu
  tick 20, 1h ago: end 25 nodes (idle)
`
	snapshot := parse(t, busyCluster)
	before := proto.CloneOf(snapshot)
	if diff := cmp.Diff(want, display.Status(status.Summarize(snapshot), display.Layout{Columns: 80})); diff != "" {
		t.Error(diff)
	}
	if !proto.Equal(before, snapshot) {
		t.Error("the snapshot was changed")
	}
}

func TestScheduleSaysWhatItChanges(t *testing.T) {
	for given, want := range map[string]string{
		`"headroom": [{"count": 0}]`: "no headroom",
		`"headroom": [{"resources": {"CPU": 1}, "count": 0}, {"resources": {"GPU": 1}}]`: "headroom 1 x {1 GPU}",
		`"min_workers": {}`: "no change",
	} {
		snapshot := parse(t, `"config": {"schedules": [{"cron": "@daily", "duration": "3600s", `+given+`}]}`)
		want = `schedule (not active): at "@daily" UTC for 1h, ` + want
		if got := status.DescribeControls(status.Summarize(snapshot)); !slices.Equal(got, []string{want}) {
			t.Errorf("with %s the controls are %q, want %q", given, got, want)
		}
	}
}

func TestEqualRequestsEachGetTheirOwnReason(t *testing.T) {
	for name, shift := range map[string]int{"under the same names": 0, "under other names": 1 << 20} {
		snapshot, plan := &apiv1.Snapshot{}, &apiv1.Plan{}
		for i := range 5000 {
			request := &apiv1.Request{Resources: map[string]float64{"GPU": 1}}
			if snapshot.Demand = append(snapshot.Demand, request); i >= 5 {
				plan.Unmet = append(plan.Unmet, &apiv1.Unmet{Request: fmt.Sprint("demand/", i+shift), Count: proto.Int64(1), Shape: request})
			}
		}
		waits := status.Waits(snapshot, plan)
		served := slices.IndexFunc(waits, func(w *status.Wait) bool { return w.Unmet == 0 })
		if served != 4995 || shift == 0 && waits[served].Name != "demand/0" {
			t.Errorf("%s: %d are unmet", name, served)
		}
	}
}

func TestTextSaysWhyNothingHappens(t *testing.T) {
	const (
		demand   = `"demand": [{"resources": {"CPU": 1}}], `
		decision = `"last_decision": {"time": "2030-01-01T%sZ", "plan": {
			"launch": [{"node_type": "cpu", "count": 2, "reason": "for work"}], "terminate": [{"id": "n", "reason": "idle too long"}]}}`
	)
	recent, old := fmt.Sprintf(decision, "11:59:59"), fmt.Sprintf(decision, "11:58:00")
	for _, tc := range []struct {
		name, given string
		want, not   []string
	}{
		{"stale", `"stale": true, "stale_reason": "no demand for 31s", ` + old,
			[]string{"STALE: no demand for 31s.", "{1 CPU}: nothing is launched while the view is stale", "idle share unknown"}, []string{status.SchedulerSilent, "of it idle"}},
		{"paused", `"paused": true, "pause_reason": "upgrade", ` + old,
			[]string{"PAUSED: upgrade.", "while scaling is paused"}, []string{status.SchedulerSilent}},
		{"dry run", `"dry_run": true, ` + recent,
			[]string{"DRY RUN", "Would launch\n  2 cpu: for work", "Would end\n  n: idle too long"}, nil},
		{"a dry run's old plan is not shown", `"dry_run": true, ` + old,
			[]string{"scheduler_silent: no plan has been accepted for 2m", "the scheduler has not planned it"}, []string{"Would"}},
		{"a real plan is no dry run", recent, []string{"the framework has yet to place it"}, []string{"Would"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			text := display.Status(status.Summarize(parse(t, demand+tc.given)), display.Layout{})
			for _, part := range slices.Concat(tc.want, tc.not) {
				if want := slices.Contains(tc.want, part); strings.Contains(text, part) != want {
					t.Errorf("has %q: want %v in\n%s", part, want, text)
				}
			}
		})
	}
}

func largeCluster(t testing.TB, nodes, types, shapes int) *apiv1.Snapshot {
	snapshot := parse(t, `"config": {"cluster_name": "large", "node_types": {"t0": {}}}, "last_decision": {"time": "2030-01-01T12:00:00Z"}`)
	for i := range types {
		snapshot.Config.NodeTypes[fmt.Sprint("t", i)] = &apiv1.NodeType{Resources: map[string]float64{"CPU": 64, "GPU": 8, "memory": 1 << 39}}
	}
	for i := range nodes {
		snapshot.Nodes = append(snapshot.Nodes, &apiv1.Node{
			Id: fmt.Sprint("n", i), NodeType: fmt.Sprint("t", i%types), Used: map[string]float64{"CPU": 8, "GPU": 0.1},
		})
	}
	for i := range shapes {
		snapshot.Demand = append(snapshot.Demand, &apiv1.Request{Resources: map[string]float64{"CPU": float64(i + 1)}, Count: proto.Int64(1000)})
	}
	return snapshot
}

func TestTenThousandNodesFitATerminal(t *testing.T) {
	snapshot := largeCluster(t, 10_000, 50, 1000)
	for i := range 500 {
		snapshot.Warnings = append(snapshot.Warnings, &apiv1.Warning{Code: "node_missing", Message: fmt.Sprint("n", i)})
	}
	summary := status.Summarize(snapshot)
	if size := proto.Size(summary); size > 32<<10 || summary.GetWaitingOmitted() != 900 || summary.GetWarningsOmitted() != 400 {
		t.Errorf("%d bytes, omitting %d requests and %d warnings", size, summary.GetWaitingOmitted(), summary.GetWarningsOmitted())
	}
	if got := summary.GetResources()[0].GetUsed(); got != 1000 {
		t.Errorf("10,000 times 0.1 GPU is %v", got)
	}
	text := display.Status(summary, display.Layout{Columns: 80, Rows: 23})
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if len(lines) > 23 || slices.ContainsFunc(lines, func(line string) bool { return render.Width(line) > 80 }) {
		t.Errorf("does not fit 80 by 23:\n%s", text)
	}
	for _, want := range []string{"10000 active workers", "Waiting: 1000000 requests", "… and 998 more"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
	if all := display.Status(summary, display.Layout{Rows: 23, All: true}); !strings.Contains(all, "\nt49 ") {
		t.Errorf("All leaves a type out:\n%s", all)
	}
}

func TestEverySectionFitsASmallTerminal(t *testing.T) {
	text := display.Status(status.Summarize(parse(t, busyCluster)), display.Layout{Columns: 80, Rows: 23})
	if strings.Count(text, "\n") > 23 || !strings.Contains(text, "Waiting") || !strings.Contains(text, "config_rejected") {
		t.Errorf("got\n%s", text)
	}
}

func TestNamesCannotControlTheTerminal(t *testing.T) {
	hostile := busyCluster
	for _, name := range []string{"research", "aws", "gpu", "big", "pg", "day", "none left", "over the cap", "config_rejected", "CPU", "a"} {
		hostile = strings.ReplaceAll(hostile, `"`+name+`"`, `"`+name+`\u001b[2J\u009b\r\nSTALE\u202e"`)
	}
	text := display.Status(status.Summarize(parse(t, hostile)), display.Layout{All: true})
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) || strings.Contains(text, "\nSTALE") {
		t.Errorf("got %q", text)
	}
	if !strings.HasPrefix(text, `research\x1b[2J`) {
		t.Errorf("the name is not shown escaped: %q", text)
	}
}

func TestANodeThatNoReportListsIsNotPricedAsIdle(t *testing.T) {
	snapshot := parse(t, `"config": {"node_types": {"a": {"price_per_hour": 2}}},
		"nodes": [{"id": "x", "node_type": "a", "state": "RUNNING", "missing": true}, {"id": "y", "node_type": "a", "state": "RUNNING"}]`)
	if total, idle := status.PricePerHour(status.Types(snapshot)); total != 4 || idle != 2 {
		t.Errorf("the price is %v with %v idle, want 4 and 2", total, idle)
	}
}

func TestDeviceShares(t *testing.T) {
	for _, tc := range []struct {
		name, node string
		want       []float64
	}{
		{"a sum fills the devices in order", `"used": {"GPU": 1.3}`, []float64{1, 0.3, 0}},
		{"a layout is shown as it is", `"used": {"GPU": 1.2}, "devices": [{"resource": "GPU", "used": [0.6, 0, 0.6]}]`, []float64{0.6, 0, 0.6}},
		{"a settled layout yields to newer usage",
			`"used": {"GPU": 0.5}, "used_now": {"GPU": 2}, "devices": [{"resource": "GPU", "used": [0, 0.5]}]`, []float64{1, 1, 0}},
	} {
		node := parse(t, `"nodes": [{"total": {"GPU": 3}, `+tc.node+`}]`).GetNodes()[0]
		if got := status.DeviceShares(nil, node, "GPU"); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", tc.name, got, tc.want)
		}
	}
}

func TestADryRunsDecisionCountsWhatItWouldEnd(t *testing.T) {
	for planned, want := range map[int]string{1: "end 1 node (idle)", 20: "end at least 20 nodes (idle)"} {
		plan := &apiv1.Plan{Terminate: slices.Repeat([]*apiv1.Termination{{Cause: apiv1.Termination_IDLE}}, planned)}
		if got := status.DescribeActions(&apiv1.Decision{Plan: plan}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func BenchmarkSummarize(b *testing.B) {
	for _, nodes := range []int{10, 2000, 10_000} {
		snapshot := largeCluster(b, nodes, 10, 100)
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			for b.Loop() {
				status.Summarize(snapshot)
			}
		})
	}
}
