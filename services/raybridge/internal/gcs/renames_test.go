package gcs

import (
	"net"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

func TestARenamedServiceIsFound(t *testing.T) {
	const old, later = "/ray.rpc.InternalPubSubGcsService/GcsPublish", "/ray.rpc.ObservabilityPubSubService/GcsPublish"
	var mu sync.Mutex
	var served string
	var asked []string
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		mu.Lock()
		defer mu.Unlock()
		method, _ := grpc.MethodFromServerStream(stream)
		if asked = append(asked, method); method != served {
			return status.Error(codes.Unimplemented, "")
		}
		return stream.SendMsg(&emptypb.Empty{})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	dialer, err := NewDialer(env{}.get)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := dialer.Dial(listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	// The head is upgraded, and then rolled back.
	for _, want := range [][]string{{old}, {old, later}, {later}, {later, old}, {old}} {
		mu.Lock()
		served, asked = want[len(want)-1], nil
		mu.Unlock()
		err := conn.Invoke(t.Context(), old, &emptypb.Empty{}, &emptypb.Empty{})
		mu.Lock()
		if err != nil || !slices.Equal(asked, want) {
			t.Errorf("asked %v (%v), want %v", asked, err, want)
		}
		mu.Unlock()
	}
}
