package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"
)

const (
	protocolGRPC = "grpc"
	protocolHTTP = "http/protobuf"
	flushTimeout = 2 * time.Second
)

// Export sends the process's spans where the OTEL_* variables say, and does nothing without them. stop sends what is
// left. As OpenTelemetry's specification asks, a wrong variable gets a warning and never ends the process.
func Export(ctx context.Context, service, version string, log *slog.Logger) (stop func()) {
	to, warnings := chooseTarget(os.Getenv)
	for _, warning := range warnings {
		log.Warn(warning)
	}
	if to.protocol == "" {
		return func() {}
	}
	complaints := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		complaints.Do(func() { log.Warn("cannot export traces", "error", err) })
	}))
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		log.Warn("part of OTEL_RESOURCE_ATTRIBUTES is ignored", "error", err)
	}
	var exporter sdktrace.SpanExporter
	switch {
	case to.grpcTarget != "":
		exporter, err = otlptracegrpc.New(ctx, otlptracegrpc.WithEndpoint(to.grpcTarget))
	case to.protocol == protocolGRPC:
		exporter, err = otlptracegrpc.New(ctx)
	default:
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		log.Warn("no traces are exported", "error", err)
		return func() {}
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
	otel.SetTracerProvider(provider)
	log.Info("exporting traces", "protocol", to.protocol)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}
}

// target is where spans go. The protocol is "" when tracing is off.
type target struct {
	protocol string
	// grpcTarget is an endpoint in gRPC's own form, such as localhost:4317. The SDK reads only a URL by itself.
	grpcTarget string
}

func chooseTarget(getenv func(string) string) (to target, warnings []string) {
	variable := func(names ...string) (value string) {
		for _, name := range names {
			value = cmp.Or(value, strings.TrimSpace(getenv(name)))
		}
		return value
	}
	if strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true") {
		return to, nil
	}
	endpoint := variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
	exporters := strings.Fields(strings.ToLower(strings.ReplaceAll(variable("OTEL_TRACES_EXPORTER"), ",", " ")))
	for _, name := range exporters {
		if name != "otlp" && name != "none" {
			warnings = append(warnings, fmt.Sprintf("OTEL_TRACES_EXPORTER: %.40q is ignored, since the only exporter is otlp", name))
		}
	}
	if wanted := slices.Contains(exporters, "otlp") || len(exporters) == 0 && endpoint != ""; !wanted {
		return to, warnings
	}
	link, err := url.Parse(endpoint)
	isURL := err == nil && (link.Scheme == "http" || link.Scheme == "https")
	to.protocol = strings.ToLower(variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"))
	if to.protocol != protocolGRPC && to.protocol != protocolHTTP {
		given := to.protocol
		if to.protocol = protocolHTTP; isURL && link.Port() == "4317" || !isURL && strings.HasSuffix(endpoint, ":4317") {
			to.protocol = protocolGRPC
		}
		if given != "" {
			warnings = append(warnings, fmt.Sprintf("OTEL_EXPORTER_OTLP_PROTOCOL: %.40q is ignored, and %s is used", given, to.protocol))
		}
	}
	switch {
	case endpoint == "" || isURL:
	case to.protocol == protocolGRPC && !strings.Contains(endpoint, "@"):
		to.grpcTarget = endpoint
	default:
		// The value is not quoted, since a URL can hold a password.
		return target{}, append(warnings, "no traces are exported: OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://localhost:4318")
	}
	return to, warnings
}
