package cli

import (
	"context"
	"flag"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/internal/inspect/snapshotfile"
	"github.com/tickscale/tickscale/internal/rpc"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var updateSamples = flag.Bool("update-samples", false, "rewrite the sample output in the docs")

var (
	// sample is a console block under a marker. Its first line is a command, and the rest is what that prints.
	sample = regexp.MustCompile("(?s)(<!-- sample -->\n```console\n\\$ tickscale ([^\n]*)\n)(.*?)```")
	// shellWord is a word, or several in single quotes.
	shellWord = regexp.MustCompile(`'[^']*'|\S+`)
	// planningTime is the one part of the output that differs between runs.
	planningTime = regexp.MustCompile(`(Planned tick \d+ in )\S+\.`)
)

// The commands run in the repository's root. Those that call a server get examples/snapshot.json from it.
func TestSamplesInTheDocsAreWhatTheCommandsPrint(t *testing.T) {
	t.Chdir("../..")
	address, samples := serveSnapshot(t, "examples/snapshot.json"), 0
	for _, path := range manualPages(t) {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		fresh := sample.ReplaceAllStringFunc(string(page), func(block string) string {
			samples++
			parts := sample.FindStringSubmatch(block)
			output := runSample(t, parts[2], address)
			if output != parts[3] && !*updateSamples {
				t.Errorf("%s: `tickscale %s` now prints:\n%s\nIf that is right, run: go test ./internal/cli -run TestSamples -update-samples",
					path, parts[2], output)
			}
			return parts[1] + output + "```"
		})
		if *updateSamples && !t.Failed() && fresh != string(page) {
			if err := os.WriteFile(path, []byte(fresh), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	if samples == 0 {
		t.Error("the docs have no samples")
	}
}

func manualPages(t *testing.T) []string {
	pages, _ := filepath.Glob("docs/*.md")
	if len(pages) == 0 {
		t.Fatal("there are no docs")
	}
	return append(pages, "README.md", "CONTRIBUTING.md")
}

func runSample(t *testing.T, line, address string) string {
	args := shellWord.FindAllString(line, -1)
	for i, arg := range args {
		args[i] = strings.Trim(arg, "'")
	}
	if args[0] == "status" || args[0] == "explain" {
		args = append(args, "--address", address)
	}
	var stdout, stderr strings.Builder
	if status := execute(t.Context(), args, &stdout, &stderr); status != exitDone {
		t.Errorf("tickscale %s: exit status %d: %s", line, status, &stderr)
	}
	return planningTime.ReplaceAllString(stdout.String(), "${1}…s.")
}

// fixedState is a state-manager that has one snapshot.
type fixedState struct {
	apiv1.UnimplementedStateServiceServer
	snapshot *apiv1.Snapshot
}

func (s fixedState) GetSnapshot(context.Context, *apiv1.GetSnapshotRequest) (*apiv1.GetSnapshotResponse, error) {
	return &apiv1.GetSnapshotResponse{Snapshot: s.snapshot}, nil
}

func serveSnapshot(t *testing.T, path string) (address string) {
	snapshot, _, err := snapshotfile.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	server, err := rpc.NewServer(rpc.ServerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	apiv1.RegisterStateServiceServer(server, fixedState{snapshot: snapshot})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() { <-done })
	return listener.Addr().String()
}
