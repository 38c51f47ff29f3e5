package gcs

import (
	"context"
	"errors"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1alpha" //nolint:staticcheck // older Rays serve no other
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/tickscale/tickscale/internal/api/ray"
)

// renumbered are the messages whose fields Ray has given new numbers since 2.39. Read with the wrong ones, a worker's
// GPUs and objects would vanish without an error. Each stands directly in the requests and replies that have it.
var renumbered = []protoreflect.FullName{"ray.rpc.CoreWorkerStats", "ray.rpc.PubMessage"}

var errBadWire = errors.New("the message is not whole protobuf")

// numbering maps one side's field numbers to the other's, by message. A message that both number alike is missing.
type numbering map[protoreflect.FullName]map[protowire.Number]protowire.Number

// numberings is a codec for a cluster that numbers some fields differently.
type numberings struct{ toTheirs, toOurs numbering }

// numbers asks each head how it numbers those fields, which also holds for its raylets.
type numbers struct{ current atomic.Pointer[numberings] }

func (n *numbers) intercept(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if codec := n.current.Load(); codec != nil && len(codec.toOurs) > 0 {
		options = append(options, grpc.ForceCodec(codec))
	}
	err := invoke(ctx, method, request, reply, conn, options...)
	if err != nil || method != ray.NodeInfoGcsService_GetClusterId_FullMethodName {
		return err
	}
	// That call begins each connection to a head, which may be of another version than the last.
	learnt := &numberings{numbering{}, numbering{}}
	for _, name := range renumbered {
		theirs, err := describe(ctx, conn, name)
		if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
			return err
		}
		learnt.add(name, theirs) // a head that does not say is taken to number as we do
	}
	n.current.Store(learnt)
	return nil
}

// describe asks the server for its own declaration of a message.
//
//nolint:staticcheck // as for the import
func describe(ctx context.Context, conn *grpc.ClientConn, name protoreflect.FullName) (*descriptorpb.DescriptorProto, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	if err != nil {
		return nil, err
	}
	_ = stream.Send(&reflection.ServerReflectionRequest{ // Recv has the cause of a failure
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: string(name)},
	})
	answer, err := stream.Recv()
	for _, data := range answer.GetFileDescriptorResponse().GetFileDescriptorProto() {
		file := &descriptorpb.FileDescriptorProto{}
		if err := proto.Unmarshal(data, file); err != nil {
			return nil, err
		}
		for _, message := range file.GetMessageType() {
			if file.GetPackage()+"."+message.GetName() == string(name) {
				return message, nil
			}
		}
	}
	return nil, err
}

// add pairs the fields by their names.
func (n *numberings) add(name protoreflect.FullName, theirs *descriptorpb.DescriptorProto) {
	ours, err := protoregistry.GlobalTypes.FindMessageByName(name)
	if err != nil {
		return
	}
	toTheirs, toOurs := map[protowire.Number]protowire.Number{}, map[protowire.Number]protowire.Number{}
	for _, field := range theirs.GetField() {
		if our := ours.Descriptor().Fields().ByName(protoreflect.Name(field.GetName())); our != nil {
			their := protowire.Number(field.GetNumber())
			if toTheirs[our.Number()], toOurs[their] = their, our.Number(); their != our.Number() {
				n.toTheirs[name], n.toOurs[name] = toTheirs, toOurs
			}
		}
	}
}

func (*numberings) Name() string { return "proto" }

func (n *numberings) Marshal(value any) ([]byte, error) {
	message, _ := value.(proto.Message)
	data, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	return n.toTheirs.apply(data, message.ProtoReflect().Descriptor())
}

func (n *numberings) Unmarshal(data []byte, value any) error {
	message, _ := value.(proto.Message)
	data, err := n.toOurs.apply(data, message.ProtoReflect().Descriptor())
	if err != nil {
		return err
	}
	return proto.Unmarshal(data, message)
}

// apply renumbers the fields of the messages that stand in a request or a reply, and drops those that one side lacks.
func (n numbering) apply(data []byte, outer protoreflect.MessageDescriptor) ([]byte, error) {
	out := make([]byte, 0, len(data))
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return nil, errBadWire
		}
		field := outer.Fields().ByNumber(number)
		if kind != protowire.BytesType || field == nil || field.Message() == nil || n[field.Message().FullName()] == nil {
			out, data = append(out, data[:size]...), data[size:]
			continue
		}
		_, _, tag := protowire.ConsumeTag(data)
		inner, _ := protowire.ConsumeBytes(data[tag:])
		inner, err := renumber(inner, n[field.Message().FullName()])
		if err != nil {
			return nil, err
		}
		out, data = protowire.AppendBytes(append(out, data[:tag]...), inner), data[size:]
	}
	return out, nil
}

func renumber(data []byte, to map[protowire.Number]protowire.Number) (out []byte, err error) {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return nil, errBadWire
		}
		if other, known := to[number]; known {
			_, _, tag := protowire.ConsumeTag(data)
			out = append(protowire.AppendTag(out, other, kind), data[tag:size]...)
		}
		data = data[size:]
	}
	return out, nil
}
