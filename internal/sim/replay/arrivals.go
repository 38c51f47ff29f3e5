package replay

import (
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/internal/sim/workload"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
	"github.com/tickscale/tickscale/pkg/resources"
)

func (r *run) submitArrivals() error {
	for ; r.arrived < len(r.scenario.Jobs); r.arrived++ {
		job := r.scenario.Jobs[r.arrived]
		if r.scenario.Start.Add(job.Arrival).After(r.now) {
			break
		}
		r.meter.progressAt = r.now
		if r.misfits.take(job) {
			continue
		}
		spec := simworld.Job{Name: job.Name, Duration: job.Duration, Request: job.Request, Service: job.Service, Restartable: job.Restartable}
		if job.Gang != apiv1.Gang_UNSPECIFIED {
			spec.Request, spec.Gang = nil, &apiv1.Gang{Strategy: job.Gang, Bundles: []*apiv1.Request{job.Request}}
		}
		if _, err := r.world.Submit(r.now, spec); err != nil {
			return err
		}
	}
	return nil
}

// misfits is the work that no node of the config could run. It is set aside as it arrives, or the
// planner would explain it again at every tick for months.
type misfits struct {
	config  *apiv1.Config
	head    []*apiv1.Node
	byShape map[string]*Unmet // nil for a shape that fits
	all     []*Unmet
	pieces  int64
}

// take sets a job aside if it is a misfit, and says so.
func (m *misfits) take(job workload.Job) bool {
	shape := &apiv1.Request{Resources: job.Request.GetResources(), Selector: job.Request.GetSelector(), Constraints: job.Request.GetConstraints()}
	key, err := proto.MarshalOptions{Deterministic: true}.Marshal(shape)
	if err != nil || resources.Count(job.Request) == 0 {
		return false
	}
	misfit, known := m.byShape[string(key)]
	if !known {
		misfit = m.judge(job.Name, shape)
		m.byShape[string(key)] = misfit
	}
	if misfit != nil {
		misfit.Count += resources.Count(job.Request)
		m.pieces += resources.Count(job.Request)
	}
	return misfit != nil
}

func (m *misfits) judge(name string, shape *apiv1.Request) *Unmet {
	alone := &apiv1.Snapshot{Config: m.config, Nodes: m.head, Demand: []*apiv1.Request{shape}}
	for _, unmet := range plan.Decide(alone, plan.Options{}).GetUnmet() {
		if isWork(unmet) && unmet.GetCause() == apiv1.Unmet_INFEASIBLE {
			misfit := &Unmet{Name: name, Needs: resources.DescribeRequest(shape), Cause: unmet.GetCause().String(), Reason: unmet.GetReason()}
			m.all = append(m.all, misfit)
			return misfit
		}
	}
	return nil
}
