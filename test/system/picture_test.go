package system

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// In these stories the config, or the planner's own packing, is a wrong picture of what will happen.

func pictureStory(t *testing.T, types []nodeType, fates map[string]simworld.Fate, play func(*run)) {
	t.Parallel()
	s := script{settings: settings{maxWorkers: 60, types: types}, truths: map[string]truth{}}
	for name, fate := range fates {
		s.truths[name] = truth{fate: fate}
	}
	runUnder(t, s, play)
}

func tasks(count int, needs amounts, zone string) simworld.Job {
	return simworld.Job{Name: "tasks", Request: request(count, needs, zone), Duration: 20 * time.Second}
}

func gangOf(bundles ...*apiv1.Request) simworld.Job {
	return simworld.Job{Name: "gang", Gang: &apiv1.Gang{Strategy: apiv1.Gang_PACK, Bundles: bundles}, Duration: simworld.Forever}
}

var (
	fourCPUs  = amounts{"CPU": 4}
	withGPU   = amounts{"CPU": 8, "GPU": 1}
	spotAndOD = []nodeType{
		{Name: "spot", Resources: fourCPUs, Price: 1, Max: 30},
		{Name: "steady", Resources: fourCPUs, Price: 1.05, Max: 30},
	}
)

func TestATypeWhoseNodesDieYoungGivesWayToAnother(t *testing.T) {
	pictureStory(t, spotAndOD, map[string]simworld.Fate{"spot": {Lifetime: 3 * time.Second}}, func(r *run) {
		r.submit(tasks(10, fourCPUs, ""))
		r.awaitFinished(10, 2*time.Minute)
		r.expectLaunched("spot", 10, 20)
		r.expectLaunched("steady", 10, 10)
		r.expectAmongWarnings("type_short_lived")
		if misses := r.snapshot().GetTotals().GetTypes()["spot"].GetMisses(); misses < 10 {
			r.fail(wastesLittle, "%d misses are counted", misses)
		}
	})
}

func TestANegatedNodeGroupBuysTheOtherType(t *testing.T) {
	pictureStory(t, spotAndOD, nil, func(r *run) {
		job := tasks(1, fourCPUs, "")
		job.Request.Selector = map[string]string{"ray.io/node-group": "!spot"}
		r.submit(job)
		r.awaitFinished(1, time.Minute)
		r.expectLaunched("spot", 0, 0)
		r.expectLaunched("steady", 1, 1)
	})
}

func TestAWrongLabelCostsOneMachineAndIsNamed(t *testing.T) {
	types := []nodeType{{Name: "gpu", Resources: withGPU, Labels: map[string]string{"zone": "a"}, Price: 3, Max: 30}}
	pictureStory(t, types, map[string]simworld.Fate{"gpu": {Labels: map[string]string{"zone": "b"}}}, func(r *run) {
		r.submit(tasks(1, withGPU, "a"))
		r.sleep(3 * time.Minute)
		r.expectLaunched("gpu", 1, 1)
		if warnings := fmt.Sprint(r.snapshot().GetWarnings()); !strings.Contains(warnings, "zone=b") {
			r.fail(wastesLittle, "no warning names the label: %s", warnings)
		}
		r.sleep(time.Hour)
		r.expectLaunched("gpu", 3, 3)
	})
}

func TestMemoryThatNoTypeListsIsLearntFromOneMachine(t *testing.T) {
	const gib = 1 << 30
	pictureStory(t, spotAndOD[:1], map[string]simworld.Fate{"spot": {Resources: amounts{"CPU": 4, "memory": 8 * gib}}}, func(r *run) {
		job := tasks(6, amounts{"CPU": 1, "memory": 4 * gib}, "")
		job.Duration = time.Minute
		r.submit(job)
		r.sleep(3 * bootTime)
		r.expect(wastesLittle, "spot", 3, 3)
		r.sleep(5 * time.Minute)
		r.expect(wastesLittle, "spot", 0, 0)
		r.restartStateManager()
		r.submit(job)
		r.sleep(bootTime + time.Second)
		r.expect(wastesLittle, "spot", 3, 3)
	})
}

func TestATypeWhoseBatchLackedItsGPUIsTriedAgain(t *testing.T) {
	types := []nodeType{{Name: "gpu", Resources: withGPU, Price: 3, Max: 30}}
	pictureStory(t, types, map[string]simworld.Fate{"gpu": {Resources: amounts{"CPU": 8}}}, func(r *run) {
		r.submit(tasks(2, withGPU, ""))
		r.sleep(2 * bootTime)
		r.setFate(simworld.Fate{Boot: bootTime})
		r.restartStateManager()
		r.expectLaunched("gpu", 2, 2)
		r.awaitFinished(2, 4*time.Minute)
	})
}

func TestEachRequestForASliceGetsOne(t *testing.T) {
	const head = "TPU-v4-16-head"
	types := []nodeType{{Name: "slice", Resources: amounts{"TPU": 4, head: 1}, Price: 4, Max: 20, GroupSize: 2}}
	pictureStory(t, types, map[string]simworld.Fate{"slice": {FirstOnly: []string{head}}}, func(r *run) {
		job := simworld.Job{Name: "slices", Request: request(2, amounts{head: 1}, ""), Duration: simworld.Forever}
		r.submit(job)
		r.sleep(2 * bootTime)
		r.expect(wastesLittle, "slice", 4, 2)
		r.submit(job)
		r.sleep(5 * time.Minute)
		r.expect(wastesLittle, "slice", 8, 4)
		r.expectLaunched("slice", 8, 8)
	})
}

