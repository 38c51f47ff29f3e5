// Package otlptest receives spans from a real OTLP exporter, over gRPC and over HTTP.
package otlptest

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Span is one span that was received.
type Span struct {
	Service, Name     string
	Trace, ID, Parent string
	// Text is all that the span and its resource hold.
	Text string
}

// Receiver collects spans until the test ends.
type Receiver struct {
	collector.UnimplementedTraceServiceServer
	// OverGRPC and OverHTTP are the variables that make a process export here.
	OverGRPC, OverHTTP []string
	// OverBareGRPC gives the endpoint as HOST:PORT.
	OverBareGRPC []string

	mu    sync.Mutex
	spans []Span
}

// Start opens a receiver on loopback.
func Start(t testing.TB) *Receiver {
	t.Helper()
	r := &Receiver{}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	collector.RegisterTraceServiceServer(server, r)
	go func() { _ = server.Serve(listener) }() // ends with Stop
	t.Cleanup(server.Stop)

	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", r.post)
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)

	const promptly = "OTEL_BSP_SCHEDULE_DELAY=100"
	r.OverGRPC = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", promptly}
	r.OverBareGRPC = []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_INSECURE=true", "OTEL_EXPORTER_OTLP_PROTOCOL=GRPC", promptly,
	}
	r.OverHTTP = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + web.URL, promptly}
	return r
}

func (r *Receiver) post(w http.ResponseWriter, request *http.Request) {
	var export collector.ExportTraceServiceRequest
	body, err := io.ReadAll(request.Body)
	if err != nil || proto.Unmarshal(body, &export) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.keep(&export)
}

// Export implements OTLP's TraceService.
func (r *Receiver) Export(_ context.Context, export *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.keep(export)
	return &collector.ExportTraceServiceResponse{}, nil
}

func (r *Receiver) keep(export *collector.ExportTraceServiceRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, batch := range export.GetResourceSpans() {
		service := ""
		for _, attribute := range batch.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range batch.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				r.spans = append(r.spans, Span{
					Service: service, Name: span.GetName(), Text: span.String() + batch.GetResource().String(),
					Trace: hex.EncodeToString(span.GetTraceId()), ID: hex.EncodeToString(span.GetSpanId()), Parent: hex.EncodeToString(span.GetParentSpanId()),
				})
			}
		}
	}
}

// Spans returns all that have arrived.
func (r *Receiver) Spans() []Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}
