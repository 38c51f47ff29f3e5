package telemetry

import (
	"log/slog"
	"strings"
	"testing"
)

const (
	traceID = "0af7651916cd43dd8448eb211c80319c"
	sampled = "00-" + traceID + "-b7ad6b7169203331-01"
)

func TestTraceparentGoesThroughAMessage(t *testing.T) {
	for given, want := range map[string]string{sampled: sampled, strings.TrimSuffix(sampled, "1") + "0": "", "": "", "nonsense": ""} {
		if got := Traceparent(WithParent(t.Context(), given)); got != want {
			t.Errorf("%q came back as %q, want %q", given, got, want)
		}
	}
}

func TestLogsCarryTheTraceID(t *testing.T) {
	var out strings.Builder
	log := slog.New(WithTraceIDs(slog.NewTextHandler(&out, nil))).With("tick", 7)
	log.InfoContext(WithParent(t.Context(), sampled), "traced")
	log.InfoContext(t.Context(), "plain")
	if got := out.String(); !strings.Contains(got, "msg=traced tick=7 trace_id="+traceID+"\n") || !strings.Contains(got, "msg=plain tick=7\n") {
		t.Errorf("log:\n%s", got)
	}
}

func TestVariablesChooseTheExporter(t *testing.T) {
	for _, tc := range []struct{ variables, want, warning string }{
		{"", "", ""},
		{"EXPORTER_OTLP_PROTOCOL=grpc", "", ""},
		{"TRACES_EXPORTER=otlp", protocolHTTP, ""},
		{"EXPORTER_OTLP_ENDPOINT=http://c:4318", protocolHTTP, ""},
		{"EXPORTER_OTLP_TRACES_ENDPOINT=http://c:4317", protocolGRPC, ""},
		{"EXPORTER_OTLP_ENDPOINT=https://c EXPORTER_OTLP_PROTOCOL=http/protobuf EXPORTER_OTLP_TRACES_PROTOCOL=grpc", protocolGRPC, ""},
		{"EXPORTER_OTLP_ENDPOINT=http://c SDK_DISABLED=TRUE", "", ""},
		{"EXPORTER_OTLP_ENDPOINT=http://c TRACES_EXPORTER=none", "", ""},
		{"EXPORTER_OTLP_ENDPOINT=c:4317", "grpc c:4317", ""},
		{"EXPORTER_OTLP_ENDPOINT=dns:///c:1 EXPORTER_OTLP_PROTOCOL=GRPC", "grpc dns:///c:1", ""},
		{"EXPORTER_OTLP_ENDPOINT=c:4318", "", "must be a URL"},
		{"TRACES_EXPORTER=OTLP,console", protocolHTTP, `"console" is ignored`},
		{"EXPORTER_OTLP_ENDPOINT=http://c EXPORTER_OTLP_PROTOCOL=http/json", protocolHTTP, "OTEL_EXPORTER_OTLP_PROTOCOL"},
		{"TRACES_EXPORTER=zipkin", "", "OTEL_TRACES_EXPORTER"},
	} {
		variables := map[string]string{}
		for pair := range strings.FieldsSeq(tc.variables) {
			name, value, _ := strings.Cut(pair, "=")
			variables["OTEL_"+name] = value
		}
		to, warnings := chooseTarget(func(name string) string { return variables[name] })
		got, warning := strings.TrimSpace(to.protocol+" "+to.grpcTarget), strings.Join(warnings, "; ")
		if got != tc.want || (warning == "") != (tc.warning == "") || !strings.Contains(warning, tc.warning) {
			t.Errorf("%s: got %q, %q; want %q, %q", tc.variables, got, warning, tc.want, tc.warning)
		}
	}
}
