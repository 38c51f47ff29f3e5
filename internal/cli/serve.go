package cli

import (
	"github.com/spf13/cobra"
	"google.golang.org/grpc"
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
	cmd := &cobra.Command{Use: stateManagerName, Short: "Hold the cluster's state and serve it as snapshots", Args: cobra.NoArgs}
	server, store, dataDir, dryRun := addServerFlags(cmd, defaultAddress, ""), addStoreFlags(cmd), addDataDirFlag(cmd), addDryRunFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return runProcess(cmd, "tickscale-"+stateManagerName, server, func(p *process) error {
			return p.addStateManager(store, *dataDir, *dryRun)
		})
	}
	return cmd
}

func serveScheduler() *cobra.Command {
	cmd := &cobra.Command{Use: schedulerName, Short: "Plan on each snapshot and commit the plan"}
	return serveClient(cmd, "127.0.0.1:7422", "", func(p *process, state grpc.ClientConnInterface) error {
		p.addScheduler(state)
		return nil
	})
}

func serveInstanceManager() *cobra.Command {
	cmd := &cobra.Command{Use: instanceManagerName, Short: "Load the config and make the provider match the ledger"}
	provider, dataDir, dryRun := addProviderFlags(cmd), addDataDirFlag(cmd), addDryRunFlag(cmd)
	head := cmd.Flags().String("ray", "", "`HOST:PORT` of Ray's GCS, which new workers join")
	return serveClient(cmd, "127.0.0.1:7423", "", func(p *process, state grpc.ClientConnInterface) error {
		return p.addInstanceManager(cmd.Context(), state, provider, *dataDir, *head, *dryRun)
	})
}

func serveMetrics() *cobra.Command {
	cmd := &cobra.Command{Use: metricsName, Short: "Serve Prometheus metrics and the status page"}
	return serveClient(cmd, "127.0.0.1:7424", defaultHTTPAddress, func(p *process, state grpc.ClientConnInterface) error {
		p.addMetrics(state)
		return nil
	})
}

func serveRayBridge() *cobra.Command {
	cmd := &cobra.Command{Use: rayBridgeName, Short: "Report a Ray cluster's nodes and demand, and drain its nodes"}
	ray, dryRun := addRayFlags(cmd), addDryRunFlag(cmd)
	return serveClient(cmd, "127.0.0.1:7425", "", func(p *process, state grpc.ClientConnInterface) error {
		return p.addRayBridge(state, ray, "", *dryRun)
	})
}

func serveSimulator() *cobra.Command {
	cmd := &cobra.Command{Use: simulatorName, Short: "Stand in for a cloud and a framework"}
	dataDir := addDataDirFlag(cmd)
	scenario := cmd.Flags().String("scenario", "", "`FILE` of work and faults to play, in place of the built-in one")
	return serveClient(cmd, "127.0.0.1:7426", "", func(p *process, state grpc.ClientConnInterface) error {
		return p.addSimulator(state, *scenario, *dataDir)
	})
}

// serveClient completes the command of a service that calls the state-manager.
func serveClient(cmd *cobra.Command, listen, http string, wire func(*process, grpc.ClientConnInterface) error) *cobra.Command {
	server, remote := addServerFlags(cmd, listen, http), addClientFlags(cmd)
	cmd.Flags().Lookup("address").Usage = "the state-manager's `HOST:PORT`; with several, separated by commas, calls go to the leader"
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		state, err := remote.dial()
		if err != nil {
			return err
		}
		defer state.Close()
		return runProcess(cmd, "tickscale-"+cmd.Name(), server, func(p *process) error { return wire(p, state) })
	}
	return cmd
}
