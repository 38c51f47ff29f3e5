package core_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Each story returns what came of it. The mutants in test/mutants show that each fails without its rule.
var races = []struct {
	name  string
	story func(*rig) any
	want  any
}{
	{"a task that has started is not also counted as waiting", func(r *rig) any {
		id, n := r.worker(nil)
		r.lag, r.demand = 2*time.Second, []*apiv1.Request{{Resources: amounts{"CPU": 4}}}
		r.pass(5 * time.Second)
		n.Used = amounts{"CPU": 4}
		r.tick()
		equal(r.t, "newest usage", max(r.node(id).GetUsedNow()["CPU"], r.node(id).GetUsed()["CPU"]), 4)
		return r.node(id).GetUsed()["CPU"]
	}, 0.0},
	{"a node that joined after the demand was seen counts as empty", func(r *rig) any {
		r.lag, r.demand = 20*time.Second, []*apiv1.Request{{Resources: amounts{"CPU": 4}}}
		r.pass(time.Minute)
		id, _ := r.worker(amounts{"CPU": 4})
		early := r.node(id).GetUsed()["CPU"]
		r.pass(21 * time.Second)
		equal(r.t, "usage once the demand has caught up", r.node(id).GetUsed()["CPU"], 4)
		return early
	}, 0.0},
	{"a booting machine is room", func(r *rig) any {
		r.allocate(r.queue("cpu", 1)[0])
		return r.room()
	}, 1},
	{"a node that joins before its launch returns is room once", func(r *rig) any {
		id := r.queue("cpu", 1)[0]
		r.claim("l", id)
		r.machines = []*apiv1.Machine{{Id: "m-" + id, NodeType: "cpu"}}
		r.join(id, nil)
		return r.room()
	}, 1},
	{"a limit ends nothing while a launch is unanswered", func(r *rig) any {
		id, _ := r.worker(nil)
		r.claim("l", r.queue("cpu", 1)...)
		r.configure(func(c *apiv1.Config) { c.MaxWorkers = proto.Int64(1) })
		r.commit(endOf(apiv1.Termination_CLUSTER_LIMIT, id))
		return r.node(id).GetState()
	}, policy.Running},
	{"a repeated commit changes nothing, even after a restart", func(r *rig) any {
		tick := r.snap.GetTick()
		r.must(r.commitAt(tick, launchOf("cpu", 1)))
		r.must(r.commitAt(tick, launchOf("cpu", 1)))
		r.restart()
		r.tick()
		r.must(r.commitAt(tick, launchOf("cpu", 1)))
		return r.room()
	}, 1},
	{"a plan that another decision has overtaken is refused", func(r *rig) any {
		first := r.snap.GetTick()
		r.tick()
		second := r.snap.GetTick()
		r.must(r.commitAt(first, launchOf("cpu", 1)))
		return errors.Is(r.commitAt(second, launchOf("cpu", 1)), core.ErrRefused)
	}, true},
	{"one launch over a limit voids the whole commit", func(r *rig) any {
		tick := r.snap.GetTick()
		r.machines = []*apiv1.Machine{{Id: "stray", NodeType: "cpu"}}
		r.list()
		p := launchOf("cpu", 5)
		p.Launch = append(p.Launch, launchOf("big", 5).GetLaunch()...)
		_ = r.commitAt(tick, p) // the count below is the check
		return len(r.in(policy.Queued))
	}, 0},
	{"only one caller wins a launch", func(r *rig) any {
		ids := r.queue("cpu", 2)
		equal(r.t, "first claim", r.claim("a", ids...), "")
		equal(r.t, "the same claim, repeated", r.claim("a", ids...), "")
		r.restart()
		r.tick()
		return r.claim("b", ids...) == ""
	}, false},
	{"a failure, the rest and the end of the queue share a tick", func(r *rig) any {
		r.failLaunch(r.queue("cpu", 3)[0])
		return fmt.Sprint(len(r.in(policy.AllocationFailed)), r.score("cpu"), len(r.in(policy.Queued)))
	}, "1 0 0"},
	{"work that lands on a chosen node keeps it", func(r *rig) any {
		id, n := r.worker(nil)
		r.pass(6 * time.Minute)
		r.commit(endOf(apiv1.Termination_IDLE, id))
		equal(r.t, "state once it is chosen", r.node(id).GetState(), policy.StopRequested)
		n.Used = amounts{"CPU": 1}
		r.answerDrain(id, false)
		r.tick()
		return r.node(id).GetState()
	}, policy.Running},
	{"a new limit leaves busy nodes alone for two minutes", func(r *rig) any {
		id, _ := r.worker(amounts{"CPU": 1})
		r.configure(func(c *apiv1.Config) { delete(c.NodeTypes, "cpu") })
		r.pass(110 * time.Second)
		r.commit(endOf(apiv1.Termination_OUTDATED, id))
		early := r.node(id).GetState()
		r.pass(10 * time.Second)
		r.commit(endOf(apiv1.Termination_OUTDATED, id))
		equal(r.t, "a forced drain after two minutes", r.node(id).GetInstance().GetDrain().GetForce(), true)
		return early
	}, policy.Running},
	{"a type is planned at the size that its node has", func(r *rig) any {
		id := r.queue("cpu", 1)[0]
		r.allocate(id)
		r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "m-" + id, Total: amounts{"CPU": 3}})
		r.tick()
		got := fmt.Sprint(r.snap.GetTypeStates()["cpu"].GetObservedResources(), r.warning("type_smaller") != "")
		r.worker(nil)
		equal(r.t, "types held small after a full node joined", len(r.snap.GetTypeStates()["cpu"].GetObservedResources()), 0)
		return got
	}, "map[CPU:3] true"},
}

func TestRaces(t *testing.T) {
	for _, race := range races {
		t.Run(race.name, func(t *testing.T) { equal(t, "outcome", race.story(newRig(t, core.Options{})), race.want) })
	}
}
