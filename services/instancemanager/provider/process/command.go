package process

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// claimScript lets only the first process that is spawned for a worker become Ray: under `set -C`, `>`
// never overwrites.
const claimScript = `set -C; echo $$ >"$0" || exit 0; exec "$@"`

// spec is what a worker is to be.
type spec struct {
	Cluster   string             `json:"cluster"`
	NodeType  string             `json:"node_type"`
	Group     string             `json:"group,omitempty"`
	Digest    string             `json:"launch_digest"`
	Resources map[string]float64 `json:"resources"`
	Labels    map[string]string  `json:"labels,omitempty"`
	Created   time.Time          `json:"created"`
	// Token is in the environment of the worker's processes, and of no others.
	Token string `json:"token"`
}

func newSpec(cluster string, call provider.Call, index int, t *apiv1.NodeType) spec {
	s := spec{
		Cluster: cluster, NodeType: call.NodeType, Digest: t.GetLaunchDigest(), Resources: t.GetResources(), Labels: t.GetLabels(),
		Created: time.Now(), Token: rand.Text(),
	}
	if size := int(t.GetGroupSize()); size > 1 {
		s.Group = fmt.Sprintf("%s-g%d", call.ID, index/size)
	}
	return s
}

func (s spec) machine(id string) *apiv1.Machine {
	return &apiv1.Machine{Id: id, Key: id, NodeType: s.NodeType, Group: s.Group, LaunchDigest: s.Digest}
}

func (s spec) marker() string { return "TICKSCALE_WORKER_MARK=" + s.Token }

// FindRay returns the path of Ray's command, or an error that says what to do.
func FindRay(executable string) (string, error) {
	path, err := exec.LookPath(executable)
	if err != nil {
		return "", fmt.Errorf("the process provider cannot run Ray (%w); put `ray` on the PATH or give --ray-executable", err)
	}
	return path, nil
}

// arguments always give CPUs and GPUs, or Ray would offer the host's. The zero ports keep one host's raylets apart.
func (s spec) arguments(head string) []string {
	args := []string{
		"start", "--block", "--address=" + head, "--disable-usage-stats",
		"--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0",
		"--num-cpus=" + whole(s.Resources["CPU"]), "--num-gpus=" + whole(s.Resources["GPU"]),
	}
	custom := maps.Clone(s.Resources)
	for _, size := range []string{"memory", "object_store_memory"} {
		if amount, ok := custom[size]; ok {
			args = append(args, "--"+strings.ReplaceAll(size, "_", "-")+"="+whole(amount))
		}
		delete(custom, size)
	}
	delete(custom, "CPU")
	delete(custom, "GPU")
	if len(custom) > 0 {
		args = append(args, "--resources="+jsonOf(custom))
	}
	return args
}

func whole(amount float64) string { return strconv.FormatFloat(math.Ceil(amount), 'f', 0, 64) }

func jsonOf[V string | float64](m map[string]V) string {
	data, _ := json.Marshal(m) // only a NaN could fail, and the spec that m comes from is JSON
	return string(data)
}

// environment is ours without tickscale's settings, which may hold tokens that users' tasks must not see.
func (w worker) environment(ours []string) []string {
	env := slices.DeleteFunc(slices.Clone(ours), func(entry string) bool {
		return strings.HasPrefix(entry, "TICKSCALE_") || strings.HasPrefix(entry, "RAY_OVERRIDE_")
	})
	env = append(env, w.marker(), "PYTHONUNBUFFERED=1",
		"RAY_CLOUD_INSTANCE_ID="+w.id(), "RAY_NODE_TYPE_NAME="+w.NodeType, "RAY_CLOUD_INSTANCE_TYPE_NAME="+w.NodeType)
	if len(w.Labels) > 0 {
		env = append(env, "RAY_OVERRIDE_LABELS="+jsonOf(w.Labels))
	}
	return env
}

// spawn starts the worker in a session of its own, which no signal for tickscale reaches. The caller reaps it.
func (p *Provider) spawn(w worker) (pid int, err error) {
	ray, err := FindRay(p.opts.Executable)
	if err != nil {
		return 0, err
	}
	alive, err := tryLock(w.path(aliveFile), unix.LOCK_EX)
	if err != nil {
		return 0, err
	}
	defer alive.Close() // the child keeps the lock
	log, err := os.OpenFile(w.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()

	cmd := exec.Command("/bin/sh", append([]string{"-c", claimScript, w.path(pidFile), ray}, w.arguments(p.opts.HeadAddress)...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = w.environment(os.Environ()), log, log, []*os.File{alive}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	pid = cmd.Process.Pid
	return pid, cmd.Process.Release()
}
