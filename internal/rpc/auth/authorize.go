package auth

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// LocalNetwork is the network of connections through memory, which only a server's own process can make.
const LocalNetwork = "bufconn"

// IsLocal says whether a call comes from the server's own process, which has every right.
func IsLocal(ctx context.Context) bool {
	from, ok := peer.FromContext(ctx)
	return ok && from.Addr.Network() == LocalNetwork
}

func (g *Guard) authorize(ctx context.Context, method string) error {
	needed, known := rightFor(method)
	if !known {
		return status.Errorf(codes.PermissionDenied, "no right allows %s", method)
	}
	if IsLocal(ctx) {
		return nil
	}
	var c caller
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		c.authorization = values[0]
	}
	if from, ok := peer.FromContext(ctx); ok {
		if info, ok := from.AuthInfo.(credentials.TLSInfo); ok {
			c.tls = &info.State
		}
	}
	return g.admit(c, needed)
}

// Unary is an interceptor that refuses a call unless its caller has the method's right.
func (g *Guard) Unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	method, _ := grpc.Method(ctx)
	if err := g.authorize(ctx, method); err != nil {
		return nil, err
	}
	return next(ctx, request)
}

// Stream does the same for a stream, and checks again before each message.
func (g *Guard) Stream(
	server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler,
) error {
	check := func() error { return g.authorize(stream.Context(), info.FullMethod) }
	if err := check(); err != nil {
		return err
	}
	return next(server, checkedStream{stream, check})
}

// checkedStream ends a watch whose credential has been withdrawn.
type checkedStream struct {
	grpc.ServerStream
	check func() error
}

func (s checkedStream) SendMsg(message any) error {
	if err := s.check(); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}
