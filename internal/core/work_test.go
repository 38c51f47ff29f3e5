package core_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/internal/core"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// pieces returns identical pieces of work.
func pieces(count int, needs amounts) (list []*apiv1.Work) {
	for i := range count {
		list = append(list, &apiv1.Work{Id: fmt.Sprint("w", i), Resources: needs})
	}
	return list
}

func delta(nodes ...*apiv1.ReportedNode) *apiv1.ReportRequest {
	return &apiv1.ReportRequest{Source: "test", Nodes: &apiv1.NodesSection{BaseVersion: new(uint64(0)), Nodes: nodes}}
}

func TestANodeWithWorkIsNotIdleAndKeepsItThroughADelta(t *testing.T) {
	r := newRig(t, core.Options{})
	id, n := r.worker(nil)
	n.Work = pieces(2, nil)
	r.tick()
	equal(t, "busy", r.node(id).GetBusy(), true)
	r.send(delta(&apiv1.ReportedNode{Id: n.GetId(), MachineId: n.GetMachineId(), SameWork: true}))
	r.cut()
	equal(t, "pieces after same_work", len(r.node(id).GetWork()), 2)
	r.send(delta(&apiv1.ReportedNode{Id: n.GetId(), MachineId: n.GetMachineId()}))
	r.cut()
	equal(t, "busy with no work", r.node(id).GetBusy(), false)
}

func TestBadWorkIsRefusedByName(t *testing.T) {
	with := func(work ...*apiv1.Work) *apiv1.ReportRequest { return delta(&apiv1.ReportedNode{Id: "n", Work: work}) }
	crowd, full := delta(), pieces(4000, nil)
	for i := range 126 {
		crowd.Nodes.Nodes = append(crowd.Nodes.Nodes, &apiv1.ReportedNode{Id: fmt.Sprint(i), Work: full})
	}
	for want, req := range map[string]*apiv1.ReportRequest{
		`work id "a" is repeated`:       with(&apiv1.Work{Id: "a"}, &apiv1.Work{Id: "a"}),
		`work "a": GPU is 1.5`:          with(&apiv1.Work{Id: "a", Resources: amounts{"GPU": 1.5}}),
		`work "a": selector`:            with(&apiv1.Work{Id: "a", Selector: map[string]string{"zone": "in(a"}}),
		"is not in the base version":    delta(&apiv1.ReportedNode{Id: "n", SameWork: true}),
		"same_work needs a base":        {Nodes: &apiv1.NodesSection{Nodes: []*apiv1.ReportedNode{{Id: "n", SameWork: true}}}},
		"would list 504000 pieces":      crowd,
		"only the state-manager sets `": {Demand: &apiv1.DemandSection{Demand: []*apiv1.Request{{Replaces: "n"}}}},
	} {
		err := core.CheckReport(req)
		if err == nil {
			err = newRig(t, core.Options{}).try(core.Report{ReportRequest: req})
		}
		if !errors.Is(err, core.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an invalid report with %q", err, want)
		}
	}
}
