package stepper

import (
	"testing"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

func TestABacklogIsLeftOutOnlyWhereItChangesNoAction(t *testing.T) {
	busy := &apiv1.Node{Id: "busy", NodeType: "cpu", Used: map[string]float64{"CPU": 4}}
	idle := &apiv1.Node{Id: "idle", NodeType: "cpu", IdleSeconds: new(900.0)}
	for _, tc := range []struct {
		name       string
		node       *apiv1.Node
		maxWorkers int64
		whole      bool
	}{
		{"a full cluster", busy, 1, false},
		{"a free slot", busy, 2, true},
		{"an idle node that the work keeps", idle, 1, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := &apiv1.Snapshot{Nodes: []*apiv1.Node{tc.node}, Config: &apiv1.Config{
				MaxWorkers: &tc.maxWorkers, NodeTypes: map[string]*apiv1.NodeType{"cpu": {Resources: map[string]float64{"CPU": 4}}},
			}}
			for i := range longBacklog {
				s.Demand = append(s.Demand, &apiv1.Request{Resources: map[string]float64{"CPU": 1 + float64(i)/100}})
			}
			r, want := &Stepper{snapshot: s}, plan.Decide(s, plan.Options{Awaited: true})
			r.plan, r.planIsWhole = decide(s)
			got := proto.CloneOf(r.plan)
			if got.Unmet = r.Unmet(); r.planIsWhole != tc.whole || !proto.Equal(got, want) {
				t.Errorf("plan = %v, whole = %v; want %v and %v", got, r.planIsWhole, want, tc.whole)
			}
		})
	}
}
