package bill

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestFoldingManyJobsKeepsTheirTeams(t *testing.T) {
	b := New()
	for i := range 100 {
		job := fmt.Sprint("job-", i)
		owner := &apiv1.Owner{Job: job, Metadata: map[string]string{"id": job, "team": fmt.Sprint(i % 2)}}
		b.Costs[Line{Use: Work, Payer: payerOf(owner, "")}] = float64(i)
	}
	b.Fold(2)
	b.Fold(2) // as happens each time the hour's bill grows
	for by, want := range map[By]map[string]float64{
		ByJob:              {"job-99": 99, "job-98": 98, "(other)": 4950 - 99 - 98},
		ByMetadata("team"): {"0": 2450, "1": 2500},
	} {
		got := map[string]float64{}
		for line, cost := range b.Costs {
			got[by.RowOf(line.Payer).Name] += cost
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("by %s: %s", by, diff)
		}
	}
}
