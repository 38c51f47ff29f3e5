package cli

import (
	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/app"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one service",
		Long:  "Serve runs one service. Each has a port of its own by default, and finds the state-manager at --address.",
	}
	cmd.AddCommand(serveStateManager(), serveScheduler(), serveInstanceManager(), serveMetrics(), serveRayBridge(), serveSimulator())
	return cmd
}

func serveStateManager() *cobra.Command {
	cmd := &cobra.Command{Use: app.StateManager, Short: "Hold the cluster's state and serve it as snapshots", Args: cobra.NoArgs}
	var c app.Cluster
	server := addServerFlags(cmd, defaultAddress, "")
	addStoreFlags(cmd, &c.Store)
	addDataDirFlag(cmd, &c.DataDir)
	addDryRunFlag(cmd, &c.DryRun)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return server.run(cmd, "tickscale-"+app.StateManager, func(p *app.Process) error {
			return p.AddStateManager(c)
		})
	}
	return cmd
}

func serveScheduler() *cobra.Command {
	cmd := &cobra.Command{Use: app.Scheduler, Short: "Plan on each snapshot and commit the plan"}
	return serveClient(cmd, "127.0.0.1:7422", "", func(p *app.Process, state grpc.ClientConnInterface) error {
		p.AddScheduler(state)
		return nil
	})
}

func serveInstanceManager() *cobra.Command {
	cmd := &cobra.Command{Use: app.InstanceManager, Short: "Load the config and make the provider match the ledger"}
	var c app.Cluster
	addProviderFlags(cmd, &c.Provider)
	addDataDirFlag(cmd, &c.DataDir)
	addDryRunFlag(cmd, &c.DryRun)
	cmd.Flags().StringVar(&c.Ray.Address, "ray", "", "`HOST:PORT` of Ray's GCS, which new workers join")
	return serveClient(cmd, "127.0.0.1:7423", "", func(p *app.Process, state grpc.ClientConnInterface) error {
		return p.AddInstanceManager(cmd.Context(), state, c)
	})
}

func serveMetrics() *cobra.Command {
	cmd := &cobra.Command{Use: app.Metrics, Short: "Serve Prometheus metrics and the status page, and keep the history"}
	var c app.Cluster
	addDataDirFlag(cmd, &c.DataDir)
	addHistoryFlags(cmd, &c)
	return serveClient(cmd, "127.0.0.1:7424", defaultHTTPAddress, func(p *app.Process, state grpc.ClientConnInterface) error {
		c.DataDirChosen = cmd.Flags().Changed("data-dir")
		p.AddMetrics(state, c)
		return nil
	})
}

func serveRayBridge() *cobra.Command {
	cmd := &cobra.Command{Use: app.RayBridge, Short: "Report a Ray cluster's nodes and demand, and drain its nodes"}
	var c app.Cluster
	addRayFlags(cmd, &c.Ray)
	addDryRunFlag(cmd, &c.DryRun)
	return serveClient(cmd, "127.0.0.1:7425", "", func(p *app.Process, state grpc.ClientConnInterface) error {
		return p.AddRayBridge(state, c, "")
	})
}

func serveSimulator() *cobra.Command {
	cmd := &cobra.Command{Use: app.Simulator, Short: "Stand in for a cloud and a framework"}
	var dataDir string
	addDataDirFlag(cmd, &dataDir)
	scenario := cmd.Flags().String("scenario", "", "`FILE` of work and faults to play, in place of the built-in one")
	return serveClient(cmd, "127.0.0.1:7426", "", func(p *app.Process, state grpc.ClientConnInterface) error {
		return p.AddSimulator(state, *scenario, dataDir)
	})
}

// serveClient completes the command of a service that calls the state-manager.
func serveClient(cmd *cobra.Command, listen, http string, wire func(*app.Process, grpc.ClientConnInterface) error) *cobra.Command {
	server, remote := addServerFlags(cmd, listen, http), addClientFlags(cmd)
	cmd.Flags().Lookup("address").Usage = "the state-manager's `HOST:PORT`; with several, separated by commas, calls go to the leader"
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		state, err := remote.dial()
		if err != nil {
			return err
		}
		defer state.Close()
		return server.run(cmd, "tickscale-"+cmd.Name(), func(p *app.Process) error { return wire(p, state) })
	}
	return cmd
}
