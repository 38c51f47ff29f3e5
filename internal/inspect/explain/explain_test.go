package explain_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/inspect/explain"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// parse returns a snapshot with a cheap and a dear type, and whatever else is given.
func parse(t *testing.T, config, fields string) *apiv1.Snapshot {
	t.Helper()
	snapshot := &apiv1.Snapshot{}
	document := fmt.Sprintf(`{"tick": 90, "time": "2030-01-01T12:00:00Z", "config": {%s "node_types": {
		"cheap": {"resources": {"GPU": 2}, "price_per_hour": 1, "max_workers": 3},
		"dear": {"resources": {"GPU": 2}, "price_per_hour": 3, "max_workers": 3}}}, %s}`, config, fields)
	if err := protojson.Unmarshal([]byte(document), snapshot); err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func text(t *testing.T, snapshot *apiv1.Snapshot, names ...string) string {
	t.Helper()
	before := proto.CloneOf(snapshot)
	report, err := explain.Answer(snapshot, names)
	if err != nil {
		t.Fatal(err)
	}
	if !proto.Equal(before, snapshot) {
		t.Error("the snapshot was changed")
	}
	return display.Explanation(report, 0, 10)
}

func TestAnswers(t *testing.T) {
	const (
		job      = `"demand": [{"id": "job", "resources": {"GPU": 1}, "count": 5}]`
		draining = `{"id": "d", "node_type": "cheap", "state": "STOPPING", "instance": {"drain": {"force": true, "deadline": "2030-01-01T12:20:00Z", "reason": "over a limit"}}}`
		retired  = `{"id": "n", "node_type": "cheap", "used": {"GPU": 1}, "instance": {"retiring": true}}`
	)
	idleSince := func(clock string) string {
		return `"nodes": [{"id": "n", "node_type": "cheap", "idle_since": "2030-01-01T` + clock + `Z"}]`
	}
	for _, tc := range []struct {
		name, config, given, ask string
		want                     []string
	}{
		{"a request is followed to running, starting and new nodes", "",
			job + `, "nodes": [{"id": "a", "node_type": "cheap", "used": {"GPU": 1}}, {"id": "b", "node_type": "cheap", "state": "ALLOCATED"}]`, "job",
			[]string{"demand/0 (job): 5 x {1 GPU}", "room for 1 on 1 running node (a)", "room for 2 on 1 node still starting (b)", "room for 2 needs 1 new node (cheap)\n"}},
		{"a pause holds a launch", "", job + `, "paused": true`, "demand/0", []string{"PAUSED", "3 new nodes (cheap), but scaling is paused"}},
		{"a limit", `"max_workers": 1,`, job, "job", []string{"3 unmet as LIMIT: ", "room for 2 needs"}},
		{"the cap on price", `"max_price_per_hour": 2,`, job, "job", []string{"1 unmet as PRICE_CAP: ", "price cap: 0.00 of 2.00 an hour"}},
		{"resting types and their return", "", job + `, "availability": {"cheap": 0, "dear": 0},
			"type_states": {"cheap": {"rest_until": "2030-01-01T12:00:40Z", "failure": {"class": "QUOTA", "message": "8 vCPUs"}}}`, "",
			[]string{"5 unmet as UNAVAILABLE: ", "8 vCPUs", "cheap\n", "rests and is tried again in 40s, after QUOTA"}},
		{"a stuck request", "", `"demand": [{"resources": {"GPU": 0.6}, "stuck": {"node_id": "ray-1", "remedy": "use --flag"}}],
			"nodes": [{"id": "n", "framework_id": "ray-1", "node_type": "cheap", "used": {"GPU": 1.3}, "devices": [{"resource": "GPU", "used": [0.6, 0.7]}]}]`,
			"demand/0", []string{"1 unmet as STUCK: held on node n, where the free share of each GPU is 0.4, 0.3", "use --flag"}},
		{"a gang, by a bundle's name", "", `"gangs": [{"id": "pg", "strategy": "STRICT_PACK", "bundles": [{"resources": {"GPU": 2}, "count": 2}]}]`,
			"gangs/0/0", []string{"gangs/0 (pg): STRICT_PACK gang of 2 x {2 GPU}", "2 unmet as INFEASIBLE"}},
		{"headroom keeps an idle node", `"headroom": [{"resources": {"GPU": 2}}],`, idleSince("11:00:00"), "",
			[]string{"headroom/0: 1 x {2 GPU}\n    room for 1 on 1 running node (n)\n", "n (cheap, RUNNING) stays: ", "headroom: 1 x {2 GPU}"}},
		{"a type is compared with the next best", "", job, "cheap", []string{"offers 2 GPU for 1.00 an hour (priced by config)", "3 cheap, planned now", "dear"}},
		{"a node within its idle time-out", "", idleSince("11:58:00"), "n", []string{"stays: idle for 2m"}},
		{"a node past it, in a dry run", "", idleSince("11:50:00") + `, "dry_run": true`, "n", []string{"is due to end: ", "because this is a dry run"}},
		{"an adopted node", "", `"nodes": [{"id": "n", "instance": {"created_at": "2030-01-01T11:59:00Z", "reason": "adopted: it is listed"}}]`, "n",
			[]string{"was adopted 1m ago: it is listed"}},
		{"a drain's deadline", "", `"nodes": [` + draining + `]`, "d", []string{"drains, and is ended in 20m at the latest: over a limit"}},
		{"the disruption budget", `"max_busy_draining": 1,`, `"nodes": [` + draining + `,` + retired + `]`, "n",
			[]string{"an operator retired it; it is busy and waits for the disruption budget, with 1 of 1 draining"}},
		{"a busy node of a removed type", "", `"config_unsettled": true, "nodes": [{"id": "n", "node_type": "old", "total": {"GPU": 1}, "used": {"GPU": 1}}]`, "n",
			[]string{"is no longer in the config", "once the config has stood for 2 minutes"}},
		{"a dead node that is protected", "", `"nodes": [{"id": "n", "node_type": "cheap", "state": "STOPPED", "protected": true}]`, "n",
			[]string{"stays: it has no live node, but an operator has protected it"}},
		{"a drifted node, by its address", "", `"nodes": [{"id": "n", "node_type": "dear", "used": {"GPU": 2}, "drifted": true, "instance": {
			"machine_id": "i-1", "address": "10.0.0.7", "created_at": "2030-01-01T09:30:00Z", "decision_tick": 4, "reason": "for job"}}]`, "10.0.0.7",
			[]string{"uses 2 of 2 GPU", "was bought 2h30m ago, on tick 4: for job", "has drifted", "is machine i-1 at 10.0.0.7, for 3.00 an hour"}},
		{"an empty cluster", "", `"nodes": []`, "", []string{"No work waits and no node is up at tick 90."}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := text(t, parse(t, tc.config, tc.given), strings.Fields(tc.ask)...)
			t.Log(got)
			for _, want := range tc.want {
				if !strings.Contains(got, want) {
					t.Errorf("no %q", want)
				}
			}
		})
	}
}

