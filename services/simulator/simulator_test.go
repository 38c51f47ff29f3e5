package simulator

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
	"github.com/tickscale/tickscale/services/instancemanager/provider/remote"
)

var quiet = slog.New(slog.DiscardHandler)

func serve(t *testing.T, register func(grpc.ServiceRegistrar)) grpc.ClientConnInterface {
	server, err := rpc.NewServer(rpc.ServerOptions{Log: quiet})
	if err != nil {
		t.Fatal(err)
	}
	register(server)
	go func() { _ = server.Serve(t.Context()) }() // synctest waits for it
	conn := server.Local()
	t.Cleanup(func() { conn.Close() })
	return conn
}

func mustNew(t *testing.T, opts Options) *Service {
	t.Helper()
	opts.Log = quiet
	s, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestConformance(t *testing.T) {
	for _, nodeType := range []string{"cpu-16", "gpu-spot"} {
		t.Run(nodeType, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				file, err := config.Load("builtin/cluster.yaml")
				if err != nil {
					t.Fatal(err)
				}
				file.Config.GetNodeTypes()["gpu-spot"].GroupSize = new(int64(2))
				conn := serve(t, mustNew(t, Options{}).Register)
				providertest.Test(t, providertest.Subject{
					Open: func() (provider.Provider, error) { return remote.New(conn), nil }, File: file, NodeType: nodeType,
				})
			})
		})
	}
}

var twoMachines = &apiv1.LaunchRequest{
	LaunchId: "l", Keys: []string{"l-0", "l-1"}, NodeType: "a", Type: &apiv1.NodeType{Resources: map[string]float64{"CPU": 1}},
}

// recorder is a state-manager that keeps the newest demand.
type recorder struct {
	apiv1.UnimplementedStateServiceServer
	mu      sync.Mutex
	waiting int64
	busy    map[string]bool
}

func (r *recorder) Report(_ context.Context, req *apiv1.ReportRequest) (*apiv1.ReportResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = 0
	for _, request := range req.GetDemand().GetDemand() {
		r.waiting += request.GetCount()
	}
	for _, n := range req.GetNodes().GetNodes() {
		r.busy[n.GetMachineId()] = n.GetBusy()
	}
	return &apiv1.ReportResponse{}, nil
}

func TestRestartKeepsMachinesAndPlaysTheScenarioAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scenario, err := ParseScenario("s", []byte("boot_time: 5s\nwork: [{resources: {CPU: 1}, count: 3}]"))
		if err != nil {
			t.Fatal(err)
		}
		state := &recorder{}
		conn := serve(t, func(s grpc.ServiceRegistrar) { apiv1.RegisterStateServiceServer(s, state) })
		opts := Options{State: conn, Scenario: scenario, StateFile: filepath.Join(t.TempDir(), "new", "simulator.json")}
		for life, runFor := range []time.Duration{6 * time.Second, time.Second} {
			state.busy = map[string]bool{}
			s := mustNew(t, opts)
			if _, err := (cloud{service: s}).Launch(t.Context(), twoMachines); err != nil {
				t.Fatal(err)
			}
			ctx, stop := context.WithTimeout(t.Context(), runFor+time.Millisecond)
			if err := s.Run(ctx); err != nil {
				t.Fatal(err)
			}
			stop()
			synctest.Wait()
			if state.waiting != 1 || len(state.busy) != 2 || !state.busy["sim-00001"] || !state.busy["sim-00002"] {
				t.Errorf("life %d: %d pieces wait, and busy is %v", life, state.waiting, state.busy)
			}
		}
	})
}

func TestLaunchThatCannotBeSavedIsNotAcknowledged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "simulator.json")
	c := cloud{service: mustNew(t, Options{StateFile: path})}
	if err := os.Mkdir(path+".new", 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Launch(t.Context(), twoMachines); status.Code(err) != codes.Unavailable {
		t.Fatalf("got %v, want Unavailable", err)
	}
	if err := os.Remove(path + ".new"); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Launch(t.Context(), twoMachines); err != nil {
		t.Fatal(err)
	}
	mustNew(t, Options{StateFile: path}).Do(func(w *simworld.World, _ time.Time) {
		if got := w.Counts().Machines; got != 2 {
			t.Errorf("%d machines were saved, want 2", got)
		}
	})
}

func TestBadStateFileIsRefusedAndKept(t *testing.T) {
	for content, want := range map[string]string{
		``:                            "not a simulator's state",
		`{"format": 1, "machines": [`: "not a simulator's state",
		`{"format": 2}`:               "the format is 2",
		`{"format": 1, "machines": [{"id": "a", "phase": "odd"}]}`:                             "unknown phase",
		`{"format": 1, "machines": [{"id": "a", "phase": "alive"}, {"id": "a"}]}`:              "used twice",
		`{"format": 1, "machines": [{"id": "a", "phase": "alive", "resources": {"GPU": -1}}]}`: "GPU",
	} {
		path := filepath.Join(t.TempDir(), "simulator.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := New(Options{StateFile: path}); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s gave %v, want an error with the path and %q", content, err, want)
		}
		if kept, _ := os.ReadFile(path); string(kept) != content {
			t.Errorf("%s was overwritten", content)
		}
	}
}
