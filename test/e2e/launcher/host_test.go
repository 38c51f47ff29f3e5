//go:build e2e

package launcher

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

const auth = "auth: {ssh_user: ray, ssh_private_key: /run/key}\n"

// smallRay are the arguments of `ray start` that keep a node small, and apart from others on its host.
const smallRay = "--object-store-memory=100000000 --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 " +
	"--disable-usage-stats --node-ip-address=$(echo $SSH_CONNECTION | cut -d' ' -f3)"

// host is a real sshd with an account of its own, which only its mount namespace knows.
type host struct{ address, home string }

const serveSSH = `mount --bind "$0/passwd" /etc/passwd
/usr/sbin/sshd -D -e -f /dev/null -h /run/hostkey -o PidFile=none -o StrictModes=no -o MaxStartups=100 -o LogLevel=ERROR & wait`

func newHost(t *testing.T, address string, version raytest.Version, variables ...string) *host {
	home, err := os.MkdirTemp("/run", "h") // short, since it holds Ray's sockets
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	h := &host{address, home}
	variables = append(variables, "PATH="+filepath.Dir(version.Tool(t, "ray"))+":$PATH", "RAY_TMPDIR="+home, "RAY_USAGE_STATS_ENABLED=0")
	check(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	write(t, h.path(".ssh/authorized_keys"), read("/run/key.pub"))
	write(t, h.path(".bashrc"), "export "+strings.Join(variables, " ")+"\n")
	write(t, h.path("passwd"), fmt.Sprintf("ray:*:0:0::%s:/bin/bash\n%s", home, read("/etc/passwd")))
	return h
}

// startCloudHost stands for every machine of the made-up clouds. It shares the test's network and processes.
func startCloudHost(t *testing.T, version raytest.Version) *host {
	h := newHost(t, gateway, version)
	harness.Start(t, "sshd", exec.Command("unshare", "--mount", "sh", "-ec", serveSSH, h.home)).AwaitPort(gateway + ":22")
	return h
}

// startHost has a network and processes of its own, so that `ray stop` ends only what runs there.
func startHost(t *testing.T, number int, variables ...string) *host {
	h := newHost(t, fmt.Sprint("10.88.0.", number), raytest.Newest, variables...)
	harness.Run(t, exec.Command("sh", "-ec", `
		ip netns add h$0
		ip link add v$0 type veth peer eth0 netns h$0
		ip link set v$0 master br0 up
		ip -n h$0 addr add 10.88.0.$0/24 dev eth0
		ip -n h$0 link set eth0 up
		ip -n h$0 link set lo up`, fmt.Sprint(number)))
	harness.Start(t, "sshd at "+h.address, exec.Command("nsenter", fmt.Sprint("--net=/run/netns/h", number),
		"unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec", serveSSH, h.home)).AwaitPort(h.address + ":22")
	return h
}

func (h *host) path(name string) string { return filepath.Join(h.home, name) }

func (h *host) command(script string) *exec.Cmd {
	return exec.Command("ssh", "-F", os.DevNull, "-i", "/run/key", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile="+os.DevNull,
		"-o", "LogLevel=ERROR", "ray@"+h.address, ". ~/.bashrc; "+script)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

// read takes a missing file for an empty one.
func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func wantText(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}
