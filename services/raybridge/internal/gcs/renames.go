package gcs

import (
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// laterNames has the methods that Rays after 2.54 serve under another name, with the same messages.
// They split one service by channel: we publish only logs, and subscribe only to the GCS's own tables.
var laterNames = map[string]string{
	"/ray.rpc.InternalPubSubGcsService/GcsPublish":                "/ray.rpc.ObservabilityPubSubService/GcsPublish",
	"/ray.rpc.InternalPubSubGcsService/GcsSubscriberPoll":         "/ray.rpc.ControlPlanePubSubGcsService/GcsSubscriberPoll",
	"/ray.rpc.InternalPubSubGcsService/GcsSubscriberCommandBatch": "/ray.rpc.ControlPlanePubSubGcsService/GcsSubscriberCommandBatch",
}

// renames calls a method by its other name when the head lacks the one that last worked.
type renames struct{ inUse sync.Map }

func (r *renames) intercept(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	first, second := method, laterNames[method]
	if second == "" {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	if worked, _ := r.inUse.Load(method); worked == second {
		first, second = second, first
	}
	err := invoke(ctx, first, request, reply, conn, options...)
	if status.Code(err) == codes.Unimplemented {
		r.inUse.Store(method, second)
		err = invoke(ctx, second, request, reply, conn, options...)
	}
	return err
}
