package core_test

import (
	"fmt"
	"testing"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/core/evidence"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestALostAnswerIsMadeGoodByTheList(t *testing.T) {
	for _, keyless := range []bool{false, true} {
		r := newRig(t, core.Options{})
		ids := r.queue("cpu", 2)
		r.claim("l", ids...)
		r.keyless, r.machines = keyless, []*apiv1.Machine{{Id: "m", NodeType: "cpu", Key: "l-1"}}
		want := ids[1]
		if keyless {
			r.machines[0].Key, want = "", ids[0]
		}
		r.tick()
		equal(t, "machine", r.node(want).GetInstance().GetMachineId(), "m")
		equal(t, "room", r.room(), 2)
	}
}

func TestALateRefusalYieldsToALaterAttempt(t *testing.T) {
	r := newRig(t, core.Options{})
	id := r.queue("cpu", 1)[0]
	r.claim("l", id)
	repeat := &internalv1.Step{Kind: &internalv1.Step_Repeat{Repeat: &internalv1.Repeat{LaunchId: "l", Attempt: 1}}}
	equal(t, "first repeat", r.transition(repeat), "")
	equal(t, "second repeat wins too", r.transition(repeat) == "", false)
	r.answer("l", 1, refusal(apiv1.Failure_STOCK_OUT))
	r.answer("l", 2, refusal(apiv1.Failure_THROTTLED))
	r.want(id, policy.Requested)
	equal(t, "score", r.score("cpu"), 1)
}

func TestWithTheStoreLostWorkersAreAdopted(t *testing.T) {
	r := newRig(t, core.Options{})
	id, _ := r.worker(amounts{"CPU": 1})
	r.must(r.try(core.Protect{ProtectRequest: &apiv1.ProtectRequest{NodeIds: []string{id}}}))
	backup := r.backup()

	r.loseStore()
	r.pass(time.Hour)
	adopted := r.in(policy.Running)
	equal(t, "workers", len(adopted), 1)
	equal(t, "machine", r.node(adopted[0]).GetInstance().GetMachineId(), "m-"+id)

	running := r.snap.GetLedgerId()
	reply, err := r.apply(core.Restore{Ledger: backup})
	restored := reply.Restored
	r.must(err)
	r.tick()
	equal(t, "ledger, whose ticks watchers compare", r.snap.GetLedgerId(), running)
	equal(t, "launches counted", r.snap.GetTotals().GetTypes()["cpu"].GetLaunches(), 1)
	equal(t, "restored", restored, 1)
	equal(t, "workers", fmt.Sprint(r.in(policy.Running)), fmt.Sprint([]string{id}))
	equal(t, "protected", r.node(id).GetProtected(), true)
	equal(t, "tick is past the backup's", r.snap.GetTick() > backup.GetMeta().GetReservedTick(), true)
}

func TestAnOldBackupBuysNothingAgain(t *testing.T) {
	r := newRig(t, core.Options{})
	ids := r.queue("cpu", 2)
	r.claim("l", ids[0])
	backup := r.backup()
	r = newRig(t, core.Options{})
	err := r.try(core.Restore{Ledger: backup})
	r.must(err)
	r.tick()
	equal(t, "room", r.room(), 0)
}

func TestAStrayIsKeptWhileANodeIsUnclaimed(t *testing.T) {
	r := newRig(t, core.Options{})
	r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "unlinked", Used: amounts{"CPU": 1}})
	r.pass(time.Minute) // a node that is older than an instance is no lookalike, but an adopted machine is older too
	r.machines = []*apiv1.Machine{{Id: "stray", NodeType: "cpu"}}
	r.pass(time.Hour)
	equal(t, "unmanaged", r.node("unlinked").GetUnmanaged(), true)
	equal(t, "kept", len(r.in(policy.Allocated)), 1)
	r.nodes = r.nodes[:1]
	r.pass(2 * time.Minute)
	equal(t, "ended", len(r.in(policy.Terminating)), 1)
}

func TestAMachineThatIsListedLateIsNotGone(t *testing.T) {
	r := newRig(t, core.Options{})
	id := r.queue("cpu", 1)[0]
	r.allocate(id)
	r.machines = nil
	r.pass(4 * time.Minute)
	r.want(id, policy.Allocated)
	r.pass(2 * time.Minute)
	r.want(id, policy.Terminated)
}

