package python

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// standIn speaks the adapter's protocol in a shell, and misbehaves on request.
const standIn = `calls=
while read -r line <&3; do
	id=${line#*:} id=${id%%,*}
	case $line in
	*'"ping"'*) echo "{\"id\": $id, \"result\": {\"calls\": [$calls], \"seconds_since_tag\": 1000}}" ;;
	*'"crash"'*) exit 3 ;;
	*'"freeze"'*) kill -STOP $$ ;;
	*'"stall"'*) calls='{"name": "set_node_tags", "seconds": 1000}' ;;
	*'"garble"'*) echo '}' ;;
	*) echo "{\"id\": $id, \"output\": \"hello\"} {\"id\": $id, \"result\": $$}" ;;
	esac >&4
done`

func TestAnAdapterThatCrashesOrHangsIsRestarted(t *testing.T) {
	for op, cause := range map[string]string{
		"crash": "exit status 3", "freeze": "did not answer", "stall": "set_node_tags did not return", "garble": "cannot be read",
	} {
		t.Run(op, func(t *testing.T) {
			t.Parallel()
			script := filepath.Join(t.TempDir(), "adapter.sh")
			if err := os.WriteFile(script, []byte(standIn), 0o600); err != nil {
				t.Fatal(err)
			}
			limits := Limits{Ping: 3 * time.Second, Change: time.Hour, Read: time.Millisecond}
			s := New(Options{Python: "sh", Script: script, Limits: limits, Log: slog.New(slog.DiscardHandler)})
			defer s.Close()
			var before, after int
			var output strings.Builder
			if err := s.Call(t.Context(), Request{Op: "pid", Output: &output}, &before); err != nil || output.String() != "hello" {
				t.Fatalf("%v, with the output %q", err, &output)
			}
			if err := s.Call(t.Context(), Request{Op: op}, nil); !errors.Is(err, ErrCutShort) || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want %q", err, cause)
			}
			if err := s.Call(t.Context(), Request{Op: "pid"}, &after); err != nil || after == before {
				t.Errorf("%v, from process %d after %d", err, after, before)
			}
		})
	}
}

func TestAReadThatWaitsForAChangeHasNotHung(t *testing.T) {
	list := runningCall{"non_terminated_nodes", 600}
	if err := defaultLimits.overrun([]runningCall{list, {"create_node_with_resources_and_labels", 700}}, 0); err != nil {
		t.Error(err)
	}
	if defaultLimits.overrun([]runningCall{{"terminate_nodes", 1300}}, 0) == nil || defaultLimits.overrun([]runningCall{list}, time.Hour) == nil {
		t.Error("a call past its limit has not counted as hung")
	}
}

func TestFindPrefersThePythonOfRaysCommand(t *testing.T) {
	script := func(dir, name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
		return path
	}
	onPath := t.TempDir()
	t.Setenv("PATH", onPath)
	without, with := script(onPath, "python3", "#!/bin/sh\nexit 1"), script(t.TempDir(), "python3.11", "#!/bin/sh\nexit 0")
	if _, err := Find(t.Context(), "", "ray"); err == nil || !strings.Contains(err.Error(), "not installed for "+without) {
		t.Errorf("without Ray: %v", err)
	}
	script(onPath, "ray", "#!"+with+"\n")
	if found, err := Find(t.Context(), "", "ray"); found != with {
		t.Errorf("found %q: %v", found, err)
	}
}
