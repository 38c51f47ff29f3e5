package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/internal/sim/replay/report"
)

func simulateExample(t *testing.T, flags ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errOut strings.Builder
	status = execute(t.Context(), append([]string{
		"simulate", "--config", "../../examples/simulate/cluster.yaml", "--workload", "../../examples/simulate/day.csv",
	}, flags...), &out, &errOut)
	return out.String(), errOut.String(), status
}

func TestSimulateComparesConfigs(t *testing.T) {
	other := filepath.Join(t.TempDir(), "small.yaml")
	if err := os.WriteFile(other, []byte("cluster_name: small\nmax_workers: 9\navailable_node_types:\n  only: {resources: {CPU: 64, memory: 274877906944}, idle_timeout_s: 1}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	stdout, stderr, status := simulateExample(t, "--config", other, "--idle-timeout", "1m,30m", "--boot-time", "1m,only=3m", "--stock", "gpu-4=0@..12h", "-o", "json")
	var got report.Report
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || status != 0 {
		t.Fatalf("status %d, %v: %s", status, err, stderr)
	}
	var names []string
	for _, result := range got.Results {
		names = append(names, result.Name)
	}
	if want := []string{"cluster.yaml, idle 1m", "cluster.yaml, idle 30m", "small.yaml, idle 1m", "small.yaml, idle 30m"}; !slices.Equal(names, want) {
		t.Fatalf("names = %q", names)
	}
	short, long, small := got.Results[0], got.Results[1], got.Results[2]
	if short.Finished != got.Pieces || short.IdleCost >= long.IdleCost || short.Wait.P50 != 60 || short.NodeTypes["gpu-4"].StockOuts == 0 {
		t.Errorf("short: %+v\nlong: %+v", short, long)
	}
	if small.Finished != 120 || small.Unserved != got.Pieces-120 || small.Wait.Max != 180 || small.GPUUtilization != nil ||
		small.Unmet[0].Cause != "INFEASIBLE" || small.IdleCost >= got.Results[3].IdleCost {
		t.Errorf("small: %+v", small)
	}
	if !strings.Contains(got.Notes[0], "small.yaml has no price_per_hour for only") {
		t.Errorf("notes = %q", got.Notes)
	}
}

func TestSimulateSaysWhenMachinesBootTooSlowlyToJoin(t *testing.T) {
	const want = "machines of gpu-4 are ended before they have booted, since timeouts.join is 30m"
	for boot, late := range map[string]bool{"gpu-4=30m": false, "gpu-4=31m": true} {
		if stdout, stderr, status := simulateExample(t, "--boot-time", boot); status != exitDone || strings.Contains(stdout, want) != late {
			t.Errorf("%s: status %d\n%s\n%s", boot, status, stdout, stderr)
		}
	}
}

func TestSimulateFormats(t *testing.T) {
	for format, want := range map[string]string{"text": "GPU utilisation", "html": "<polyline"} {
		if stdout, stderr, status := simulateExample(t, "-o", format); status != 0 || stderr != "" || !strings.Contains(stdout, want) {
			t.Errorf("%s: status %d\n%s\n%s", format, status, stdout, stderr)
		}
	}
}

func TestSimulateRefusesBadInput(t *testing.T) {
	for flags, want := range map[string]string{
		"--workload missing.csv":                          "missing.csv",
		"--workload ../../examples/simulate/cluster.yaml": "cluster.yaml: found no header",
		"--config ../../examples/simulate/day.csv":        "day.csv",
		"--idle-timeout 5":                                `--idle-timeout "5" needs a unit`,
		"--boot-time=-1m":                                 "is negative",
		"--boot-time gpu=1m":                              `no node type "gpu"`,
		"--boot-time 2d":                                  "is longer than",
		"--stock gpu-1":                                   "write TYPE=N",
		"--stock gpu-1=0@2h":                              "write TYPE=N",
		"--stock gpu-1=0@2h..1h":                          "ends before it begins",
		"--start yesterday":                               `--start "yesterday" is not a date`,
	} {
		if stdout, stderr, status := simulateExample(t, strings.Fields(flags)...); status != exitBadInput || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d: %s", flags, status, stderr)
		}
	}
}
