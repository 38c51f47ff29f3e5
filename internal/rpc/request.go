package rpc

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

type readerKey struct{}

// readLate returns a service whose requests are read by the interceptor readRequest. Generated
// handlers read before any interceptor runs, so anyone could make the server hold 256 MiB a call.
func readLate(desc *grpc.ServiceDesc) *grpc.ServiceDesc {
	late := *desc
	late.Methods = slices.Clone(desc.Methods)
	for i, method := range desc.Methods {
		late.Methods[i].Handler = func(server any, ctx context.Context, read func(any) error, chain grpc.UnaryServerInterceptor) (any, error) {
			return method.Handler(server, context.WithValue(ctx, readerKey{}, read), func(any) error { return nil }, chain)
		}
	}
	return &late
}

func readRequest(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	read, late := ctx.Value(readerKey{}).(func(any) error)
	message, isProto := request.(proto.Message)
	if !late || !isProto {
		return nil, status.Error(codes.Internal, "the method was registered wrongly")
	}
	in := &incoming{message: message}
	if err := read(in); err != nil {
		return nil, err
	}
	if in.refusal != nil {
		return nil, status.Errorf(codes.InvalidArgument, "bad request: %v", in.refusal)
	}
	return next(ctx, request)
}

// incoming carries a refusal past gRPC, which would answer a codec's error with Internal.
type incoming struct {
	message proto.Message
	refusal error
}

// codec is gRPC's own, but counts what is in a request before it decodes it.
type codec struct {
	encoding.CodecV2
	limits *wireLimits
}

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name), &wireLimits{}} }

func (c codec) Unmarshal(data mem.BufferSlice, target any) error {
	in, ok := target.(*incoming)
	if !ok {
		return c.CodecV2.Unmarshal(data, target)
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	if in.refusal = c.limits.check(in.message.ProtoReflect().Descriptor(), buffer.ReadOnlyData()); in.refusal == nil {
		in.refusal = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(buffer.ReadOnlyData(), in.message)
	}
	return nil
}
