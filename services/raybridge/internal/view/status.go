package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// maxFailures is how many lines of failures `ray status` prints.
const maxFailures = 20

// Status returns what `ray status` should show, without a version.
func Status(snapshot *apiv1.Snapshot, r *Reading) *ray.AutoscalingState {
	state := &ray.AutoscalingState{FailedInstanceRequests: failures(snapshot)}
	for _, node := range snapshot.GetNodes() {
		switch instance := node.GetInstance(); node.GetState() {
		case apiv1.Node_QUEUED, apiv1.Node_REQUESTED:
			state.PendingInstanceRequests = append(state.PendingInstanceRequests, &ray.PendingInstanceRequest{
				RayNodeTypeName: node.GetNodeType(), Count: 1, RequestTs: instance.GetCreatedAt().GetSeconds(),
			})
		case apiv1.Node_ALLOCATED, apiv1.Node_INSTALLING:
			details := "waiting for Ray to start"
			if node.GetState() == apiv1.Node_INSTALLING {
				details = "setting up"
			}
			state.PendingInstances = append(state.PendingInstances, &ray.PendingInstance{
				RayNodeTypeName: node.GetNodeType(), InstanceId: cmp.Or(instance.GetMachineId(), node.GetId()),
				IpAddress: instance.GetAddress(), Details: details,
			})
		default:
		}
	}
	if !snapshot.GetStale() && !snapshot.GetPaused() {
		addInfeasible(state, snapshot.GetLastDecision().GetPlan().GetUnmet(), r)
	}
	return state
}

// failures has an entry for each type and cause, the newest first. Ray lists the nodes that died by itself.
func failures(snapshot *apiv1.Snapshot) []*ray.FailedInstanceRequest {
	byCause := map[[2]string]*ray.FailedInstanceRequest{}
	for _, node := range snapshot.GetNodes() {
		instance := node.GetInstance()
		if instance.GetFailure() == nil || instance.GetJoinedAt() != nil || (!policy.Down(node.GetState()) && !policy.Ended(node.GetState())) {
			continue
		}
		reason := instance.GetFailure().GetClass().String() + ": " + instance.GetFailure().GetMessage()
		key := [2]string{node.GetNodeType(), reason}
		entry := cmp.Or(byCause[key], &ray.FailedInstanceRequest{RayNodeTypeName: node.GetNodeType(), Reason: reason})
		entry.Count++
		entry.StartTs = max(entry.StartTs, instance.GetCreatedAt().GetSeconds())
		entry.FailedTs = max(entry.FailedTs, instance.GetStateSince().GetSeconds())
		byCause[key] = entry
	}
	list := slices.SortedFunc(maps.Values(byCause), func(a, b *ray.FailedInstanceRequest) int {
		return cmp.Or(cmp.Compare(b.FailedTs, a.FailedTs), strings.Compare(a.RayNodeTypeName, b.RayNodeTypeName), strings.Compare(a.Reason, b.Reason))
	})
	return list[:min(len(list), maxFailures)]
}

func addInfeasible(state *ray.AutoscalingState, unmet []*apiv1.Unmet, r *Reading) {
	shapes, floor, gangs := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, u := range unmet {
		if u.GetCause() != apiv1.Unmet_INFEASIBLE || u.GetShape() == nil {
			continue
		}
		switch shape, err := shapeOf(u.GetShape()); {
		case err != nil:
		case u.GetGangId() != "":
			gangs[u.GetGangId()] = true
		case policy.ListOf(u.GetRequest()) == policy.Demand:
			shapes[shape.key] = true
		case policy.ListOf(u.GetRequest()) == policy.Minimum:
			floor[shape.key] = true
		}
	}
	state.InfeasibleResourceRequests = hopeless(r, shapes)
	for _, gang := range r.Gangs {
		if gangs[gang.id] && !r.couldRunAll(gang) {
			state.InfeasibleGangResourceRequests = append(state.InfeasibleGangResourceRequests, gang.request)
		}
	}
	constraint := &ray.ClusterResourceConstraint{}
	for _, w := range r.Minimum {
		if floor[w.Shape.key] {
			constraint.ResourceRequests = append(constraint.ResourceRequests,
				&ray.ResourceRequestByCount{Request: &ray.ResourceRequest{ResourcesBundle: w.Shape.amounts}, Count: w.Count})
		}
	}
	if len(constraint.GetResourceRequests()) > 0 {
		state.InfeasibleClusterResourceConstraints = []*ray.ClusterResourceConstraint{constraint}
	}
}

// hopeless lists the amounts that Ray may fail tasks for. Ray matches by amounts alone, so they are listed only
// if no waiting request with them can be served, whatever its selector, by a new node or a live one.
func hopeless(r *Reading, infeasible map[string]bool) []*ray.ResourceRequest {
	settled := map[string]bool{}
	for _, w := range r.Demand {
		if !infeasible[w.Shape.key] || r.couldRun(w.Shape) {
			settled[w.Shape.amountsKey] = true
		}
	}
	var list []*ray.ResourceRequest
	for _, w := range r.Demand {
		if !settled[w.Shape.amountsKey] {
			settled[w.Shape.amountsKey] = true
			list = append(list, &ray.ResourceRequest{ResourcesBundle: w.Shape.amounts})
		}
	}
	return list
}
