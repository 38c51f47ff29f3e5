package app

import (
	"log/slog"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/raybridge"
)

// RayOptions say where Ray is and how to treat it. Its token and certificates come from Ray's own variables.
type RayOptions struct {
	// Address is the HOST:PORT of the GCS.
	Address     string
	PullPeriod  time.Duration
	UnstickGPUs bool
	JobMetadata []string
	// MetricsAddress is what Ray's Prometheus discovery lists for tickscale. Empty means this process's own.
	MetricsAddress string
}

// bridge checks the options. metricsAddress is where this process serves /metrics, if it does.
func (o RayOptions) bridge(
	state grpc.ClientConnInterface, follower *client.Follower, log *slog.Logger, metricsAddress string, dryRun bool,
) (*raybridge.Service, error) {
	if o.Address == "" {
		return nil, badInputf("--ray is missing: give the HOST:PORT of Ray's GCS")
	}
	if o.PullPeriod <= 0 || o.PullPeriod > time.Hour {
		return nil, badInputf("--ray-pull-period is %v; it must be above 0 and at most 1h", o.PullPeriod)
	}
	if o.MetricsAddress == "" {
		metricsAddress = reachable(metricsAddress, o.Address)
	} else if _, _, err := net.SplitHostPort(o.MetricsAddress); err != nil {
		return nil, badInputf("--ray-metrics-address %q is not HOST:PORT", o.MetricsAddress)
	} else {
		metricsAddress = o.MetricsAddress
	}
	dial, err := raybridge.Dialer(os.Getenv)
	if err != nil {
		return nil, BadInput(err)
	}
	bridge, err := raybridge.New(raybridge.Options{
		State: state, Follower: follower, Address: o.Address, Dial: dial, PullPeriod: o.PullPeriod,
		MetricsAddress: metricsAddress, UnstickGPUs: o.UnstickGPUs, JobMetadata: o.JobMetadata, DryRun: dryRun, Log: log,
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
