package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// decide commits the real planner's plan, and says what it launched, such as "2 cpu".
func (r *rig) decide() string {
	r.t.Helper()
	r.tick()
	var launches []string
	for _, launch := range r.plan().GetLaunch() {
		launches = append(launches, fmt.Sprint(launch.GetCount(), " ", launch.GetNodeType()))
	}
	return strings.Join(launches, ", ")
}

func (r *rig) retire(id string, deadline *durationpb.Duration) {
	r.t.Helper()
	r.must(r.try(core.Retire{RetireRequest: &apiv1.RetireRequest{NodeIds: []string{id}, Deadline: deadline}}))
	r.tick()
}

// replica starts a cpu node that runs one movable piece.
func (r *rig) replica() (string, *apiv1.ReportedNode) {
	id, n := r.worker(amounts{"CPU": 3})
	n.Work = []*apiv1.Work{{Id: "r", Name: "model", Resources: amounts{"CPU": 3}, Movable: true}}
	r.pass(3 * time.Minute)
	return id, n
}

func (r *rig) hasRoom(id string) bool { return policy.HasRoom(r.node(id), r.node(id).GetWork()[0]) }

func (r *rig) bootQueued() string {
	id := r.in(policy.Queued)[0]
	r.allocate(id)
	r.join(id, nil)
	return id
}

func TestARetiredNodeIsDrainedOnceItsWorkHasRoom(t *testing.T) {
	r := newRig(t, core.Options{})
	r.configure(func(c *apiv1.Config) {
		c.IdleTimeout, c.NodeTypes["big"].Labels = durationpb.New(time.Second), map[string]string{"zone": "b"}
	})
	id, n := r.replica()
	n.Work[0].Selector = map[string]string{"zone": "b"}
	r.retire(id, nil)
	deadline := r.node(id).GetInstance().GetDrain().GetDeadline().AsTime()
	equal(t, "launches", r.decide(), "1 big")
	r.restart()
	equal(t, "launches after a restart", r.decide(), "")
	r.want(id, policy.Replacing)

	room := r.bootQueued()
	r.decide()
	r.want(id, policy.StopRequested)
	equal(t, "the piece may move", r.hasRoom(id), true)
	if drain := r.node(id).GetInstance().GetDrain(); !drain.GetForce() || drain.GetDeadline().AsTime().Sub(deadline) > time.Second {
		t.Errorf("the drain is %v, want one by force with the deadline %v", drain, deadline)
	}

	n.Status, n.Work, n.Used = apiv1.ReportedNode_DEAD, nil, nil
	r.pass(20 * time.Second)
	r.decide()
	r.want(room, policy.Running) // the framework has yet to ask for the piece again
	r.pass(15 * time.Second)
	r.decide()
	r.want(room, policy.StopRequested)
}

func TestAtALimitTheDrainComesFirstAndTheMoveWaitsForRoom(t *testing.T) {
	r := newRig(t, core.Options{})
	r.configure(func(c *apiv1.Config) { c.MaxWorkers = new(int64(1)) })
	id, n := r.replica()
	r.retire(id, nil)
	equal(t, "launches at the limit", r.decide(), "")
	r.want(id, policy.StopRequested)
	n.Status = apiv1.ReportedNode_DRAINING
	equal(t, "launches once it drains", r.decide(), "1 cpu")
	equal(t, "the piece may move before the join", r.hasRoom(id), false)
	r.bootQueued()
	r.decide()
	equal(t, "the piece may move after it", r.hasRoom(id), true)
}

func TestRoomThatDoesNotComeGetsHalfOfTheDeadline(t *testing.T) {
	for cause, want := range map[apiv1.Termination_Cause]policy.State{
		apiv1.Termination_RETIRED: policy.StopRequested, apiv1.Termination_DRIFTED: policy.Running,
	} {
		r := newRig(t, core.Options{})
		id, _ := r.replica()
		r.configure(func(c *apiv1.Config) {
			c.NodeTypes["cpu"].LaunchDigest, c.ReplaceDrifted = "v2", apiv1.Config_WITHIN_BUDGET
			c.Timeouts = &apiv1.Timeouts{Drain: durationpb.New(10 * time.Minute)}
		})
		r.pass(3 * time.Minute)
		if cause == apiv1.Termination_RETIRED {
			r.retire(id, nil)
		}
		r.decide()
		r.decide()
		r.pass(290 * time.Second)
		r.want(id, policy.Replacing)
		equal(t, "cause", r.node(id).GetInstance().GetEndCause(), cause)
		r.pass(15 * time.Second)
		r.want(id, want)
	}
}

