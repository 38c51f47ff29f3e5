package process

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const comeUp = "echo '" + readyLine + "'; sleep 600 & wait"

// host has a stand-in for `ray`, which notes its start in the file "starts" and then runs a script in the host's folder.
type host struct {
	*testing.T
	dir     string
	cluster provider.Cluster
}

func newHost(t *testing.T, script string) *host {
	h := &host{T: t, dir: t.TempDir()}
	h.cluster.File = &config.File{Config: &apiv1.Config{ClusterName: "test", NodeTypes: map[string]*apiv1.NodeType{
		"cpu":  {Resources: map[string]float64{"CPU": 2}},
		"pair": {Resources: map[string]float64{"CPU": 2}, GroupSize: new(int64(2))},
	}}}
	h.must(os.WriteFile(h.path("ray"), fmt.Appendf(nil, "#!/bin/sh\ncd '%s'\necho $$ >>starts\n%s\n", h.dir, script), 0o700))
	t.Cleanup(func() { // whatever a failed test has left
		p := h.open()
		defer h.run(p)()
		h.terminate(p, h.listed(p)...)
	})
	return h
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) open() *Provider {
	p, err := New(Options{
		Dir: h.path("workers"), HeadAddress: "127.0.0.1:1", Executable: h.path("ray"),
		StopGrace: 300 * time.Millisecond, Log: slog.New(slog.DiscardHandler),
	})
	h.must(err)
	return p
}

func (h *host) run(p *Provider) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx) })
	return func() { cancel(); running.Wait() }
}

func (h *host) launch(p *Provider, count int) []string {
	call := provider.NewCall("call", "cpu", count, nil)
	_, err := p.Launch(h.Context(), h.cluster, call)
	h.must(err)
	return call.Keys
}

func (h *host) list(p *Provider) provider.Listing {
	listing, err := p.List(context.Background(), h.cluster)
	h.must(err)
	return listing
}

func (h *host) listed(p *Provider) (ids []string) {
	for _, m := range h.list(p).Machines {
		ids = append(ids, m.GetId())
	}
	return ids
}

func (h *host) terminate(p *Provider, ids ...string) {
	_, err := p.Terminate(context.Background(), h.cluster, ids)
	h.must(err)
	h.eventually("the workers end", func() bool { return len(h.listed(p)) == 0 })
}

func (h *host) eventually(what string, holds func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("timed out until %s", what)
		}
	}
}

// pids are those that the stand-in has written to a file.
func (h *host) pids(file string) (pids []int) {
	data, _ := os.ReadFile(h.path(file))
	for field := range bytes.FieldsSeq(data) {
		pid, err := strconv.Atoi(string(field))
		h.must(err)
		pids = append(pids, pid)
	}
	return pids
}

func alive(pid int) bool { _, alive := sessionOf(pid); return alive }

func (h *host) wantGone(files ...string) {
	h.Helper()
	for _, file := range files {
		if pids := h.pids(file); len(pids) == 0 || slices.ContainsFunc(pids, alive) {
			h.Errorf("of the %s %v, one is left or none ran", file, pids)
		}
	}
}

func TestConformance(t *testing.T) {
	for _, nodeType := range []string{"cpu", "pair"} {
		h := newHost(t, comeUp)
		t.Run(nodeType, func(t *testing.T) {
			t.Parallel()
			providertest.Test(t, providertest.Subject{
				Open: func() (provider.Provider, error) { return h.open(), nil }, File: h.cluster.File, NodeType: nodeType,
			})
			h.wantGone("starts")
		})
	}
}

