package client_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

// mirror answers with its name and the caller's credentials.
type mirror struct {
	apiv1.UnimplementedStateServiceServer
	name string
}

func (m mirror) GetSnapshot(ctx context.Context, _ *apiv1.GetSnapshotRequest) (*apiv1.GetSnapshotResponse, error) {
	return &apiv1.GetSnapshotResponse{Snapshot: &apiv1.Snapshot{
		LedgerId:    m.name + " " + strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ""),
		StaleReason: strings.Repeat("x", 5<<20), // above gRPC's default limit
	}}, nil
}

func TestDialFollowsTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listeners, healths := map[string]*bufconn.Listener{}, map[string]*health.Server{}
		for _, name := range []string{"a:1", "b:1"} {
			s := grpc.NewServer()
			listener := bufconn.Listen(1 << 20)
			listeners[name], healths[name] = listener, health.NewServer()
			apiv1.RegisterStateServiceServer(s, mirror{name: name})
			healthv1.RegisterHealthServer(s, healths[name])
			go func() { _ = s.Serve(listener) }()
			defer s.Stop()
		}
		c, err := client.Dial("a:1, b:1", client.WithToken("secret"), client.WithDialOptions(
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				return listeners[address].DialContext(ctx)
			})))
		must(t, err)
		defer c.Close()
		service := apiv1.StateService_ServiceDesc.ServiceName
		for _, leader := range []string{"b:1", "a:1"} {
			healths[leader].SetServingStatus(service, healthv1.HealthCheckResponse_SERVING)
			time.Sleep(time.Second)
			for range 2 {
				got, err := c.Snapshot(t.Context())
				if want := leader + " Bearer secret"; err != nil || got.GetLedgerId() != want {
					t.Errorf("got %q, %v; want %q", got.GetLedgerId(), err, want)
				}
			}
			healths[leader].SetServingStatus(service, healthv1.HealthCheckResponse_NOT_SERVING)
		}
	})
}

func TestDialTakesWhatTheCommandLineTakes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s, healthy := grpc.NewServer(), health.NewServer()
	healthy.SetServingStatus(apiv1.StateService_ServiceDesc.ServiceName, healthv1.HealthCheckResponse_SERVING)
	apiv1.RegisterStateServiceServer(s, mirror{name: "leader"})
	healthv1.RegisterHealthServer(s, healthy)
	go func() { _ = s.Serve(listener) }()
	defer s.Stop()
	for _, prefix := range []string{"", "dns:///"} {
		c, err := client.Dial(prefix + listener.Addr().String())
		must(t, err)
		if got, err := c.Snapshot(t.Context()); err != nil || got.GetLedgerId() != "leader " {
			t.Errorf("with the prefix %q: got %q, %v", prefix, got.GetLedgerId(), err)
		}
		must(t, c.Close())
	}
}

func TestDialRefusesABadAddress(t *testing.T) {
	for _, address := range []string{"", "host", "host:", "a:1,", "http://host:1"} {
		if _, err := client.Dial(address); err == nil || !strings.Contains(err.Error(), "HOST:PORT") {
			t.Errorf("Dial(%q) returned %v", address, err)
		}
	}
}
