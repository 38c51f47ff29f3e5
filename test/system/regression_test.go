package system

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/simulator"
)

// Each test here is a fault that the product once had, cut down to the steps that show it.
// Those of the planner alone are in its own tests.

func TestRetiringANodeThatTheReportsLackWaitsForTheDeadline(t *testing.T) {
	story(t, nil, func(r *run) {
		r.occupy(1)
		r.viewEmpty.Store(true)
		r.sleep(5 * time.Second)
		r.operator.retireMachine(first)
		r.sleep(drainTimeout - time.Second)
		r.expect(sparesWork, metered, 1, 1)
		r.sleep(5 * time.Second)
		r.expect(obeys, metered, 1, 0) // its replacement
		r.viewEmpty.Store(false)
	})
}

func TestAnEmptyReportDoesNotCutADrainShort(t *testing.T) {
	story(t, nil, func(r *run) {
		r.occupy(1)
		r.operator.retireMachine(first)
		r.awaitState(first, apiv1.Node_STOPPING)
		r.viewEmpty.Store(true)
		r.sleep(10 * time.Second)
		r.viewEmpty.Store(false)
		r.expect(sparesWork, metered, 1, 1)
	})
}

func TestAnEmptyViewEndsNoMachineThatJoinedUnseen(t *testing.T) {
	for name, meanwhile := range map[string]func(*run){
		"its time-out passes":  func(*run) {},
		"it is retired":        func(r *run) { r.operator.retireMachine(first) },
		"the leader changes":   (*run).restartStateManager,
		"its limit is lowered": func(r *run) { r.operator.change(func(s *settings) { s.nodeType(metered).Max = 0 }) },
	} {
		t.Run(name, func(t *testing.T) {
			story(t, nil, func(r *run) {
				r.viewEmpty.Store(true)
				r.occupy(1)
				meanwhile(r)
				r.sleep(2 * joinTimeout)
				r.awaitState(first, apiv1.Node_ALLOCATED)
				r.expect(sparesWork, metered, 1, 1)
				r.viewEmpty.Store(false)
			})
		})
	}
}

func TestAMachineThatCouldNotBeEndedLeavesTheLedgerOnceItIsRemovedByHand(t *testing.T) {
	story(t, nil, func(r *run) {
		r.stuck.Store(first)
		r.occupy(1)
		r.windDown()
		r.awaitState(first, apiv1.Node_TERMINATING)
		r.converge()
		r.sim.Do(func(w *simworld.World, now time.Time) { w.Reclaim(now, first) })
	})
}

func TestAThrottledLaunchIsNotRepeatedOverALoweredLimit(t *testing.T) {
	for name, lower := range map[string]func(*settings){
		"the type's":    func(s *settings) { s.nodeType(metered).Max = 2 },
		"the cluster's": func(s *settings) { s.maxWorkers = 2 },
		"the price cap": func(s *settings) { s.priceCap = 0.25 },
	} {
		t.Run(name, func(t *testing.T) {
			story(t, nil, func(r *run) {
				r.setFate(simworld.Fate{Failure: &apiv1.Failure{Class: apiv1.Failure_THROTTLED}})
				r.occupy(5)
				r.operator.change(lower)
				r.sleep(5 * time.Second)
				r.setFate(simworld.Fate{Boot: bootTime})
				r.sleep(requestTimeout / 2)
				r.expect(keepsLimits, metered, 0, 0)
				r.sleep(requestTimeout / 2)
				r.expect(converges, metered, 2, 2) // the type did not rest
			})
		})
	}
}

func TestAnUnansweredDrainKeepsItsDeadlineAcrossARestart(t *testing.T) {
	story(t, nil, func(r *run) {
		r.occupy(1)
		r.operator.change(func(s *settings) { s.nodeType(metered).Max = 0 })
		r.sleep(configSettles - 3*time.Second)
		r.reportsLost.Store(true) // the framework hears of the drain, and nobody hears of its answer
		r.awaitState(first, apiv1.Node_STOP_REQUESTED)
		r.awaitState(first, apiv1.Node_RUNNING)
		r.crash(r.process("state-manager-1"), "at rest")
		r.reportsLost.Store(false)
	})
}

