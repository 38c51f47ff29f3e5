package system

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

const queueName = "queue"

// queueReporter is a second source: a batch queue that asks for room ahead of its jobs, which never run. In half of the
// runs it also lists a node of its own, which no work can use.
func (r *run) queueReporter(p *process) runner {
	reporter := client.New(r.toState(p), client.WithLogger(quiet)).NewReporter(queueName, client.ReporterOptions{})
	var nodes []*apiv1.ReportedNode
	if r.queueHasNode {
		nodes = []*apiv1.ReportedNode{{Id: "queue-host", Status: apiv1.ReportedNode_ALIVE, Total: amounts{"spool": 1}}}
	}
	return func(ctx context.Context) (err error) {
		var reporting sync.WaitGroup
		defer reporting.Wait()
		defer p.crash()
		reporting.Go(func() { _ = reporter.Run(ctx) })
		for err == nil && wait(ctx, p.dice.span(2*time.Second, 8*time.Second)) == nil {
			if r.queueSilent.Load() {
				reporter.Suspend()
				continue
			}
			r.count(secondSource)
			r.sim.Do(func(_ *simworld.World, now time.Time) {
				view := client.View{
					Nodes: &client.Nodes{AsOf: now, List: nodes}, Framework: &apiv1.Framework{Name: queueName},
					Demand: &apiv1.DemandSection{AsOf: timestamppb.New(now)},
				}
				if r.judge.queued = r.queued; r.queued > 0 {
					view.Demand.Demand = []*apiv1.Request{request(r.queued, amounts{"CPU": headroomCPUs}, "")}
				}
				r.judge.noteQueued()
				err = reporter.Update(view)
			})
		}
		return err
	}
}

// changeQueue gives the queue other work, or has it fall silent for a while.
func (r *run) changeQueue(ctx context.Context, d *dice) {
	if d.chance(0.7) {
		r.setQueued(d.number(0, 5))
		return
	}
	length := d.span(0, 2*time.Minute)
	r.strike(secondSource, "the queue is silent for %v", length)
	r.queueSilent.Store(true)
	_ = wait(ctx, length)
	r.queueSilent.Store(false)
}

func (r *run) setQueued(pieces int) {
	r.note("the queue holds %d pieces", pieces)
	r.sim.Do(func(*simworld.World, time.Time) { r.queued = pieces })
}

func (j *judge) noteQueued() {
	if len(j.moments) == 0 || j.moments[len(j.moments)-1].queued != j.queued {
		j.noteChange()
	}
}
