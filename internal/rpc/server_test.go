package rpc

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tickscale/tickscale/internal/isolate"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

// raw is a message that is sent as exactly these bytes.
func raw(data []byte) proto.Message {
	message := &emptypb.Empty{}
	message.ProtoReflect().SetUnknown(data)
	return message
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	service := &state{report: func(*apiv1.ReportRequest) { t.Error("a bad request reached the service") }}
	conn := dial(t, serveTCP(t, newServer(t, ServerOptions{}, service)), auth.Credentials{})
	withTotal := func(name string, amount float64) proto.Message {
		node := &apiv1.ReportedNode{Id: "n", Total: map[string]float64{name: amount}}
		return &apiv1.ReportRequest{Source: "s", Nodes: &apiv1.NodesSection{Nodes: []*apiv1.ReportedNode{node}}}
	}
	for _, tc := range []struct {
		name    string
		request proto.Message
		want    string
	}{
		{"no source", &apiv1.ReportRequest{}, "source"},
		{"NaN", withTotal("CPU", math.NaN()), `nodes.nodes[0].total["CPU"]: is NaN, but`},
		{"a negative amount", withTotal("CPU", -1), `nodes.nodes[0].total["CPU"]: is -1, but`},
		{"a huge name", withTotal(strings.Repeat("é", 1<<20), 1), "at most 512"},
		{"too many nodes", raw(field(2, bytes.Repeat(field(2, nil), 200_001))), "nodes: nodes: more than 200000 entries"},
		{"not UTF-8", raw(field(1, []byte{0xff})), "UTF-8"},
		{"cut off", raw(field(1, []byte("source"))[:4]), "cut off"},
	} {
		err := conn.Invoke(t.Context(), apiv1.StateService_Report_FullMethodName, tc.request, &emptypb.Empty{})
		wantCode(t, tc.name, err, codes.InvalidArgument, tc.want)
		if len(fmt.Sprint(err)) > 2*maxErrorLength {
			t.Errorf("%s: the error has %d bytes", tc.name, len(err.Error()))
		}
	}
}

func TestWireLimitsOnAWholeRequest(t *testing.T) {
	list := (&structpb.ListValue{}).ProtoReflect().Descriptor()
	var nested []byte
	for range maxDepth {
		nested = field(1, field(6, nested))
	}
	var limits wireLimits
	if err := limits.check(list, nested); err == nil || !strings.Contains(err.Error(), "nested more than 32 deep") {
		t.Errorf("deep nesting: %v", err)
	}
	count := wireCount{entries: maxEntries - 2}
	if err := count.walk(limits.layoutOf(list), bytes.Repeat(field(1, nil), 3), 0); err == nil || !strings.Contains(err.Error(), "together") {
		t.Errorf("too many entries: %v", err)
	}
}

func FuzzWireLimits(f *testing.F) {
	f.Add(field(2, field(2, field(5, field(1, []byte("CPU"))))))
	var limits wireLimits
	f.Fuzz(func(t *testing.T, data []byte) {
		request := &apiv1.ReportRequest{}
		err := limits.check(request.ProtoReflect().Descriptor(), data)
		if err != nil && !strings.Contains(err.Error(), "more than") && proto.Unmarshal(data, request) == nil {
			t.Errorf("a message that decodes was refused: %v", err)
		}
	})
}

func TestMessagesMayPassGRPCsOwnLimit(t *testing.T) {
	conn := dial(t, serveTCP(t, newServer(t, ServerOptions{}, &state{})), auth.Credentials{})
	request := raw(append(field(1, []byte("source")), field(999, make([]byte, 5<<20))...))
	wantCode(t, "5 MiB", conn.Invoke(t.Context(), apiv1.StateService_Report_FullMethodName, request, &emptypb.Empty{}), codes.OK, "")
}

func TestPanicIsLoggedCountedAndSurvived(t *testing.T) {
	var log logBuffer
	registry := prometheus.NewRegistry()
	options := ServerOptions{Log: slog.New(slog.NewTextHandler(&log, nil)), Metrics: registry}
	conn := dial(t, serveTCP(t, newServer(t, options, &state{report: func(*apiv1.ReportRequest) { panic("oops") }})), auth.Credentials{})
	wantCode(t, "a good call", read(t, conn), codes.OK, "")
	if log.String() != "" {
		t.Errorf("a good call was logged: %s", log.String())
	}
	for range 2 {
		wantCode(t, "a call that panics", report(t, conn), codes.Internal, "bug")
	}
	if !strings.Contains(log.String(), "panic=oops") {
		t.Errorf("the log lacks the panic: %s", log.String())
	}
	families, _ := registry.Gather()
	if text := fmt.Sprint(families); !strings.Contains(text, "grpc_server_handled_total") || !strings.Contains(text, "Internal") {
		t.Errorf("the metrics lack the failure: %s", text)
	}
}

func TestStopEndsWatchesAndFinishesCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &state{report: func(*apiv1.ReportRequest) { time.Sleep(time.Second) }}
		listener, stop := serveInMemory(t, newServer(t, ServerOptions{}, slow))
		conn := listener.connect(t)
		watch, err := apiv1.NewStateServiceClient(conn).Watch(t.Context(), &apiv1.WatchRequest{})
		if err != nil {
			t.Fatal(err)
		}
		reported := make(chan error, 1)
		go func() { reported <- report(t, conn) }()
		synctest.Wait()

		began := time.Now()
		stop()
		if took := time.Since(began); took >= stopGrace {
			t.Errorf("stopping took %v", took)
		}
		wantCode(t, "the call in flight", <-reported, codes.OK, "")
		for err == nil {
			_, err = watch.Recv()
		}
		wantCode(t, "the watch", err, codes.Unavailable, "stopping")
	})
}