func TestAGangGetsTheNodesThatAGreedyFrameworkNeeds(t *testing.T) {
	pictureStory(t, []nodeType{{Name: "seven", Resources: amounts{"CPU": 7}, Price: 1, Max: 10}}, nil, func(r *run) {
		r.submit(gangOf(request(2, amounts{"CPU": 3}, ""), request(4, amounts{"CPU": 2}, "")))
		r.sleep(2 * bootTime)
		r.expect(wastesLittle, "seven", 3, 3)
	})
}

func TestAGangOfCPUsLeavesTheGPUNodeToTheGPUWork(t *testing.T) {
	types := []nodeType{
		{Name: "cpu", Resources: fourCPUs, Price: 0.2, Max: 10},
		{Name: "gpu", Resources: withGPU, Price: 3, Max: 10},
	}
	pictureStory(t, types, nil, func(r *run) {
		r.submit(gangOf(request(1, fourCPUs, "")))
		r.submit(simworld.Job{Name: "actor", Request: request(1, amounts{"CPU": 6, "GPU": 1}, ""), Duration: simworld.Forever})
		r.sleep(time.Minute)
		r.expect(wastesLittle, "cpu", 1, 1)
		r.expect(wastesLittle, "gpu", 1, 1)
		r.expectLaunched("gpu", 1, 1)
	})
}

func TestAMinimumWorkerThatNeverJoinsIsReplacedWithinAMinute(t *testing.T) {
	pictureStory(t, spotAndOD[:1], nil, func(r *run) {
		launches := 0
		r.sim.Do(func(*simworld.World, time.Time) {
			r.fate = func(string) simworld.Fate {
				launches++
				return simworld.Fate{Boot: bootTime, NeverJoins: launches == 2}
			}
		})
		r.operator.change(func(s *settings) {
			s.types = []nodeType{{Name: "spot", Resources: fourCPUs, Price: 1, Min: 3, Max: 30}}
		})
		r.sleep(joinTimeout + time.Minute + 10*time.Second)
		r.expectLaunched("spot", 4, 4)
	})
}

func TestAQuotaOnEverySpotTypeIsPassedWithinAMinute(t *testing.T) {
	var types []nodeType
	fates := map[string]simworld.Fate{}
	for i := range 174 {
		cpus := float64(int(4) << (i % 4))
		price := cpus * (0.04 + 0.0001*float64(i))
		name := fmt.Sprintf("%c%d-%v", 'a'+i%23, i, cpus)
		// Nothing but the price tells the markets apart.
		types = append(types,
			nodeType{Name: name + "x", Resources: amounts{"CPU": cpus}, Price: 0.35 * price, Max: 10},
			nodeType{Name: name + "y", Resources: amounts{"CPU": cpus}, Price: price, Max: 10})
		fates[name+"x"] = simworld.Fate{Failure: &apiv1.Failure{Class: apiv1.Failure_QUOTA, Message: "over the spot quota"}}
	}
	pictureStory(t, types, fates, func(r *run) {
		r.submit(tasks(1, fourCPUs, ""))
		r.awaitFinished(1, time.Minute)
		r.sim.Do(func(*simworld.World, time.Time) {
			if calls := r.judge.waste.refused; calls > 12 {
				r.fail(wastesLittle, "%d calls were refused", calls)
			}
		})
	})
}

func TestWorkThatDoesNotStartIsTriedOnAnotherType(t *testing.T) {
	pictureStory(t, spotAndOD, map[string]simworld.Fate{"spot": {TakesNoWork: true}}, func(r *run) {
		r.submit(tasks(4, fourCPUs, ""))
		r.sleep(90 * time.Second)
		r.expectAmongWarnings("work_not_starting")
		r.awaitFinished(4, 3*time.Minute)
		r.expectLaunched("spot", 4, 5)
	})
}

func TestWorkThatLosesItsNodeDoesNotGoBackToATypeThatItMissedOn(t *testing.T) {
	types := append([]nodeType{{Name: "deaf", Resources: fourCPUs, Price: 0.9, Max: 30}}, spotAndOD...)
	pictureStory(t, types, map[string]simworld.Fate{"deaf": {TakesNoWork: true}, "spot": {Lifetime: 50 * time.Second}}, func(r *run) {
		job := tasks(10, fourCPUs, "")
		job.Duration = 3 * time.Minute
		r.submit(job)
		r.awaitFinished(10, 15*time.Minute)
		r.expectLaunched("deaf", 10, 11)
	})
}

func TestResumeEndsTheLongWaitOfAMendedType(t *testing.T) {
	pictureStory(t, spotAndOD[:1], map[string]simworld.Fate{"spot": {Lifetime: 3 * time.Second}}, func(r *run) {
		r.submit(tasks(1, fourCPUs, ""))
		r.sleep(30 * time.Minute)
		r.expectLaunched("spot", 5, 5)
		r.setFate(simworld.Fate{Boot: bootTime})
		r.operator.resume()
		r.awaitFinished(1, 2*time.Minute)
	})
}
