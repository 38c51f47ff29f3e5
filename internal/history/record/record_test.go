package record

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var start = time.Date(2030, time.March, 1, 3, 0, 0, 0, time.UTC)

const config = `"config": {"max_workers": 5, "node_types": {
	"spot": {"resources": {"CPU": 4}, "price_per_hour": 1}, "dear": {"resources": {"CPU": 4}, "price_per_hour": 3}}}`

// scene shows a recorder one snapshot a second.
type scene struct {
	*Recorder
	t      *testing.T
	tick   uint64
	always string
}

func newScene(t *testing.T, always string) *scene {
	s := &scene{Recorder: New(Options{}), t: t, always: always}
	s.show(1, "")
	return s
}

// show returns the events of some seconds in which the cluster has these fields.
func (s *scene) show(seconds int, fields string) (events []string) {
	s.t.Helper()
	for range seconds {
		snapshot := &apiv1.Snapshot{}
		if err := protojson.Unmarshal([]byte("{"+strings.Trim(s.always+","+fields, ",")+"}"), snapshot); err != nil {
			s.t.Fatal(err)
		}
		snapshot.Tick, snapshot.Time = s.tick+1, timestamppb.New(start.Add(time.Duration(s.tick)*time.Second))
		if s.tick++; snapshot.LastDecision != nil {
			snapshot.LastDecision.Time = snapshot.Time
		}
		for _, event := range s.Observe(snapshot) {
			events = append(events, render.Words(event.GetKind())+": "+event.GetMessage())
		}
	}
	return events
}

func (s *scene) expect(seconds int, fields string, want ...string) {
	s.t.Helper()
	if diff := cmp.Diff(want, s.show(seconds, fields)); diff != "" {
		s.t.Errorf("%s: %s", fields, diff)
	}
}

func TestANodesLifeIsToldWithTheStatesThatNoSnapshotShows(t *testing.T) {
	s := newScene(t, config)
	const decided = `"recent_decisions": [{"tick": 1, "launched": 1, "plan": {"launch": [{"node_type": "spot", "count": 1, "reason": "for 1 task"}]}}]`
	node := func(state, more, instance string) string {
		return fmt.Sprintf(`%s, "nodes": [{"id": "spot-1", "node_type": "spot", "state": %q, %s "instance": {%s "decision_tick": 1, "reason": "for 1 task"}}]`,
			decided, state, more, instance)
	}
	s.expect(2, node("QUEUED", "", ""), "decision: launch 1 spot. spot: for 1 task", "node: spot-1 is QUEUED, 1.00 an hour: for 1 task")
	s.expect(2, node("ALLOCATED", "", `"passed": ["REQUESTED"], "machine_id": "i-1",`), "node: spot-1 is REQUESTED", "node: spot-1 is ALLOCATED, machine i-1")
	s.expect(2, node("RUNNING", `"protected": true,`, ""), "operator: spot-1 was protected by an operator", "node: spot-1 is RUNNING")
	s.expect(2, node("RUNNING", "", `"retiring": true,`), "operator: spot-1 was retired by an operator", "operator: spot-1 was unprotected by an operator")
	s.expect(2, node("TERMINATED", "", `"retiring": true, "end_reason": "retired",`), "node: spot-1 is TERMINATED: retired")
	s.expect(2, decided)
	batch := s.Take()
	if len(batch.Gone) != 1 || !slices.ContainsFunc(batch.Snapshots, func(s *apiv1.Snapshot) bool { return s.GetTick() == 1 }) {
		t.Errorf("the node and the snapshot behind its decision should be kept: %v", batch)
	}
}

func TestChangesAreToldOnceAlsoAcrossARestart(t *testing.T) {
	s := newScene(t, "")
	s.expect(2, config, "config: a config with 2 node types was loaded")
	s.always = `"config_digest": "b", ` + strings.NewReplacer(`"max_workers": 5`, `"idle_timeout": "60s"`, `"price_per_hour": 3`, `"price_per_hour": 2.5`).Replace(config)
	s.expect(2, "", "config: the config changed: max_workers from 5 to unset, idle_timeout from unset to 1m0s, dear price_per_hour from 3 to 2.5")
	trouble := func(cause, wait string) string {
		return fmt.Sprintf(`"paused": true, "warnings": [{"code": "slow", "subject": "spot-1", "message": "for %[2]s"}], "last_decision": {"plan": {"unmet": [
			{"request": "demand/0", "count": 2, "cause": %[1]q, "reason": "in %[2]s", "shape": {"name": "train", "resources": {"GPU": 1}}}]}}`, cause, wait)
	}
	s.expect(2, trouble("LIMIT", "59s"), "operator: an operator paused scaling: no reason given", "warning: slow spot-1: for 59s",
		"waiting: train (1 GPU): 2 unmet as LIMIT: in 59s")
	s.expect(2, trouble("LIMIT", "1m2s"))
	s.Recorder = New(Options{Bookmark: s.Take().Bookmark})
	s.tick += 59
	s.expect(2, trouble("LIMIT", "2m"), "gap: nothing was recorded for 1m, from 2030-03-01 03:00:08 UTC")
	s.expect(2, trouble("UNAVAILABLE", "3m"), "waiting: train (1 GPU): 2 unmet as UNAVAILABLE: in 3m")
	s.expect(2, `"last_decision": {}`, "operator: an operator resumed scaling", "warning: slow spot-1 is over: for 3m", "waiting: train (1 GPU) is no longer unmet")
}

