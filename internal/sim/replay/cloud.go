package replay

import (
	"maps"
	"slices"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// setStock gives the cloud the stock that holds now.
func (r *run) setStock() {
	elapsed, lowest := r.now.Sub(r.scenario.Start), map[string]int{}
	for _, s := range r.scenario.Stock {
		r.world.SetStock(s.NodeType, simworld.Unlimited)
		if least, limited := lowest[s.NodeType]; s.From <= elapsed && (s.Until == 0 || elapsed < s.Until) && (!limited || s.Machines < least) {
			lowest[s.NodeType] = s.Machines
		}
	}
	for nodeType, machines := range lowest {
		r.world.SetStock(nodeType, machines)
	}
}

// terminate ends the machines that the ledger has given up, and says whether there were any. Nothing can happen
// between the call and its record here, so it needs no claim.
func (r *run) terminate() bool {
	var instances, machines []string
	for _, node := range r.snapshot.GetNodes() {
		if node.GetState() == apiv1.Node_TERMINATING && node.GetInstance().GetTerminateSentTick() == 0 {
			instances, machines = append(instances, node.GetId()), append(machines, node.GetInstance().GetMachineId())
		}
	}
	if len(instances) == 0 {
		return false
	}
	r.world.Terminate(r.now, r.config.GetClusterName(), machines)
	r.transition(&internalv1.Step{Kind: &internalv1.Step_TerminateSent{TerminateSent: &internalv1.TerminateSent{InstanceIds: instances}}})
	r.listed = false
	return true
}

// launch sends the queued instances that the instance-manager would, and says whether there were any.
func (r *run) launch() (launched bool) {
	sendable := policy.Sendable(r.snapshot)
	for _, name := range slices.Sorted(maps.Keys(sendable)) {
		launched = r.send(name, slices.Concat(sendable[name]...)) || launched
	}
	return launched
}

func (r *run) send(name string, batch []*apiv1.Node) bool {
	nodeType := r.config.GetNodeTypes()[name]
	request := &apiv1.LaunchRequest{ClusterName: r.config.GetClusterName(), LaunchId: r.newID(), NodeType: name, Type: nodeType}
	send := &internalv1.Send{Launch: &apiv1.LaunchCall{Id: request.GetLaunchId(), LaunchDigest: nodeType.GetLaunchDigest()}}
	for i, node := range batch {
		send.InstanceIds = append(send.InstanceIds, node.GetId())
		request.Keys = append(request.Keys, policy.LaunchKey(request.GetLaunchId(), i))
	}
	if !r.transition(&internalv1.Step{Kind: &internalv1.Step_Send{Send: send}}) {
		return false
	}
	answer := &internalv1.Answer{LaunchId: request.GetLaunchId(), Results: r.world.Launch(r.now, request).GetResults()}
	return r.transition(&internalv1.Step{Kind: &internalv1.Step_Answer{Answer: answer}})
}

func (r *run) transition(step *internalv1.Step) (applied bool) {
	reply, err := r.core.Step(r.now, core.Transition{Steps: []*internalv1.Step{step}})
	return err == nil && reply.Refusals[0] == ""
}
