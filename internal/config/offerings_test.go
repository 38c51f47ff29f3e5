package config

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// workerSettings is a config whose worker type has these settings, on a marked line.
func workerSettings(provider, settings string) string {
	return clusterWith(provider, "", "metadata:\n  tickscale:\n    node_types:\n      worker: {"+settings+"} # here")
}

func TestOfferingsAreRead(t *testing.T) {
	plain := mustParse(t, workerSettings("aws", "")).Config.GetNodeTypes()["worker"]
	for settings, want := range map[string]string{
		`offerings: {instance_types: [g5.*, "*.metal"], markets: [reserved, spot, on-demand], accelerators: [L4, A10*],
          min_gpu_memory: 24Gi, min_cpus: 4, max_cpus: 48, max_price_per_hour: 2.5}, max_spot_share: 0.5`: `
			accepts {instance_types: ["g5.*", "*.metal"] markets: [RESERVED, SPOT, ON_DEMAND] accelerators: ["L4", "A10*"]
			min_gpu_memory: 25769803776 min_cpus: 4 max_cpus: 48 max_price_per_hour: 2.5} max_spot_share: 0.5`,
		`offerings: {}`:                     `accepts {}`,
		`offerings: g6.*`:                   `accepts {instance_types: "g6.*"}`,
		`offerings: [g5.xlarge, g6.*]`:      `accepts {instance_types: ["g5.xlarge", "g6.*"]}`,
		`offerings: {min_gpu_memory: 24GB}`: `accepts {min_gpu_memory: 24e9}`,
		`offerings: {instance_types: "g5.*, g6.*", markets: Spot, accelerators: L4}`:        `accepts {instance_types: ["g5.*", "g6.*"] markets: SPOT accelerators: "L4"}`,
		`offerings: {markets: [on_demand, OnDemand, on demand, SPOT]}, max_spot_share: 70%`: `accepts {markets: [ON_DEMAND, SPOT]} max_spot_share: 0.7`,
	} {
		file := mustParse(t, workerSettings("aws", settings))
		got, wanted := file.Config.GetNodeTypes()["worker"], &apiv1.NodeType{}
		if err := prototext.Unmarshal([]byte(want), wanted); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(wanted, &apiv1.NodeType{Accepts: got.GetAccepts(), MaxSpotShare: got.MaxSpotShare}, protocmp.Transform()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", settings, diff)
		}
		if got.GetLaunchDigest() != plain.GetLaunchDigest() || len(file.Warnings) > 0 {
			t.Errorf("%s changes the launch digest, or warns: %v", settings, file.Warnings)
		}
	}
}

func TestBadOfferingsAreRefused(t *testing.T) {
	for settings, cause := range map[string]string{
		`offerings: null`:                           "has no value",
		`offerings: true`:                           "must be a map",
		`offerings: {instance_type: g5.xlarge}`:     "did you mean instance_types?",
		`offerings: {max_price: 1}`:                 "did you mean max_price_per_hour?",
		`offerings: {max_spot_share: 1}`:            "beside offerings",
		`offerings: {instance_types: []}`:           "names nothing",
		`offerings: {instance_types: {g5: 1}}`:      "must be a list",
		`offerings: {instance_types: "g5.*,"}`:      "empty name",
		`offerings: {instance_types: ["g5.*[1-"]}`:  "is not a pattern",
		`offerings: {instance_types: "g{5,6}.*"}`:   "* stands for any text",
		`offerings: {accelerators: [4090]}`:         "put it in quotes",
		`offerings: {markets: [sopt]}`:              "did you mean spot?",
		`offerings: {markets: preemptible}`:         "reserved, spot, on-demand",
		`offerings: {min_gpu_memory: 24}`:           "such as 24Gi",
		`offerings: {min_gpu_memory: -1Gi}`:         "must not be negative",
		`offerings: {min_cpus: 16, max_cpus: 8}`:    "below min_cpus of 16",
		`offerings: {max_price_per_hour: "$2"}`:     "must be a number",
		`offerings: {}, max_spot_share: 70`:         "such as 70%",
		`offerings: {}, max_spot_share: 101%`:       "from 0 to 1",
		`offerings: {}, max_spot_share: "NaN%"`:     "from 0 to 1",
		`offerings: {}, max_spot_share: [0.5, 0.6]`: "from 0 to 1",
	} {
		checkRefused(t, workerSettings("aws", settings), cause)
	}
}

func TestOfferingsThatDoNothingAreWarnedOf(t *testing.T) {
	checkWarned(t, workerSettings("aws", "instance_types: [g5.*]"), "move it under the type's offerings")
	checkWarned(t, workerSettings("aws", "max_spot_share: 0.5"), "markets: [spot, on-demand]")
	checkWarned(t, workerSettings("remote", "max_spot_share: 0.5, offerings: {markets: spot}"), "add on-demand")
	file := checkWarned(t, workerSettings("gcp", "offerings: [n2-*]"), "launched as written")
	if filter := file.Config.GetNodeTypes()["worker"].GetAccepts(); filter != nil {
		t.Errorf("a provider that lists no offerings has the filter %v", filter)
	}
}
