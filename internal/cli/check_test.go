package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	const sound = "provider: {type: process}\nmax_workers: 3\nhead_node_type: head\navailable_node_types:\n  head: {}\n  gpu: {resources: {GPU: 2}}\n"
	for _, tc := range []struct {
		name, config   string
		flags          []string
		status         int
		stdout, stderr string
	}{
		{"text", sound, []string{"--strict"}, exitDone, "gpu 0 3 5m 2 (size) 2 GPU", ""},
		{"a name with an escape", sound + `cluster_name: "a\e[2J"`, nil, exitDone, `Cluster a\x1b[2J`, ""},
		{"JSON", sound, []string{"-o", "json"}, exitDone, `"gpu": { "resources": { "GPU": 2 }, "labels": {}, "min_workers": 0, "max_workers": 3,`, ""},
		{"never, in JSON", sound + "idle_timeout_minutes: .inf", []string{"-o", "json"}, exitDone, `"idle_timeout_minutes": "Infinity"`, ""},
		{"a warning", sound + "min_workers: 1", []string{"-o", "json"}, exitDone, `"warnings": [ { "line": 7,`, "c.yaml:7: warning: min_workers"},
		{"a warning, strictly", sound + "min_workers: 1", []string{"--strict"}, exitBadInput, "", "c.yaml:7: warning"},
		{"a refusal", sound + "max_wrokers: 1", nil, exitBadInput, "", "c.yaml:7: max_wrokers: unknown key; did you mean max_workers?"},
		{"what user data cannot do", "provider: {type: aws}\nfile_mounts: {/a: b}", nil, exitBadInput, "", "c.yaml:2: file_mounts"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "c.yaml")
			if err := os.WriteFile(path, []byte(tc.config), 0o600); err != nil {
				t.Fatal(err)
			}
			var stdout, stderr strings.Builder
			status := execute(t.Context(), append([]string{"check", path}, tc.flags...), &stdout, &stderr)
			if status != tc.status || !strings.Contains(strings.Join(strings.Fields(stdout.String()), " "), tc.stdout) || !strings.Contains(stderr.String(), tc.stderr) {
				t.Errorf("status %d\nstdout: %s\nstderr: %s", status, &stdout, &stderr)
			}
			if strings.HasPrefix(tc.stdout, `"`) && !json.Valid([]byte(stdout.String())) {
				t.Errorf("the output is not JSON alone: %s", &stdout)
			}
		})
	}
}
