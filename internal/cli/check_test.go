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
	const (
		aws   = "provider: {type: aws}\n"
		rayUp = "file_mounts: {~/bin/ts: ./tickscale}\nhead_start_ray_commands: [~/bin/ts up --detach --config c, ray start --head "
		gcp   = "provider: {type: gcp}\nhead_node_type: h\navailable_node_types: {h: {resources: {}, node_config: {}}, " +
			"t: {resources: {TPU: 4}, node_config: {acceleratorType: "
		local = "cluster_name: c\nprovider: {type: local, head_ip: a, worker_ips: [b]}\n" +
			"metadata: {tickscale: {node_types: {local.cluster.node: {resources: {CPU: 8}, labels: {rack: a}}}}}"
	)
	for _, tc := range []struct {
		name, config   string
		flags          []string
		status         int
		stdout, stderr string
	}{
		{"text", sound, []string{"--strict"}, exitDone, "gpu 0 3 5m 2 (size, guessed) 2 GPU", ""},
		{"a name with an escape", sound + `cluster_name: "a\e[2J"`, nil, exitDone, `Cluster a\x1b[2J`, ""},
		{"JSON", sound, []string{"-o", "json"}, exitDone, `"gpu": { "resources": { "GPU": 2 }, "labels": {}, "min_workers": 0, "max_workers": 3,`, ""},
		{"never, in JSON", sound + "idle_timeout_minutes: .inf", []string{"-o", "json"}, exitDone, `"idle_timeout_minutes": "Infinity"`, ""},
		{"a warning", sound + "min_workers: 1", []string{"-o", "json"}, exitDone, `"warnings": [ { "line": 7,`, "c.yaml:7: warning: min_workers"},
		{"a warning, strictly", sound + "min_workers: 1", []string{"--strict"}, exitBadInput, "", "c.yaml:7: warning"},
		{"a refusal", sound + "max_wrokers: 1", nil, exitBadInput, "", "c.yaml:7: max_wrokers: unknown key; did you mean max_workers?"},
		{"AWS", aws, nil, exitDone, "by tickscale's own aws provider", ""},
		{"AWS with a mount", aws + "file_mounts: {/a: b}", nil, exitDone, "through the adapter, since file_mounts", ""},
		{"AWS with only our own mount", aws + rayUp + "--no-monitor]", nil, exitDone, "by tickscale's own aws provider", ""},
		{"AWS with long commands", aws + "setup_commands: [" + strings.Repeat("x", 16_000) + "]", nil, exitDone, "EC2 allows 16 KB", ""},
		{"AWS on request", aws + "metadata: {tickscale: {adapter: true}}", []string{"-o", "json"}, exitDone, `"route": "Ray's own aws`, ""},
		{"offerings through the adapter", aws + "metadata: {tickscale: {adapter: true, node_types: {ray.worker.default: {offerings: m5.*}}}}", nil, exitDone,
			"", "launched as written, since Ray's provider knows no offerings"},
		{"both autoscalers", aws + rayUp + "]", nil, exitDone, "", "add --no-monitor"},
		{"GCP", gcp + "v5litepod-8}}}", nil, exitDone, "Ray's own gcp provider, through the adapter, since tickscale has none", ""},
		{"a TPU slice", gcp + "v4-16}}}", nil, exitDone, "For `tickscale up`, node type t is the multi-host TPU slice v4-16", ""},
		{"hosts of a given size", local, []string{"--strict"}, exitDone, "8 CPU; labels rack=a", ""},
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
