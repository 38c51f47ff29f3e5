package system

import (
	"slices"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// These stories check exact outcomes, where the random runs can only check bounds.

func TestBadThingsAreReportedAndTheRestKeepsScaling(t *testing.T) {
	story(t, func(s *settings) { s.types = append(s.types, brokenType()) }, func(r *run) {
		r.brokenAs = apiv1.Failure_CONFIGURATION
		r.sim.Do(func(*simworld.World, time.Time) { r.fate = r.cloudFate(newDice(0, "fate")) })
		r.stuck.Store(first)
		r.occupy(1)
		r.windDown()
		r.submit(simworld.Job{Name: "impossible", Request: request(100_000_000, amounts{"GPU": 64}, ""), Duration: simworld.Forever})
		r.submit(simworld.Job{Name: "cpu", Request: request(2, amounts{"CPU": 4}, ""), Duration: simworld.Forever})
		r.sleep(4 * time.Minute)
		r.expect(keepsScaling, "small", 2, 2)
		r.expect(keepsScaling, metered, 1, 0)
		s := r.snapshot()
		for _, code := range []string{"launch_misconfigured", "termination_stuck"} {
			if !slices.ContainsFunc(s.GetWarnings(), func(w *apiv1.Warning) bool { return w.GetCode() == code }) {
				r.fail(keepsScaling, "no warning is %s: %v", code, s.GetWarnings())
			}
		}
		if unmet := s.GetLastDecision().GetPlan().GetUnmet(); len(unmet) != 1 || unmet[0].GetCause() != apiv1.Unmet_INFEASIBLE {
			r.fail(keepsScaling, "unmet is %v", unmet)
		}
	})
}

func TestAScheduleRaisesTheMinimumAndTheCapForItsPeriod(t *testing.T) {
	story(t, func(s *settings) {
		s.priceCap, s.period = 0.25, &period{startMinute: 1, minutes: 2, minSmall: 3, priceCap: 10}
	}, func(r *run) {
		r.occupy(4)
		r.expect(obeys, metered, 2, 2)
		r.expect(obeys, "small", 0, 0)
		r.sleep(time.Minute)
		r.expect(obeys, metered, 4, 4)
		r.expect(obeys, "small", 3, 0)
		r.sleep(2 * time.Minute)
		r.expect(sparesWork, metered, 4, 4) // a cap ends nothing
		r.expect(obeys, "small", 0, 0)
	})
}

func TestHeadroomStartsABurstAtOnceAndIsMadeAgain(t *testing.T) {
	story(t, func(s *settings) { s.headroom = 2 }, func(r *run) {
		r.sleep(time.Minute)
		r.submit(simworld.Job{Name: "cpu", Request: request(2, amounts{"CPU": headroomCPUs}, ""), Duration: simworld.Forever})
		r.expect(obeys, "small", 1, 1)
		r.sleep(time.Minute)
		r.expect(obeys, "small", 2, 1)
	})
}

func TestPriorityComesBeforePrice(t *testing.T) {
	story(t, nil, func(r *run) {
		r.submit(simworld.Job{Name: "licensed", Request: request(3, amounts{"licence": 1}, ""), Duration: simworld.Forever})
		r.sleep(2 * bootTime)
		r.expect(obeys, reserved, 2, 2)
		r.expect(obeys, plain, 1, 1)
	})
}

func TestDriftReplacesBusyNodesWithinTheBudgetAndSparesAProtectedOne(t *testing.T) {
	story(t, func(s *settings) { s.drift, s.budget = "within_budget", 2 }, func(r *run) {
		r.occupy(6)
		if err := try(r.operator, r.operator.api.Protect, &apiv1.ProtectRequest{NodeIds: []string{first}}); err != nil {
			r.fail(obeys, "%v", err)
		}
		r.operator.change(func(s *settings) { s.nodeType(metered).NodeConfig = map[string]int{"image": 2} })
		r.sleep(configSettles + 3*(drainTimeout+2*bootTime))
		r.expect(obeys, metered, 6, 6)
		r.sim.Do(func(w *simworld.World, _ time.Time) {
			if kept := w.Machines()[0]; kept.ID != first || w.Machines()[1].LaunchDigest == kept.LaunchDigest {
				r.fail(obeys, "only %s should be left of the first machines", first)
			}
		})
	})
}

func TestAGroupThatLosesAHostIsReplacedWhole(t *testing.T) {
	story(t, nil, func(r *run) {
		gang := &apiv1.Gang{Strategy: apiv1.Gang_STRICT_SPREAD, Bundles: []*apiv1.Request{request(groupSize, amounts{"TPU": 4}, "")}}
		r.submit(simworld.Job{Name: "gang", Gang: gang, Duration: simworld.Forever})
		r.sleep(2 * bootTime)
		r.sim.Do(func(w *simworld.World, now time.Time) { w.Reclaim(now, first) })
		r.sleep(2 * time.Minute)
		r.expect(obeys, "slice", groupSize, groupSize)
		r.sim.Do(func(w *simworld.World, _ time.Time) {
			if w.Machine(second) != nil {
				r.fail(obeys, "%s outlived its group", second)
			}
		})
	})
}

func TestAPauseOutlivesARestartAndHoldsBothWays(t *testing.T) {
	story(t, nil, func(r *run) {
		r.occupy(2)
		if err := try(r.operator, r.operator.api.Pause, &apiv1.PauseRequest{}); err != nil {
			r.fail(obeys, "%v", err)
		}
		r.windDown()
		r.submit(simworld.Job{Name: "cpu", Request: request(1, amounts{"CPU": 4}, ""), Duration: simworld.Forever})
		r.restartStateManager()
		r.sleep(5 * time.Minute)
		r.expect(obeys, metered, 2, 0)
		r.expect(obeys, "small", 0, 0)
		r.operator.resume()
	})
}

func TestAReplacementIsReadyBeforeAnInterruptedNodeDies(t *testing.T) {
	story(t, nil, func(r *run) {
		r.occupy(1)
		r.sim.Do(func(w *simworld.World, now time.Time) { r.takeBack(w, now, w.Machine(first), 2*time.Minute) })
		r.sleep(2*time.Minute - time.Second)
		r.expect(converges, metered, 2, 1)
		r.sleep(2 * time.Second)
		r.expect(converges, metered, 1, 1)
	})
}
