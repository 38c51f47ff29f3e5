//go:build e2e

// Package trace follows a scale-up through five processes, with the real OTLP exporters.
package trace

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/otlptest"
)

const config = `
cluster_name: traced
provider: {type: remote, address: %q}
available_node_types:
  cpu: {resources: {CPU: 16}, max_workers: 5}
`

// startStack runs each service in a process of its own. Some export over gRPC, and the others over HTTP.
func startStack(t *testing.T, receiver *otlptest.Receiver, workAt string) (map[string]harness.Server, *rpc.Conn) {
	servers := map[string]harness.Server{}
	serve := func(name string, env []string, args ...string) {
		env = append([]string{"TICKSCALE_ADDRESS=" + servers["state-manager"].GRPC}, env...)
		servers[name] = harness.Serve(t, name, env, append([]string{"serve", name, "--log-format", "json"}, args...)...)
	}
	serve("state-manager", receiver.OverGRPC)
	var wrongValues []string // each costs a warning, and no span
	if len(receiver.OverHTTP) > 0 {
		wrongValues = []string{"OTEL_TRACES_EXPORTER=otlp,console", "OTEL_RESOURCE_ATTRIBUTES=no-value", "OTEL_EXPORTER_OTLP_PROTOCOL=thrift"}
	}
	serve("scheduler", append(wrongValues, receiver.OverHTTP...))
	serve("metrics", receiver.OverHTTP)
	serve("simulator", receiver.OverBareGRPC, "--scenario",
		harness.WriteFile(t, "scenario.yaml", "boot_time: 500ms\nwork: [{at: "+workAt+", name: job, resources: {CPU: 16}, count: 1}]"))
	serve("instance-manager", receiver.OverHTTP, "--config", harness.WriteFile(t, "cluster.yaml", fmt.Sprintf(config, servers["simulator"].GRPC)))
	conn, err := rpc.Dial(servers["state-manager"].GRPC, auth.Credentials{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return servers, conn
}

// lineage lists the spans from the root down to the given one. The first is no root if a link is missing.
func lineage(spans []otlptest.Span, span otlptest.Span) []string {
	line := []string{strings.TrimPrefix(span.Service, "tickscale-") + " " + span.Name}
	if i := slices.IndexFunc(spans, func(s otlptest.Span) bool { return s.Trace == span.Trace && s.ID == span.Parent }); i >= 0 {
		return append(lineage(spans, spans[i]), line...)
	}
	return line
}

func awaitLineage(t *testing.T, receiver *otlptest.Receiver, trace string, want ...string) {
	t.Helper()
	harness.Eventually(t, 30*time.Second, strings.Join(want, " > "), func() error {
		spans, seen := receiver.Spans(), ""
		for _, span := range spans {
			line := lineage(spans, span)
			if span.Trace == trace && slices.Equal(line, want) {
				return nil
			}
			seen += fmt.Sprintf("\n%.8s %s", span.Trace, strings.Join(line, " > "))
		}
		return fmt.Errorf("not in trace %.8s; there are:%s", trace, seen)
	})
}

func TestOneTraceRunsFromTheReportToTheJoin(t *testing.T) {
	// Work that waits before the config is loaded must be traced as well as work that comes later.
	for _, workAt := range []string{"0s", "3s"} {
		t.Run("work at "+workAt, func(t *testing.T) {
			t.Parallel()
			receiver := otlptest.Start(t)
			servers, conn := startStack(t, receiver, workAt)
			node := harness.AwaitSnapshot(t, conn, "the node", harness.RunningNodes(1)).GetNodes()[0]
			parts := strings.Split(node.GetInstance().GetTraceparent(), "-")
			if len(parts) != 4 {
				t.Fatalf("the node has no trace: %v", node)
			}
			trace := parts[1]

			const report, commit, launch = "tickscale.v1.StateService/Report", "tickscale.internal.v1.LedgerService/Commit", "tickscale.v1.ProviderService/Launch"
			decided := []string{"simulator report", "simulator " + report, "state-manager " + report, "state-manager tick",
				"scheduler plan", "scheduler " + commit, "state-manager " + commit}
			awaitLineage(t, receiver, trace, slices.Concat(decided, []string{"instance-manager launch", "instance-manager " + launch, "simulator " + launch})...)
			awaitLineage(t, receiver, trace, slices.Concat(decided, []string{"state-manager join"})...)
			for _, name := range []string{"state-manager", "scheduler", "instance-manager"} {
				servers[name].Await("a line with the tick and the trace id", func() error { return findLine(servers[name].Output(), trace) })
			}
		})
	}
}

func findLine(log, trace string) error {
	for line := range strings.Lines(log) {
		var record struct {
			Tick    uint64
			TraceID string `json:"trace_id"`
		}
		if json.Unmarshal([]byte(line), &record) == nil && record.TraceID == trace && record.Tick > 0 {
			return nil
		}
	}
	return fmt.Errorf("none has %s", trace)
}

func TestIdleTicksMakeNoSpansAndNoLogs(t *testing.T) {
	t.Parallel()
	receiver := otlptest.Start(t)
	servers, conn := startStack(t, receiver, "0s")
	ticksPass := func(from *apiv1.Snapshot, long time.Duration) *apiv1.Snapshot {
		return harness.AwaitSnapshot(t, conn, "ticks to pass", func(s *apiv1.Snapshot) error {
			if passed := s.GetTime().AsTime().Sub(from.GetTime().AsTime()); passed < long {
				return fmt.Errorf("only %v", passed)
			}
			return nil
		})
	}
	activity := func() (lines []string) {
		for _, span := range receiver.Spans() {
			lines = append(lines, "span "+span.Service+" "+span.Name+" "+span.ID)
		}
		for _, server := range servers {
			lines = append(lines, strings.Split(server.Output(), "\n")...)
		}
		return lines
	}
	settled := harness.AwaitSnapshot(t, conn, "the node", harness.RunningNodes(1))
	// The scale-up's last spans may come late on a busy machine. Idle ticks that made spans would fail every round.
	harness.Eventually(t, 40*time.Second, "six quiet seconds, which hold a heartbeat and a list", func() error {
		settled = ticksPass(settled, time.Second)
		before := activity()
		settled = ticksPass(settled, 6*time.Second)
		if news := slices.DeleteFunc(activity(), func(line string) bool { return slices.Contains(before, line) }); len(news) > 0 {
			return fmt.Errorf("at rest there came:\n%s", strings.Join(news, "\n"))
		}
		return nil
	})
	if len(receiver.Spans()) == 0 {
		t.Error("the scale-up made no spans either")
	}
}

func TestNothingIsTracedWithoutTheVariables(t *testing.T) {
	t.Parallel()
	_, conn := startStack(t, &otlptest.Receiver{}, "0s")
	node := harness.AwaitSnapshot(t, conn, "the node", harness.RunningNodes(1)).GetNodes()[0]
	if traceparent := node.GetInstance().GetTraceparent(); traceparent != "" {
		t.Errorf("the node was traced as %s", traceparent)
	}
}
