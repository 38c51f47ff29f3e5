package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (r *rig) restLeft(nodeType string) time.Duration {
	return max(0, r.snap.GetTypeStates()[nodeType].GetRestUntil().AsTime().Sub(r.now))
}

func TestRestsDoubleToTenMinutesAndThenTheScoreRises(t *testing.T) {
	r := newRig(t, core.Options{})
	for _, seconds := range []time.Duration{30, 60, 120, 240, 480, 600, 600} {
		ids := r.queue("cpu", 2)
		r.claim(ids[1], ids[1])
		r.failLaunch(ids[0])
		r.answer(ids[1], 1, refusal(apiv1.Failure_STOCK_OUT)) // the same batch: no new evidence
		r.restart()
		equal(t, "rest", r.restLeft("cpu"), seconds*time.Second)
		r.pass(seconds * time.Second)
	}
	r.pass(5 * time.Minute)
	equal(t, "score half way", r.score("cpu"), 0.5)
	r.pass(5 * time.Minute)
	equal(t, "types remembered", len(r.snap.GetTypeStates()), 0)
}

func TestOnlyALaterLaunchEndsARest(t *testing.T) {
	r := newRig(t, core.Options{})
	ids := r.queue("cpu", 2)
	r.allocate(ids[0])
	r.failLaunch(ids[1])
	r.join(ids[0], nil)
	equal(t, "score", r.score("cpu"), 0)
	r.pass(30 * time.Second)
	r.worker(nil)
	equal(t, "score", r.score("cpu"), 1)
}

func TestATimeOutRestsForThreeAndDoesNotRunWhileStale(t *testing.T) {
	r := newRig(t, core.Options{})
	id := r.queue("cpu", 1)[0]
	r.allocate(id)
	r.silent = true
	r.pass(time.Hour)
	r.silent = false
	r.pass(29 * time.Minute)
	r.want(id, policy.Allocated)
	for r.node(id).GetState() == policy.Allocated {
		r.pass(5 * time.Second)
	}
	equal(t, "failure", r.node(id).GetInstance().GetFailure().GetClass(), apiv1.Failure_TIMED_OUT)
	equal(t, "rest", r.restLeft("cpu"), 90*time.Minute)
}

func TestTheLongestRestedTypeIsTriedEachMinute(t *testing.T) {
	r := newRig(t, core.Options{})
	r.gangs = []*apiv1.Gang{{Id: "g", Bundles: []*apiv1.Request{{Resources: amounts{"CPU": 1}}}}}
	r.claim("a", r.queue("big", 1)...)
	r.claim("b", r.queue("cpu", 1)...)
	r.answer("a", 1, refusal(apiv1.Failure_TIMED_OUT))
	r.tick()
	r.answer("b", 1, refusal(apiv1.Failure_TIMED_OUT))
	blocked := &apiv1.Plan{Unmet: []*apiv1.Unmet{
		{Request: "gangs/0/0", GangId: "g", Cause: apiv1.Unmet_UNAVAILABLE, RestingTypes: []string{"cpu", "big"}},
	}}
	r.commit(blocked)
	blockedAt := r.now
	r.pass(55 * time.Second)
	equal(t, "scores", fmt.Sprint(r.score("big"), r.score("cpu")), "0 0")
	r.pass(5 * time.Second)
	equal(t, "scores", fmt.Sprint(r.score("big"), r.score("cpu")), "0.05 0")
	equal(t, "the gang's hold began", r.snap.GetGangs()[0].GetUnavailableSince().AsTime(), blockedAt)
	r.claim("c", r.queue("big", 1)...)
	r.answer("c", 1, refusal(apiv1.Failure_TIMED_OUT))
	r.commit(blocked)
	r.pass(55 * time.Second)
	equal(t, "scores", fmt.Sprint(r.score("big"), r.score("cpu")), "0 0")
	r.pass(5 * time.Second)
	equal(t, "scores", fmt.Sprint(r.score("big"), r.score("cpu")), "0 0.05")
}

func TestAnInterruptionLowersTheScoreWithoutARest(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(amounts{"CPU": 1})
	n.Status = apiv1.ReportedNode_DRAINING
	r.tick()
	r.want(id, policy.Stopping)
	equal(t, "score", r.score("cpu"), 0.05)
}

func TestNewLaunchSettingsEndARestAndDriftOldNodes(t *testing.T) {
	r := newRig(t, core.Options{})
	id, _ := r.worker(nil)
	r.failLaunch(r.queue("cpu", 1)[0])
	r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].LaunchDigest = "v2" })
	equal(t, "score", r.score("cpu"), 1)
	equal(t, "drifted", r.node(id).GetDrifted(), true)
}

func TestFailuresAreInARowHoweverLongALaunchTakesToFail(t *testing.T) {
	r := newRig(t, core.Options{})
	r.failLaunch(r.queue("cpu", 1)[0])
	r.pass(30 * time.Second)
	r.booting()
	r.pass(31 * time.Minute)
	equal(t, "failures", r.snap.GetTypeStates()["cpu"].GetFailures(), 2)
}