func TestADryRunTellsWhereTheOtherAutoscalerChoseDifferently(t *testing.T) {
	s := newScene(t, config+`, "dry_run": true`)
	const one, two, three = `{"id": "a", "node_type": "dear"}`, `,{"id": "b", "node_type": "dear"}`, `,{"id": "c", "node_type": "spot"}`
	show := func(seconds int, plan, nodes string) []string {
		events := s.show(seconds, `"last_decision": {"plan": {`+plan+`}}, "nodes": [`+nodes+`]`)
		return slices.DeleteFunc(events, func(event string) bool { return !strings.HasPrefix(event, "difference") })
	}
	got := slices.Concat(
		show(60, `"launch": [{"node_type": "spot", "count": 2}]`, ""),
		show(20, `"launch": [{"node_type": "spot", "count": 1}]`, one),
		show(10, "", one+two),
		show(20, `"launch": [{"node_type": "spot", "count": 1}]`, one+two), // here the two agree
		show(10, "", one+two+three),
		show(120, `"terminate": [{"id": "b"}]`, one+two+three),
		show(2, "", one+three),
	)
	if diff := cmp.Diff([]string{
		"difference: the other autoscaler bought 2 dear at 6.00 an hour, where tickscale wanted 2 spot at 2.00 an hour",
		"difference: the other autoscaler kept b (dear) for 2m after tickscale would have ended it, which cost 0.10",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRunsKnowTheirWaitAndUnlistedUsageCountsOnce(t *testing.T) {
	s := newScene(t, config)
	show := func(seconds, waiting int, used float64, ids ...string) {
		var work []string
		for _, id := range ids {
			work = append(work, fmt.Sprintf(`{"id": %q, "name": %q, "resources": {"CPU": 1}}`, strings.TrimSuffix(id, "?"), pick(strings.HasSuffix(id, "?"), "", id)))
		}
		s.show(seconds, fmt.Sprintf(`"demand": [{"resources": {"CPU": 1}, "count": %d}],
			"nodes": [{"id": "n", "node_type": "spot", "used": {"CPU": %v}, "work": [%s]}]`, waiting, used, strings.Join(work, ",")))
	}
	show(10, 1, 0)
	show(10, 2, 0)
	show(2, 1, 1)           // the reporter lists the piece a moment late
	show(8, 1, 1, "first?") // and learns its name later still
	show(30, 0, 4, "first", "second")
	s.show(5, `"stale": true`)
	show(5, 0, 4, "first", "second")
	show(1, 0, 0)
	var got []string
	for _, run := range s.Take().Runs {
		second := func(at *timestamppb.Timestamp) float64 { return at.AsTime().Sub(start).Seconds() }
		got = append(got, fmt.Sprint(run.GetWork().GetName(), run.GetWork().GetResources(), second(run.GetArrivedAt()), second(run.GetStartedAt()), second(run.GetEndedAt())))
	}
	slices.Sort(got)
	if diff := cmp.Diff([]string{"firstmap[CPU:1] 1 23 71", "map[CPU:2] 31 31 71", "secondmap[CPU:1] 11 31 71"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatCannotBeStoredStaysBoundedAndKeepsItsSums(t *testing.T) {
	r := New(Options{LongestStep: time.Minute, BillStep: time.Minute})
	cluster := &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"a": {PricePerHour: new(60.0)}}}
	const minutes = 3000
	for minute := range minutes + 1 {
		r.Observe(&apiv1.Snapshot{Time: timestamppb.New(start.Add(time.Duration(minute) * time.Minute)), Config: cluster, Nodes: []*apiv1.Node{{Id: "n", NodeType: "a"}}})
		r.Return(r.Take())
	}
	batch, total := r.Take(), 0.0
	for _, b := range batch.Bills {
		for _, cost := range b.Costs {
			total += cost
		}
	}
	if len(batch.Bills) > mostBills || len(batch.Snapshots) > mostSnapshots || total < minutes-1e-6 || total > minutes+1e-6 {
		t.Errorf("%d bills of %v in all, and %d snapshots", len(batch.Bills), total, len(batch.Snapshots))
	}
}