func TestANewLeaderBuysNothingOnAReportFromBeforeTheLastJoin(t *testing.T) {
	story(t, nil, func(r *run) {
		r.occupy(1)
		r.reportsLost.Store(true)
		r.restartStateManager()
		before := timestamppb.New(r.start.Add(2 * time.Second))
		if err := try(r.operator, r.operator.api.Report, &apiv1.ReportRequest{
			Source: simulator.Source,
			Nodes:  &apiv1.NodesSection{AsOf: before, Version: 1, Nodes: []*apiv1.ReportedNode{{Id: "node-head", NodeType: "head", Head: true}}},
			Demand: &apiv1.DemandSection{AsOf: before, Demand: []*apiv1.Request{request(slotsPerNode, amounts{"slot": 1}, "")}},
		}); err != nil {
			r.fail(keepsScaling, "%v", err)
		}
		r.sleep(10 * time.Second)
		r.expect(launchesOnce, metered, 1, 1)
		r.reportsLost.Store(false)
	})
}

func TestWorkOnAnInterruptedNodeIsBoughtForOnceUnderLaggingDemand(t *testing.T) {
	story(t, nil, func(r *run) {
		r.submit(simworld.Job{Name: "slots", Request: request(slotsPerNode, amounts{"slot": 1}, ""), Duration: simworld.Forever})
		r.sleep(time.Second)
		r.reportsLost.Store(true)
		r.sleep(2 * bootTime)
		waited := timestamppb.New(r.start.Add(2 * time.Second))
		report := &apiv1.ReportRequest{
			Source: simulator.Source,
			Demand: &apiv1.DemandSection{AsOf: waited, Demand: []*apiv1.Request{request(slotsPerNode, amounts{"slot": 1}, "")}},
		}
		r.sim.Do(func(w *simworld.World, now time.Time) {
			r.takeBack(w, now, w.Machine(first), time.Minute)
			report.Nodes = &apiv1.NodesSection{AsOf: timestamppb.New(now), Version: 1, Nodes: w.Nodes()}
		})
		if err := try(r.operator, r.operator.api.Report, report); err != nil {
			r.fail(keepsScaling, "%v", err)
		}
		r.sleep(2 * bootTime)
		r.expect(launchesOnce, metered, 2, 1)
		r.reportsLost.Store(false)
	})
}

func TestANodeProtectedAfterItsDrainBeganKeepsItsWork(t *testing.T) {
	story(t, nil, func(r *run) {
		r.occupy(1)
		r.operator.change(func(s *settings) { s.nodeType(metered).Max = 0 })
		r.sleep(configSettles - 3*time.Second)
		r.reportsLost.Store(true)
		r.awaitState(first, apiv1.Node_STOP_REQUESTED)
		r.awaitState(first, apiv1.Node_RUNNING)
		if err := try(r.operator, r.operator.api.Protect, &apiv1.ProtectRequest{NodeIds: []string{first}}); err != nil {
			r.fail(obeys, "%v", err)
		}
		r.reportsLost.Store(false)
		r.sleep(2 * drainTimeout)
		r.converge()
		r.expect(obeys, metered, 1, 1)
		r.expectWarning("protected_draining")
		r.operator.unprotectAll()
		r.sleep(5 * time.Second)
		r.expect(converges, metered, 0, 0)
	})
}

func TestATypeWhoseMachinesNeverJoinIsTriedOneMachineAtATime(t *testing.T) {
	story(t, func(s *settings) { s.defaultTimeouts = true }, func(r *run) {
		r.setFate(simworld.Fate{NeverJoins: true})
		r.occupy(10)
		r.sleep(15 * time.Minute)
		for _, machines := range []int{10, 10, 1} {
			r.expect(keepsScaling, metered, machines, 0)
			r.sleep(31 * time.Minute)
		}
		r.expect(keepsScaling, metered, 1, 0)
		r.expectWarning("type_on_trial")
		r.setFate(simworld.Fate{Boot: bootTime})
		r.sleep(37 * time.Minute) // the rest of this try, and the 16 minutes that follow a fourth
		r.expect(converges, metered, 10, 10)
	})
}
