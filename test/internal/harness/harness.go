// Package harness runs real processes for the end-to-end suites.
//
// A process belongs to a test: it is ended with the test, and its output is shown if the test fails.
// A part that is missing fails the test. Suites are started by test/e2e/run.sh.
package harness

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// Root returns a path in the repository.
func Root(t testing.TB, elements ...string) string {
	t.Helper()
	return filepath.Join(append([]string{setting(t, "TICKSCALE_E2E_ROOT")}, elements...)...)
}

// Binary returns the path of the tickscale under test.
func Binary(t testing.TB) string {
	t.Helper()
	return setting(t, "TICKSCALE_E2E_BINARY")
}

func setting(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set: run this suite with test/e2e/run.sh", name)
	}
	return value
}

// Tool returns the path of a program that an install.sh put in .tools/folder/bin.
func Tool(t testing.TB, folder, name string) string {
	t.Helper()
	path := Root(t, ".tools", folder, "bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed: %v", name, err)
	}
	return path
}

// Libraries returns the shared libraries that a program needs. A static one needs none.
func Libraries(t testing.TB, program string) (paths []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`\s(/\S+) \(`).FindAllStringSubmatch(Try(t, Command(nil, "ldd", program)).Stdout, -1) {
		paths = append(paths, match[1])
	}
	return paths
}

// Command prepares a program with more variables, each NAME=value, beside the test's own.
func Command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), env...)
	return cmd
}

// Result is what a finished program left.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Try runs a program to its end, whatever its exit status.
func Try(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second // a daemon that it started may hold the pipes open
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("%v: %v", cmd, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

// Run runs a program that must succeed, and returns its standard output.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	result := Try(t, cmd)
	if result.Status != 0 {
		t.Fatalf("%v: exit status %d\n%s%s", cmd, result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Tickscale prepares the binary under test.
func Tickscale(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return Command(nil, Binary(t), args...)
}

// Eventually polls until check returns nil, and fails the test with its last error after the time-out.
func Eventually(t testing.TB, timeout time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", timeout, what, err)
		}
		time.Sleep(pause)
	}
}

// FreeAddress returns a loopback HOST:PORT that nothing listens on and that no earlier call returned.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		// These ports lie below those that the kernel gives to outgoing connections, and above Ray's workers'.
		address := (&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 21000 + int(portsTaken.Add(1))%10000}).String()
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}

var portsTaken atomic.Int32

// WriteFile writes a file in a new temporary folder and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
