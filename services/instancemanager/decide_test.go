package instancemanager

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/isolate"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// queue has one instance in QUEUED for each letter, which names its group; a dot has none.
func queue(groups string, groupSize int64) *apiv1.Snapshot {
	snap := &apiv1.Snapshot{
		Time:   timestamppb.Now(),
		Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"t": {GroupSize: &groupSize}}},
	}
	for i, group := range groups {
		snap.Nodes = append(snap.Nodes, &apiv1.Node{
			Id: fmt.Sprint(i), NodeType: "t", State: apiv1.Node_QUEUED, Group: strings.Trim(string(group), "."), Instance: &apiv1.Instance{},
		})
	}
	return snap
}

func failed(class apiv1.Failure_Class, times int32, rest time.Duration) func(*apiv1.Snapshot) {
	return func(snap *apiv1.Snapshot) {
		at := snap.GetTime().AsTime().Add(-rest)
		snap.TypeStates = map[string]*apiv1.TypeState{"t": {
			Failure: &apiv1.Failure{Class: class}, Failures: times, FailedAt: timestamppb.New(at), RestUntil: snap.GetTime(),
		}}
	}
}

// offered has one instance in QUEUED for each letter, which names its offering. Those in capitals are one gang's batch.
func offered(offerings string) *apiv1.Snapshot {
	snap := queue(strings.Repeat(".", len(offerings)), 1)
	snap.Config.NodeTypes["t"].Offerings = map[string]*apiv1.Offering{"a": {}, "b": {}}
	for i, n := range snap.GetNodes() {
		if n.Instance.Offering = strings.ToLower(offerings[i : i+1]); n.GetInstance().GetOffering() != offerings[i:i+1] {
			n.Instance.Batch = "gang"
		}
	}
	return snap
}

func TestDecideLaunches(t *testing.T) {
	for _, tc := range []struct {
		name     string
		snap     *apiv1.Snapshot
		edit     func(*apiv1.Snapshot)
		maxBatch int
		want     string
	}{
		{"batches are cut to the provider's size", queue(".....", 1), nil, 2, "01 23 4"},
		{"a type has four calls at most", queue("......", 1), nil, 1, "0 1 2 3"},
		{"a group stays together", queue("abab", 2), nil, 3, "02 13"},
		{"a group larger than a batch is one call", queue("aaa", 3), nil, 2, "012"},
		{"a group larger than the upscaling limit starts whole", queue("aaabbb", 3),
			func(s *apiv1.Snapshot) { s.Config.UpscalingSpeed = new(1.0) }, 9, "012"},
		{"speed 0 is one at a time", queue("...", 1), func(s *apiv1.Snapshot) { s.Config.UpscalingSpeed = new(0.0) }, 9, "0"},
		{"a huge speed is no limit", queue("...", 1), func(s *apiv1.Snapshot) { s.Config.UpscalingSpeed = new(1e300) }, 9, "012"},
		{"the oldest goes first", queue("..", 1), func(s *apiv1.Snapshot) { s.Nodes[0].Instance.DecisionTick = 7 }, 9, "10"},
		{"a type on trial sends one group", queue("aabb", 2), failed(apiv1.Failure_LOST, 2, time.Minute), 9, "01"},
		{"one failure is no trial", queue("..", 1), failed(apiv1.Failure_TIMED_OUT, 1, time.Minute), 9, "01"},
		{"stock-outs are no trial", queue("..", 1), failed(apiv1.Failure_STOCK_OUT, 2, time.Minute), 9, "01"},
		{"the death of a running node is no trial", queue("..", 1), failed(apiv1.Failure_LOST, 2, 0), 9, "01"},
		{"a call buys one offering", offered("abab"), nil, 9, "02 13"},
		{"a gang's batch is one call of its own", offered("aAAAa"), nil, 2, "04 123"},
		{"which takes no room from the rest", offered("AAAaa"), func(s *apiv1.Snapshot) { s.Config.UpscalingSpeed = new(1.0) }, 9, "3 012"},
		{"an offering that this copy has not read", offered("ca"), nil, 9, "1"},
		{"stale", queue(".", 1), func(s *apiv1.Snapshot) { s.Stale = true }, 9, ""},
		{"paused", queue(".", 1), func(s *apiv1.Snapshot) { s.Paused = true }, 9, ""},
		{"dry run", queue(".", 1), func(s *apiv1.Snapshot) { s.DryRun = true }, 9, ""},
		{"a removed type", queue(".", 1), func(s *apiv1.Snapshot) { s.Config = &apiv1.Config{} }, 9, ""},
		{"launch settings that this copy has not read", queue(".", 1),
			func(s *apiv1.Snapshot) {
				s.Config = &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"t": {LaunchDigest: "new"}}}
			}, 9, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			in := launchInput{file: &config.File{Config: tc.snap.GetConfig()}, maxBatch: tc.maxBatch}
			if tc.edit != nil {
				tc.edit(tc.snap)
			}
			var batches []string
			for _, b := range decideLaunches(tc.snap, in).batches {
				ids := ""
				for _, n := range b.nodes {
					ids += n.GetId()
				}
				batches = append(batches, ids)
			}
			if got := strings.Join(batches, " "); got != tc.want {
				t.Errorf("batches = %q, want %q", got, tc.want)
			}
		})
	}
}

