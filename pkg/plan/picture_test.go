package plan_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/tickscale/tickscale/pkg/plan"
)

func TestTheTypesAreNotTakenAtTheirWord(t *testing.T) {
	const (
		ray      = "; snapshot | framework{placement:GREEDY lists_all_labels:true detects_size:true}"
		tpuSlice = "type s TPU=4 TPU-v4-16-head=1 | group_size:2"
		sevens   = "type a CPU=7; gang g PACK 2 CPU=3 | bundles{resources{key:'CPU' value:2} count:4}"
		lacksGPU = "type g CPU=4 GPU=1; demand 3 GPU=1; snapshot | ledger_id:'l' time{seconds:1000} " +
			"type_states{key:'g' value{observed_resources{key:'GPU' value:0} lesson{retry_at{seconds:"
		twoTypes = "type a CPU=4; type b CPU=4 | price_per_hour:1; node n a; demand 3 CPU=4 | miss{"
	)
	for _, tc := range []situation{
		{"a raylet names its own type", "type a CPU=4; type b CPU=8; demand 1 CPU=1 @ray.io/node-group=!a", "launch 1 b", ""},
		{"and its accelerator", "type a GPU=1; type b GPU=1 accelerator_type:L4=1; demand 1 GPU=1 @ray.io/accelerator-type=L4", "launch 1 b", ""},
		{"a slice has one head", tpuSlice + "; demand 3 TPU-v4-16-head=1", "launch 6 s", ""},
		{"and one first host", tpuSlice + "; demand 2 TPU=4 @ray.io/tpu-pod-type=v4-16 @ray.io/tpu-worker-id=0", "launch 4 s", ""},
		{"a pending slice has one too", tpuSlice + "; node p s | state:ALLOCATED group:'x'; node q s | state:ALLOCATED group:'x'; demand 2 TPU-v4-16-head=1", "launch 2 s", ""},
		{"a node of many hosts costs as many", "type big TPU=4 | hosts_per_node:8; type one TPU=4; demand 3 TPU=4", "launch 3 one", ""},
		{"an unnamed framework packs tightly", sevens, "launch 2 a", ""},
		{"a greedy one needs more", sevens + ray, "launch 3 a", ""},
		{"a file's nodes teach upward", "type a CPU=4; node n a CPU=4 | total{key:'CPU' value:4} total{key:'memory' value:8}; demand 4 CPU=1 memory=4", "launch 2 a", ""},
		{"and downward", "type a CPU=8; node n a CPU=4 | total{key:'CPU' value:4}; demand 8 CPU=1", "launch 2 a", ""},
		{"one machine finds out an unknown size", "type a CPU=4; demand 50 CPU=1 memory=4" + ray, "launch 1 a; unmet 50 demand/0 UNAVAILABLE", "to learn whether"},
		{"its known room spares another node", "type a CPU=4 | price_per_hour:1; type b CPU=1 memory=1 | price_per_hour:0.1; demand 1 memory=4; demand 2 CPU=1" + ray, "launch 1 a; unmet 1 demand/0 UNAVAILABLE", ""},
		{"and no second while it boots", "type a CPU=4; node p a | state:ALLOCATED; demand 50 CPU=1 memory=4" + ray, "unmet 50 demand/0 UNAVAILABLE", "is starting"},
		{"nor for what no node detects", "type a CPU=4; demand 1 licence=1" + ray, "unmet 1 demand/0 INFEASIBLE", ""},
		{"a type that fell short waits for its retry", lacksGPU + "2000}}}}", "unmet 3 demand/0 INFEASIBLE", "one more is tried at 00:33:20"},
		{"and then gets one machine", lacksGPU + "500}}}}", "launch 1 g; unmet 3 demand/0 UNAVAILABLE", ""},
		{"full nodes are no limit", "type a CPU=4; node n own own=1 | unmanaged:true total{key:'own' value:1}; demand 1 own=1", "unmet 1 demand/0 NODES_FULL", ""},
		{"a miss buys one more node", twoTypes + "count:1 avoid_nodes:'n'}", "launch 1 a; unmet 2 demand/0 MISSED", "did not start"},
		{"a second tries another type", twoTypes + "count:2 avoid_nodes:'n' avoid_types:'a'}", "launch 1 b; unmet 2 demand/0 MISSED", "kept from a"},
		{"a third waits", twoTypes + "count:3 avoid_nodes:'n' retry_at{seconds:60}}", "unmet 3 demand/0 MISSED", "until 00:01:00"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := plan.Decide(scenario(t, tc.given), plan.Options{})
			if got := summary(p); got != tc.want {
				t.Errorf("plan = %q, want %q", got, tc.want)
			}
			if text := prototext.Format(p); !strings.Contains(text, tc.says) {
				t.Errorf("the plan does not say %q:\n%s", tc.says, text)
			}
		})
	}
}
