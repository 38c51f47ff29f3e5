package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const oneCPU = "{limits: {cpu: 1}}"

func TestRayCluster(t *testing.T) {
	file := mustParse(t, fixture(t, "raycluster.yaml"))
	checkConfig(t, file.Config, `
		cluster_name: "serving" provider: "kuberay" head_node_type: "headgroup" max_workers: 2147483667
		idle_timeout {seconds: 90} upscaling_speed: 1 max_price_per_hour: 50 timeouts {}
		node_types {key: "headgroup" value {resources {key: "CPU"} resources {key: "memory" value: 4294967296} min_workers: 0 max_workers: 0}}
		node_types {key: "small" value {
			resources {key: "CPU" value: 2} resources {key: "memory" value: 2e9} resources {key: "licence" value: 2}
			labels {key: "tier" value: "cheap"} min_workers: 0 max_workers: 2147483647 idle_timeout {}}}
		node_types {key: "slices" value {
			resources {key: "CPU" value: 8} resources {key: "TPU" value: 4} resources {key: "TPU-v5p-32-head" value: 1}
			min_workers: 4 max_workers: 20 group_size: 4 price_per_hour: 12 price_source: "config"}}`)
	if len(file.Warnings) > 0 || file.UnschedulableWait != 2*time.Minute || file.Provider.Namespace != "ml" {
		t.Errorf("warnings %v, wait %v, namespace %q", file.Warnings, file.UnschedulableWait, file.Provider.Namespace)
	}
}

func TestObjectsThatEmbedACluster(t *testing.T) {
	const spec = "{headGroupSpec: {template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}"
	for _, text := range []string{
		"{apiVersion: ray.io/v1alpha1, kind: RayCluster, metadata: {name: c}, spec: " + spec + "}",
		"{kind: RayJob, metadata: {name: c}, spec: {rayClusterSpec: " + spec + "}}",
		"{kind: RayService, metadata: {name: c}, spec: {rayClusterConfig: " + spec + "}}",
		"{kind: List, items: [{kind: Service}, {kind: RayCluster, metadata: {name: c}, spec: " + spec + "}]}",
		"{kind: RayJob, spec: {clusterSelector: {}}}\n---\n{kind: RayCluster, metadata: {name: c}, spec: " + spec + "}",
	} {
		checkConfig(t, mustParse(t, text).Config, `
			cluster_name: "c" provider: "kuberay" head_node_type: "headgroup" max_workers: 0 idle_timeout {seconds: 60} upscaling_speed: 1000
			node_types {key: "headgroup" value {resources {key: "CPU" value: 3} min_workers: 0 max_workers: 0}}`)
	}
}