func TestUntilItsDrainANodeCanBeKept(t *testing.T) {
	for name, keep := range map[string]func(*rig, string){
		"by protecting it": func(r *rig, id string) {
			r.must(r.try(core.Protect{ProtectRequest: &apiv1.ProtectRequest{NodeIds: []string{id}}}))
		},
		"by raising the limit": func(r *rig, _ string) { r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].MaxWorkers = nil }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, core.Options{})
			id, _ := r.replica()
			r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].MaxWorkers = new(int64(0)) })
			r.pass(3 * time.Minute)
			r.decide()
			equal(t, "launches", r.decide(), "1 big")
			r.want(id, policy.Replacing)
			keep(r, id)
			r.tick()
			r.want(id, policy.Running)
			equal(t, "requests", len(r.snap.GetDemand()), 0)
		})
	}
}

func TestADriverHasUntilTheDeadlineBeforeItsNodeIsDrained(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(nil)
	n.Work = []*apiv1.Work{{Id: "d", Kind: apiv1.Work_DRIVER}}
	r.tick()
	r.retire(id, durationpb.New(10*time.Minute))
	equal(t, "launches", r.decide(), "")
	r.pass(595 * time.Second)
	r.want(id, policy.Replacing)
	r.pass(5 * time.Second)
	r.want(id, policy.StopRequested)
}

func TestAStrictGangKeepsItsStrategyWhenItsNodeGoes(t *testing.T) {
	r := newRig(t, core.Options{})
	var first string
	for range 2 {
		id, n := r.worker(amounts{"CPU": 1})
		n.Gangs, first = []string{"g"}, id
		n.Work = []*apiv1.Work{{Id: id, Resources: amounts{"CPU": 1}, Gang: "g", GangStrategy: apiv1.Gang_STRICT_SPREAD}}
	}
	r.retire(first, nil)
	equal(t, "launches, although the other node has 3 CPUs free", r.decide(), "1 cpu")
	r.want(first, policy.Replacing)
}

func TestAPauseOrAnOutageDoesNotSpendTheDeadline(t *testing.T) {
	for name, halt := range map[string]func(*rig){
		"a pause": func(r *rig) {
			r.must(r.try(core.Pause{PauseRequest: &apiv1.PauseRequest{}}))
			r.pass(2 * time.Hour)
			r.must(r.try(core.Pause{PauseRequest: &apiv1.PauseRequest{Resume: true}}))
		},
		"no reports": func(r *rig) { r.silent = true; r.pass(2 * time.Hour); r.silent = false },
		"no leader":  func(r *rig) { r.now = r.now.Add(2 * time.Hour); r.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, core.Options{})
			id, n := r.worker(amounts{"CPU": 1})
			r.retire(id, durationpb.New(10*time.Minute))
			n.Status = apiv1.ReportedNode_DRAINING
			r.pass(4 * time.Minute)
			halt(r)
			r.pass(5 * time.Minute)
			r.want(id, policy.Stopping)
			r.pass(80 * time.Second)
			r.want(id, policy.Terminating)
		})
	}
}

func TestAMachineIsEndedJustAfterTheNewestDeadline(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(amounts{"CPU": 1})
	r.retire(id, nil)
	n.Status = apiv1.ReportedNode_DRAINING
	r.tick()
	r.retire(id, durationpb.New(time.Minute))
	r.pass(61 * time.Second)
	r.want(id, policy.Stopping)
	r.pass(time.Second)
	r.want(id, policy.Terminating)
}

func TestASpotNoticeBuysWhatTheWorkIsWorth(t *testing.T) {
	for name, c := range map[string]struct {
		work     []*apiv1.Work
		maxSmall int64
		want     string
	}{
		"sixteen listed tasks":            {pieces(16, amounts{"CPU": 1}), 9, "2 small"},
		"one listed piece of 16 CPUs":     {pieces(1, amounts{"CPU": 16}), 9, "1 gpu"},
		"no list":                         {nil, 9, "2 small"},
		"no list, and only the dear type": {nil, 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, core.Options{})
			r.configure(func(config *apiv1.Config) {
				config.NodeTypes = map[string]*apiv1.NodeType{
					"head":  {},
					"cpu":   {Resources: amounts{"CPU": 16}, PricePerHour: new(0.3)},
					"small": {Resources: amounts{"CPU": 8}, PricePerHour: new(0.4), MaxWorkers: &c.maxSmall},
					"gpu":   {Resources: amounts{"CPU": 96, "GPU": 8}, PricePerHour: new(32.0)},
				}
			})
			_, n := r.worker(amounts{"CPU": 16})
			r.pass(3 * time.Minute)
			r.failLaunch(r.queue("cpu", 1)[0])
			n.Work, n.Status = c.work, apiv1.ReportedNode_DRAINING
			equal(t, "launches", r.decide(), c.want)
			equal(t, "launches of the next plan", r.decide(), "")
		})
	}
}
