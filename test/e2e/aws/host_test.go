//go:build e2e

package aws

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

const sshUser = "ray-user"

// host plays one EC2 machine: its metadata service, its SSH user and its shutdown command are all the test's own.
type host struct {
	home     string
	metadata string
	id       atomic.Value
	notice   atomic.Value
}

// newHost gives the user these variables in ~/.bashrc, and only in an interactive shell, which is how conda gets on the PATH.
func newHost(t *testing.T, env []string) *host {
	h := &host{home: t.TempDir()}
	bashrc := "[[ $- == *i* ]] || return\n"
	for _, variable := range env {
		bashrc += "export '" + variable + "'\n"
	}
	// The user shares root's id, so that it can read Ray wherever the repository is.
	passwd := string(must(os.ReadFile("/etc/passwd"))(t)) + sshUser + ":*:0:0::" + h.home + ":/bin/bash\n"
	for name, content := range map[string]string{".bashrc": bashrc, "passwd": passwd, "environment": "PROXY=\"from the system\"\n"} {
		if err := os.WriteFile(filepath.Join(h.home, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.metadata = server.URL
	return h
}

func (h *host) providerKeys() string {
	return fmt.Sprintf("metadata_address: %q, shutdown_command: 'touch %s/shut-down'", h.metadata, h.home)
}

// ServeHTTP is version 2 of the metadata service.
func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const token = "session"
	var answer any
	switch {
	case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" && r.Header.Get("X-aws-ec2-metadata-token-ttl-seconds") != "":
		answer = token
	case r.Header.Get("X-aws-ec2-metadata-token") != token:
		w.WriteHeader(http.StatusUnauthorized)
		return
	case r.URL.Path == "/latest/meta-data/instance-id":
		answer = h.id.Load()
	case r.URL.Path == "/latest/meta-data/spot/instance-action":
		answer = h.notice.Load()
	}
	if text, ok := answer.(string); ok {
		_, _ = io.WriteString(w, text)
	} else {
		http.NotFound(w, r)
	}
}

func (h *host) interrupt(deadline time.Time) {
	h.notice.Store(fmt.Sprintf(`{"action": "terminate", "time": %q}`, deadline.UTC().Format(time.RFC3339)))
}

// boot runs a machine's user data as cloud-init would, with a private view of /etc/passwd and /etc/environment.
func (h *host) boot(t *testing.T, c *cloud, id string) {
	t.Helper()
	script := c.userData(t, id)
	if !strings.Contains(script, "metadata_address='"+h.metadata+"'") || !strings.Contains(script, "shutdown_command='touch ") {
		t.Fatal("the script does not use the test's stubs, so it is not run")
	}
	h.id.Store(id)
	t.Cleanup(func() {
		// Ray's daemons leave the script's process group.
		for _, pid := range raytest.Processes("environ", "RAY_CLOUD_INSTANCE_ID="+id) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	process := harness.Start(t, "the user data", harness.Command(nil, "unshare", "--mount", "bash", "-c",
		`mount --bind "$1/passwd" /etc/passwd && mount --bind "$1/environment" /etc/environment && exec bash "$2"`,
		"boot", h.home, harness.WriteFile(t, "user-data", script)))
	if status := process.Wait(patience); status != 0 {
		t.Fatalf("the user data ended with status %d", status)
	}
	harness.Eventually(t, patience, "the worker to be set up", func() error {
		if output := process.Output(); !strings.Contains(output, "the worker is started") {
			return errors.New(output)
		}
		return nil
	})
}

func (h *host) read(t *testing.T, name string) string {
	t.Helper()
	return string(must(os.ReadFile(filepath.Join(h.home, name)))(t))
}

// startEngine starts a Docker engine without networking of its own, and returns the variable that points to it.
func startEngine(t *testing.T) string {
	dir := must(os.MkdirTemp("", "engine"))(t) // short, since it holds sockets
	cgroup, socket := "tickscale-"+filepath.Base(dir), "unix://"+dir+"/sock"
	t.Cleanup(func() {
		_ = os.RemoveAll(dir) // mounts that the engine left go with the suite's namespace
		groups, _ := filepath.Glob("/sys/fs/cgroup/*/" + cgroup)
		for _, group := range append(groups, "/sys/fs/cgroup/"+cgroup) {
			_ = os.Remove(group)
		}
	})
	daemon := harness.Start(t, "dockerd", harness.Command(nil, "dockerd", "--config-file", harness.WriteFile(t, "daemon.json", "{}"),
		"--data-root", dir+"/data", "--exec-root", dir+"/exec", "--pidfile", dir+"/pid", "-H", socket, "--bridge=none", "--iptables=false",
		"--shutdown-timeout=1", "--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", "/"+cgroup))
	t.Cleanup(func() { daemon.Stop() })
	daemon.Await("the engine", func() error { return harness.Command(nil, "docker", "-H", socket, "version").Run() })
	return "DOCKER_HOST=" + socket
}

// makeImage makes an image without a registry. It is a shell of links and a .bashrc: its programs come from the host's /usr.
func makeImage(t *testing.T, engine, name, bashrc string) {
	harness.Run(t, harness.Command([]string{engine}, "bash", "-ec", `
		cd "$1"; mkdir -p etc root tmp; ln -s usr/bin usr/sbin usr/lib usr/lib64 .
		echo 'root:*:0:0::/root:/bin/bash' >etc/passwd; printf %s "$2" >root/.bashrc
		tar -c . | docker import - "$3"`, "image", t.TempDir(), bashrc, name))
}
