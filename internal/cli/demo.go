package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/sim/demo"
	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/instancemanager"
	"github.com/tickscale/tickscale/services/instancemanager/provider/remote"
	"github.com/tickscale/tickscale/services/simulator"
	"github.com/tickscale/tickscale/services/statemanager"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch a simulated cluster grow and shrink",
		Long: "Demo runs the services on a simulated cloud with simulated work, and shows a burst, a stock-out with fallback,\n" +
			"and the way back to zero. It takes about half a minute, buys nothing, opens no port and writes no file.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd) },
	}
}

func runDemo(cmd *cobra.Command) error {
	p, err := newProcess(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError})), rpc.Security{})
	if err != nil {
		return err
	}
	defer p.close()
	conn := p.local()
	scenario, err := simulator.ParseScenario("the demo's scenario", demo.Scenario)
	if err != nil {
		return err
	}
	sim, err := simulator.New(simulator.Options{State: conn, Log: p.logFor(simulatorName), Scenario: scenario})
	if err != nil {
		return err
	}
	p.addOwner(stateManagerName, statemanager.New(statemanager.Options{Store: store.NewMemory(), Log: p.logFor(stateManagerName)}))
	p.addScheduler(conn)
	p.add(simulatorName, sim)
	p.add(instanceManagerName, instancemanager.New(instancemanager.Options{
		State: conn, Provider: remote.New(conn), Log: p.logFor(instanceManagerName),
		Config: instancemanager.NewMemorySource("the demo's config", demo.Config),
	}))

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	p.clients = append(p.clients, func(ctx context.Context) error {
		defer stop()
		return demo.Narrate(ctx, client.New(conn, client.WithLogger(p.log)), cmd.OutOrStdout())
	})
	return p.run(ctx)
}