func TestGroupResources(t *testing.T) {
	type amounts = map[string]float64
	for _, tc := range []struct {
		name, group, sizes string
		want               amounts
		warning            string
	}{
		{"limits before requests", "", "{limits: {cpu: 500m, memory: 1e9}, requests: {cpu: 9, memory: 1}}", amounts{"CPU": 1, "memory": 1e9}, ""},
		{"the first GPU key that is not zero", "", "{limits: {cpu: 1, nvidia.com/gpu: 2, amd.com/gpu: 0}}", amounts{"CPU": 1, "GPU": 2}, ""},
		{"start parameters before limits", `rayStartParams: {num-cpus: "7", num-gpus: "0", memory: "5"}`, "{limits: {cpu: 1, nvidia.com/gpu: 2}}",
			amounts{"CPU": 7, "GPU": 0, "memory": 5}, ""},
		{"the group's own resources", `resources: {CPU: 1500m, TPU: "2", memory: 1Ki}`, oneCPU, amounts{"CPU": 2, "TPU": 2, "memory": 1024}, ""},
		{"JSON in single quotes", `rayStartParams: {resources: "'{\"a\": 1}'"}`, oneCPU, amounts{"CPU": 1, "a": 1}, ""},
		{"empty JSON", `rayStartParams: {resources: '"{}"'}`, oneCPU, amounts{"CPU": 1}, ""},
		{"null start parameters", "rayStartParams:", oneCPU, amounts{"CPU": 1}, ""},
		{"plain JSON", `rayStartParams: {resources: '{"a": 1}'} # here`, oneCPU, amounts{"CPU": 1, "a": 1}, "inner pair of quotes"},
		{"a fraction in JSON", `rayStartParams: {resources: '"{\"a\": 0.5}"'} # here`, oneCPU, amounts{"CPU": 1, "a": 0.5}, "whole number"},
		{"CPU in JSON", `rayStartParams: {num-cpus: "2", resources: '"{\"CPU\": 5}"'} # here`, oneCPU, amounts{"CPU": 5}, "use num-cpus"},
		{"both styles", "resources: {a: '1'}\n    rayStartParams: {resources: '\"{}\"'} # here", oneCPU, amounts{"CPU": 1, "a": 1}, "operator refuses"},
		{"a bare start parameter", "rayStartParams: {num-cpus: 2} # here", oneCPU, amounts{"CPU": 2}, `write "2"`},
		{"thousandths of a byte", "", "{limits: {cpu: 1, memory: 512m}} # here", amounts{"CPU": 1, "memory": 1}, "write 512Mi"},
		{"memory without a limit", "", "{requests: {cpu: 1, memory: 1k}} # here", amounts{"CPU": 1, "memory": 1000}, "set limits.memory"},
		{"a slice of a GPU", "", "{limits: {cpu: 1, nvidia.com/mig-1g.5gb: 2}} # here", amounts{"CPU": 1, "GPU": 2}, "set num-gpus"},
		{"neuron cores", "", "{limits: {cpu: 1, aws.amazon.com/neuroncore: 2}} # here", amounts{"CPU": 1, "neuron_cores": 2}, "list neuron_cores"},
		{"Kubernetes' name for a CPU", `resources: {cpu: "3"} # here`, oneCPU, amounts{"CPU": 3}, "write CPU"},
		{"Kubernetes' name for a GPU", `resources: {nvidia.com/gpu: "3"} # here`, oneCPU, amounts{"CPU": 1, "GPU": 3}, "write GPU"},
		{"a custom fraction", `resources: {a: 500m} # here`, oneCPU, amounts{"CPU": 1, "a": 0.5}, "expects 1"},
		{"a sidecar comes first", "template: {spec: {containers: [{name: logs, resources: {limits: {cpu: 1}}}, {name: ray-worker}]}} # here", oneCPU,
			amounts{"CPU": 1}, "list it first"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			text := manifestWith(tc.group, tc.sizes)
			file := mustParse(t, text)
			if diff := cmp.Diff(tc.want, file.Config.GetNodeTypes()["g"].GetResources()); diff != "" {
				t.Errorf("resources (-want +got):\n%s", diff)
			}
			if tc.warning != "" {
				checkWarned(t, text, tc.warning)
			} else if len(file.Warnings) > 0 {
				t.Errorf("warnings = %v", file.Warnings)
			}
		})
	}
}

func TestManifestWarnings(t *testing.T) {
	sample := fixture(t, "raycluster.yaml")
	edited := func(from, to string) string { return strings.Replace(sample, from, to, 1) }
	for _, tc := range []struct{ given, fix string }{
		{manifestWith("groupName: headgroup # here", oneCPU), "rename it"},
		{manifestWith("", oneCPU) + "  - {groupName: g, template: {spec: {containers: [{resources: " + oneCPU + "}]}}} # here", "group on line 7"},
		{manifestWith("maxReplicas: 1\n    minReplicas: 2 # here", oneCPU), "raise the maximum"},
		{manifestWith("maxReplica: 1 # here", oneCPU), "did you mean maxReplicas?"},
		{manifestWith("rayStartParams: {labels: a=b} # here", oneCPU), "group's own labels"},
		{manifestWith("suspend: true # here", oneCPU), "maxReplicas to 0"},
		{manifestWith("priority: 3 # here", oneCPU), Annotation},
		{edited("Autoscaling: true", "Autoscaling: false # here"), "set it to true"},
		{edited("tpu-v5p-slice", "tpu-v9 # here"), "does not know this TPU"},
		{edited("settings: |", "setings: | # here"), "did you mean " + Annotation},
		{edited("{price_per_hour: 12}", "{prise_per_hour: 12} # here"), "did you mean price_per_hour?"},
		{edited("{price_per_hour: 12}", "{group_size: 2} # here"), "numOfHosts"},
		{sample + "---\nkind: RayJob # here", "is ignored"},
	} {
		t.Run(tc.fix, func(t *testing.T) { checkWarned(t, tc.given, tc.fix) })
	}
}

