package core_test

import (
	"maps"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestOnlyANodeThatDiesUnaskedLowersItsTypesScore(t *testing.T) {
	r := newRig(t, core.Options{})
	id, drained := r.worker(nil)
	_, lost := r.worker(nil)
	r.commit(endOf(apiv1.Termination_IDLE, id))
	drained.Status = apiv1.ReportedNode_DEAD
	r.tick()
	equal(t, "score after a drain", r.score("cpu"), 1)
	lost.Status = apiv1.ReportedNode_DEAD
	r.tick()
	equal(t, "score after a loss", r.score("cpu"), 0.05)
	equal(t, "launches that may still land", len(r.queue("cpu", 1)), 1)
}

func TestAnInterruptedNodeAsksForRoomForItsWorkUntilItDies(t *testing.T) {
	r := newRig(t, core.Options{})
	r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].Resources["GPU"] = 2 })
	r.demand = []*apiv1.Request{{Id: "reported"}}
	id, node := r.worker(amounts{"CPU": 3, "GPU": 1.2, "node:10.0.0.1": 0.001})
	retired, asked := r.worker(amounts{"CPU": 1})
	r.must(r.try(core.Retire{RetireRequest: &apiv1.RetireRequest{NodeIds: []string{retired}}}))
	r.tick()
	node.Status, asked.Status = apiv1.ReportedNode_DRAINING, apiv1.ReportedNode_DRAINING
	r.tick()
	equal(t, "requests", len(r.snap.GetDemand()), 2)
	if got := r.snap.GetDemand()[1]; got.GetId() != "replacement for "+id || !maps.Equal(got.GetResources(), amounts{"CPU": 3, "GPU": 2}) {
		t.Errorf("the replacement is %v", got)
	}
	node.Status = apiv1.ReportedNode_DEAD
	r.tick()
	equal(t, "requests after its death", len(r.snap.GetDemand()), 1)
}

func TestANodeThatJoinedJustBeforeARestartIsRoomForTwoMinutes(t *testing.T) {
	r := newRig(t, core.Options{})
	r.worker(amounts{"CPU": 1})
	r.nodes = r.nodes[:1]
	r.restart()
	r.pass(115 * time.Second)
	equal(t, "room", r.room(), 1)
	r.pass(10 * time.Second)
	equal(t, "room later", r.room(), 0)
}

func TestAKeylessProvidersMachineIsGoneAsSoonAsAListLacksIt(t *testing.T) {
	for keyless, want := range map[bool]policy.State{false: policy.Allocated, true: policy.Terminated} {
		r := newRig(t, core.Options{})
		id := r.queue("cpu", 1)[0]
		r.allocate(id)
		r.tick()
		r.keyless, r.machines = keyless, nil
		r.tick()
		r.want(id, want)
	}
}

func TestAnInterruptedNodeAsksForNothingOnceNewerDemandMayHoldItsWork(t *testing.T) {
	r := newRig(t, core.Options{})
	_, node := r.worker(amounts{"CPU": 3})
	node.Status = apiv1.ReportedNode_DRAINING
	r.tick()
	r.now = r.now.Add(time.Second)
	r.send(&apiv1.ReportRequest{Demand: &apiv1.DemandSection{Demand: []*apiv1.Request{{Resources: amounts{"CPU": 3}}}}})
	r.cut()
	equal(t, "requests", len(r.snap.GetDemand()), 1)
}
