package statemanager

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tickscale/tickscale/internal/cluster"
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

// traceTick begins a span for the next tick if it has a report's news, and returns what ends the span.
func (l *leader) traceTick() (end func()) {
	if l.news == "" {
		return func() {}
	}
	ctx, span := otel.Tracer(tracerName).Start(telemetry.WithParent(l.ctx, l.news), "tick",
		trace.WithAttributes(attribute.Int64("tickscale.tick", int64(l.core.NextTick()))))
	l.news = ""
	l.core.SetNews(sampledTraceparent(ctx))
	return func() { span.End() }
}

// traceJoins closes each scale-up's trace with a span from the call to the provider until the node joined.
func traceJoins(ctx context.Context, snapshot *apiv1.Snapshot, events []cluster.Event) {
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
