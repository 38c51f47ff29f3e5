// Package raytest runs real Ray for the end-to-end suites: heads, workers, drivers, and tickscale beside them.
//
// Each head has its own ports and folders, so tests may run in parallel. Everything ends with the test that
// started it. The suite's install.sh must call this folder's.
package raytest

import (
	"fmt"
	"net"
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

	"github.com/tickscale/tickscale/test/internal/harness"
)

// Patience is how long a test waits for Ray, which is slow on a loaded machine.
const Patience = 2 * time.Minute

// smallRaylet keeps the raylets of one host small and apart.
var smallRaylet = []string{
	"--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0", "--disable-usage-stats",
}

// HeadOptions describe a head with no CPUs. The zero value is one that is started as tickscale wants it.
type HeadOptions struct {
	// Version is the Ray of the whole cluster.
	Version Version
	// Address is the GCS's HOST:PORT. Empty means a free one.
	Address string
	// PullPeriod is how often the GCS asks raylets for their usage. Zero means Ray's default.
	PullPeriod time.Duration
	// Monitor leaves Ray's own autoscaler on.
	Monitor bool
	// Env is for every process of the cluster, and HeadEnv for the head alone. Both override the defaults.
	Env, HeadEnv []string
	// Args are more arguments of `ray start`.
	Args []string
}

// Head is a running head.
type Head struct {
	// Address is the GCS's HOST:PORT.
	Address string
	// Env is what a process needs to join the cluster: among it, a PATH with Ray's commands.
	Env []string
	// Dir is Ray's temporary folder.
	Dir        string
	PullPeriod time.Duration
	Version    Version

	group int
}

// StartHead returns once the head is up.
func StartHead(t testing.TB, opts HeadOptions) *Head {
	t.Helper()
	base, err := os.MkdirTemp("/tmp", "ray") // short, since it holds sockets
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(base) })
	h := &Head{Address: opts.Address, Dir: filepath.Join(base, "ray"), PullPeriod: opts.PullPeriod, Version: opts.Version}
	if h.Address == "" {
		h.Address = harness.FreeAddress(t)
	}
	h.Env = append([]string{
		"PATH=" + filepath.Dir(h.Version.Tool(t, "ray")) + ":" + os.Getenv("PATH"), "RAY_TMPDIR=" + base, "RAY_USAGE_STATS_ENABLED=0",
	}, opts.Env...)

	args := slices.Concat([]string{
		"start", "--head", "--port=" + Port(h.Address), "--num-cpus=0", "--include-dashboard=false",
		"--ray-client-server-port=" + Port(harness.FreeAddress(t)),
	}, smallRaylet, opts.Args)
	if !opts.Monitor {
		args = append(args, "--no-monitor")
	}
	cmd := h.Ray(t, args...)
	cmd.Env = append(cmd.Env, "RAY_enable_autoscaler_v2=1", "RAY_CLOUD_INSTANCE_ID=head-0", "RAY_NODE_TYPE_NAME=head")
	if opts.PullPeriod > 0 {
		cmd.Env = append(cmd.Env, fmt.Sprint("RAY_gcs_pull_resource_loads_period_milliseconds=", opts.PullPeriod.Milliseconds()))
	}
	cmd.Env = append(cmd.Env, opts.HeadEnv...)
	h.group = start(t, "the head", cmd)
	return h
}

// starting lets parallel tests take turns at Ray's start, which needs all the CPU that it can get.
var starting sync.Mutex

// start runs `ray start`, whose daemons stay in its process group, and returns that group.
func start(t testing.TB, name string, cmd *exec.Cmd) int {
	t.Helper()
	starting.Lock()
	defer starting.Unlock()
	process := harness.Start(t, name, cmd)
	// Ray gives its raylet a fixed 30 seconds to register, which a starved machine can miss.
	if process.Wait(Patience) != 0 && strings.Contains(process.Output(), "timed out during startup") {
		t.Logf("%s timed out; starting it once more", name)
		_ = syscall.Kill(-process.PID(), syscall.SIGKILL) // the group may be gone
		process = process.Again()
	}
	if status := process.Wait(Patience); status != 0 {
		t.Fatalf("starting %s: exit status %d", name, status)
	}
	return process.PID()
}

// Port returns the port of HOST:PORT.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Ray prepares Ray's command for this cluster.
func (h *Head) Ray(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return harness.Command(h.Env, h.Version.Tool(t, "ray"), args...)
}

// StartWorker starts a worker by hand, and returns once it has joined. No other may start on this cluster meanwhile.
func (h *Head) StartWorker(t testing.TB, machineID, nodeType string, args ...string) {
	t.Helper()
	cmd := h.Ray(t, slices.Concat([]string{"start", "--address=" + h.Address}, smallRaylet, args)...)
	cmd.Env = append(cmd.Env, "RAY_CLOUD_INSTANCE_ID="+machineID, "RAY_NODE_TYPE_NAME="+nodeType)
	start(t, "worker "+machineID, cmd)
}

// Status returns what `ray status -v` prints.
func (h *Head) Status(t testing.TB) string {
	t.Helper()
	return harness.Run(t, h.Ray(t, "status", "-v", "--address="+h.Address))
}

// Kill ends the head's processes at once.
func (h *Head) Kill(t testing.TB) {
	t.Helper()
	if err := syscall.Kill(-h.group, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	h.awaitClosed(t)
}

func (h *Head) awaitClosed(t testing.TB) {
	t.Helper()
	harness.Eventually(t, Patience, "the GCS to go", func() error {
		conn, err := net.Dial("tcp", h.Address)
		if err == nil {
			_ = conn.Close()
			return fmt.Errorf("%s is open", h.Address)
		}
		return nil
	})
}

// Process returns the id of the head's process whose command line holds the text.
func (h *Head) Process(t testing.TB, text string) int {
	t.Helper()
	for _, pid := range Processes("cmdline", text) {
		if group, err := syscall.Getpgid(pid); err == nil && group == h.group {
			return pid
		}
	}
	t.Fatalf("the head has no process %q", text)
	return 0
}

// KillGCS ends the GCS alone, and returns a function that starts it again as it was.
func (h *Head) KillGCS(t testing.TB) (restart func()) {
	t.Helper()
	pid := h.Process(t, "gcs/gcs_server")
	args, env := procList(pid, "cmdline"), procList(pid, "environ")
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	h.awaitClosed(t)
	return func() {
		t.Helper()
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = env
		harness.Start(t, "the restarted GCS", cmd).AwaitPort(h.Address)
	}
}

func procPath(pid int, file string) string { return filepath.Join("/proc", strconv.Itoa(pid), file) }
