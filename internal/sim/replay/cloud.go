package replay

import (
	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/internal/sim/stepper"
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

// act plays the cloud and the framework for one step's actions, and returns their answers.
func (r *run) act(out stepper.Output) (results []*apiv1.LaunchResult, answers []*apiv1.DrainAnswer) {
	for _, node := range out.Drain {
		drain := node.GetInstance().GetDrain()
		accepted, reason := r.world.Drain(r.now, node.GetFrameworkId(), drain.GetForce())
		answers = append(answers, &apiv1.DrainAnswer{NodeId: node.GetId(), DrainId: drain.GetId(), Accepted: accepted, Reason: reason})
	}
	if len(out.Terminate) > 0 {
		r.world.Terminate(r.now, r.config.GetClusterName(), out.Terminate)
		r.listed = false
	}
	for _, request := range out.Launch {
		results = append(results, r.world.Launch(r.now, request).GetResults()...)
	}
	return results, answers
}
