package simulator

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// cloud serves ProviderService.
type cloud struct {
	apiv1.UnimplementedProviderServiceServer
	service *Service
}

func (c cloud) Launch(_ context.Context, req *apiv1.LaunchRequest) (resp *apiv1.LaunchResponse, _ error) {
	if err := resources.ValidateTotal(req.GetType().GetResources()); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "node type %q: %v", req.GetNodeType(), err)
	}
	err := c.call(req, func(w *simworld.World, now time.Time) { resp = w.Launch(now, req) })
	if err != nil {
		return nil, err
	}
	return resp, nil
}

func (c cloud) Terminate(_ context.Context, req *apiv1.TerminateRequest) (*apiv1.TerminateResponse, error) {
	err := c.call(req, func(w *simworld.World, now time.Time) { w.Terminate(now, req.GetClusterName(), req.GetMachineIds()) })
	if err != nil {
		return nil, err
	}
	return &apiv1.TerminateResponse{}, nil
}

func (c cloud) List(_ context.Context, req *apiv1.ListRequest) (*apiv1.ListResponse, error) {
	resp := &apiv1.ListResponse{}
	err := c.call(req, func(w *simworld.World, now time.Time) { resp.Machines = w.List(now, req.GetClusterName()) })
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// call answers only once the machines are saved, so that a restart takes back nothing that a caller has seen.
func (c cloud) call(req proto.Message, fn func(*simworld.World, time.Time)) (err error) {
	s := c.service
	s.Do(func(w *simworld.World, now time.Time) {
		if s.opts.OnCall != nil {
			s.opts.OnCall(req)
		}
		fn(w, now)
		err = s.save()
	})
	if err != nil {
		return status.Errorf(codes.Unavailable, "cannot save the simulated machines: %v", err)
	}
	return nil
}