func TestWorkersStartOneAtATimeAndOutliveTheProvider(t *testing.T) {
	h := newHost(t, "until [ -e go ]; do sleep 0.05; done; "+comeUp)
	p := h.open()
	stop, stopTwin := h.run(p), h.run(h.open())
	ids := h.launch(p, 3)
	h.eventually("the first starts", func() bool { return len(h.pids("starts")) > 0 })
	time.Sleep(4 * busyPoll)
	stop()
	stopTwin()
	if started := h.pids("starts"); len(started) != 1 || !alive(started[0]) {
		t.Fatalf("started %v, want one that still runs", started)
	}

	p = h.open()
	defer h.run(p)()
	h.must(os.WriteFile(h.path("go"), nil, 0o600))
	h.eventually("the last is up", func() bool { return p.dir.worker(ids[2]).has(readyFile) })
	if started := h.pids("starts"); len(started) != 3 || !slices.Equal(h.listed(p), ids) {
		t.Errorf("started %v and lists %v, want three of each", started, h.listed(p))
	}
	h.terminate(p, ids...)
	h.wantGone("starts")
}

// lateSpawn is what a provider leaves that is killed right after its fork.
func lateSpawn(h *host, p *Provider, id string) {
	h.must(exec.Command("/bin/sh", "-c", claimScript, p.dir.worker(id).path(pidFile), "/bin/sh", "-c", "echo $$ >>"+h.path("starts")).Run())
}

func TestSecondSpawnNeverBecomesRay(t *testing.T) {
	h := newHost(t, comeUp)
	p := h.open()
	defer h.run(p)()
	id := h.launch(p, 1)[0]
	h.eventually("it starts", func() bool { return len(h.pids("starts")) > 0 })
	lateSpawn(h, p, id)
	if started := h.pids("starts"); len(started) != 1 {
		t.Errorf("started %v, want one", started)
	}
}

func TestSpawnThatACrashLeftUnrecordedIsFound(t *testing.T) {
	h := newHost(t, comeUp)
	p := h.open()
	id := h.launch(p, 1)[0]
	workers, _, err := p.dir.workers()
	h.must(err)
	pid, err := p.spawn(workers[0])
	h.must(err)

	p = h.open()
	defer h.run(p)()
	h.eventually("it is up", func() bool { return p.dir.worker(id).has(readyFile) })
	h.terminate(p, id)
	if started := h.pids("starts"); !slices.Equal(started, []int{pid}) || alive(pid) {
		t.Errorf("started %v, want only %d, and that ended", started, pid)
	}
}

func TestNoProcessIsLeft(t *testing.T) {
	// One child is deaf to SIGTERM and has lost its environment, and one has a process group of its own.
	const family = `trap '' TERM
env -i sleep 600 & echo $! >>children
set -m; sleep 600 & echo $! >>children; set +m
`
	for name, end := range map[string]func(*host, *Provider){
		"after Terminate":        func(h *host, p *Provider) { h.terminate(p, h.listed(p)...) },
		"after `ray start` dies": func(h *host, _ *Provider) { h.must(syscall.Kill(h.pids("starts")[0], syscall.SIGKILL)) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, family+comeUp)
			p := h.open()
			defer h.run(p)()
			id := h.launch(p, 1)[0]
			h.eventually("it is up", func() bool { return p.dir.worker(id).has(readyFile) })
			end(h, p)
			h.eventually("it is no longer listed", func() bool { return len(h.listed(p)) == 0 })
			h.wantGone("starts", "children")
		})
	}
}

func TestMembers(t *testing.T) {
	table := []process{{10, 10, nil}, {11, 10, []byte("A=1\x00M=x\x00")}, {20, 20, []byte("M=x\x00")}, {30, 30, []byte("M=xy\x00")}}
	sw := &sweep{}
	if got := sw.members("M=x", 10, table); !slices.Equal(got, []int{10, 11, 20}) {
		t.Errorf("members = %v, want the session and the one that left it", got)
	}
	if got := sw.members("M=x", 10, table[:1]); !slices.Equal(got, []int{10}) {
		t.Errorf("members = %v, want the rest of a session that has just been proven", got)
	}
	if got := new(sweep).members("M=x", 30, table[3:]); got != nil {
		t.Errorf("members = %v, want none of a session without the marker", got)
	}
}

