package core_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// plan commits what the real planner makes of the newest snapshot, and returns it.
func (r *rig) plan() *apiv1.Plan {
	r.t.Helper()
	p := plan.Decide(r.snap, plan.Options{})
	r.commit(p)
	if refused := r.snap.GetLastDecision().GetRefused(); len(refused) > 0 {
		r.t.Fatalf("the ledger refused %v of a plan on an unchanged snapshot", refused)
	}
	return p
}

// phantom adopts a machine that never joins, beside a busy node that no instance claims.
func (r *rig) phantom() string {
	r.machines = append(r.machines, &apiv1.Machine{Id: "stray", NodeType: "cpu"})
	r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "unlinked", Total: amounts{"CPU": 1}, Used: amounts{"CPU": 1}})
	r.tick()
	return r.in(policy.Allocated)[0]
}

func TestAMachineThatNeverJoinsIsKeptButStopsBeingRoom(t *testing.T) {
	r := newRig(t, core.Options{})
	id := r.phantom()
	r.demand = []*apiv1.Request{{Resources: amounts{"CPU": 4}}}
	r.pass(29 * time.Minute)
	equal(t, "launches while it may still join", len(r.plan().GetLaunch()), 0)
	r.pass(2 * time.Minute)
	r.want(id, policy.Allocated)
	equal(t, "hold", r.node(id).GetHold(), apiv1.Hold_UNLINKED)
	r.plan()
	equal(t, "queued", len(r.in(policy.Queued)), 1)
}

func TestAnotherNodeGoesInPlaceOfAnUnlinkedMachine(t *testing.T) {
	r := newRig(t, core.Options{})
	worker, _ := r.worker(amounts{"CPU": 1})
	id := r.phantom()
	r.pass(time.Hour)
	r.configure(func(c *apiv1.Config) { c.MaxWorkers = proto.Int64(1) })
	equal(t, "terminations under a new config", len(r.plan().GetTerminate()), 0)
	r.pass(2 * time.Minute)
	r.plan()
	r.want(worker, policy.StopRequested)
	r.want(id, policy.Allocated)
}

func TestARefusedTerminationShowsItsReason(t *testing.T) {
	r := newRig(t, core.Options{})
	id, _ := r.worker(amounts{"CPU": 1})
	r.configure(func(c *apiv1.Config) { delete(c.NodeTypes, "cpu") })
	r.commit(endOf(apiv1.Termination_OUTDATED, id, "unknown"))
	refused := r.snap.GetLastDecision().GetRefused()
	equal(t, "refusals", len(refused), 2)
	equal(t, "the busy node's", refused[0].GetReason(), apiv1.Hold_CONFIG_UNSETTLED)
	equal(t, "the unknown node's", refused[1].GetReason(), apiv1.Hold_OVERTAKEN)
}

func TestTheQueueIsTrimmedAtTodaysPrice(t *testing.T) {
	for _, tc := range []struct {
		before, after, limit float64
		want                 int
	}{{10, 1, 2, 2}, {1, 4, 20, 5}} {
		r := newRig(t, core.Options{})
		r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].PricePerHour = &tc.before })
		r.queue("cpu", 10)
		c := proto.CloneOf(r.config)
		c.NodeTypes["cpu"].PricePerHour, c.MaxPricePerHour = &tc.after, &tc.limit
		r.must(r.try(core.SetConfig{SetConfigRequest: &internalv1.SetConfigRequest{Config: c}}))
		r.cut()
		equal(t, fmt.Sprintf("queued after %+v", tc), len(r.in(policy.Queued)), tc.want)
	}
}

func TestAStrayMachineDoesNotRestItsType(t *testing.T) {
	r := newRig(t, core.Options{})
	r.machines = []*apiv1.Machine{{Id: "stray", NodeType: "cpu"}}
	r.pass(31 * time.Minute)
	equal(t, "machines being ended", len(r.in(policy.Terminating)), 1)
	equal(t, "score", r.score("cpu"), 1)
}

func TestASpotNoticeLeavesTheDisruptionBudgetAlone(t *testing.T) {
	r := newRig(t, core.Options{})
	_, taken := r.worker(amounts{"CPU": 1})
	id, _ := r.worker(amounts{"CPU": 1})
	taken.Status = apiv1.ReportedNode_DRAINING
	r.configure(func(c *apiv1.Config) { c.MaxBusyDraining, c.MaxWorkers = proto.Int64(1), proto.Int64(0) })
	r.pass(2 * time.Minute)
	r.plan()
	r.want(id, policy.StopRequested)
}

func TestAReplacementKeepsTheLabelsOfTheNodeThatItReplaces(t *testing.T) {
	interrupted := func() *rig {
		r := newRig(t, core.Options{})
		r.configure(func(c *apiv1.Config) {
			c.NodeTypes["cpu"].Labels = map[string]string{"zone": "a", "market": "spot"}
			c.NodeTypes["big"].Labels = map[string]string{"zone": "a", "market": "on-demand"}
			c.NodeTypes["cheap"] = &apiv1.NodeType{
				Resources: amounts{"CPU": 4}, PricePerHour: proto.Float64(0.5), Labels: map[string]string{"zone": "b"},
			}
		})
		_, n := r.worker(amounts{"CPU": 4})
		n.Status = apiv1.ReportedNode_DRAINING
		r.tick()
		return r
	}
	r := interrupted()
	equal(t, "first choice", r.plan().GetLaunch()[0].GetNodeType(), "cpu")
	r.failLaunch(r.in(policy.Queued)[0])
	equal(t, "choice while that is sold out", r.plan().GetLaunch()[0].GetNodeType(), "big")
	r.allocate(r.in(policy.Queued)[0])
	r.pass(time.Minute)
	equal(t, "launches once the first type is back", len(r.plan().GetLaunch()), 0)
}

