package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func model(id string) []*apiv1.Work {
	return []*apiv1.Work{{Id: id, Resources: amounts{"CPU": 3}, Movable: true}}
}

// beginMove returns a rig in which a cpu node has just been bought to replace a big one that runs one piece.
func beginMove(t *testing.T) (r *rig, big string, n *apiv1.ReportedNode) {
	r = newRig(t, core.Options{})
	r.configure(func(c *apiv1.Config) { c.Consolidation = &apiv1.Consolidation{Mode: apiv1.Consolidation_MOVE} })
	big = r.queue("big", 1)[0]
	r.allocate(big)
	n = r.join(big, amounts{"CPU": 3})
	n.Work = model("old")
	r.pass(2 * time.Minute)
	equal(t, "launches while the work is young", r.decide(), "")
	r.pass(2 * time.Minute)
	equal(t, "launches", r.decide(), "1 cpu")
	r.want(big, policy.Running)
	return r, big, n
}

func (r *rig) drainForMove(big string, n *apiv1.ReportedNode) (replacement *apiv1.ReportedNode) {
	r.t.Helper()
	r.bootQueued()
	r.decide()
	r.want(big, policy.StopRequested)
	n.Status = apiv1.ReportedNode_DRAINING
	r.answerDrain(big, true)
	r.tick()
	return r.nodes[len(r.nodes)-1]
}

func (r *rig) outcomes() string { return fmt.Sprint(r.snap.GetTotals().GetMoves()) }

func TestAMoveDrainsOnlyOnceItsReplacementHasJoinedAndBuysNothingForTheCopy(t *testing.T) {
	r, big, n := beginMove(t)
	replacement := r.drainForMove(big, n)
	replacement.Used, replacement.Work = amounts{"CPU": 3}, model("copy")
	replacement.Work[0].StartedAt = r.snap.GetTime()
	r.pass(5 * time.Minute)
	equal(t, "launches while both run", r.decide(), "")
	n.Status, n.Work, n.Used = apiv1.ReportedNode_DEAD, nil, nil
	r.pass(5 * time.Second)
	equal(t, "outcomes", r.outcomes(), "map[done:1]")
	equal(t, "cause", r.node(big).GetInstance().GetEndCause(), apiv1.Termination_CONSOLIDATED)
}

func TestAMoveSurvivesARestart(t *testing.T) {
	r, big, n := beginMove(t)
	r.restart()
	r.pass(10 * time.Second)
	equal(t, "launches", r.decide(), "")
	equal(t, "role", policy.RoleOf(r.node(big)), apiv1.MovePart_WAITING)
	r.drainForMove(big, n)
}

func TestAMoveNeverKillsWorkThatWillNotLeave(t *testing.T) {
	r, big, n := beginMove(t)
	r.drainForMove(big, n)
	r.pass(3 * time.Hour)
	r.want(big, policy.Stopping)
	equal(t, "outcomes", r.outcomes(), "map[wasted:1]")
	r.retire(big, nil)
	equal(t, "a retirement sets a deadline", r.node(big).GetInstance().GetDrain().GetDeadline() != nil, true)
}

func TestNoRoomIsHeldForWorkThatOutlastsAMove(t *testing.T) {
	r, big, n := beginMove(t)
	replacement := r.drainForMove(big, n)
	replacement.Used, replacement.Work = amounts{"CPU": 3}, model("copy")
	n.Used, n.Work = amounts{"CPU": 6}, []*apiv1.Work{{Id: "came late", Resources: amounts{"CPU": 4}}}
	for _, wait := range []time.Duration{5 * time.Minute, 3 * time.Hour} {
		r.pass(wait)
		equal(t, "requests for room", len(r.snap.GetDemand()), 0)
	}
	r.retire(big, nil)
	r.tick()
	equal(t, "requests once it has a deadline", len(r.snap.GetDemand()), 2)
}

func TestAMoveIsDroppedWhenItsLaunchFails(t *testing.T) {
	r, big, _ := beginMove(t)
	r.failLaunch(r.in(policy.Queued)[0])
	r.tick()
	r.want(big, policy.Running)
	equal(t, "mark", r.node(big).GetInstance().GetMove(), nil)
	equal(t, "outcomes", r.outcomes(), "map[dropped:1]")
	equal(t, "pause", r.snap.GetConsolidating().GetPausedUntil(), nil)
}

func TestAMoveIsDroppedWhenNewWorkLandsOnItsNode(t *testing.T) {
	r, big, n := beginMove(t)
	n.Used, n.Work = amounts{"CPU": 4}, append(n.Work, &apiv1.Work{Id: "task", Resources: amounts{"CPU": 1}})
	replacement := r.bootQueued()
	r.decide()
	r.decide()
	r.want(big, policy.Running)
	r.want(replacement, policy.StopRequested)
	equal(t, "outcomes", r.outcomes(), "map[wasted:1]")
	equal(t, "pause", r.snap.GetConsolidating().GetPausedUntil().AsTime().Sub(r.now).Round(time.Minute), 3*time.Minute)
}

func TestAMoveWhoseWorkBuysANodeAfterAllHasSavedNothing(t *testing.T) {
	r, big, n := beginMove(t)
	replacement := r.drainForMove(big, n)
	r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].MaxWorkers = new(int64(1)) })
	replacement.Used, replacement.Work = amounts{"CPU": 2}, []*apiv1.Work{{Id: "other", Resources: amounts{"CPU": 2}}}
	equal(t, "launches", r.decide(), "1 big")
	n.Status, n.Work, n.Used = apiv1.ReportedNode_DEAD, nil, nil
	r.pass(5 * time.Second)
	equal(t, "outcomes", r.outcomes(), "map[wasted:1]")
}

func TestASteadyClusterIsNotSearchedAgain(t *testing.T) {
	r := newRig(t, core.Options{})
	r.replica()
	r.pass(5 * time.Minute)
	r.decide()
	r.pass(time.Hour)
	equal(t, "the next search", r.snap.GetConsolidating().GetSearchAt(), nil)
}

func TestAfterARestartEachPieceThatIsLeftStillGetsItsRoom(t *testing.T) {
	r, big, n := beginMove(t)
	replacement := r.drainForMove(big, n)
	piece := func(id string) *apiv1.Work {
		return &apiv1.Work{Id: id, Resources: amounts{"CPU": 1.5}, Movable: true, StartedAt: r.snap.GetTime()}
	}
	n.Work = nil // the reporter has restarted too
	r.restart()
	r.pass(5 * time.Second)
	n.Work = []*apiv1.Work{piece("first"), piece("second")}
	r.pass(5 * time.Second)
	n.Used, n.Work = amounts{"CPU": 1.5}, n.GetWork()[1:]
	replacement.Used, replacement.Work = amounts{"CPU": 1.5}, []*apiv1.Work{piece("first again")}
	r.decide()
	r.tick()
	equal(t, "the second has room", r.hasRoom(big), true)
}
