package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

type upFlags struct {
	server   *serverFlags
	provider *providerFlags
	ray      *rayFlags
	store    *storeFlags
	dataDir  *string
	dryRun   *bool
}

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
	f := upFlags{
		server: addServerFlags(cmd, defaultAddress, defaultHTTPAddress), provider: addProviderFlags(cmd), ray: addRayFlags(cmd),
		store: addStoreFlags(cmd), dataDir: addDataDirFlag(cmd), dryRun: addDryRunFlag(cmd),
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if f.provider.sidecar() {
			f.useSidecarDefaults(cmd)
		}
		return runProcess(cmd, "tickscale", f.server, func(p *process) error { return f.wire(cmd.Context(), p) })
	}
	return cmd
}

// useSidecarDefaults finds the head in the same Pod, and keeps state in the volume that KubeRay mounts at /tmp/ray.
func (f upFlags) useSidecarDefaults(cmd *cobra.Command) {
	f.ray.address = cmp.Or(f.ray.address, "127.0.0.1:6379")
	if !cmd.Flags().Changed("data-dir") {
		*f.dataDir = filepath.Join(os.TempDir(), "ray", "tickscale-"+os.Getenv("RAY_HEAD_POD_NAME"))
	}
}

func (f upFlags) wire(ctx context.Context, p *process) error {
	state := p.local()
	if f.ray.enabled() {
		metricsAddress := f.server.http
		if strings.HasSuffix(metricsAddress, ":0") {
			metricsAddress = "" // the port is not known yet
		}
		if err := p.addRayBridge(state, f.ray, metricsAddress, *f.dryRun); err != nil {
			return err
		}
	}
	if err := p.addInstanceManager(ctx, state, f.provider, *f.dataDir, f.ray.address, *f.dryRun); err != nil {
		return err
	}
	p.addScheduler(state)
	p.addMetrics(state)
	// The store is opened last, so that bad input leaves nothing behind.
	return p.addStateManager(f.store, *f.dataDir, *f.dryRun)
}