func TestFloodDelaysOnlyItsSender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost = 10 * time.Millisecond
		var served, atOnce atomic.Int64
		service := &state{report: func(request *apiv1.ReportRequest) {
			if request.Source == "flood" {
				served.Add(1)
				if atOnce.Add(1) > 1 {
					t.Error("two of one connection's reports were served at once")
				}
				defer atOnce.Add(-1)
			}
			time.Sleep(cost)
		}}
		listener, _ := serveInMemory(t, newServer(t, ServerOptions{}, service))
		flooder, other := listener.connect(t), listener.connect(t)
		ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
		defer cancel()
		var flood sync.WaitGroup
		for range 50 {
			flood.Go(func() {
				for ctx.Err() == nil {
					_, _ = apiv1.NewStateServiceClient(flooder).Report(ctx, &apiv1.ReportRequest{Source: "flood"})
					time.Sleep(time.Millisecond)
				}
			})
		}
		for range 10 {
			time.Sleep(time.Second)
			began := time.Now()
			if err := report(t, other); err != nil || time.Since(began) != cost {
				t.Errorf("another reporter took %v: %v", time.Since(began), err)
			}
		}
		flood.Wait()
		// A burst of 2 s, and a quarter of the 12 s.
		if busy := time.Duration(served.Load()) * cost; busy < 4900*time.Millisecond || busy > 5100*time.Millisecond {
			t.Errorf("the flood was served for %v, want 5s", busy)
		}
	})
}

func TestCallsGoToTheServerThatIsReadyForThem(t *testing.T) {
	var leader atomic.Uint64
	var addresses []string
	for tick := range uint64(2) {
		server := newServer(t, ServerOptions{}, nil)
		apiv1.RegisterStateServiceServer(server.When(func() bool { return leader.Load() == tick }), &state{tick: tick})
		addresses = append(addresses, serveTCP(t, server))
	}
	scheduler := newServer(t, ServerOptions{}, nil)
	apiv1.RegisterSchedulerServiceServer(scheduler, apiv1.UnimplementedSchedulerServiceServer{})
	conn := dial(t, strings.Join(append(addresses, serveTCP(t, scheduler)), ", "), auth.Credentials{})

	for _, want := range []uint64{0, 1, 0} {
		leader.Store(want)
		eventually(t, "ten answers in a row from the leader", func() bool {
			for range 10 {
				response, err := apiv1.NewStateServiceClient(conn).Report(t.Context(), &apiv1.ReportRequest{Source: "s"})
				if err != nil || response.Tick != want {
					return false
				}
			}
			return true
		})
	}
	_, err := apiv1.NewSchedulerServiceClient(conn).Plan(t.Context(), &apiv1.PlanRequest{})
	wantCode(t, "a call for another service", err, codes.Unimplemented, "method Plan not implemented")
	_, err = apiv1.NewMetricsServiceClient(conn).GetStatus(t.Context(), &apiv1.GetStatusRequest{})
	wantCode(t, "a call that nobody serves", err, codes.Unavailable, "")
}

func TestBadAddressesAndCredentials(t *testing.T) {
	for _, address := range []string{"", "host", "host:port", "host:70000", "a:1,", "http://host:1", "dns:///a:1,b:2"} {
		if _, err := Dial(address, auth.Credentials{}); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
	for want, credentials := range map[string]auth.Credentials{
		"not both":           {Token: "a", TokenFile: writeFile(t, "b")},
		"one word":           {TokenFile: writeFile(t, "two\nlines\n")},
		"no such file":       {TokenFile: t.TempDir() + "/missing"},
		"no PEM certificate": {CAFile: writeFile(t, "text")},
		"given together":     {CertFile: writeFile(t, "text")},
	} {
		if _, err := Dial("127.0.0.1:1", credentials); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCallsMakeSpansOnlyInATrace(t *testing.T) { isolate.Run(t, callsMakeSpansOnlyInATrace) }

func callsMakeSpansOnlyInATrace(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))
	conn := dial(t, serveTCP(t, newServer(t, ServerOptions{}, &state{})), auth.Credentials{})
	wantCode(t, "a heartbeat", report(t, conn), codes.OK, "")
	if spans := recorder.Started(); len(spans) > 0 {
		t.Fatalf("a call outside a trace made the span %s", spans[0].Name())
	}

	ctx, root := otel.Tracer("test").Start(t.Context(), "root")
	defer root.End()
	if _, err := apiv1.NewStateServiceClient(conn).Report(ctx, &apiv1.ReportRequest{Source: "s"}); err != nil {
		t.Fatal(err)
	}
	spans := recorder.Started()
	if len(spans) != 3 || spans[2].Parent().SpanID() != spans[1].SpanContext().SpanID() || spans[1].Parent().SpanID() != root.SpanContext().SpanID() {
		t.Errorf("want the chain root, client, server; got %d spans", len(spans))
	}
}
