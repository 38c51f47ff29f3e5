package rpc

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tickscale/tickscale/internal/dialer/hostport"
	"github.com/tickscale/tickscale/internal/rpc/auth"
)

const localBuffer = 256 << 10

// Local returns a connection to the server for services in the same process. It goes through
// memory, needs no credential and has every right. The caller closes it.
func (s *Server) Local() *Conn {
	return newConn(hostport.List{Addresses: []string{"local"}}, []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.local.DialContext(ctx) }),
	})
}

// exceptLocal is TLS for every connection but those through memory.
type exceptLocal struct {
	credentials.TransportCredentials
}

func (e exceptLocal) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if conn.RemoteAddr().Network() == auth.LocalNetwork {
		return insecure.NewCredentials().ServerHandshake(conn)
	}
	return e.TransportCredentials.ServerHandshake(conn)
}
