package cli

import (
	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
)

func newUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run every service in one process",
		Long: `Up runs the state-manager, the scheduler, the instance-manager and metrics, and with --ray the ray-bridge.
Stopping it leaves the workers running. As KubeRay's sidecar it needs no flags.`,
		Example: `  tickscale up --config cluster.yaml --ray 127.0.0.1:6379
  tickscale up --config cluster.yaml --ray 127.0.0.1:6379 --dry-run`,
		Args: cobra.NoArgs,
	}
	var c app.Cluster
	server := addServerFlags(cmd, defaultAddress, defaultHTTPAddress)
	addProviderFlags(cmd, &c.Provider)
	addRayFlags(cmd, &c.Ray)
	addStoreFlags(cmd, &c.Store)
	addDataDirFlag(cmd, &c.DataDir)
	addDryRunFlag(cmd, &c.DryRun)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c.UseSidecarDefaults(cmd.Flags().Changed("data-dir"))
		return server.run(cmd, "tickscale", func(p *app.Process) error { return p.AddCluster(cmd.Context(), c, server.http) })
	}
	return cmd
}
