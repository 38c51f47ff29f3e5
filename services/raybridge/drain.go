package raybridge

import (
	"context"
	"errors"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

// drain passes a drain on to the node's raylet, which decides from its live state. Asking twice does no harm.
func (s *Service) drain(ctx context.Context, node *apiv1.Node) (client.Answer, error) {
	if !s.mayWrite() {
		return client.Answer{Reason: "the Ray bridge is in a dry run"}, nil
	}
	seen := s.lastPoll.Load()
	if seen == nil {
		return client.Answer{}, errors.New("the GCS cannot be read")
	}
	drain, raylet := node.GetInstance().GetDrain(), seen.reading.Node(node.GetFrameworkId())
	switch {
	case raylet == nil: // Ray would accept, which says nothing about the machine
		return client.Answer{Reason: "Ray does not list the node"}, nil
	case !raylet.TakesWork():
		return client.Answer{Accepted: true}, nil
	case !raylet.Idle() && !drain.GetForce(): // even a refused drain marks the node's actors as preempted
		return client.Answer{Reason: "the node is no longer idle"}, nil
	}
	if !drain.GetForce() { // Ray would let a driver or an owner go with the node
		if holders, err := seen.survey.lookAgain(ctx, raylet); err != nil || holders != "" {
			return client.Answer{Reason: "the node holds " + holders}, err
		}
	}
	request := &ray.DrainNodeRequest{NodeId: mustDecode(raylet.ID()), Reason: ray.DrainNodeRequest_IDLE_TERMINATION, ReasonMessage: drain.GetReason()}
	if drain.GetForce() {
		request.Reason = ray.DrainNodeRequest_PREEMPTION
		request.DeadlineTimestampMs = max(0, drain.GetDeadline().AsTime().UnixMilli())
	}
	reply, err := seen.gcs.Drain(ctx, request)
	if err != nil {
		return client.Answer{}, err
	}
	answer := client.Answer{Accepted: reply.GetIsAccepted(), Reason: reply.GetRejectionReasonMessage()}
	s.log.InfoContext(ctx, "Ray answered a drain", "node", node.GetId(), "force", drain.GetForce(), "accepted", answer.Accepted, "reason", answer.Reason)
	return answer, nil
}
