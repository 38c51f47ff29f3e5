package rpc

import (
	"context"
	"log/slog"
	"runtime/debug"
	"strings"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	validation "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/rpc/validate"
)

const maxErrorLength = 2048

// interceptors declares what a call passes through, outermost first.
func (s *Server) interceptors(registerer prometheus.Registerer) ([]grpc.ServerOption, error) {
	validator := validate.Validator{}
	metrics := grpcprom.NewServerMetrics(grpcprom.WithServerHandlingTimeHistogram())
	if registerer != nil {
		if err := registerer.Register(metrics); err != nil {
			return nil, err
		}
	}
	logger := callLogger(s.log)
	logged := []logging.Option{logging.WithLogOnEvents(logging.FinishCall), logging.WithLevels(levelOf),
		logging.WithDisableLoggingFields(logging.SystemTag[0], logging.ComponentFieldKey, logging.MethodTypeFieldKey)}
	recovered := recovery.WithRecoveryHandlerContext(s.recovered)
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(
			metrics.UnaryServerInterceptor(),
			logging.UnaryServerInterceptor(logger, logged...),
			clipErrors,
			recovery.UnaryServerInterceptor(recovered),
			s.guard.Unary,
			throttleCall,
			readRequest,
			validation.UnaryServerInterceptor(validator),
		),
		grpc.ChainStreamInterceptor(
			metrics.StreamServerInterceptor(),
			logging.StreamServerInterceptor(logger, logged...),
			recovery.StreamServerInterceptor(recovered),
			s.guard.Stream,
			s.endOnStop,
			validation.StreamServerInterceptor(validator),
		),
	}, nil
}

// callLogger logs how calls end, never what they hold. A caller that fails in a loop cannot fill the log.
func callLogger(log *slog.Logger) logging.Logger {
	complaints := rate.NewLimiter(0.2, 20)
	return logging.LoggerFunc(func(ctx context.Context, level logging.Level, message string, fields ...any) {
		if level != logging.LevelDebug && !complaints.Allow() {
			level = logging.LevelDebug
		}
		log.Log(ctx, slog.Level(level), message, fields...)
	})
}

// levelOf keeps the log quiet about answers that are part of normal running, such as a stand-by's or a refused commit.
func levelOf(code codes.Code) logging.Level {
	switch code {
	case codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.ResourceExhausted:
		return logging.LevelWarn
	case codes.Internal, codes.Unknown, codes.DataLoss:
		return logging.LevelError
	default:
		return logging.LevelDebug
	}
}

func (s *Server) recovered(ctx context.Context, panicked any) error {
	s.log.ErrorContext(ctx, "a call panicked", "panic", panicked, "stack", string(debug.Stack()))
	return status.Error(codes.Internal, "the call failed on a bug in tickscale; the server's log has the details")
}

// clipErrors shortens an error that quotes a huge input. It travels in a header, which a client would refuse.
func clipErrors(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	response, err := next(ctx, request)
	if err == nil {
		return response, nil
	}
	s, ok := status.FromError(err)
	if !ok {
		s = status.FromContextError(err)
	}
	if text := s.Message(); len(text) > maxErrorLength {
		text = text[:maxErrorLength/2] + " ... " + text[len(text)-maxErrorLength/2:]
		s = status.New(s.Code(), strings.ToValidUTF8(text, ""))
	}
	return nil, s.Err()
}

// endOnStop ends a stream when the server stops, since a watch would hold a graceful stop for ever.
func (s *Server) endOnStop(
	server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler,
) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()
	err := next(server, &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: ctx})
	switch {
	case s.stopping.Err() != nil:
		return status.Error(codes.Unavailable, "the server is stopping")
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	default:
		return err
	}
}
