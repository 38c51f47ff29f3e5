package app

import (
	"context"
	"io"
	"log/slog"

	"github.com/tickscale/tickscale/internal/rpc/auth"
	"github.com/tickscale/tickscale/internal/sim/demo"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/instancemanager"
	"github.com/tickscale/tickscale/services/instancemanager/provider/remote"
	"github.com/tickscale/tickscale/services/simulator"
	"github.com/tickscale/tickscale/services/statemanager"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// RunDemo runs the services on a simulated cloud, and narrates to out until the scenario is over.
func RunDemo(ctx context.Context, out io.Writer, log *slog.Logger) error {
	p, err := newProcess(log, auth.Security{})
	if err != nil {
		return err
	}
	defer p.close()
	conn := p.local()
	scenario, err := simulator.ParseScenario("the demo's scenario", demo.Scenario)
	if err != nil {
		return err
	}
	sim, err := simulator.New(simulator.Options{State: conn, Log: p.logFor(Simulator), Scenario: scenario})
	if err != nil {
		return err
	}
	p.addOwner(StateManager, statemanager.New(statemanager.Options{Store: store.NewMemory(), Log: p.logFor(StateManager)}))
	p.AddScheduler(conn)
	p.add(Simulator, sim)
	p.add(InstanceManager, instancemanager.New(instancemanager.Options{
		State: conn, Provider: remote.New(conn), Log: p.logFor(InstanceManager),
		Config: instancemanager.NewMemorySource("the demo's config", demo.Config),
	}))

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	p.clients = append(p.clients, func(ctx context.Context) error {
		defer stop()
		return demo.Narrate(ctx, client.New(conn, client.WithLogger(p.log)), out)
	})
	return p.run(ctx)
}
