package status_test

import (
	"strings"
	"testing"

	"github.com/tickscale/tickscale/internal/inspect/explain"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render/display"
)

const offeredCluster = `
"config": {"node_types": {"gpu": {"resources": {"GPU": 1}, "offerings": {
	"small-a": {"market": "SPOT", "price_per_hour": 0.3, "price_source": "history"},
	"small-b": {"market": "SPOT", "price_per_hour": 0.4, "price_source": "history"},
	"small": {"price_per_hour": 1, "price_source": "list"},
	"large": {"instance_type": "l4.large", "zone": "b", "resources": {"GPU": 4}, "price_per_hour": 3, "price_source": "size", "price_guessed": true}}}}},
"availability": {"gpu@small-a": 0, "gpu@small-b": 0},
"type_states": {
	"gpu@small-a": {"failure": {"class": "QUOTA", "message": "no spot"}, "rest_until": "2030-01-01T12:02:00Z"},
	"gpu@small-b": {"failure": {"class": "QUOTA", "message": "no spot"}, "rest_until": "2030-01-01T12:01:00Z"}},
"nodes": [
	{"id": "a", "node_type": "gpu", "state": "ALLOCATED", "instance": {"offering": "large", "comparison": "small would cost 4.00"}},
	{"id": "b", "node_type": "gpu", "state": "RUNNING", "instance": {"offering": "small"}},
	{"id": "c", "node_type": "gpu", "state": "RUNNING", "instance": {"offering": "small"}},
	{"id": "d", "node_type": "gpu", "state": "RUNNING", "total": {"GPU": 2}, "instance": {"offering": "gone", "price_per_hour": 0.5}},
	{"id": "e", "node_type": "gpu", "state": "TERMINATED", "instance": {"offering": "small-a"}}]`

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestEachWorkerCountsAsItsOffering(t *testing.T) {
	wantAll(t, display.Status(status.Summarize(parse(t, offeredCluster)), display.Layout{}),
		"~5.50 an hour",
		"5.50 0.30-3.00 history, list, size (guessed)",
		"gpu: 2 x small at 1.00, 1 x gone, no longer offered, 1 x large at 3.00 (guessed)",
		"gpu rests 2 of 4 offerings (small-a, small-b), with the next try in 1m, after QUOTA: no spot",
		"GPU 0 4 0% 4 0")
}

func TestExplainNamesTheOfferingAndWhyItWon(t *testing.T) {
	report, err := explain.Answer(parse(t, offeredCluster), []string{"a", "gpu@small-a"})
	if err != nil {
		t.Fatal(err)
	}
	wantAll(t, display.Explanation(report, 0, 8),
		"is the offering large, which is on-demand l4.large in b, with 4 GPU, for 3.00 an hour (a guess, priced by size)",
		"why this offering: small would cost 4.00",
		"gpu@small-a is spot, with 1 GPU, for 0.30 an hour (priced by history) rests and is tried again in 2m, after QUOTA: no spot")
}

func TestExplainGivesANodesComparisonOnce(t *testing.T) {
	const recent = `, "recent_decisions": [{"tick": "7", "plan": {"launch": [
		{"node_type": "gpu", "offering": "large", "count": "1", "reason": "for a job", "comparison": "small would cost 4.00"}]}}]`
	snapshot := parse(t, strings.Replace(offeredCluster, `"comparison"`, `"decision_tick": "7", "comparison"`, 1)+recent)
	report, err := explain.Answer(snapshot, []string{"a"})
	if err != nil {
		t.Fatal(err)
	}
	if text := display.Explanation(report, 0, 8); strings.Count(text, "small would cost 4.00") != 1 || !strings.Contains(text, "on tick 7: for a job") {
		t.Errorf("explain printed:\n%s", text)
	}
}
