package rpc

import (
	"context"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"
)

// tracing configures otelgrpc for both sides of a call.
func tracing() []otelgrpc.Option {
	return []otelgrpc.Option{
		otelgrpc.WithPropagators(propagation.TraceContext{}),
		otelgrpc.WithTracerProvider(childrenOnly{}),
		otelgrpc.WithMeterProvider(metricnoop.NewMeterProvider()), // Prometheus counts the calls
	}
}

// childrenOnly makes spans only under a sampled parent, so that heartbeats and probes start no traces.
type childrenOnly struct{ embedded.TracerProvider }

func (childrenOnly) Tracer(name string, options ...trace.TracerOption) trace.Tracer {
	return childTracer{otel.Tracer(name, options...)}
}

type childTracer struct{ trace.Tracer }

func (t childTracer) Start(
	ctx context.Context, name string, options ...trace.SpanStartOption,
) (context.Context, trace.Span) {
	if !trace.SpanContextFromContext(ctx).IsSampled() {
		return noop.Tracer{}.Start(ctx, name)
	}
	return t.Tracer.Start(ctx, name, options...)
}
