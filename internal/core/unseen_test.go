package core_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (r *rig) booting() string {
	id := r.queue("cpu", 1)[0]
	r.allocate(id)
	return id
}

func TestABootingMachineIsSparedWhileTheReportsMayBePartial(t *testing.T) {
	// Each leaves a booting machine, and reports that list the head without it.
	doubts := map[string]func(*rig) string{
		"an empty view": func(r *rig) string {
			id, nodes := r.booting(), r.nodes
			r.nodes = nil
			r.pass(5 * time.Minute)
			r.nodes = nodes
			return id
		},
		"a stale view": func(r *rig) string {
			id := r.booting()
			r.silent = true
			r.pass(5 * time.Minute)
			r.silent = false
			return id
		},
		"a restart": func(r *rig) string {
			id := r.booting()
			r.restart()
			return id
		},
		"a running node went missing": func(r *rig) string {
			r.worker(nil)
			r.nodes = r.nodes[:1]
			return r.booting()
		},
		"its adoption": func(r *rig) string {
			r.machines = append(r.machines, &apiv1.Machine{Id: "stray", NodeType: "cpu", LaunchDigest: "v1"})
			r.tick()
			return r.in(policy.Allocated)[0]
		},
	}
	edits := map[apiv1.Termination_Cause]func(*apiv1.Config){
		apiv1.Termination_TYPE_LIMIT:    func(c *apiv1.Config) { c.NodeTypes["cpu"].MaxWorkers = proto.Int64(0) },
		apiv1.Termination_CLUSTER_LIMIT: func(c *apiv1.Config) { c.MaxWorkers = proto.Int64(0) },
		apiv1.Termination_OUTDATED:      func(c *apiv1.Config) { delete(c.NodeTypes, "cpu") },
	}
	for cause, edit := range edits {
		t.Run(cause.String()+" with no doubt", func(t *testing.T) {
			r := newRig(t, core.Options{})
			id := r.booting()
			r.configure(edit)
			r.commit(endOf(cause, id))
			r.want(id, policy.Terminating)
		})
		for name, doubt := range doubts {
			t.Run(cause.String()+" after "+name, func(t *testing.T) {
				r := newRig(t, core.Options{})
				id := doubt(r)
				r.configure(edit)
				r.pass(110 * time.Second)
				r.commit(endOf(cause, id))
				r.want(id, policy.Allocated)
				r.pass(15 * time.Second)
				r.commit(endOf(cause, id))
				r.want(id, policy.Terminating)
			})
		}
	}
}

func TestAPodThatHasJustAppearedGoesAtOnceOverALimit(t *testing.T) {
	for want, listedFirst := range map[policy.State]bool{policy.Terminating: true, policy.Allocated: false} {
		r := newRig(t, core.Options{})
		r.keyless = true
		r.restart()
		if listedFirst {
			r.tick()
		}
		r.machines = []*apiv1.Machine{{Id: "pod", NodeType: "cpu"}}
		r.configure(func(c *apiv1.Config) { c.MaxWorkers = proto.Int64(0) })
		id := r.in(policy.Allocated)[0]
		r.commit(endOf(apiv1.Termination_CLUSTER_LIMIT, id))
		r.want(id, want)
	}
}

func TestDoubtDelaysTheJoinTimeOutByTwoMinutesAtMost(t *testing.T) {
	r := newRig(t, core.Options{})
	r.worker(nil)
	id, all := r.booting(), r.nodes
	flicker := func(d time.Duration) {
		for ; d > 0; d -= 10 * time.Second {
			r.nodes = all[:1]
			r.pass(5 * time.Second)
			r.nodes = all
			r.pass(5 * time.Second)
		}
	}
	flicker(31 * time.Minute)
	r.want(id, policy.Allocated)
	flicker(70 * time.Second)
	r.want(id, policy.Terminating)
}

func TestARetiredMachineThatJoinedUnseenIsDrained(t *testing.T) {
	r := newRig(t, core.Options{})
	id := r.booting()
	r.must(r.try(core.Retire{RetireRequest: &apiv1.RetireRequest{NodeIds: []string{id}}}))
	r.pass(time.Minute) // reports that list other nodes, and lack this one
	r.want(id, policy.Allocated)
	r.join(id, amounts{"CPU": 1})
	r.want(id, policy.StopRequested)
}

func TestAPartialViewEndsNoStrayThatMayBeAnUnclaimedNode(t *testing.T) {
	for name, before := range map[string]func(*rig){
		"out of the blue":     func(*rig) {},
		"after a stale view":  func(r *rig) { r.silent = true; r.pass(5 * time.Minute); r.silent = false },
		"after an empty view": func(r *rig) { r.nodes = nil; r.pass(5 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, core.Options{})
			head := r.nodes
			r.machines = []*apiv1.Machine{{Id: "stray", NodeType: "cpu"}}
			r.nodes = append(r.nodes, &apiv1.ReportedNode{Id: "unlinked", Used: amounts{"CPU": 1}})
			r.pass(time.Hour)
			id := r.in(policy.Allocated)[0]
			before(r)
			r.nodes = head
			r.pass(110 * time.Second)
			r.want(id, policy.Allocated)
			r.pass(15 * time.Second)
			r.want(id, policy.Terminating)
		})
	}
}