func TestAReplacementKeepsItsOfferingsAcceleratorButNotItsZone(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(amounts{"CPU": 4})
	r.configure(func(c *apiv1.Config) {
		c.NodeTypes["cpu"].Resources = amounts{"other": 1} // the type as written need not resemble its offerings
		offering := func(model, zone string, price float64) *apiv1.Offering {
			return &apiv1.Offering{Resources: amounts{"CPU": 4}, PricePerHour: &price, Labels: map[string]string{"ray.io/accelerator-type": model, "zone": zone}}
		}
		c.NodeTypes["cpu"].Offerings = map[string]*apiv1.Offering{
			"L4/a": offering("L4", "a", 1), "L4/b": offering("L4", "b", 0.9), "T4/a": offering("T4", "a", 0.5),
		}
	})
	r.machines[len(r.machines)-1].Offering = "L4/a"
	r.tick()
	equal(t, "its offering", r.node(id).GetInstance().GetOffering(), "L4/a")
	r.configure(func(c *apiv1.Config) { delete(c.NodeTypes["cpu"].Offerings, "L4/a") }) // as when its price passes a limit
	n.Status = apiv1.ReportedNode_DRAINING
	r.tick()
	equal(t, "its replacement", r.plan().GetLaunch()[0].GetOffering(), "L4/b")
}

func TestANodeWhoseOfferingIsDelistedCountsAtItsLastPrice(t *testing.T) {
	r := newRig(t, core.Options{})
	id, _ := r.worker(amounts{"CPU": 4})
	list := func(name string, price float64) {
		r.configure(func(c *apiv1.Config) {
			c.NodeTypes["cpu"].Offerings = map[string]*apiv1.Offering{name: {PricePerHour: &price}}
		})
		r.tick()
	}
	r.machines[len(r.machines)-1].Offering = "a"
	list("a", 1)
	list("a", 3)
	list("b", 2)
	equal(t, "its price", policy.NodePrice(r.snap.GetConfig(), r.node(id)), 3)
}

func TestNewPricesDoNotRestartTheWaitForASettledConfig(t *testing.T) {
	r := newRig(t, core.Options{})
	id, _ := r.worker(amounts{"CPU": 1})
	r.configure(func(c *apiv1.Config) { c.MaxWorkers = proto.Int64(0) })
	r.pass(90 * time.Second)
	r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].PricePerHour = proto.Float64(1.1) })
	r.pass(30 * time.Second)
	r.plan()
	r.want(id, policy.StopRequested)
}

func (r *rig) claimTerminate(id string) (spared bool) {
	claim := &internalv1.ClaimTerminate{InstanceIds: []string{id}}
	reply, err := r.apply(core.Transition{Steps: []*internalv1.Step{{Kind: &internalv1.Step_ClaimTerminate{ClaimTerminate: claim}}}})
	r.must(err)
	equal(r.t, "refusal", reply.Refusals[0], "")
	return slices.Contains(reply.Spared, id)
}

func TestAClaimedTerminationIsNotTakenBackDuringTheCall(t *testing.T) {
	givenUp := func() (*rig, string) {
		r := newRig(t, core.Options{})
		id := r.booting()
		r.pass(31 * time.Minute)
		r.want(id, policy.Terminating)
		return r, id
	}
	t.Run("the node joins before the claim", func(t *testing.T) {
		r, id := givenUp()
		r.join(id, nil)
		r.want(id, policy.Running)
		equal(t, "spared", r.claimTerminate(id), true)
	})
	for name, between := range map[string]func(*rig){"the call": func(*rig) {}, "a change of leader": (*rig).restart} {
		t.Run("the node joins during "+name, func(t *testing.T) {
			r, id := givenUp()
			equal(t, "spared", r.claimTerminate(id), false)
			between(r)
			r.join(id, nil)
			r.terminateSent(id)
			r.machines, r.nodes = nil, r.nodes[:1]
			r.pass(10 * time.Second)
			r.want(id, policy.Terminated)
			equal(t, "failures as LOST", r.snap.GetTotals().GetTypes()["cpu"].GetFailures()["LOST"], 0)
		})
	}
	t.Run("the call fails", func(t *testing.T) {
		r, id := givenUp()
		r.claimTerminate(id)
		r.join(id, amounts{"CPU": 1})
		equal(t, "spared at the next try", r.claimTerminate(id), true)
		r.pass(time.Minute)
		r.want(id, policy.Running)
	})
}

func TestTwoSourcesDoNotOverwriteEachOthersFramework(t *testing.T) {
	r := newRig(t, core.Options{})
	say := func(source string) string {
		r.send(&apiv1.ReportRequest{Source: source, Framework: &apiv1.Framework{SessionName: source}})
		r.cut()
		return r.snap.GetFramework().GetSessionName()
	}
	for _, source := range []string{"a", "b", "a", "b"} {
		equal(t, "session after a report from "+source, say(source), "a")
	}
	r.pass(time.Minute)
	equal(t, "session once a is silent", say("b"), "b")
}

func TestReadySaysWhenTheNextTimerFalls(t *testing.T) {
	r := newRig(t, core.Options{})
	equal(t, "timer at rest", r.ready.WakeAt, time.Time{})
	id := r.booting()
	allocated := r.now
	r.pass(10 * time.Minute)
	equal(t, "timer of a booting machine", r.ready.WakeAt, allocated.Add(30*time.Minute))
	r.step(r.ready.WakeAt.Sub(r.now))
	r.want(id, policy.Terminating)
	equal(t, "events", len(r.ready.Events), 2)
}
