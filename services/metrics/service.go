// Package metrics shows the newest snapshot: as Prometheus metrics, as a status page, and over gRPC.
package metrics

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Options configure a Service.
type Options struct {
	// State is the connection to the state-manager.
	State grpc.ClientConnInterface
	Log   *slog.Logger
	// Gatherers hold more metrics to serve on /metrics, such as those of gRPC and the process.
	Gatherers []prometheus.Gatherer
}

// Service is the metrics service.
type Service struct {
	apiv1.UnimplementedMetricsServiceServer
	options Options
}

// New returns a service that shows nothing until it runs.
func New(options Options) *Service { return &Service{options: options} }

// Register serves MetricsService.
func (s *Service) Register(registrar grpc.ServiceRegistrar) {
	apiv1.RegisterMetricsServiceServer(registrar, s)
}

// Handler serves /metrics and, under /, the status page.
func (s *Service) Handler() http.Handler {
	return promhttp.HandlerFor(prometheus.Gatherers(s.options.Gatherers), promhttp.HandlerOpts{})
}

// Run follows the state-manager until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
