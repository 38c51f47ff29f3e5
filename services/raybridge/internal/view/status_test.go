package view

import (
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestStatusListsInstances(t *testing.T) {
	node := func(state apiv1.Node_State, instance *apiv1.Instance) *apiv1.Node {
		instance.CreatedAt, instance.StateSince = &timestamppb.Timestamp{Seconds: 10}, &timestamppb.Timestamp{Seconds: 20}
		return &apiv1.Node{Id: "id", NodeType: "cpu", State: state, Instance: instance}
	}
	soldOut := &apiv1.Failure{Class: apiv1.Failure_STOCK_OUT, Message: "none left"}
	snapshot := &apiv1.Snapshot{Nodes: []*apiv1.Node{
		node(apiv1.Node_QUEUED, &apiv1.Instance{}),
		node(apiv1.Node_REQUESTED, &apiv1.Instance{Failure: &apiv1.Failure{Class: apiv1.Failure_THROTTLED}}),
		node(apiv1.Node_ALLOCATED, &apiv1.Instance{MachineId: "i-7", Address: "10.0.0.7"}),
		node(apiv1.Node_RUNNING, &apiv1.Instance{}),
		node(apiv1.Node_ALLOCATION_FAILED, &apiv1.Instance{Failure: soldOut}),
		node(apiv1.Node_ALLOCATION_FAILED, &apiv1.Instance{Failure: soldOut}),
		node(apiv1.Node_TERMINATED, &apiv1.Instance{Failure: &apiv1.Failure{Class: apiv1.Failure_LOST}, JoinedAt: timestamppb.New(epoch)}),
	}}
	launch := &ray.PendingInstanceRequest{RayNodeTypeName: "cpu", Count: 1, RequestTs: 10}
	same(t, "the status", Status(snapshot, &Reading{}), &ray.AutoscalingState{
		PendingInstanceRequests: []*ray.PendingInstanceRequest{launch, launch},
		PendingInstances:        []*ray.PendingInstance{{RayNodeTypeName: "cpu", InstanceId: "i-7", IpAddress: "10.0.0.7", Details: "waiting for Ray to start"}},
		FailedInstanceRequests:  []*ray.FailedInstanceRequest{{RayNodeTypeName: "cpu", Count: 2, Reason: "STOCK_OUT: none left", StartTs: 10, FailedTs: 20}},
	})
}

// Ray may fail the tasks that it is told are infeasible.
func TestStatusCallsOnlyHopelessWorkInfeasible(t *testing.T) {
	cpu := amounts{"CPU": 1}
	inZoneA := &apiv1.Request{Resources: cpu, Constraints: []*apiv1.LabelConstraint{{Key: "zone", Values: []string{"a"}}}}
	byHand := raylet("by-hand", cpu, nil)
	byHand.Labels = map[string]string{"zone": "a"}
	for _, tc := range []struct {
		name  string
		state *ray.ClusterResourceState
		cause apiv1.Unmet_Cause
		stale bool
		want  int
	}{
		{"nothing can run it", cluster(pending(3, cpu, "a"), pending(1, amounts{"CPU": 2})), apiv1.Unmet_INFEASIBLE, false, 1},
		{"the same amounts wait for another zone", cluster(pending(3, cpu, "a"), pending(1, cpu, "b")), apiv1.Unmet_INFEASIBLE, false, 0},
		{"a busy node of no known type could run it", cluster(byHand, pending(3, cpu, "a")), apiv1.Unmet_INFEASIBLE, false, 0},
		{"it waits for a limit", cluster(pending(3, cpu, "a")), apiv1.Unmet_LIMIT, false, 0},
		{"it no longer waits", cluster(), apiv1.Unmet_INFEASIBLE, false, 0},
		{"the view is stale", cluster(pending(3, cpu, "a")), apiv1.Unmet_INFEASIBLE, true, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			plan := &apiv1.Plan{Unmet: []*apiv1.Unmet{{Request: "demand/0", Cause: tc.cause, Shape: inZoneA}}}
			status := Status(&apiv1.Snapshot{Stale: tc.stale, LastDecision: &apiv1.Decision{Plan: plan}}, Translate(tc.state, epoch, nil))
			same(t, "infeasible", status.GetInfeasibleResourceRequests(), []*ray.ResourceRequest{{ResourcesBundle: cpu}}[:tc.want])
		})
	}
}

func TestStatusListsInfeasibleGroupsAndFloors(t *testing.T) {
	r := Translate(capture(t, "06"), epoch, nil)
	plan := &apiv1.Plan{Unmet: []*apiv1.Unmet{
		{Request: "gangs/0/0", GangId: r.Gangs[0].id, Cause: apiv1.Unmet_INFEASIBLE, Shape: &apiv1.Request{Resources: amounts{"CPU": 8}}},
		{Request: "minimum/0", Cause: apiv1.Unmet_INFEASIBLE, Shape: &apiv1.Request{Resources: amounts{"CPU": 1}}},
	}}
	same(t, "the status", Status(&apiv1.Snapshot{LastDecision: &apiv1.Decision{Plan: plan}}, r), &ray.AutoscalingState{
		InfeasibleGangResourceRequests:       []*ray.GangResourceRequest{r.Gangs[0].request},
		InfeasibleClusterResourceConstraints: []*ray.ClusterResourceConstraint{{ResourceRequests: []*ray.ResourceRequestByCount{pending(3, amounts{"CPU": 1})}}},
	})
}
