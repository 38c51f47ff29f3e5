package core_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestAnIdleNodeGoesStepByStep(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(nil)
	r.commit(endOf(apiv1.Termination_IDLE, id))
	r.want(id, policy.StopRequested)
	equal(t, "forced", r.node(id).GetInstance().GetDrain().GetForce(), false)
	r.answerDrain(id, true)
	r.pass(time.Minute)
	r.want(id, policy.Stopping) // acceptance is not death
	n.Status = apiv1.ReportedNode_DEAD
	r.tick()
	r.want(id, policy.Terminating)
	r.terminateSent(id)
	r.tick()
	r.want(id, policy.Terminating)
	r.machines = nil
	r.tick()
	r.want(id, policy.Terminated)
	totals := r.snap.GetTotals().GetTypes()["cpu"]
	equal(t, "totals", fmt.Sprint(totals.GetLaunches(), totals.GetFailures(), totals.GetTerminations()), "1 map[] map[IDLE:1]")
	r.pass(6 * time.Minute)
	equal(t, "nodes, and stored instances", fmt.Sprint(len(r.snap.GetNodes()), len(r.stored.GetInstances())), "1 0")
}

func TestSilenceRestartsTheIdleClockAndALateDrainIsNoFailure(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(nil)
	r.pass(6 * time.Minute)
	r.commit(endOf(apiv1.Termination_IDLE, id))
	r.pass(30 * time.Second)
	r.want(id, policy.Running)
	equal(t, "idle since", r.node(id).GetIdleSince().AsTime(), r.now)
	n.Status = apiv1.ReportedNode_DEAD
	r.tick()
	equal(t, "cause", r.node(id).GetInstance().GetEndCause(), apiv1.Termination_IDLE)
}

func TestABusyNodeIsEndedOnlyAtItsDeadline(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(amounts{"CPU": 1})
	r.must(r.try(core.Retire{RetireRequest: &apiv1.RetireRequest{NodeIds: []string{n.GetId()}}}))
	r.tick()
	n.Status = apiv1.ReportedNode_DRAINING
	r.pass(59 * time.Minute)
	r.restart()
	r.tick()
	r.want(id, policy.Stopping)
	r.pass(75 * time.Second)
	r.want(id, policy.Terminating)
}

func TestAMissingNodeIsNoRoomAndEndsAfterTwoMinutes(t *testing.T) {
	r := newRig(t, core.Options{})
	id, _ := r.worker(amounts{"CPU": 1})
	r.nodes = r.nodes[:1]
	r.pass(115 * time.Second)
	r.want(id, policy.Running)
	equal(t, "room", r.room(), 0)
	r.pass(10 * time.Second)
	r.want(id, policy.Terminating)
	r.join(id, amounts{"CPU": 1})
	r.want(id, policy.Running) // it came back before the provider was called
}

func TestAStalePartialOrEmptyViewEndsNothing(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"stale": func(r *rig) { r.nodes = r.nodes[:1]; r.tick(); r.silent = true },
		"empty": func(r *rig) { r.nodes = nil },
		"paused": func(r *rig) {
			r.nodes = r.nodes[:1]
			r.must(r.try(core.Pause{PauseRequest: &apiv1.PauseRequest{}}))
			r.cut()
			r.restart()
		},
		"no machines": func(r *rig) { r.machines = nil },
		"its source is silent": func(r *rig) {
			r.send(&apiv1.ReportRequest{Source: "other", Nodes: &apiv1.NodesSection{Nodes: r.nodes[1:]}})
			r.nodes = r.nodes[:1]
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, core.Options{})
			id, _ := r.worker(amounts{"CPU": 1})
			spoil(r)
			r.pass(time.Hour)
			r.want(id, policy.Running)
		})
	}
}

func TestARestartedNodeOutranksItsDeadSelf(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(nil)
	n.Status = apiv1.ReportedNode_DEAD
	r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "again", MachineId: n.GetMachineId()})
	r.tick()
	r.want(id, policy.Running)
	equal(t, "node", r.node(id).GetFrameworkId(), "again")
}

func TestAProtectedNodeOutlivesPlansRestartsAndDeath(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(nil)
	r.must(r.try(core.Protect{ProtectRequest: &apiv1.ProtectRequest{NodeIds: []string{id}}}))
	r.cut()
	r.restart()
	r.tick()
	r.commit(endOf(apiv1.Termination_IDLE, id))
	r.want(id, policy.Running)
	equal(t, "retire refused", errors.Is(r.try(core.Retire{RetireRequest: &apiv1.RetireRequest{NodeIds: []string{id}}}), core.ErrPrecondition), true)
	n.Status = apiv1.ReportedNode_DEAD
	r.pass(time.Minute)
	r.want(id, policy.Stopped)
	r.must(r.try(core.Protect{ProtectRequest: &apiv1.ProtectRequest{NodeIds: []string{id}, Unprotect: true}}))
	r.tick()
	r.want(id, policy.Terminating)
}

func TestAGroupKeepsItsMachinesWhileOneHostWorks(t *testing.T) {
	r := newRig(t, core.Options{})
	r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].GroupSize = proto.Int64(2) })
	ids := r.queue("cpu", 2)
	r.allocate(ids[0])
	r.allocate(ids[1])
	lost, working := r.join(ids[0], nil), r.join(ids[1], amounts{"CPU": 1})
	r.commit(endOf(apiv1.Termination_IDLE, ids[0]))
	r.want(ids[0], policy.Running)
	lost.Status = apiv1.ReportedNode_DEAD
	r.pass(10 * time.Minute)
	r.want(ids[0], policy.Stopped)
	r.want(ids[1], policy.Running)
	working.Used = nil
	r.tick()
	r.want(ids[1], policy.StopRequested)
	working.Status = apiv1.ReportedNode_DEAD
	r.tick()
	equal(t, "terminating", len(r.in(policy.Terminating)), 2)
}

func TestTwoReportersThatDifferOnAnIdleTimeDoNotKeepANode(t *testing.T) {
	for name, c := range map[string]struct {
		offsets []time.Duration
		want    policy.State
	}{
		"they take turns":    {[]time.Duration{time.Second, 0, time.Second}, policy.StopRequested},
		"short work goes on": {[]time.Duration{time.Second, 2 * time.Second, 3 * time.Second}, policy.Running},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, core.Options{})
			id, n := r.worker(nil)
			since := r.now
			n.IdleSince = timestamppb.New(since)
			r.pass(10 * time.Minute)
			planned := r.snap.GetTick()
			for _, offset := range c.offsets {
				n.IdleSince = timestamppb.New(since.Add(offset))
				r.tick()
			}
			r.must(r.commitAt(planned, endOf(apiv1.Termination_IDLE, id)))
			r.want(id, c.want)
		})
	}
}