func TestAMachineThatOutlivesItsTerminationIsEndedAgain(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(nil)
	n.Status = apiv1.ReportedNode_DEAD
	r.tick()
	r.terminateSent(id)
	machines := r.machines
	r.machines = nil
	r.tick()
	r.want(id, policy.Terminated)
	r.machines = machines
	r.pass(6 * time.Minute)
	r.want(id, policy.Terminating)
	equal(t, "reported as stuck", r.warning("termination_stuck") != "", true)
}

func TestTheHeadIsNeverAdopted(t *testing.T) {
	r := newRig(t, core.Options{})
	r.machines = []*apiv1.Machine{{Id: "head", NodeType: "head"}}
	r.restart()
	r.list() // before any report says which machine is the head
	r.pass(time.Hour)
	equal(t, "nodes", len(r.snap.GetNodes()), 1)
	equal(t, "head", r.node("head").GetHead(), true)
}

// loseStore starts again on an empty store, and gives it time to adopt the workers.
func (r *rig) loseStore() {
	r.stored, r.snap = &internalv1.Ledger{}, nil
	r.restart()
	r.configure(func(*apiv1.Config) {})
	r.pass(5 * time.Minute)
}

func TestAnOldBackupDoesNotBringBackACancelledRetirement(t *testing.T) {
	r := newRig(t, core.Options{})
	id, _ := r.worker(amounts{"CPU": 1})
	r.must(r.try(core.Retire{RetireRequest: &apiv1.RetireRequest{NodeIds: []string{id}}}))
	backup := r.backup()
	r.must(r.try(core.Protect{ProtectRequest: &apiv1.ProtectRequest{NodeIds: []string{id}}}))
	r.loseStore()
	err := r.try(core.Restore{Ledger: backup})
	r.must(err)
	r.tick()
	r.want(id, policy.Running)
}

func TestAMachineThatABackupShowsBootingMayHaveJoinedSince(t *testing.T) {
	r := newRig(t, core.Options{})
	id := r.booting()
	backup := r.backup()
	r.join(id, amounts{"CPU": 1})
	r.loseStore()
	r.nodes = r.nodes[:1]
	r.configure(func(c *apiv1.Config) { delete(c.NodeTypes, "cpu") })
	err := r.try(core.Restore{Ledger: backup})
	r.must(err)
	r.tick()
	r.commit(endOf(apiv1.Termination_OUTDATED, id))
	r.want(id, policy.Allocated)
}

func TestASetUpThatWasCutShortEndsNoMachineThatMayHaveJoined(t *testing.T) {
	for name, tc := range map[string]struct {
		sign  func(*rig)
		after time.Duration
	}{
		"no sign":   {func(*rig) {}, 0},
		"a restart": {(*rig).restart, evidence.PartialViewLasts},
		"a node that goes missing in the same tick": {func(r *rig) { r.nodes = r.nodes[:len(r.nodes)-1] }, evidence.PartialViewLasts},
		"an empty view": {func(r *rig) {
			nodes := r.nodes
			r.nodes = nil
			r.pass(time.Minute)
			r.nodes = nodes
		}, evidence.PartialViewLasts},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, core.Options{})
			r.worker(amounts{"CPU": 1})
			id := r.queue("cpu", 1)[0]
			r.allocate(id)
			tc.sign(r)
			r.machines[len(r.machines)-1].Failure = &apiv1.Failure{Class: apiv1.Failure_LOST, Message: "its set-up was cut short"}
			if tc.after > 0 {
				r.pass(tc.after - 10*time.Second)
				r.want(id, policy.Allocated)
			}
			r.pass(20 * time.Second)
			r.want(id, policy.Terminating)
		})
	}
}

func TestASetUpThatWasCutShortEndsNoMachineWhileTheViewIsEmpty(t *testing.T) {
	r := newRig(t, core.Options{})
	id := r.queue("cpu", 1)[0]
	r.allocate(id)
	r.nodes = nil
	r.tick()
	r.machines[len(r.machines)-1].Failure = &apiv1.Failure{Class: apiv1.Failure_LOST, Message: "its set-up was cut short"}
	r.pass(2 * evidence.PartialViewLasts)
	r.want(id, policy.Allocated)
}
