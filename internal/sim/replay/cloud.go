package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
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

// terminate ends the machines that the ledger has given up, and says whether there were any.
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

// launch sends queued instances to the cloud as fast as upscaling_speed lets it, and says whether there were any.
func (r *run) launch() (launched bool) {
	queues := map[string][]*apiv1.Node{}
	for _, node := range r.snapshot.GetNodes() {
		if node.GetState() == apiv1.Node_QUEUED {
			queues[node.GetNodeType()] = append(queues[node.GetNodeType()], node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		queue, size := queues[name], int(max(1, r.config.GetNodeTypes()[name].GetGroupSize()))
		slices.SortStableFunc(queue, func(a, b *apiv1.Node) int {
			return cmp.Or(cmp.Compare(a.GetInstance().GetDecisionTick(), b.GetInstance().GetDecisionTick()), cmp.Compare(a.GetGroup(), b.GetGroup()))
		})
		if room := r.upscalingRoom(name); room > 0 {
			wholeGroups := (room + size - 1) / size * size
			launched = r.send(name, queue[:min(len(queue), wholeGroups)]) || launched
		}
	}
	return launched
}

// upscalingRound is the span in which upscaling_speed counts launches.
const upscalingRound = 5 * time.Second

// upscalingRoom is how many more of a type this round may launch.
func (r *run) upscalingRoom(nodeType string) int {
	if r.config.UpscalingSpeed == nil {
		return math.MaxInt32
	}
	var running, launched int
	for _, node := range r.snapshot.GetNodes() {
		switch {
		case node.GetNodeType() != nodeType || node.GetHead():
		case node.GetState() == apiv1.Node_RUNNING:
			running++
		case policy.Booting(node.GetState()) && r.now.Sub(node.GetInstance().GetLaunch().GetAttemptedAt().AsTime()) < upscalingRound:
			launched++
		}
	}
	const roundingError = 1e-9
	limit := math.Ceil(r.config.GetUpscalingSpeed()*float64(max(1, running)) - roundingError)
	return int(max(1, min(limit, math.MaxInt32))) - launched
}

func (r *run) send(name string, batch []*apiv1.Node) bool {
	nodeType := r.config.GetNodeTypes()[name]
	request := &apiv1.LaunchRequest{ClusterName: r.config.GetClusterName(), LaunchId: r.newID(), NodeType: name, Type: nodeType}
	send := &internalv1.Send{Launch: &apiv1.LaunchCall{Id: request.GetLaunchId(), LaunchDigest: nodeType.GetLaunchDigest()}}
	for i, node := range batch {
		send.InstanceIds = append(send.InstanceIds, node.GetId())
		request.Keys = append(request.Keys, fmt.Sprintf("%s-%d", request.GetLaunchId(), i))
	}
	if !r.transition(&internalv1.Step{Kind: &internalv1.Step_Send{Send: send}}) {
		return false
	}
	answer := &internalv1.Answer{LaunchId: request.GetLaunchId(), Results: r.world.Launch(r.now, request).GetResults()}
	return r.transition(&internalv1.Step{Kind: &internalv1.Step_Answer{Answer: answer}})
}

func (r *run) transition(step *internalv1.Step) (applied bool) {
	return r.cluster.Transition(r.now, []*internalv1.Step{step})[0] == ""
}
