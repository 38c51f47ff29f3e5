//go:build e2e

package compose

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// engine is a Docker engine of the test's own. Its bridge and firewall rules stay in the suite's network namespace.
type engine struct{ env []string }

func startEngine(t *testing.T) engine {
	harness.Root(t) // fails unless run.sh has given us namespaces of our own
	// With an empty /run, the engine cannot meet the sockets of one that the host runs.
	harness.Run(t, harness.Command(nil, "mount", "--no-mtab", "-t", "tmpfs", "tmpfs", "/run"))
	dir, err := os.MkdirTemp("", "engine") // short, since it holds sockets
	if err != nil {
		t.Fatal(err)
	}
	cgroup := "tickscale-" + filepath.Base(dir)
	t.Cleanup(func() {
		// Mounts that the engine left go with the suite's namespace.
		_ = os.RemoveAll(dir)
		groups, _ := filepath.Glob("/sys/fs/cgroup/*/" + cgroup)
		for _, group := range append(groups, "/sys/fs/cgroup/"+cgroup) {
			_ = os.Remove(group)
		}
	})
	socket := "unix://" + dir + "/sock"
	e := engine{env: []string{"DOCKER_HOST=" + socket, "DOCKER_CONFIG=" + t.TempDir(), "DOCKER_BUILDKIT=0"}}
	daemon := harness.Start(t, "dockerd", harness.Command(nil, "dockerd", "--log-level", "warn", "--config-file", harness.WriteFile(t, "daemon.json", "{}"),
		"--data-root", dir+"/data", "--exec-root", dir+"/exec", "--pidfile", dir+"/pid", "-H", socket,
		"--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", "/"+cgroup))
	t.Cleanup(func() { daemon.Stop() })
	daemon.Await("the engine", func() error { return e.docker("version").Run() })
	return e
}

func (e engine) docker(args ...string) *exec.Cmd { return harness.Command(e.env, "docker", args...) }

// imageOf makes an image of programs on this host, with the libraries that they need.
func (e engine) imageOf(t *testing.T, tag, lastLines string, programs ...string) {
	dir := t.TempDir()
	place := func(from, to string) {
		harness.Run(t, harness.Command(nil, "install", "-D", from, filepath.Join(dir, "root", to)))
	}
	for _, program := range programs {
		place(program, "usr/local/bin/"+filepath.Base(program))
		for _, library := range harness.Libraries(t, program) {
			place(library, library)
		}
	}
	if err := os.WriteFile(dir+"/Dockerfile", []byte("FROM scratch\nCOPY root /\n"+lastLines), 0o600); err != nil {
		t.Fatal(err)
	}
	harness.Run(t, e.docker("build", "-q", "-t", tag, dir))
}

// project is docker-compose.yml under some variables.
type project struct {
	t   *testing.T
	env []string
}

// up starts the project, waits until it is healthy, and removes it when the test ends.
func (e engine) up(t *testing.T, env []string, args ...string) project {
	p := project{t, slices.Concat(e.env, env, []string{"IMAGE_TARGET=prebuilt"})}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(harness.Try(t, p.command("--profile", "*", "logs", "--tail", "30")).Stdout)
		}
		p.run("--profile", "*", "down", "--volumes", "--timeout", "0")
	})
	p.run(append([]string{"up", "--detach", "--wait", "--wait-timeout", "180"}, args...)...)
	return p
}

func (p project) command(args ...string) *exec.Cmd {
	cmd := harness.Command(p.env, harness.Tool(p.t, "compose", "docker-compose"), args...)
	cmd.Dir = harness.Root(p.t)
	return cmd
}

func (p project) run(args ...string) string {
	p.t.Helper()
	return harness.Run(p.t, p.command(args...))
}

func (p project) awaitLog(service, text string) {
	p.t.Helper()
	harness.Eventually(p.t, time.Minute, service+" to log "+text, func() error {
		if log := p.run("logs", service); !strings.Contains(log, text) {
			return fmt.Errorf("its log is:\n%s", log)
		}
		return nil
	})
}
