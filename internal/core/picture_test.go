package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestALessonOutlivesItsNodeAndARestartButNotNewLaunchSettings(t *testing.T) {
	r := newRig(t, core.Options{})
	state := func() *apiv1.TypeState { return r.snap.GetTypeStates()["cpu"] }
	comesAndGoes := func(total amounts) {
		n := &apiv1.ReportedNode{Id: "m-" + r.booting(), Total: total}
		r.nodes = append(r.nodes, n)
		r.pass(3 * time.Minute)
		n.Status = apiv1.ReportedNode_DEAD
		r.pass(15 * time.Minute)
	}
	comesAndGoes(amounts{"CPU": 3, "memory": 100, "node:10.0.0.7": 1})
	r.restart()
	equal(t, "less", fmt.Sprint(state().GetObservedResources()), "map[CPU:3]")
	equal(t, "more", fmt.Sprint(state().GetLesson().GetExtraResources()), "map[memory:100]")
	equal(t, "the retry is due", state().GetLesson().GetRetryAt().AsTime().Before(r.now), true)

	comesAndGoes(amounts{"CPU": 4, "memory": 120})
	equal(t, "less after a full node", len(state().GetObservedResources()), 0)
	equal(t, "more that can be counted on", fmt.Sprint(state().GetLesson().GetExtraResources()), "map[memory:100]")

	r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].LaunchDigest = "v2" })
	equal(t, "lesson", state().GetLesson(), nil)
}

func TestARefusalRestsTheTypesThatTheProviderSaysShareIt(t *testing.T) {
	r := newRig(t, core.Options{})
	big, cpu := r.queue("big", 1)[0], r.queue("cpu", 1)[0]
	r.claim("l", cpu)
	result := refusal(apiv1.Failure_QUOTA)
	result.GetFailure().SharedWith = []string{"big", "no such type"}
	r.answer("l", 1, result)
	equal(t, "scores", fmt.Sprint(r.score("cpu"), r.score("big")), "0 0")
	r.want(big, policy.Terminated)
	equal(t, "types that rest", len(r.snap.GetTypeStates()), 2)
}

func TestRefusalsBetweenWastedTriesDoNotHideThem(t *testing.T) {
	r := newRig(t, core.Options{})
	for range 4 {
		r.pass(r.restLeft("cpu"))
		r.failLaunch(r.queue("cpu", 1)[0])
		r.pass(r.restLeft("cpu"))
		_, n := r.worker(nil)
		n.Status = apiv1.ReportedNode_DEAD
		r.tick()
		r.restart()
	}
	equal(t, "rest", r.restLeft("cpu"), 16*time.Minute)
}

func TestTheTimeShownForARestIsThatOfTheNextTry(t *testing.T) {
	r := newRig(t, core.Options{})
	for range 4 {
		r.pass(r.restLeft("cpu"))
		r.failLaunch(r.queue("cpu", 1)[0])
	}
	failedAt := r.now
	r.commit(&apiv1.Plan{Unmet: []*apiv1.Unmet{{Request: "demand/0", Cause: apiv1.Unmet_UNAVAILABLE, RestingTypes: []string{"cpu"}}}})
	r.pass(5 * time.Second)
	equal(t, "next try", policy.NextTry(r.snap.GetTypeStates()["cpu"]).AsTime().Sub(failedAt), time.Minute)
}

func TestAMachineIDThatComesBackBelongsToItsNewLaunch(t *testing.T) {
	for _, by := range []string{"answer", "list"} {
		t.Run(by, func(t *testing.T) {
			r := newRig(t, core.Options{})
			old, n := r.worker(nil)
			r.pass(5 * time.Minute)
			n.Status = apiv1.ReportedNode_DEAD
			r.tick()
			r.terminateSent(old)
			r.machines = nil
			r.pass(10 * time.Second)
			r.want(old, policy.Terminated)

			id := r.queue("cpu", 1)[0]
			r.claim("again", id)
			m := &apiv1.Machine{Id: "m-" + old, NodeType: "cpu", Key: "again-0"}
			r.machines = []*apiv1.Machine{m}
			if by == "answer" {
				r.answer("again", 1, &apiv1.LaunchResult{Outcome: &apiv1.LaunchResult_Machine{Machine: m}})
			}
			r.pass(time.Minute)
			r.want(id, policy.Allocated)
			r.restart()
			r.pass(time.Minute)
			r.want(id, policy.Allocated)
			r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "second life", MachineId: m.GetId()})
			r.pass(time.Minute)
			r.want(id, policy.Running)
			equal(t, "ended", slices.Contains(r.in(policy.Terminating), old), false)
		})
	}
}

func TestAClockThatIsBehindIsNamed(t *testing.T) {
	r := newRig(t, core.Options{})
	r.lag = 2 * time.Second
	r.pass(10 * time.Second)
	equal(t, "warning", r.warning("clock_behind"), "")
	r.silent = true
	r.pass(time.Minute)
	r.silent, r.lag = false, time.Minute
	r.pass(10 * time.Second)
	equal(t, "named", strings.Contains(r.warning("clock_behind"), "1m0s behind"), true)
}
