// Package compat checks that what users of the last release rely on is still there: commands, flags, the meaning
// of config keys, JSON keys, metrics and HTTP routes. It sees tickscale only as a program.
//
// Each file in testdata/released lists what the release showed, one fact a line. More is fine, and less fails.
// After a release, write the lists again from its binary:
//
//	go test ./test/compat -record /PATH/TO/tickscale
//
// The protos and the Go API are held by scripts/check-release.sh.
package compat

import (
	"bytes"
	"context"
	"flag"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/cli"
)

var record = flag.String("record", "", "write the lists in testdata/released from this `binary`")

// asProgram makes the test binary act as tickscale, which saves linking another.
const asProgram = "COMPAT_AS_TICKSCALE"

// patience is far more than anything here takes on an idle machine.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Main(""))
	}
	os.Exit(m.Run())
}

func command(ctx context.Context, t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	program := *record
	if program == "" {
		var err error
		if program, err = os.Executable(); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(ctx, program, args...)
	// No variable of the caller's may set a flag. The race detector would otherwise sleep for a second at each exit.
	cmd.Env = []string{asProgram + "=1", "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// run returns what a command prints, and fails the test if the command fails.
func run(t *testing.T, args ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := command(ctx, t, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("tickscale %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out
}

// facts is a set of lines, each of which states one thing that tickscale showed.
type facts map[string]bool

func (f facts) add(words ...string) { f[strings.Join(words, " ")] = true }

// hold fails the test for each fact of the named list that is not among f.
func (f facts) hold(t *testing.T, list string) {
	t.Helper()
	path := "testdata/released/" + list + ".txt"
	if *record != "" {
		if err := os.WriteFile(path, []byte(strings.Join(slices.Sorted(maps.Keys(f)), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	released, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for fact := range strings.SplitSeq(strings.TrimSpace(string(released)), "\n") {
		if !f[fact] {
			t.Errorf("the release had this, and it is gone: %s", fact)
		}
	}
}
