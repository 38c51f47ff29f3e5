package core_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestADryRunTakesNoScaleDownOfAnothersForAFailure(t *testing.T) {
	for name, end := range map[string]func(*rig, *apiv1.ReportedNode){
		"it drains": func(_ *rig, n *apiv1.ReportedNode) { n.Status = apiv1.ReportedNode_DRAINING },
		"it dies":   func(_ *rig, n *apiv1.ReportedNode) { n.Status = apiv1.ReportedNode_DEAD },
		"its machine is ended": func(r *rig, _ *apiv1.ReportedNode) {
			r.machines[0] = &apiv1.Machine{Id: "m", NodeType: "cpu", Status: apiv1.Machine_TERMINATING}
		},
		"it is gone": func(r *rig, _ *apiv1.ReportedNode) { r.machines, r.nodes = nil, r.nodes[:1] },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, core.Options{DryRun: true})
			n := &apiv1.ReportedNode{Id: "n", MachineId: "m", NodeType: "cpu"}
			r.machines, r.nodes = []*apiv1.Machine{{Id: "m", NodeType: "cpu"}}, append(r.nodes, n)
			r.tick()
			id := r.in(policy.Running)[0]
			end(r, n)
			r.pass(time.Minute)
			equal(t, "room", r.room(), 0)
			equal(t, "score", r.score("cpu"), 1)
			equal(t, "failure", r.node(id).GetInstance().GetFailure(), nil)
		})
	}
}

func TestADryRunGivesNoBackup(t *testing.T) {
	if err := newRig(t, core.Options{DryRun: true}).try(core.Backup{}); !errors.Is(err, core.ErrPrecondition) {
		t.Fatalf("error = %v", err)
	}
}