func TestANodeIsShownWithTheLaunchThatBoughtIt(t *testing.T) {
	snapshot := parse(t, "", `"nodes": [{"id": "n", "node_type": "dear", "instance": {"decision_tick": 7}}], "recent_decisions": [
		{"tick": 8, "plan": {"launch": [{"node_type": "dear", "count": 9}]}},
		{"tick": 7, "plan": {"launch": [{"node_type": "cheap", "count": 2}, {"node_type": "dear", "count": 1, "reason": "for job", "comparison": "cheap is full"}]}}]`)
	if got := text(t, snapshot, "n"); !strings.HasSuffix(got, "Launches\n  1 dear, decided on tick 7: for job\n    cheap is full\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestIdleNodesComeFirstAndLongListsAreCut(t *testing.T) {
	snapshot := parse(t, "", `"nodes": [{"id": "z-idle", "node_type": "cheap"}]`)
	for i := range 30 {
		snapshot.Nodes = append([]*apiv1.Node{{Id: fmt.Sprint("u", i), Unmanaged: true}}, snapshot.Nodes...)
	}
	if got := text(t, snapshot); !strings.HasPrefix(got, "Nodes\n  z-idle ") || !strings.Contains(got, "… and 21 more") {
		t.Errorf("got\n%s", got)
	}
}

func TestWithoutAConfigNoNodeIsDueToEnd(t *testing.T) {
	snapshot := parse(t, "", `"nodes": [{"id": "n", "node_type": "cheap"}], "demand": [{}]`)
	snapshot.Config = nil
	if got := text(t, snapshot); strings.Count(got, "no config is loaded") != 2 {
		t.Errorf("got\n%s", got)
	}
}

func TestAnUnknownNameIsAnError(t *testing.T) {
	for _, name := range []string{"other", "", "demand/1"} {
		if _, err := explain.Answer(parse(t, "", `"demand": [{}], "nodes": [{"id": "n", "node_type": "cheap"}]`), []string{name}); err == nil {
			t.Errorf("%q was explained", name)
		}
	}
}

func TestTheJSONHasEveryListEvenIfEmpty(t *testing.T) {
	report, _ := explain.Answer(parse(t, "", `"nodes": []`), nil)
	const want = `{"tick":"90","notices":[],"requests":[],"node_types":[],"launches":[],"nodes":[],"controls":[]}`
	if got, err := json.Marshal(report); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWorkIsFoundByItsUsersNames(t *testing.T) {
	const owner = `"owner": {"job": "02000000", "job_name": "nightly", "metadata": {"team": "search"}}`
	snapshot := parse(t, "", `"gangs": [{"id": "3ef67d2a46131d986d746fa5722201000000", "name": "trial", `+owner+`, "bundles": [{"resources": {"GPU": 9}}]}],
		"nodes": [{"id": "n", "node_type": "cheap", "busy": true, "work": [
			{"id": "1", "kind": "REPLICA", "name": "shop:Model", "movable": true, "resources": {"GPU": 1}},
			{"id": "2", "kind": "OWNER", "name": "actor Cache", `+owner+`}]}]`)
	for name, parts := range map[string][]string{
		"n":        {"is held by replica shop:Model, owner of actor Cache of job nightly"},
		"Model":    {"replica shop:Model: 1 x {1 GPU} on n", "is moved if its node must go"},
		"trial":    {"gangs/0 (trial of job nightly)"},
		"nightly":  {"gangs/0 (trial of job nightly)", "has team=search"},
		"02000000": {"gangs/0 (trial of job nightly)", "owner of actor Cache"},
	} {
		got := text(t, snapshot, name)
		for _, part := range parts {
			if !strings.Contains(got, part) || strings.Contains(got, "3ef67d2a") {
				t.Errorf("explain %s lacks %q, or shows the gang's id:\n%s", name, part, got)
			}
		}
	}
}