func TestManifestRefusals(t *testing.T) {
	for _, tc := range []struct{ given, cause string }{
		{"kind: ConfigMap # here", "no RayCluster"},
		{"kind: RayJob\nspec: {clusterSelector: {a: b}} # here", "give that RayCluster"},
		{manifestWith("", "{} # here"), "number of CPUs"},
		{manifestWith("", "{limits: {cpu: 1, memory: 2GB}} # here"), "not a Kubernetes quantity"},
		{manifestWith("", "{limits: {cpu: 1e999999999}} # here"), "not a Kubernetes quantity"},
		{manifestWith("", "{limits: {cpu: '-1'}} # here"), "negative"},
		{manifestWith(`rayStartParams: {num-cpus: "0.5"} # here`, oneCPU), "whole number"},
		{manifestWith(`rayStartParams: {resources: '"{a}"'} # here`, oneCPU), "must be JSON"},
		{manifestWith("maxReplicas: -1 # here", oneCPU), "negative"},
		{strings.Replace(fixture(t, "raycluster.yaml"), "hour: 50", "hour: lots # here", 1), "must be a number"},
	} {
		t.Run(tc.cause, func(t *testing.T) { checkRefused(t, tc.given, tc.cause) })
	}
}

func TestLiveClusterKeepsAGroupThatItCannotSize(t *testing.T) {
	file, err := FromRayCluster([]byte(manifestWith("maxReplicas: 3", "{}")))
	if err != nil {
		t.Fatal(err)
	}
	group := file.Config.GetNodeTypes()["g"]
	if group.GetMaxWorkers() != 3 || len(group.GetResources()) > 0 || len(file.Warnings) != 1 {
		t.Errorf("group = %v, warnings = %v", group, file.Warnings)
	}
}

func TestScalingDoesNotChangeAGroupsDigest(t *testing.T) {
	digest := func(group, sizes string) string {
		return mustParse(t, manifestWith(group, sizes)).Config.GetNodeTypes()["g"].GetLaunchDigest()
	}
	plain := digest("", oneCPU)
	if digest("replicas: 4\n    maxReplicas: 9\n    numOfHosts: 1\n    scaleStrategy: {workersToDelete: [a]}", oneCPU) != plain {
		t.Error("scaling changed the digest")
	}
	if digest("", oneCPU+"\n            image: newer") == plain {
		t.Error("a new image left the digest as it was")
	}
}

func TestAMisspeltResourceOfAGroupGetsAWarning(t *testing.T) {
	for group, fix := range map[string]string{
		`rayStartParams: {resources: '"{\"gpu\": 1}"'} # here`: "use num-gpus",
		`rayStartParams: {resources: '"{\"tpu\": 1}"'} # here`: "write TPU",
		`resources: {GPUs: "1"} # here`:                        "write GPU",
	} {
		checkWarned(t, manifestWith(group, "{limits: {cpu: 1}}"), fix)
	}
}

func TestAMisspeltOrMissingKindIsNamed(t *testing.T) {
	checkRefused(t, "kind: ConfigMap\n---\napiVersion: ray.io/v1\nkind: Raycluster # here", "did you mean RayCluster?")
	checkRefused(t, "apiVersion: ray.io/v1 # here\nspec: {}", "kind: is missing")
}
