// Package telemetry sets up logs and traces, and carries a trace through messages that outlive a call.
//
// Traces are exported only when the standard OTEL_* variables ask for it. A log line
// written with a context carries that context's trace id.
package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const traceparentKey = "traceparent"

// Traceparent returns the W3C traceparent of the span in ctx, or "" if there is none or it is not sampled.
func Traceparent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsSampled() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparentKey]
}

// WithParent returns a context whose next span is a child of traceparent.
// An empty or malformed one leaves ctx as it is.
func WithParent(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparentKey: traceparent})
}
