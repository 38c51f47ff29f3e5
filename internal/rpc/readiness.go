package rpc

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

// Ready is the name under which health says whether all of a server's services are ready.
// The empty name says that the process is alive, which a stand-by is too.
const Ready = "ready"

const (
	checkWhileReady   = 250 * time.Millisecond
	checkWhileWaiting = 50 * time.Millisecond
)

// readiness keeps the health service true to what each service says of itself.
type readiness struct {
	health *health.Server
	checks map[string]func() bool // by service; fixed once the server serves
	all    atomic.Bool
}

func newReadiness() *readiness {
	return &readiness{health: health.NewServer(), checks: map[string]func() bool{}}
}

func (r *readiness) register(registrar grpc.ServiceRegistrar) {
	healthv1.RegisterHealthServer(registrar, r.health)
}

func (r *readiness) update() {
	all := true
	for service, check := range r.checks {
		ready := check()
		r.set(service, ready)
		all = all && ready
	}
	r.set(Ready, all)
	r.all.Store(all)
}

func (r *readiness) set(service string, ready bool) {
	status := healthv1.HealthCheckResponse_NOT_SERVING
	if ready {
		status = healthv1.HealthCheckResponse_SERVING
	}
	r.health.SetServingStatus(service, status)
}

func (r *readiness) follow(ctx context.Context) {
	for {
		wait := checkWhileWaiting
		if r.all.Load() {
			wait = checkWhileReady
		}
		select {
		case <-ctx.Done():
			r.all.Store(false)
			r.health.Shutdown()
			return
		case <-time.After(wait):
			r.update()
		}
	}
}