func TestReusedProcessIDIsLeftAlone(t *testing.T) {
	h := newHost(t, comeUp)
	stranger := exec.Command("sleep", "600")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	h.must(stranger.Start())
	defer func() { h.must(stranger.Process.Kill()); _ = stranger.Wait() }()

	p := h.open()
	w := p.dir.worker(h.launch(p, 1)[0])
	h.must(w.mark(pidFile, strconv.Itoa(stranger.Process.Pid)))
	h.must(w.mark(readyFile, ""))
	defer h.run(p)()
	h.eventually("the worker is seen to be gone", func() bool { return len(h.listed(p)) == 0 })
	if !alive(stranger.Process.Pid) {
		t.Error("another process with the worker's old id was killed")
	}
}

func TestFailedStartIsListedWithItsCause(t *testing.T) {
	t.Setenv("RAY_AUTH_TOKEN", "hunter2")
	h := newHost(t, `printf 'no \033[1mhead\033[22m accepts %s\n' "$RAY_AUTH_TOKEN" >&2; exit 1`)
	p := h.open()
	defer h.run(p)()
	ids := h.launch(p, 1)
	h.eventually("it fails", func() bool { return h.list(p).Machines[0].GetFailure() != nil })
	if got := h.list(p).Machines[0].GetFailure().GetMessage(); !strings.Contains(got, "no head accepts [token]") {
		t.Errorf("failure = %q", got)
	}
	h.terminate(p, ids...)
}

func TestMissingRayIsAConfigurationError(t *testing.T) {
	h := newHost(t, "")
	h.must(os.Remove(h.path("ray")))
	outcome, err := h.open().Launch(t.Context(), h.cluster, provider.NewCall("call", "cpu", 1, nil))
	if err != nil || outcome.Results[0].GetFailure().GetClass() != apiv1.Failure_CONFIGURATION {
		t.Errorf("Launch = %v, %v", outcome, err)
	}
}

func TestDamagedRecordIsReportedAndTheRestGoOn(t *testing.T) {
	h := newHost(t, comeUp)
	p := h.open()
	ids := h.launch(p, 2)
	h.must(os.WriteFile(p.dir.worker(ids[0]).path(specFile), []byte("{"), 0o600))
	if listing := h.list(p); len(listing.Machines) != 1 || len(listing.Warnings) != 1 {
		t.Errorf("List = %v", listing)
	}
}

func TestListWritesNothing(t *testing.T) {
	h := newHost(t, "")
	h.list(h.open())
	if _, err := os.Stat(h.path("workers")); err == nil {
		t.Error("a list made the folder")
	}
}

func TestCommand(t *testing.T) {
	w := worker{"/x/id-0", spec{
		NodeType: "gpu", Token: "t", Labels: map[string]string{"zone": "a"},
		Resources: map[string]float64{"GPU": 2, "memory": 8e9, "object_store_memory": 1e8, "a b": 0.5},
	}}
	args := strings.Join(w.arguments("head:6379"), "|")
	if want := `--num-cpus=0|--num-gpus=2|--memory=8000000000|--object-store-memory=100000000|--resources={"a b":0.5}`; !strings.HasSuffix(args, want) {
		t.Errorf("arguments = %s, want them to end in %s", args, want)
	}
	env := w.environment([]string{"TICKSCALE_TOKEN=secret", "RAY_OVERRIDE_RESOURCES={}", "HOME=/h"})
	want := []string{
		"HOME=/h", "TICKSCALE_WORKER_MARK=t", "PYTHONUNBUFFERED=1", "RAY_CLOUD_INSTANCE_ID=id-0",
		"RAY_NODE_TYPE_NAME=gpu", "RAY_CLOUD_INSTANCE_TYPE_NAME=gpu", `RAY_OVERRIDE_LABELS={"zone":"a"}`,
	}
	if !slices.Equal(env, want) {
		t.Errorf("environment = %q, want %q", env, want)
	}
}