func TestNothingIsEndedOnAHeldView(t *testing.T) {
	for name, snap := range map[string]*apiv1.Snapshot{"fresh": {}, "stale": {Stale: true}, "paused": {Paused: true}, "dry run": {DryRun: true}} {
		snap.Time, snap.Config = timestamppb.Now(), &apiv1.Config{}
		snap.Nodes = []*apiv1.Node{{Id: "i", State: apiv1.Node_TERMINATING, Instance: &apiv1.Instance{MachineId: "m"}}}
		if due, _, _ := decideTerminations(snap, nil); (len(due) == 1) != (name == "fresh") {
			t.Errorf("%s: %d terminations", name, len(due))
		}
	}
}

func TestLaunchSpanContinuesTheDecisionsTrace(t *testing.T) {
	isolate.Run(t, launchSpanContinuesTheDecisionsTrace)
}

func launchSpanContinuesTheDecisionsTrace(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	otel.SetTracerProvider(tracer)
	defer tracer.Shutdown(t.Context()) //nolint:errcheck // a recorder cannot fail

	b := batch{nodeType: "t", nodes: queue("...", 1).GetNodes(), file: &config.File{}}
	untraced, _ := New(Options{}).firstAttempt(b, nil)
	_, span := startSpan(t.Context(), untraced)
	span.End()
	const first, second = "0af7651916cd43dd8448eb211c80319c", "1bf7651916cd43dd8448eb211c80319c"
	b.nodes[1].Instance.Traceparent = "00-" + first + "-b7ad6b7169203331-01"
	b.nodes[2].Instance.Traceparent = "00-" + second + "-b7ad6b7169203331-01"
	traced, _ := New(Options{}).firstAttempt(b, nil)
	_, span = startSpan(t.Context(), traced)
	span.End()

	ended := spans.Ended()
	if len(ended) != 1 || ended[0].Parent().TraceID().String() != first ||
		len(ended[0].Links()) != 1 || ended[0].Links()[0].SpanContext.TraceID().String() != second {
		t.Errorf("spans = %v, want one under %s with a link to %s", ended, first, second)
	}
}

func BenchmarkDecideAtRest(b *testing.B) {
	snap := queue(strings.Repeat(".", 10_000), 1)
	for _, n := range snap.GetNodes() {
		n.State = apiv1.Node_RUNNING
	}
	for b.Loop() {
		decideLaunches(snap, launchInput{})
		decideTerminations(snap, nil)
	}
}
