//go:build e2e

// Package api runs what docs/api.md tells its reader to run.
package api

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// step is a command of a console block, and the lines below it.
type step struct{ command, output string }

func stepsOf(page string) (steps []step) {
	inBlock := false
	for line := range strings.Lines(page) {
		switch command, isCommand := strings.CutPrefix(line, "$ "); {
		case strings.HasPrefix(line, "```"):
			inBlock = line == "```console\n"
		case !inBlock:
		case isCommand:
			steps = append(steps, step{command: command})
		case strings.HasPrefix(line, "    "):
			steps[len(steps)-1].command += line
		default:
			steps[len(steps)-1].output += line
		}
	}
	return steps
}

func TestWalkThrough(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(harness.Root(t, "docs", "api.md"))
	if err != nil {
		t.Fatal(err)
	}
	steps := stepsOf(string(page))
	if len(steps) < 10 {
		t.Fatalf("found only %d commands", len(steps))
	}
	path := strings.Join([]string{filepath.Dir(harness.Binary(t)), filepath.Dir(harness.Tool(t, "api", "grpcurl")), os.Getenv("PATH")}, ":")
	env := []string{"PATH=" + path, "TMPDIR=" + t.TempDir()}
	shell := func(command string) *exec.Cmd {
		cmd := harness.Command(env, "bash", "-c", command)
		cmd.Dir = harness.Root(t)
		return cmd
	}
	for _, s := range steps {
		if server, background := strings.CutSuffix(s.command, " &\n"); background {
			harness.Start(t, server, shell("exec "+server)).AwaitOutput("started")
			continue
		}
		// A reader is slower than the cluster. Every command may be repeated.
		harness.Eventually(t, time.Minute, s.command, func() error {
			if got := harness.Try(t, shell(s.command)); got.Stdout != s.output {
				return fmt.Errorf("it printed\n%s%s\nand the page says\n%s", got.Stdout, got.Stderr, s.output)
			}
			return nil
		})
	}
}

func TestJobQueueScalesItsOwnWorkers(t *testing.T) {
	t.Parallel()
	tickscale := harness.Serve(t, "up", nil, "up", "--config", harness.Root(t, "examples", "jobqueue", "cluster.yaml"))
	queue := harness.Start(t, "jobqueue", harness.Command(nil, harness.Tool(t, "api", "jobqueue"), "-address", tickscale.GRPC))
	if status := queue.Wait(2 * time.Minute); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	// 20 CPUs: two large workers and two small ones cost 0.84, and three large ones 0.96.
	for text, want := range map[string]int{"(large)": 2, "(small)": 2, "20 jobs ran on 4 workers, and all have gone": 1} {
		if got := strings.Count(queue.Output(), text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
}
