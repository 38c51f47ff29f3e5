package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlanOffline(t *testing.T) {
	const snapshot = "../../internal/inspect/snapshotfile/testdata/snapshot.json" // of a Monday, 09:10 UTC
	config := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(config, []byte(`
max_workers: 100000000
head_node_type: head
available_node_types:
  head: {resources: {CPU: 0}}
  cpu: {resources: {CPU: 4}, price_per_hour: 0.2}
schedules:
  - {cron: "0 9 * * 1", duration: 1h, min_workers: {cpu: 4}}
`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"--snapshot", snapshot}, exitDone, "Launch, at 2.00 an hour:\n  1 x gpu"},
		{[]string{"--snapshot", snapshot, "--demand", "GPU=2 x3"}, exitDone, "launches +3 gpu, and adds 6.00 an hour"},
		{[]string{"--snapshot", snapshot, "--demand", "GPU=2 x3", "--output", "json"}, exitDone, `"price_per_hour": 6`},
		{[]string{"--snapshot", snapshot, "--config", config}, exitDone, "3 x cpu: to reach its min_workers of 4"},
		{[]string{"--config", config, "--demand", "CPU=1 x100000000"}, exitDone, "25000000 x cpu"},
		{[]string{"--config", config, "--demand", "CPU=1 x100000000", "--placements"}, exitBadInput, "too many to list"},
		{[]string{"--snapshot", config}, exitBadInput, "not valid JSON"},
		{[]string{"--snapshot", snapshot, "--demand", "GPU"}, exitBadInput, "--demand"},
	} {
		var out strings.Builder
		if status := execute(t.Context(), append([]string{"plan"}, tc.args...), &out, &out); status != tc.status || !strings.Contains(out.String(), tc.want) {
			t.Errorf("plan %q exits %d, want %d and %q:\n%s", tc.args, status, tc.status, tc.want, &out)
		}
	}
}

func TestWhatMakesAnAnswerMisleadingIsSaidOnStandardError(t *testing.T) {
	t.Chdir(t.TempDir())
	const types = "available_node_types: {ray.head.default: {node_config: {}}, w: {resources: {CPU: 1}, node_config: {}}}\n"
	const aws = "cluster_name: c\nmax_workers: 5\nprovider: {type: aws, cache_stopped_nodes: false}\n" + types
	for name, content := range map[string]string{
		"gcp.yaml":    "cluster_name: c\nprovider: {type: gcp}",
		"aws.yaml":    aws,
		"priced.yaml": aws + "metadata: {tickscale: {node_types: {w: {price_per_hour: 1}}}}",
		"later.json":  `{"config": {}, "weather": 1}`,
		"stale.json":  `{"config": {}, "stale": true, "stale_reason": "no report"}`,
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"plan --config gcp.yaml":                   "gcp.yaml:1: warning: max_workers: is missing",
		"plan --config aws.yaml":                   "aws.yaml leaves the resources or the price of w to EC2",
		"plan --config priced.yaml":                "planning an empty cluster",
		"plan --config priced.yaml --demand gpu=1": "--demand: warning: gpu is a custom resource; did you mean GPU?",
		"plan --snapshot stale.json":               "STALE: no report.",
		"plan --address " + serveEscapingState(t):  "PAUSED: ",
		"explain --snapshot later.json":            "later.json:1: warning: skipped",
	} {
		if status, stdout, stderr := commandLine(t, "", line+" -o json"); status != exitDone || !json.Valid([]byte(stdout)) || !strings.HasPrefix(stderr, want) {
			t.Errorf("%s: status %d, output %q, error %q; want %q first", line, status, stdout, stderr, want)
		}
	}
}

func TestPlanWarnsOfANodeWhoseTypeIsOneSlipAway(t *testing.T) {
	for name, warns := range map[string]bool{"GPU": true, "gpu ": true, "gup": true, "gpu": false, "retired-type": false} {
		snapshot := filepath.Join(t.TempDir(), "snapshot.json")
		text := `{"config": {"node_types": {"gpu": {"resources": {"GPU": 1}}}}, "nodes": [{"id": "n1", "node_type": "` + name + `", "total": {"GPU": 1}}]}`
		if err := os.WriteFile(snapshot, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var out, notes strings.Builder
		status := execute(t.Context(), []string{"plan", "--snapshot", snapshot}, &out, &notes)
		if got := strings.Contains(notes.String(), `did you mean "gpu"?`); status != exitDone || got != warns {
			t.Errorf("%q: status %d, and the notes %q", name, status, notes.String())
		}
	}
}
