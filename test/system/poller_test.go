package system

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/simulator"
)

// pollingReporter is a second copy of the framework's reporter. It polls, as a second ray-bridge does, under the same source.
func (r *run) pollingReporter(p *process) runner {
	conn := &reporterConn{}
	conn.Store(&spoiler{run: r, link: r.toState(p)})
	reporter := client.New(conn, client.WithLogger(quiet)).NewReporter(simulator.Source, client.ReporterOptions{
		OnDrain: func(_ context.Context, node *apiv1.Node) (answer client.Answer, _ error) {
			r.sim.Do(func(w *simworld.World, now time.Time) {
				answer.Accepted, answer.Reason = w.Drain(now, node.GetFrameworkId(), node.GetInstance().GetDrain().GetForce())
			})
			return answer, nil
		},
	})
	return func(ctx context.Context) (err error) {
		var reporting sync.WaitGroup
		defer reporting.Wait()
		defer p.crash()
		reporting.Go(func() { _ = reporter.Run(ctx) })
		for err == nil && wait(ctx, p.dice.span(time.Second, 8*time.Second)) == nil {
			r.sim.Do(func(w *simworld.World, now time.Time) {
				view := client.View{Nodes: &client.Nodes{AsOf: now, List: w.Nodes()}, Demand: w.Demand()}
				view.Demand.AsOf = timestamppb.New(now)
				err = reporter.Update(view)
			})
		}
		return err
	}
}
