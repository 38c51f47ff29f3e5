package statemanager

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/telemetry"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const tracerName = "github.com/tickscale/tickscale/services/statemanager"

// sampledTraceparent is empty unless the context's trace is being recorded.
func sampledTraceparent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsSampled() {
		return ""
	}
	return telemetry.Traceparent(ctx)
}

// traceReport returns the trace context of a report that brought demand, and begins a trace if its sender did not.
func traceReport(ctx context.Context, req *apiv1.ReportRequest) string {
	if traceparent := sampledTraceparent(ctx); traceparent != "" {
		return traceparent
	}
	ctx, span := otel.Tracer(tracerName).Start(ctx, "report", trace.WithNewRoot(),
		trace.WithAttributes(attribute.String("tickscale.source", req.GetSource())))
	defer span.End()
	return sampledTraceparent(ctx)
}

// traceTick begins a span for the next tick if that shows a report's news. It returns the span's trace context, and
// what ends the span.
func (l *leader) traceTick() (traceparent string, end func(tick uint64)) {
	if l.traceparent == "" {
		return "", func(uint64) {}
	}
	ctx, span := otel.Tracer(tracerName).Start(telemetry.WithParent(l.ctx, l.traceparent), "tick")
	l.traceparent = ""
	return sampledTraceparent(ctx), func(tick uint64) {
		span.SetAttributes(attribute.Int64("tickscale.tick", int64(tick)))
		span.End()
	}
}

// traceJoins closes each scale-up's trace with a span from the call to the provider until the node joined.
func traceJoins(ctx context.Context, snapshot *apiv1.Snapshot, events []core.Event) {
	for _, event := range events {
		node, info := event.Node, event.Node.GetInstance()
		if !policy.Booting(event.From) || node.GetState() != policy.Running || info.GetTraceparent() == "" {
			continue
		}
		_, span := otel.Tracer(tracerName).Start(telemetry.WithParent(ctx, info.GetTraceparent()), "join",
			trace.WithTimestamp(info.GetLaunch().GetAttemptedAt().AsTime()),
			trace.WithAttributes(
				attribute.Int64("tickscale.tick", int64(snapshot.GetTick())),
				attribute.String("tickscale.node", node.GetId()),
				attribute.String("tickscale.node_type", node.GetNodeType()),
				attribute.String("tickscale.machine", info.GetMachineId()),
			))
		span.End(trace.WithTimestamp(info.GetStateSince().AsTime()))
	}
}
