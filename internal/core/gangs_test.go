package core_test

import (
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/core"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// pauseSecondGang reports two gangs with no ids, and has the second give a node back after its hold.
func (r *rig) pauseSecondGang() {
	r.gangs = []*apiv1.Gang{
		{Bundles: []*apiv1.Request{{Resources: amounts{"CPU": 1}}}},
		{Bundles: []*apiv1.Request{{Resources: amounts{"CPU": 8}}}},
	}
	id, _ := r.worker(nil)
	blocked := func(givesBack bool) []*apiv1.Unmet {
		return []*apiv1.Unmet{{Request: "gangs/1/0", Shape: r.gangs[1].GetBundles()[0], Cause: apiv1.Unmet_UNAVAILABLE, GivesBackNodes: givesBack}}
	}
	r.commit(&apiv1.Plan{Unmet: blocked(false)})
	r.pass(16 * time.Minute)
	r.commit(&apiv1.Plan{Unmet: blocked(true), Terminate: endOf(apiv1.Termination_IDLE, id).GetTerminate()})
}

func (r *rig) gangPauses(i int) bool { return r.snap.GetGangs()[i].GetRetryAt() != nil }

func TestGangsWithoutIdsDoNotShareAPause(t *testing.T) {
	r := newRig(t, core.Options{})
	r.pauseSecondGang()
	equal(t, "the blocked gang pauses", r.gangPauses(1), true)
	equal(t, "the other gang pauses", r.gangPauses(0), false)
}

func TestANewPriceDoesNotEndAGangsPause(t *testing.T) {
	r := newRig(t, core.Options{})
	r.pauseSecondGang()
	r.configure(func(c *apiv1.Config) { c.NodeTypes["cpu"].PricePerHour = new(1.01) })
	equal(t, "it pauses after a new price", r.gangPauses(1), true)
	r.configure(func(c *apiv1.Config) { c.MaxWorkers = new(int64(11)) })
	equal(t, "it pauses after a new limit", r.gangPauses(1), false)
}
