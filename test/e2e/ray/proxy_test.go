//go:build e2e

package ray_test

import (
	"maps"
	"net"
	"path"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// proxy stands between tickscale and the test's GCS, and counts the calls by method.
type proxy struct {
	address string
	gcs     *grpc.ClientConn

	mu    sync.Mutex
	calls map[string]int
}

func startProxy(t *testing.T, gcs string) *proxy {
	t.Helper()
	conn, err := grpc.NewClient(gcs, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{address: harness.FreeAddress(t), gcs: conn, calls: map[string]int{}}
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(p.forward))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		_ = conn.Close()
	})
	return p
}

// forward relies on protobuf keeping the fields that it does not know.
func (p *proxy) forward(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	p.mu.Lock()
	p.calls[path.Base(method)]++
	p.mu.Unlock()
	var request, reply emptypb.Empty
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	headers, _ := metadata.FromIncomingContext(stream.Context())
	if err := p.gcs.Invoke(metadata.NewOutgoingContext(stream.Context(), headers), method, &request, &reply); err != nil {
		return err
	}
	return stream.SendMsg(&reply)
}

func (p *proxy) seen() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.calls)
}
