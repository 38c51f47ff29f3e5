package system

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// NewStream implements grpc.ClientConnInterface, for streams from the server.
func (l *link) NewStream(ctx context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	to := l.reach()
	if to == nil {
		return nil, errUnreachable
	}
	s := &clientStream{link: l, method: to.methods[method], messages: make(chan proto.Message, 2)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	return s, nil
}

type clientStream struct {
	grpc.ClientStream
	*link
	method   method
	ctx      context.Context
	end      context.CancelCauseFunc
	messages chan proto.Message
}

func (s *clientStream) Context() context.Context     { return s.ctx }
func (s *clientStream) CloseSend() error             { return nil }
func (s *clientStream) Header() (metadata.MD, error) { return nil, nil }

// SendMsg takes the one request, and starts the handler.
func (s *clientStream) SendMsg(request any) error {
	server := &serverStream{client: s, request: proto.Clone(request.(proto.Message))}
	s.run.tasks.Go(func() { s.end(orUnreachable(s.method.stream(s.method.service, server))) })
	return nil
}

func (s *clientStream) RecvMsg(into any) error {
	select {
	case <-s.ctx.Done():
		return status.Convert(context.Cause(s.ctx)).Err()
	case message := <-s.messages:
		if err := s.carry(); err != nil {
			s.end(err)
			return err
		}
		if bringsWork(message) { // a watcher edits the work that it receives, which over a wire is its own
			message = proto.Clone(message)
		}
		share(into, message)
		return nil
	}
}

func bringsWork(message proto.Message) bool {
	update, _ := message.(*apiv1.WatchResponse)
	hasWork := func(n *apiv1.Node) bool { return len(n.GetWork()) > 0 }
	return slices.ContainsFunc(update.GetSnapshot().GetNodes(), hasWork) || slices.ContainsFunc(update.GetDelta().GetChangedNodes(), hasWork)
}

func (s *clientStream) carry() error {
	d := s.from.dice
	switch {
	case s.run.isCutOff(s.from):
		return errUnreachable
	case !s.run.suffers(watchesFail) || !d.chance(s.run.rate/4):
		return nil
	case d.chance(0.5):
		s.run.strike(watchesFail, "%s's watch breaks", s.from.name)
		return errUnreachable
	}
	stall := d.span(0, pick(d, longestDelay/10, longestDelay))
	s.run.strike(watchesFail, "%s's watch stalls for %v", s.from.name, stall)
	return wait(s.ctx, stall)
}

type serverStream struct {
	grpc.ServerStream
	client  *clientStream
	request proto.Message
}

func (s *serverStream) Context() context.Context { return s.client.ctx }

func (s *serverStream) RecvMsg(into any) error {
	share(into, s.request)
	return nil
}

func (s *serverStream) SendMsg(message any) error {
	select {
	case s.client.messages <- message.(proto.Message):
		return nil
	case <-s.client.ctx.Done():
		return errUnreachable
	}
}
