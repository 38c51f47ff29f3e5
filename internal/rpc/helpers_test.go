package rpc

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/tickscale/tickscale/internal/dialer/hostport"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// state answers with its own tick, so that a test can tell servers apart.
type state struct {
	apiv1.UnimplementedStateServiceServer
	tick   uint64
	report func(*apiv1.ReportRequest)
}

func (s *state) Report(_ context.Context, request *apiv1.ReportRequest) (*apiv1.ReportResponse, error) {
	if s.report != nil {
		s.report(request)
	}
	return &apiv1.ReportResponse{Tick: s.tick}, nil
}

func (s *state) GetSnapshot(context.Context, *apiv1.GetSnapshotRequest) (*apiv1.GetSnapshotResponse, error) {
	return &apiv1.GetSnapshotResponse{Snapshot: &apiv1.Snapshot{Tick: s.tick}}, nil
}

func (s *state) Watch(_ *apiv1.WatchRequest, stream grpc.ServerStreamingServer[apiv1.WatchResponse]) error {
	for {
		if err := stream.Send(&apiv1.WatchResponse{}); err != nil {
			return err
		}
		select {
		case <-stream.Context().Done():
			return nil
		case <-time.After(time.Second):
		}
	}
}

func newServer(t *testing.T, options ServerOptions, service *state) *Server {
	t.Helper()
	server, err := NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	if service != nil {
		apiv1.RegisterStateServiceServer(server, service)
	}
	return server
}

// background runs until the returned function is called or the test ends.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("serving: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func listen(t *testing.T, server *Server) net.Listener {
	t.Helper()
	listener, err := server.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func serveTCP(t *testing.T, server *Server) (address string) {
	t.Helper()
	listener := listen(t, server)
	background(t, func(ctx context.Context) error { return server.Serve(ctx, listener) })
	return listener.Addr().String()
}

func dial(t *testing.T, address string, credentials auth.Credentials) *Conn {
	t.Helper()
	conn, err := Dial(address, credentials)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// outside is a listener in memory, as synctest needs, whose connections pass for ones from the network.
type outside struct{ *bufconn.Listener }

type outsideConn struct{ net.Conn }

func (outsideConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func (o outside) Accept() (net.Conn, error) {
	conn, err := o.Listener.Accept()
	return outsideConn{conn}, err
}

func serveInMemory(t *testing.T, server *Server) (listener outside, stop func()) {
	listener = outside{bufconn.Listen(localBuffer)}
	return listener, background(t, func(ctx context.Context) error { return server.Serve(ctx, listener) })
}

func (o outside) connect(t *testing.T, options ...grpc.DialOption) *Conn {
	conn := newConn(hostport.List{Addresses: []string{"test"}}, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return o.DialContext(ctx) }),
	}, options...))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	overwrite(t, path, content)
	return path
}

func overwrite(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, what string, err error, code codes.Code, text string) {
	t.Helper()
	if s := status.Convert(err); s.Code() != code || !strings.Contains(s.Message(), text) {
		t.Errorf("%s: got %v, want %v with %q", what, err, code, text)
	}
}

func read(t *testing.T, conn *Conn) error {
	_, err := apiv1.NewStateServiceClient(conn).GetSnapshot(t.Context(), &apiv1.GetSnapshotRequest{})
	return err
}

func report(t *testing.T, conn *Conn) error {
	_, err := apiv1.NewStateServiceClient(conn).Report(t.Context(), &apiv1.ReportRequest{Source: "test"})
	return err
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited a minute for %s", what)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
