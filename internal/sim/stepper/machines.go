package stepper

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// repeatAfter is the pause before a launch whose outcome is unknown is made again.
const repeatAfter = 5 * time.Second

// call is a launch that the caller has been given.
type call struct {
	request  *apiv1.LaunchRequest
	attempt  int32
	repeatAt time.Time
}

func (s *Stepper) transition(step *internalv1.Step) (applied bool) {
	reply, err := s.apply(core.Transition{Steps: []*internalv1.Step{step}})
	return err == nil && reply.Refusals[0] == ""
}

// listMachines passes on a new list. The old one is passed on again as time passes, while any machine is on its way in or out.
func (s *Stepper) listMachines(list *apiv1.ListResponse, advanced bool) error {
	inTransit := func(node *apiv1.Node) bool { return policy.Pending(node.GetState()) || policy.Down(node.GetState()) }
	if list != nil {
		s.list = list
	} else if !advanced || !slices.ContainsFunc(s.snapshot.GetNodes(), inTransit) {
		return nil
	}
	_, err := s.apply(core.Machines{ReportMachinesRequest: &internalv1.ReportMachinesRequest{
		AsOfTick: s.snapshot.GetTick() + 1, Machines: s.list.GetMachines(),
	}})
	return err
}

// terminate returns the machines that the ledger has given up. Nothing can happen between the call and its record
// here, so it needs no claim.
func (s *Stepper) terminate() (machines []string) {
	var instances []string
	for _, node := range s.snapshot.GetNodes() {
		if node.GetState() == policy.Terminating && node.GetInstance().GetTerminateSentTick() == 0 {
			instances, machines = append(instances, node.GetId()), append(machines, node.GetInstance().GetMachineId())
		}
	}
	if len(instances) > 0 {
		s.transition(&internalv1.Step{Kind: &internalv1.Step_TerminateSent{TerminateSent: &internalv1.TerminateSent{InstanceIds: instances}}})
	}
	return machines
}

// launch claims the calls that the instance-manager would make now.
func (s *Stepper) launch() (requests []*apiv1.LaunchRequest) {
	for _, id := range slices.Sorted(maps.Keys(s.calls)) {
		c := s.calls[id]
		waits := func(node *apiv1.Node) bool {
			return node.GetState() == policy.Requested && node.GetInstance().GetLaunch().GetId() == id
		}
		if !slices.ContainsFunc(s.snapshot.GetNodes(), waits) {
			delete(s.calls, id)
		} else if !c.repeatAt.IsZero() && !s.now.Before(c.repeatAt) {
			c.repeatAt = s.now.Add(repeatAfter)
			if s.transition(&internalv1.Step{Kind: &internalv1.Step_Repeat{Repeat: &internalv1.Repeat{LaunchId: id, Attempt: c.attempt}}}) {
				c.attempt, requests = c.attempt+1, append(requests, c.request)
			}
		}
	}
	sendable := policy.Sendable(s.snapshot)
	for _, name := range slices.Sorted(maps.Keys(sendable)) {
		for _, batch := range policy.Calls(sendable[name], math.MaxInt) {
			if request := s.send(batch); request != nil {
				requests = append(requests, request)
			}
		}
	}
	return requests
}

func (s *Stepper) send(batch []*apiv1.Node) *apiv1.LaunchRequest {
	offering := policy.OfferingOf(batch[0])
	nodeType := offering.Spec(s.config)
	request := &apiv1.LaunchRequest{
		ClusterName: s.config.GetClusterName(), LaunchId: s.newID(), NodeType: offering.Type, Type: nodeType,
		Offering: offering.Name, AllOrNothing: batch[0].GetInstance().GetBatch() != "",
	}
	send := &internalv1.Send{Launch: &apiv1.LaunchCall{Id: request.GetLaunchId(), LaunchDigest: nodeType.GetLaunchDigest()}}
	for i, node := range batch {
		send.InstanceIds = append(send.InstanceIds, node.GetId())
		request.Keys = append(request.Keys, policy.LaunchKey(request.GetLaunchId(), i))
	}
	if !s.transition(&internalv1.Step{Kind: &internalv1.Step_Send{Send: send}}) {
		return nil
	}
	s.calls[request.GetLaunchId()] = &call{request: request, attempt: 1, repeatAt: s.now.Add(repeatAfter)}
	return request
}

// answer records results. A call is not repeated once each of its keys is started, refused for good, or accepted.
func (s *Stepper) answer(results []*apiv1.LaunchResult) error {
	byCall := map[string][]*apiv1.LaunchResult{}
	for _, result := range results {
		id, index, _ := policy.ParseLaunchKey(result.GetKey())
		if c := s.calls[id]; c == nil || int(index) >= len(c.request.GetKeys()) {
			return fmt.Errorf("results: no launch waits for the key %q", result.GetKey())
		}
		byCall[id] = append(byCall[id], result)
	}
	for _, id := range slices.Sorted(maps.Keys(byCall)) {
		c, open := s.calls[id], func(r *apiv1.LaunchResult) bool {
			return r.GetFailure() != nil && !policy.Final(r.GetFailure().GetClass())
		}
		s.transition(&internalv1.Step{Kind: &internalv1.Step_Answer{Answer: &internalv1.Answer{LaunchId: id, Attempt: c.attempt, Results: byCall[id]}}})
		if len(byCall[id]) >= len(c.request.GetKeys()) && !slices.ContainsFunc(byCall[id], open) {
			c.repeatAt = time.Time{}
		}
	}
	return nil
}
