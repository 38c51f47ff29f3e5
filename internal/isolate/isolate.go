// Package isolate gives a test a process of its own.
package isolate

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// variable holds the name of the test that a child process was started for.
const variable = "TICKSCALE_ISOLATED_TEST"

// Run runs body in a child process, and fails t if it fails there. It must be the whole of a top-level test.
//
// It is for a test that changes the whole process, as a resource limit or a global tracer does. Undoing such a
// change afterwards is not enough: meanwhile it hits other goroutines, and the log that `go test` keeps.
func Run(t *testing.T, body func(*testing.T)) {
	t.Helper()
	if os.Getenv(variable) == t.Name() {
		body(t)
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), self, "-test.v", "-test.timeout=5m", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	child.Env = append(os.Environ(), variable+"="+t.Name())
	if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" ") {
		t.Errorf("the test did not pass in its own process (%v):\n%s", err, out)
	}
}
