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

func TestLateCommitsAreRefused(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){
		"the config changed": func(r *rig) { r.configure(func(c *apiv1.Config) { c.MaxWorkers = proto.Int64(9) }) },
		"31 seconds passed":  func(r *rig) { r.pass(31 * time.Second) },
		"the leader changed": func(r *rig) { r.restart(); r.tick() },
		"a pause began":      func(r *rig) { r.must(r.try(core.Pause{PauseRequest: &apiv1.PauseRequest{}})) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, core.Options{})
			tick := r.snap.GetTick()
			meanwhile(r)
			equal(t, "refused", errors.Is(r.commitAt(tick, launchOf("cpu", 1)), core.ErrRefused), true)
			equal(t, "workers", r.room(), 0)
		})
	}
}

func TestOtherChangesDoNotVoidACommit(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(nil)
	tick := r.snap.GetTick()
	n.Used = amounts{"CPU": 1}
	r.tick()
	n.Used = nil
	r.pass(10 * time.Second)
	p := launchOf("big", 1)
	p.Terminate = endOf(apiv1.Termination_IDLE, id).GetTerminate()
	r.must(r.commitAt(tick, p))
	equal(t, "launches", len(r.in(policy.Queued)), 1)
	r.want(id, policy.Running) // it has worked since the plan found it idle
}

func TestARepeatedPlanCausesNoTick(t *testing.T) {
	r := newRig(t, core.Options{})
	p := &apiv1.Plan{Unmet: []*apiv1.Unmet{{Request: "demand/0", Cause: apiv1.Unmet_INFEASIBLE}}}
	for _, want := range []bool{true, false} {
		err := r.try(core.Commit{Tick: r.snap.GetTick(), Plan: p})
		r.must(err)
		equal(t, "news", r.ready.News, want)
		r.cut()
	}
}

func TestThePriceCapCountsMachinesOnTheirWayOut(t *testing.T) {
	r := newRig(t, core.Options{})
	r.configure(func(c *apiv1.Config) { c.MaxPricePerHour = proto.Float64(3) })
	id, n := r.worker(nil)
	n.Status = apiv1.ReportedNode_DEAD
	r.tick()
	r.want(id, policy.Terminating)
	equal(t, "refused", errors.Is(r.commitAt(r.snap.GetTick(), launchOf("big", 1)), core.ErrRefused), true)
	r.terminateSent(id)
	r.machines = nil
	r.tick()
	equal(t, "launches", len(r.queue("big", 1)), 1)
}

func TestALowerLimitStopsQueuedLaunchesAtOnce(t *testing.T) {
	r := newRig(t, core.Options{})
	ids := r.queue("cpu", 3)
	r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].MaxWorkers = proto.Int64(1) })
	equal(t, "still queued", fmt.Sprint(r.in(policy.Queued)), fmt.Sprint(ids[:1]))
}

func TestTheDisruptionBudgetHoldsAcrossCommitsAndRetirements(t *testing.T) {
	r := newRig(t, core.Options{})
	a, node := r.worker(amounts{"CPU": 1})
	b, _ := r.worker(amounts{"CPU": 1})
	r.configure(func(c *apiv1.Config) { c.MaxWorkers, c.MaxBusyDraining = proto.Int64(0), proto.Int64(1) })
	r.pass(2 * time.Minute)
	r.commit(endOf(apiv1.Termination_CLUSTER_LIMIT, a, b))
	r.must(r.try(core.Retire{RetireRequest: &apiv1.RetireRequest{NodeIds: []string{"m-" + b}}}))
	r.tick()
	r.want(a, policy.StopRequested)
	r.want(b, policy.Running)
	node.Status = apiv1.ReportedNode_DEAD
	r.tick()
	r.want(b, policy.StopRequested)
}

func TestADryRunShowsDecisionsAndAppliesNone(t *testing.T) {
	r := newRig(t, core.Options{DryRun: true})
	r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "theirs", NodeType: "cpu"})
	r.tick()
	equal(t, "unmanaged", r.node("theirs").GetUnmanaged(), false)
	r.commit(launchOf("cpu", 2))
	r.commit(launchOf("cpu", 2))
	equal(t, "shown", r.snap.GetLastDecision().GetPlan().GetLaunch()[0].GetCount(), 2)
	equal(t, "recent decisions", len(r.snap.GetRecentDecisions()), 1)
	equal(t, "workers", r.room(), 1)
}

func TestALaunchIsTimedFromDemandOnlyIfItServesSome(t *testing.T) {
	for unmet, want := range map[int64]time.Duration{1: time.Hour, 2: 0} {
		r := newRig(t, core.Options{})
		r.demand = []*apiv1.Request{{Count: proto.Int64(2)}}
		r.tick()
		r.pass(time.Hour)
		p := launchOf("cpu", 1)
		p.Unmet = []*apiv1.Unmet{{Request: "demand/0", Count: &unmet}}
		r.commit(p)
		equal(t, "wait", r.now.Sub(r.node(r.in(policy.Queued)[0]).GetInstance().GetDemandedAt().AsTime()), want)
	}
}
