package core_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// passBeside lets time pass while another source reports some nodes and no work.
func (r *rig) passBeside(d time.Duration, nodes ...*apiv1.ReportedNode) {
	for ; d > 0; d -= 5 * time.Second {
		r.send(&apiv1.ReportRequest{Source: "other", Nodes: &apiv1.NodesSection{Nodes: nodes}, Demand: &apiv1.DemandSection{}})
		r.step(5 * time.Second)
	}
}

func TestANewLeaderWaitsForTheSourcesOfItsNodes(t *testing.T) {
	for name, before := range map[string]func(*rig){
		"the head's": func(*rig) {},
		"a worker's": func(r *rig) {
			r.worker(nil)
			r.stored.Meta.HeadSource = ""
		},
	} {
		restarted := func(t *testing.T) *rig {
			r := newRig(t, core.Options{})
			before(r)
			r.silent = true
			r.restart()
			r.passBeside(4 * time.Minute)
			if reason := r.snap.GetStaleReason(); !strings.Contains(reason, `source "test"`) {
				t.Fatalf("the view is stale because %q, want it to name the source", reason)
			}
			return r
		}
		for end, after := range map[string]func(*rig){
			"until it reports":             func(r *rig) { r.silent = false; r.tick() },
			"until another has its nodes":  func(r *rig) { r.passBeside(5*time.Second, r.nodes...) },
			"for five minutes at the most": func(r *rig) { r.passBeside(time.Minute) },
		} {
			t.Run(name+" "+end, func(t *testing.T) {
				r := restarted(t)
				after(r)
				equal(t, "the reason for staleness", r.snap.GetStaleReason(), "")
			})
		}
	}
}

func TestAnotherSourcesNodesDoNotMakeAnEmptyViewCredible(t *testing.T) {
	r := newRig(t, core.Options{})
	id, nodes, foreign := r.booting(), r.nodes, &apiv1.ReportedNode{Id: "foreign"}
	r.nodes = nil
	r.passBeside(time.Hour, foreign)
	r.want(id, policy.Allocated)
	r.nodes = nodes
	r.passBeside(31*time.Minute, foreign)
	r.want(id, policy.Terminating)
}

func TestASourceOfOurNodesThatEmptiesAndFallsSilentMakesTheViewStale(t *testing.T) {
	r := newRig(t, core.Options{})
	r.nodes = nil
	r.tick()
	r.silent = true
	r.passBeside(4 * time.Minute)
	equal(t, "stale", r.snap.GetStale(), true)
	r.passBeside(time.Minute)
	equal(t, "stale after five minutes", r.snap.GetStale(), false)
}

func TestASourceThatNeverHadNodesHoldsUpNoTimeOut(t *testing.T) {
	r := newRig(t, core.Options{})
	id := r.booting()
	r.passBeside(31 * time.Minute)
	r.want(id, policy.Terminating)
}

func TestAnotherSourcesDemandDoesNotSettleUsageBeforeItsOwnHasCome(t *testing.T) {
	r := newRig(t, core.Options{})
	waited := timestamppb.New(r.now)
	id, _ := r.worker(amounts{"CPU": 4})
	r.silent = true
	r.restart()
	r.send(&apiv1.ReportRequest{Nodes: &apiv1.NodesSection{Nodes: r.nodes}})
	r.passBeside(5 * time.Second)
	r.send(&apiv1.ReportRequest{Demand: &apiv1.DemandSection{AsOf: waited, Demand: []*apiv1.Request{{Resources: amounts{"CPU": 4}}}}})
	r.cut()
	equal(t, "the usage that the planner sees", r.node(id).GetUsed()["CPU"], 0)
}
