package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/internal/daemon"
)

func newUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run every service in one process",
		Long: `Up runs the state-manager, the scheduler, the instance-manager and metrics, and with --ray the ray-bridge.
Stopping it leaves the workers running. As KubeRay's sidecar it needs no flags. For a config that goes through
the adapter, and with --detach for any config of Ray's launcher, --ray is this host's head unless it is given.`,
		Example: `  tickscale up --config cluster.yaml --ray 127.0.0.1:6379
  tickscale up --config cluster.yaml --ray 127.0.0.1:6379 --dry-run
  tickscale up --config ~/ray_bootstrap_config.yaml --detach`,
		Args: cobra.NoArgs,
	}
	var c app.Cluster
	server := addServerFlags(cmd, defaultAddress, defaultHTTPAddress)
	addProviderFlags(cmd, &c.Provider)
	addRayFlags(cmd, &c.Ray)
	addStoreFlags(cmd, &c.Store)
	addDataDirFlag(cmd, &c.DataDir)
	addHistoryFlags(cmd, &c)
	addDryRunFlag(cmd, &c.DryRun)
	detach := cmd.Flags().Bool("detach", false,
		"run in the background, in place of the copy that was last started so with this --data-dir; return once it is healthy")
	patience := cmd.Flags().Duration("detach-timeout", 2*time.Minute, "how long --detach waits before it stops the new copy and fails")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c.DataDirChosen = cmd.Flags().Changed("data-dir")
		c.UseSidecarDefaults(c.DataDirChosen)
		c.UseHeadDefaults(*detach)
		self, err := daemon.Attach(c.DataDir)
		if err != nil {
			return err
		}
		if *detach && self == nil {
			return runDetached(cmd, c, *patience)
		}
		return server.run(cmd, "tickscale", func(p *app.Process) error {
			if self != nil {
				p.ReportHealth(self)
			}
			return p.AddCluster(cmd.Context(), c, server.http)
		})
	}
	return cmd
}

func runDetached(cmd *cobra.Command, c app.Cluster, patience time.Duration) error {
	if patience <= 0 {
		return badInputf("--detach-timeout must be more than 0")
	}
	pid, err := app.Detach(cmd.Context(), c, os.Args[1:], patience)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "tickscale is healthy, and runs as process %d. Its log is %s.\n",
		pid, filepath.Join(c.DataDir, daemon.LogName))
	return err
}
