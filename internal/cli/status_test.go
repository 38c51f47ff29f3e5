package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"strings"
	"testing"
	"time"
	"unicode"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/rpc"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const escapes = "x\x1b[2J\u009b31m\u202e"

// escapingState is a state-manager in whose every answer the names try to control the terminal.
type escapingState struct {
	apiv1.UnimplementedStateServiceServer
}

func escapingSnapshot(tick uint64) *apiv1.Snapshot {
	return &apiv1.Snapshot{
		Tick: tick, Paused: true, PauseReason: escapes,
		Config: &apiv1.Config{ClusterName: escapes, NodeTypes: map[string]*apiv1.NodeType{escapes: {Resources: map[string]float64{escapes: 1}}}},
		Nodes:  []*apiv1.Node{{Id: "node" + escapes, NodeType: escapes, Instance: &apiv1.Instance{MachineId: escapes, Reason: escapes}}},
		Demand: []*apiv1.Request{{Id: escapes, Resources: map[string]float64{escapes: 2}}},
	}
}

func (escapingState) GetSnapshot(context.Context, *apiv1.GetSnapshotRequest) (*apiv1.GetSnapshotResponse, error) {
	return &apiv1.GetSnapshotResponse{Snapshot: escapingSnapshot(1)}, nil
}

func (escapingState) Watch(_ *apiv1.WatchRequest, stream grpc.ServerStreamingServer[apiv1.WatchResponse]) error {
	err := stream.Send(&apiv1.WatchResponse{Update: &apiv1.WatchResponse_Snapshot{Snapshot: escapingSnapshot(2)}})
	<-stream.Context().Done()
	return err
}

func (escapingState) Protect(context.Context, *apiv1.ProtectRequest) (*apiv1.ProtectResponse, error) {
	return &apiv1.ProtectResponse{Tick: 3}, nil
}

func (escapingState) Retire(context.Context, *apiv1.RetireRequest) (*apiv1.RetireResponse, error) {
	return nil, grpcstatus.Error(codes.FailedPrecondition, escapes+" is the head")
}

type idleScheduler struct {
	apiv1.UnimplementedSchedulerServiceServer
}

func (idleScheduler) Plan(context.Context, *apiv1.PlanRequest) (*apiv1.PlanResponse, error) {
	return &apiv1.PlanResponse{Tick: 1, Plan: &apiv1.Plan{}}, nil
}

func serveEscapingState(t *testing.T) (address string) {
	server, err := rpc.NewServer(rpc.ServerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	apiv1.RegisterStateServiceServer(server, escapingState{})
	apiv1.RegisterSchedulerServiceServer(server, idleScheduler{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() { <-done })
	return listener.Addr().String()
}

func TestNoOperatorCommandPrintsAnEscape(t *testing.T) {
	address := serveEscapingState(t)
	for command, wantStatus := range map[string]int{
		"status": 0, "status -o json": 0, "explain": 0, "explain -o json": 0, "explain " + escapes: 0, "explain no" + escapes: 2,
		"plan": 0, "snapshot": 0, "snapshot -o json": 0, "protect " + escapes: 0, "retire a": 1,
	} {
		var output strings.Builder
		got := execute(t.Context(), append(strings.Split(command, " "), "--address", address), &output, &output)
		raw := strings.ContainsFunc(output.String(), func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
		if got != wantStatus || raw || !strings.Contains(output.String(), `\u009b31m`) {
			t.Errorf("%q: exit status %d, want %d, with %q", command, got, wantStatus, output.String())
		}
	}
}

func TestOperatorCommandsRefuseBadInput(t *testing.T) {
	address := serveEscapingState(t)
	for command, want := range map[string]string{
		"status --watch --interval 0s":          "--interval must be above 0",
		"snapshot --tick last":                  `must be a tick's number or "decision"`,
		"explain --snapshot none.json":          "none.json",
		"explain --snapshot none.json --tick 3": "snapshot tick",
		"retire":                                "retire needs a NODE",
		"pause now":                             "now",
	} {
		var stderr strings.Builder
		if got := execute(t.Context(), append(strings.Fields(command), "--address", address), io.Discard, &stderr); got != exitBadInput || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: exit status %d with %q, want 2 with %q", command, got, stderr.String(), want)
		}
	}
}

func TestStatusWatchPrintsALineForEachNewTick(t *testing.T) {
	args := []string{"status", "--watch", "--interval", "10ms", "--output", "json", "--address", serveEscapingState(t)}
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	reader, writer := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		exit <- execute(ctx, args, writer, io.Discard)
		writer.Close()
	}()
	var ticks []string
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		var status struct{ Tick string }
		if err := json.Unmarshal(lines.Bytes(), &status); err != nil {
			t.Errorf("%v in %s", err, lines.Text())
		}
		if ticks = append(ticks, status.Tick); len(ticks) == 2 {
			interrupt()
		}
	}
	if got := <-exit; got != exitDone || strings.Join(ticks, " ") != "1 2" {
		t.Errorf("exit status %d after the ticks %v", got, ticks)
	}
}
