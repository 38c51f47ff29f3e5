package instancemanager

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// ListMachines sets the newest list beside the ledger. It does not call the provider, so no reader can exhaust a rate limit.
func (s *Service) ListMachines(context.Context, *apiv1.ListMachinesRequest) (*apiv1.ListMachinesResponse, error) {
	listed, snap := s.listing.Load(), s.latest()
	if listed == nil {
		return nil, status.Error(codes.Unavailable, "the provider has not been listed yet")
	}
	views := map[string]*apiv1.MachineView{}
	for _, m := range listed.machines {
		views[m.GetId()] = &apiv1.MachineView{MachineId: m.GetId(), Machine: m, NodeType: m.GetNodeType()}
	}
	for _, n := range snap.GetNodes() {
		if id := n.GetInstance().GetMachineId(); id != "" && exists(n) {
			views[id] = &apiv1.MachineView{
				MachineId: id, Machine: views[id].GetMachine(), InstanceId: n.GetId(), State: n.GetState(), NodeType: n.GetNodeType(),
			}
		}
	}
	resp := &apiv1.ListMachinesResponse{Tick: snap.GetTick(), ListError: listed.err}
	if !listed.at.IsZero() {
		resp.ListedAt = timestamppb.New(listed.at)
	}
	for _, id := range slices.Sorted(maps.Keys(views)) {
		resp.Machines = append(resp.Machines, views[id])
	}
	return resp, nil
}
