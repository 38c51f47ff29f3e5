package catalog

import (
	"fmt"
	"strings"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestGuessesThatDecideAreWarnedOf(t *testing.T) {
	const (
		gpu      = "resources: {GPU: 1}"
		l4       = gpu + ", labels: {ray.io/accelerator-type: L4}"
		priced   = ", price_per_hour: 1"
		schedule = `schedules: [{cron: "0 8 * * *", duration: 1h, max_price_per_hour: 9}]`
	)
	for _, tc := range []struct{ a, b, top, want string }{
		{gpu, gpu, "", "price of a, b is a guess, and chooses between the GPUs of a, b"},
		{l4 + priced, `resources: {GPU: 8, "accelerator_type:A100": 1}`, "", "price of b is a guess, and chooses between the GPUs of A100, L4"},
		{gpu + priced, gpu + priced, "max_price_per_hour: 9", ""},
		{l4, `resources: {GPU: 8, "accelerator_type:L4": 1}`, "", ""},
		{gpu + ", node_config: {InstanceType: g5.xlarge}", gpu + ", node_config: {InstanceType: g5.12xlarge}", "", ""},
		{gpu, gpu + ", priority: 1", "", ""},
		{gpu, gpu + ", max_workers: 0", "", ""},
		{gpu, "resources: {TPU: 4}", "", ""},
		{gpu + priced, "resources: {CPU: 4}", "max_price_per_hour: 9", "price of b is a guess, and is held against the cluster's max_price_per_hour"},
		{gpu + priced, "resources: {CPU: 4}", schedule, "a schedule's max_price_per_hour"},
	} {
		file := parse(t, fmt.Sprintf("max_workers: 9\navailable_node_types:\n  a: {%s}\n  b: {%s}\n%s", tc.a, tc.b, tc.top))
		if got := GuessWarnings(file); len(file.Warnings) > 0 || len(got) != min(1, len(tc.want)) || !strings.Contains(fmt.Sprint(got), tc.want) {
			t.Errorf("%+v: the warnings are %v and %v", tc, file.Warnings, got)
		}
	}
}

func TestOnlyGuessedOfferingsAreWarnedOf(t *testing.T) {
	file := parse(t, "max_workers: 9\navailable_node_types: {a: {resources: {GPU: 1}, offerings: {max_price_per_hour: 5}}}")
	offerings := map[string]*apiv1.Offering{
		"x": {Accelerator: "L4", PricePerHour: new(1.0)}, "y": {Accelerator: "A100", PricePerHour: new(2.0)},
	}
	file.Config.GetNodeTypes()["a"].Offerings = offerings
	if got := GuessWarnings(file); len(got) > 0 {
		t.Errorf("quoted prices give the warnings %v", got)
	}
	offerings["y"].PriceGuessed = true
	if got := GuessWarnings(file); len(got) != 2 || !strings.Contains(got[0].Message, "A100, L4") || !strings.Contains(got[1].Message, "its offerings' max_price") {
		t.Errorf("a guessed price gives the warnings %v", got)
	}
}
