package rpc

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
)

const (
	localNetwork = "bufconn"
	localBuffer  = 256 << 10
)

// Local returns a connection to the server for services in the same process. It goes through
// memory, needs no credential and has every right. The caller closes it.
func (s *Server) Local() *Conn {
	return newConn([]string{"local"}, []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.local.DialContext(ctx) }),
	})
}

func isLocal(ctx context.Context) bool {
	from, ok := peer.FromContext(ctx)
	return ok && from.Addr.Network() == localNetwork
}

// exceptLocal is TLS for every connection but those through memory.
type exceptLocal struct {
	credentials.TransportCredentials
}

func (e exceptLocal) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if conn.RemoteAddr().Network() == localNetwork {
		return insecure.NewCredentials().ServerHandshake(conn)
	}
	return e.TransportCredentials.ServerHandshake(conn)
}
