package scheduler

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/inspect/snapshotfile"
	"github.com/tickscale/tickscale/internal/inspect/whatif"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Plan answers a what-if question, and commits nothing.
func (s *Service) Plan(ctx context.Context, request *apiv1.PlanRequest) (*apiv1.PlanResponse, error) {
	snapshot := request.GetSnapshot()
	if snapshot == nil {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		live, err := s.state.GetSnapshot(call, &apiv1.GetSnapshotRequest{})
		if err != nil {
			// The code would otherwise speak of the scheduler's own credentials as if they were the caller's.
			return nil, status.Errorf(codes.Unavailable, "the scheduler cannot get the live snapshot: %s", status.Convert(err).Message())
		}
		if snapshot = live.GetSnapshot(); snapshot.GetConfig() == nil && request.GetConfig() == nil {
			return nil, status.Error(codes.FailedPrecondition, "no config has been loaded yet")
		}
	} else if err := snapshotfile.Validate(snapshot); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "snapshot.%v", err)
	}
	response, err := whatif.Answer(snapshot, request)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return response, nil
}
