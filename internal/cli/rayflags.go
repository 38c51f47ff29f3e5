package cli

import (
	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/services/raybridge"
)

func addRayFlags(cmd *cobra.Command, o *app.RayOptions) {
	flags := cmd.Flags()
	flags.StringVar(&o.Address, "ray", "",
		"`HOST:PORT` of Ray's GCS; its token and TLS files come from RAY_AUTH_* and RAY_TLS_*, as in Ray")
	flags.DurationVar(&o.PullPeriod, "ray-pull-period", raybridge.DefaultPullPeriod,
		"the head's RAY_gcs_pull_resource_loads_period_milliseconds; if this is shorter, nodes may be bought twice")
	flags.BoolVar(&o.UnstickGPUs, "ray-unstick-gpus", false,
		"buy a node for work that Ray holds on leftover GPU shares, and push it there with a short-lived placement group")
	flags.StringSliceVar(&o.JobMetadata, "ray-job-metadata", []string{"team", "project", "user"},
		"the `KEYS` of jobs' metadata to show with their work; no other is kept")
	flags.StringVar(&o.MetricsAddress, "ray-metrics-address", "",
		"`HOST:PORT` of tickscale's /metrics to list in Ray's Prometheus discovery (default: that of --http, under up)")
}
