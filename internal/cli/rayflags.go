package cli

import (
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/services/raybridge"
)

// rayFlags say where Ray is and how to treat it. Its token and certificates come from Ray's own variables.
type rayFlags struct {
	address        string
	pullPeriod     time.Duration
	unstickGPUs    bool
	metricsAddress string
}

func addRayFlags(cmd *cobra.Command) *rayFlags {
	f := &rayFlags{}
	flags := cmd.Flags()
	flags.StringVar(&f.address, "ray", "", "`HOST:PORT` of Ray's GCS; its token and TLS files come from RAY_AUTH_* and RAY_TLS_*, as in Ray")
	flags.DurationVar(&f.pullPeriod, "ray-pull-period", raybridge.DefaultPullPeriod,
		"the head's RAY_gcs_pull_resource_loads_period_milliseconds; if this is shorter, nodes may be bought twice")
	flags.BoolVar(&f.unstickGPUs, "ray-unstick-gpus", false,
		"buy a node for work that Ray holds on leftover GPU shares, and push it there with a short-lived placement group")
	flags.StringVar(&f.metricsAddress, "ray-metrics-address", "",
		"`HOST:PORT` of tickscale's /metrics to list in Ray's Prometheus discovery (default: that of --http, under up)")
	return f
}

func (f *rayFlags) enabled() bool { return f.address != "" }

// bridge checks the flags. metricsAddress is where this process serves /metrics, if it does.
func (f *rayFlags) bridge(state grpc.ClientConnInterface, log *slog.Logger, metricsAddress string, dryRun bool) (*raybridge.Service, error) {
	if !f.enabled() {
		return nil, badInputf("--ray is missing: give the HOST:PORT of Ray's GCS")
	}
	if f.pullPeriod <= 0 || f.pullPeriod > time.Hour {
		return nil, badInputf("--ray-pull-period is %v; it must be above 0 and at most 1h", f.pullPeriod)
	}
	if f.metricsAddress == "" {
		metricsAddress = reachable(metricsAddress, f.address)
	} else if _, _, err := net.SplitHostPort(f.metricsAddress); err != nil {
		return nil, badInputf("--ray-metrics-address %q is not HOST:PORT", f.metricsAddress)
	} else {
		metricsAddress = f.metricsAddress
	}
	dial, err := raybridge.Dialer(os.Getenv)
	if err != nil {
		return nil, badInput(err)
	}
	bridge, err := raybridge.New(raybridge.Options{
		State: state, Address: f.address, Dial: dial, PullPeriod: f.pullPeriod,
		MetricsAddress: metricsAddress, UnstickGPUs: f.unstickGPUs, DryRun: dryRun, Log: log,
	})
	if err != nil {
		return nil, badInputf("--ray: %w", err)
	}
	return bridge, nil
}

// reachable turns an address that listens everywhere into one that Prometheus can call: this host's on the
// way to the peer, or else its name.
func reachable(listen, peer string) string {
	host, port, err := net.SplitHostPort(listen)
	if err != nil || host != "" && !net.ParseIP(host).IsUnspecified() {
		return listen
	}
	if route, err := net.DialTimeout("udp", peer, time.Second); err == nil { // sends nothing
		defer route.Close()
		if local, ok := route.LocalAddr().(*net.UDPAddr); ok && !local.IP.IsLoopback() {
			return net.JoinHostPort(local.IP.String(), port)
		}
	}
	if name, err := os.Hostname(); err == nil {
		return net.JoinHostPort(name, port)
	}
	return ""
}
