package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
)

func TestEverySetting(t *testing.T) {
	file := mustParse(t, fixture(t, "everything.yaml"))
	checkConfig(t, file.Config, `
		cluster_name: "training" provider: "remote" max_workers: 40 head_node_type: "head" idle_timeout {seconds: 30}
		node_types {key: "head" value {resources {key: "CPU"} min_workers: 0 max_workers: 0}}
		node_types {key: "cpu" value {
			resources {key: "CPU" value: 16} resources {key: "memory" value: 64e9}
			labels {key: "example.com/market" value: "spot"} min_workers: 0 max_workers: 30}}
		node_types {key: "gpu" value {
			resources {key: "CPU" value: 8} resources {key: "GPU" value: 4}
			labels {key: "example.com/market" value: "spot"} min_workers: 2 max_workers: 8 idle_timeout {seconds: 600}
			price_per_hour: 9.5 price_source: "config" priority: -1 group_size: 2}}
		max_price_per_hour: 120 max_busy_draining: 2 replace_drifted: WITHIN_BUDGET
		timeouts {request {seconds: 60} join {seconds: 1200} drain_answer {seconds: 10} drain {seconds: 7200} terminate {seconds: 90}}
		headroom {resources {key: "GPU" value: 0.5} count: 4 selector {key: "example.com/market" value: "!spot"}}
		schedules {name: "office" cron: "0 8 * * mon-fri" time_zone: "Europe/Berlin" duration {seconds: 36000}
			min_workers {key: "gpu" value: 4} max_price_per_hour: 200 headroom {count: 0}}`)
	if len(file.Warnings) > 0 || file.UnschedulableWait != 3*time.Minute || file.Provider.Address != "127.0.0.1:7500" {
		t.Errorf("warnings %v, wait %v, address %q", file.Warnings, file.UnschedulableWait, file.Provider.Address)
	}
	if got := file.Launch["gpu"].NodeConfigJSON; got != `{"size":"large"}` {
		t.Errorf("node_config = %s", got)
	}
}

func TestSettingsMeanTheSameInPlace(t *testing.T) {
	const own, shared = "price_per_hour: 2, priority: 3, group_size: 2", "max_price_per_hour: 9\nreplace_drifted: when_idle\ntimeouts: {join: 1m}"
	inPlace := mustParse(t, clusterWith("process", strings.ReplaceAll(own, ", ", "\n    "), shared))
	below := mustParse(t, clusterWith("process", "", "metadata: {tickscale: {node_types: {worker: {"+own+"}}, "+strings.ReplaceAll(shared, "\n", ", ")+"}}"))
	if !proto.Equal(inPlace.Config, below.Config) || inPlace.Config.GetNodeTypes()["worker"].GetPriority() != 3 {
		t.Errorf("in place: %v\nunder metadata: %v", inPlace.Config, below.Config)
	}
}

func TestDefaults(t *testing.T) {
	const paced = `idle_timeout {seconds: 300} upscaling_speed: 1 cluster_name: "c" `
	for _, tc := range []struct{ name, given, want string }{
		{"a file for planning only",
			`{"max_workers": 7, "head_node_type": "h", "available_node_types": {"h": {"resources": {}}, "w": {"resources": {"CPU": 0.5, "memory": 1e9}}}}`,
			`max_workers: 7 head_node_type: "h" idle_timeout {seconds: 300}
			node_types {key: "h" value {min_workers: 0 max_workers: 0}}
			node_types {key: "w" value {min_workers: 0 max_workers: 7 resources {key: "CPU" value: 0.5} resources {key: "memory" value: 1e9}}}`},
		{"aws", "cluster_name: c\nprovider: {type: aws}", paced + `provider: "aws" max_workers: 2 head_node_type: "ray.head.default"
			node_types {key: "ray.head.default" value {min_workers: 0 max_workers: 0}}
			node_types {key: "ray.worker.default" value {min_workers: 0 max_workers: 2}}`},
		{"gcp with legacy keys", "cluster_name: c\nprovider: {type: gcp, project_id: null}\nmax_workers: 3.0\nhead_node: {}\nworker_nodes: {}",
			paced + `provider: "gcp" max_workers: 3 head_node_type: "ray-legacy-head-node-type"
			node_types {key: "ray-legacy-head-node-type" value {min_workers: 0 max_workers: 0 resources {key: "CPU" value: 2}}}
			node_types {key: "ray-legacy-worker-node-type" value {min_workers: 0 max_workers: 3 resources {key: "CPU" value: 2}}}`},
		{"local hosts cap the limits", "cluster_name: c\nprovider: {type: local, head_ip: h, worker_ips: [a, b]}\nmin_workers: 1\nmax_workers: 9",
			paced + `provider: "local" max_workers: 2 head_node_type: "local.cluster.node"
			node_types {key: "local.cluster.node" value {min_workers: 1 max_workers: 2}}`},
		{"local with a coordinator", "cluster_name: c\nprovider: {type: local, coordinator_address: 'a:1'}\nmax_workers: 9",
			paced + `provider: "local" max_workers: 9 head_node_type: "local.cluster.node"
			node_types {key: "local.cluster.node" value {min_workers: 0 max_workers: 9}}`},
		{"kuberay leaves the types to the live object", "provider: {type: kuberay, namespace: ml}", `provider: "kuberay" idle_timeout {seconds: 300}`},
	} {
		t.Run(tc.name, func(t *testing.T) { checkConfig(t, mustParse(t, tc.given).Config, tc.want) })
	}
}

func TestIdleTimeout(t *testing.T) {
	for written, want := range map[string]time.Duration{
		"0": 0, "0.5": 30 * time.Second, "1_000": 1000 * time.Minute, "1:30": 90 * time.Minute, ".inf": Never, "Infinity": Never, "1.0e+300": Never,
	} {
		if got := mustParse(t, clusterWith("gcp", "", "idle_timeout_minutes: "+written)).Config.GetIdleTimeout().AsDuration(); got != want {
			t.Errorf("%s minutes = %v, want %v", written, got, want)
		}
	}
}

func TestGCPSliceHead(t *testing.T) {
	for nodeConfig, want := range map[string]string{
		"{acceleratorType: v4-16}":                               "TPU-v4-16-head",
		"{acceleratorConfig: {type: V4, topology: 2x2x2}}":       "TPU-v4-16-head",
		"{acceleratorConfig: {type: V5LITE_POD, topology: 4x4}}": "TPU-v5litepod-16-head",
	} {
		got := mustParse(t, clusterWith("gcp", "node_config: "+nodeConfig, "")).Config.GetNodeTypes()["worker"].GetResources()
		if diff := cmp.Diff(map[string]float64{"CPU": 4, want: 1}, got); diff != "" {
			t.Errorf("%s: %s", nodeConfig, diff)
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, tc := range []struct{ given, fix string }{
		{"cluster_name: c # here\nprovider: {type: gcp}", "at most 2 workers"},
		{"provider: {type: gcp} # here\nmax_workers: 1", "called default"},
		{"cluster_name: c\nmax_workers: 1\nprovider:\n  type: gcp\n  cache_stoped_nodes: no # here", "did you mean cache_stopped_nodes?"},
		{"cluster_name: c\nmax_workers: 1\nprovider: # here\n  type: aws", "always terminates"},
		{"provider: {type: remote, address: 'a:1'}\navailable_node_types:\n  w: # here\n    resources: {CPU: 1}", "nothing limits"},
		{strings.Replace(clusterWith("external", "", ""), "\n", " # here\n", 1), "never ended"},
		{clusterWith("gcp", "idle_timeout_s: -1 # here", ""), "write 0"},
		{clusterWith("gcp", "max_workers: 2\n    min_workers: 3 # here", ""), "raise the maximum"},
		{clusterWith("gcp", "resources: {} # here", ""), "no task will ever launch"},
		{clusterWith("gcp", "resources: {gpu: 1} # here", ""), "write GPU"},
		{clusterWith("gcp", "labels: {spot: yes} # here", ""), `write "yes"`},
		{clusterWith("gcp", "labels: {team: a b} # here", ""), "63 letters"},
		{clusterWith("gcp", "labels: {a b/c: d} # here", ""), "label's name"},
		{clusterWith("gcp", "price_per_hour: 1 # here", ""), "move it to metadata.tickscale.node_types.worker.price_per_hour"},
		{clusterWith("aws", "node_config: {Instancetype: m5.large} # here", ""), "did you mean InstanceType?"},
		{clusterWith("aws", "node_config: {price_per_hour: 1} # here", ""), "metadata.tickscale"},
		{clusterWith("process", "group_size: 16 # here", ""), "raise max_workers to 16"},
		{clusterWith("gcp", "", "min_workers: 1 # here"), "move it into a node type"},
		{clusterWith("gcp", "", "head_node: {} # here"), "remove it"},
		{clusterWith("gcp", "", "setup_commands: # here"), "write []"},
		{clusterWith("gcp", "", "max_workers: 5 # here"), "value on line 2 is ignored"},
		{clusterWith("gcp", "", "metadata: {tikscale: {}} # here"), "did you mean tickscale?"},
		{clusterWith("gcp", "", "metadata: {tickscale: {max_price: 1}} # here"), "did you mean max_price_per_hour?"},
		{clusterWith("gcp", "", "metadata: {tickscale: {node_types: {wroker: {}}}} # here"), "did you mean worker?"},
		{clusterWith("gcp", "", "metadata: {tickscale: {node_types: {worker: {pricePerHour: 1}}}} # here"), "did you mean price_per_hour?"},
		{clusterWith("process", "", "max_busy_draining: 1 # here\nmetadata: {tickscale: {max_busy_draining: 2}}"), "overridden"},
		{clusterWith("process", "", "schedules: [{cron: '@daily', duration: 1h}] # here"), "changes nothing"},
	} {
		t.Run(tc.fix, func(t *testing.T) { checkWarned(t, tc.given, tc.fix) })
	}
}

func TestWhatAWarningFallsBackTo(t *testing.T) {
	config := mustParse(t, clusterWith("gcp", "min_workers: 3\n    max_workers: 2\n    idle_timeout_s: -5\n    labels: {spot: yes}", "max_workers: 5")).Config
	worker := config.GetNodeTypes()["worker"]
	if config.GetMaxWorkers() != 5 || worker.GetMinWorkers() != 3 || worker.GetIdleTimeout().AsDuration() != 0 || worker.GetLabels()["spot"] != "yes" {
		t.Errorf("config = %v", config)
	}
}

func TestRefusals(t *testing.T) {
	schedule := func(keys string) string {
		return clusterWith("process", "", "schedules:\n- {cron: '@daily', duration: 1h, "+keys+"} # here")
	}
	for _, tc := range []struct{ given, cause string }{
		{"# here", "empty"},
		{"- a # here", "this is a list"},
		{"a: 1\n---\nb: 2 # here", "second document"},
		{"provider: {type: kubernetes} # here", "use KubeRay"},
		{"provider: {type: prozess} # here", "did you mean process?"},
		{"provider: {region: x} # here", "provider.type: is missing"},
		{"provider: {type: remote} # here", "provider.address: is missing"},
		{"provider: {type: remote, address: 'http://a:1'} # here", "provider.address: must be HOST:PORT"},
		{"provider: {type: remote, address: 'a:1,b'} # here", "provider.address: must be HOST:PORT"},
		{"provider: {type: remote, address: 'a:65536'} # here", "provider.address: must be HOST:PORT"},
		{"provider: {type: remote, address: ''} # here", "provider.address: "},
		{"provider: {type: aws, availability_zone: [a, b]} # here", "one text with commas"},
		{"provider: {type: external} # here", "max_workers: is missing"},
		{"provider: {type: process} # here", "available_node_types: is missing"},
		{"provider: {type: aws} # here\navailable_node_types: {a: {node_config: {}}}", "head_node_type: is missing"},
		{"provider: {type: local, head_ip: h, worker_ips: [a, b]}\nmax_workers: 1 # here", "set min_workers too"},
		{"provider: {type: local, head_ip: h, worker_ips: []}\navailable_node_types: {a: {}} # here", "remove this section"},
		{clusterWith("gcp", "", "max_workers: '3' # here"), "write 3, without quotes"},
		{clusterWith("gcp", "", "max_workers: 2.5 # here"), "whole number"},
		{clusterWith("gcp", "", "max_wrokers: 3 # here"), "did you mean max_workers?"},
		{clusterWith("gcp", "", "head_node_type: haed # here"), "did you mean head?"},
		{clusterWith("gcp", "", "idle_timeout_minutes: # here"), "must be a number, but is empty"},
		{clusterWith("gcp", "", "idle_timeout_minutes: -1 # here"), "must not be negative"},
		{clusterWith("gcp", "", "upscaling_speed: .nan # here"), "NaN"},
		{clusterWith("gcp", "", "initial_workers: 1 # here"), "set min_workers in a node type"},
		{clusterWith("gcp", "", "x-base: &b {} # here"), "can stand under metadata"},
		{clusterWith("gcp", "", "worker_nodes: {a: b} # here"), "node_config"},
		{clusterWith("gcp", "", "auth: {ssh_usr: a} # here"), "did you mean ssh_user?"},
		{clusterWith("gcp", "", "docker: {image: a} # here"), "container_name"},
		{clusterWith("gcp", "", "setup_commands:\n- echo a: b # here"), "whole line in quotes"},
		{clusterWith("gcp", "min_workers: 11 # here", ""), "sum of min_workers"},
		{clusterWith("gcp", "max_workers: -1 # here", ""), "must not be negative"},
		{clusterWith("gcp", "price_per_huor: 1 # here", ""), "did you mean price_per_hour?"},
		{clusterWith("gcp", "resources: # here", ""), "has no value"},
		{clusterWith("gcp", "resources: {CPU: 0.5} # here", ""), "whole number"},
		{clusterWith("gcp", "resources: {memory: 16Gi} # here", ""), "write 17179869184"},
		{clusterWith("gcp", "resources: {memory: 1e9} # here", ""), "write 1000000000"},
		{clusterWith("gcp", "resources: {memory: 1.0e+30} # here", ""), "above the limit"},
		{clusterWith("gcp", "resources: {GPU: 100000000} # here", ""), "GPU"},
		{clusterWith("process", "group_size: 0 # here", ""), "at least 1"},
		{clusterWith("process", "", "timeouts: {join: 600} # here"), "with its unit"},
		{clusterWith("process", "", "timeouts: {drain: 2d} # here"), "for two days, 48h"},
		{clusterWith("process", "", "replace_drifted: when-idle # here"), "did you mean when_idle?"},
		{clusterWith("process", "", "headroom: [{resources: {CPU: 1}, selector: {a: 'in(b'}}] # here"), "in(b"},
		{clusterWith("process", "", "headroom: [{resources: {CPU: 1}, selector: {a: !b }}] # here"), "put it in quotes"},
		{schedule("cron: '0 8 * *'"), "minute, hour"},
		{schedule("cron: '0 0 30 2 *'"), "does not exist"},
		{schedule("time_zone: Mars/Base"), "IANA"},
		{schedule("min_workers: 3"), "must name the node types"},
	} {
		t.Run(tc.cause, func(t *testing.T) { checkRefused(t, tc.given, tc.cause) })
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	text := fixture(t, "everything.yaml")
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
	want := mustParse(t, text).Config
	for name, saved := range map[string]string{
		"byte-order mark": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": string(wide), "markers": "---\n" + text + "---\n",
	} {
		if got := mustParse(t, saved).Config; !proto.Equal(got, want) {
			t.Errorf("%s: config = %v", name, got)
		}
	}
}

func TestCutOffJSONIsAlwaysRefused(t *testing.T) {
	const whole = `{"max_workers": 10, "available_node_types": {"w": {"resources": {"CPU": 4}}}}`
	mustParse(t, whole)
	for end := 1; end < len(whole); end++ {
		if _, err := Parse("c.json", []byte(whole[:end])); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Errorf("%s: error = %v", whole[:end], err)
		}
	}
}

func TestLaunchSettingsAreInherited(t *testing.T) {
	const shared = `
initialization_commands: [init]
setup_commands: [common]
worker_start_ray_commands: [start]
docker: {image: base, container_name: ray, run_options: [-a], worker_run_options: [-b]}
`
	own := "worker_setup_commands: [own]\n    docker: {worker_image: special, worker_run_options: [-c], pull_before_run: no}"
	for _, setup := range []string{"[worker]", "[common, worker]"} { // the second is how the head's copy has it
		file := mustParse(t, clusterWith("aws", own, shared+"worker_setup_commands: "+setup))
		head, worker := file.Launch["head"], file.Launch["worker"]
		got := fmt.Sprint(head.User, head.InitializationCommands, head.SetupCommands, *head.Docker, worker.SetupCommands, worker.StartCommands, *worker.Docker)
		if want := "ubuntu[init] [common worker] {base ray [-a -b] true true true false} [own] [start] {special ray [-a -c] false true true false}"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestLaunchDigest(t *testing.T) {
	digest := func(worker, top string) string {
		return mustParse(t, clusterWith("aws", worker, top)).Config.GetNodeTypes()["worker"].GetLaunchDigest()
	}
	// Were this to change, an upgrade would make every running node drift.
	const plain = "e92de6db3590d8ba5e92551c"
	for _, same := range [][2]string{
		{"", ""}, {"max_workers: 3", ""}, {"price_per_hour: 1", ""}, {"idle_timeout_s: 1", ""}, {"resources: {CPU: 4.0}", ""}, {"labels: {}", ""},
		{"", "head_setup_commands: [a]"}, {"", "timeouts: {join: 1m}"}, {"", "auth: {ssh_private_key: k}"},
	} {
		if got := digest(same[0], same[1]); got != plain {
			t.Errorf("%q changes the digest to %s", same, got)
		}
	}
	seen := []string{plain}
	for _, other := range [][2]string{
		{"node_config: {ImageId: b}", ""}, {"resources: {CPU: 2}", ""}, {"labels: {a: b}", ""}, {"", "setup_commands: [a]"},
		{"", "initialization_commands: [a]"}, {"", "worker_start_ray_commands: [a]"}, {"", "docker: {image: a, container_name: b}"},
	} {
		if got := digest(other[0], other[1]); slices.Contains(seen, got) {
			t.Errorf("%q does not give a digest of its own", other)
		} else {
			seen = append(seen, got)
		}
	}
}

func TestSecretsStayOutOfMessages(t *testing.T) {
	const secret = "hunter2"
	var out bytes.Buffer
	file := mustParse(t, clusterWith("aws, aws_credentials: {key: hunter2}", "node_config: {UserData: hunter2}", "setup_commands: [hunter2]"))
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "launch", file.Launch["worker"], "provider", file.Provider)
	fmt.Fprintf(&out, "%+v %+v", file, file.Summary())
	for _, broken := range []string{"setup_commands: hunter2", "setup_commands: [{hunter2: hunter2}]", "setup_commands: ['hunter2"} {
		_, err := Parse("c.yaml", []byte(clusterWith("aws", "", broken)))
		if err == nil {
			t.Fatalf("%s was accepted", broken)
		}
		out.WriteString(err.Error())
	}
	if strings.Contains(out.String(), secret) {
		t.Errorf("the secret shows in: %s", &out)
	}
}

func TestLoadNamesAMissingFile(t *testing.T) {
	_, err := Load("testdata/none.yaml")
	if _, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "testdata/none.yaml: ") {
		t.Errorf("error = %v", err)
	}
}

func TestRemoteAddressForms(t *testing.T) {
	for _, address := range []string{"a:1", ":7440", "[::1]:7440", "a:1, b:2", "dns:///provider:7440"} {
		file, err := Parse("c.yaml", []byte("provider: {type: remote, address: '"+address+"'}\navailable_node_types: {w: {resources: {CPU: 1}}}"))
		if err != nil {
			t.Errorf("%s: %v", address, err)
		} else if file.Provider.Address != address {
			t.Errorf("the address is %q, want %q", file.Provider.Address, address)
		}
	}
}

func TestOurMaxWorkersIsTheOneThatTypesInherit(t *testing.T) {
	const ours = "metadata: {tickscale: {max_workers: 50}}"
	for _, text := range []string{
		clusterWith("gcp", "min_workers: 20", ours),
		strings.Replace(clusterWith("gcp", "", ours), "max_workers: 10\n", "", 1),
		strings.Replace(clusterWith("process", "", ours), "max_workers: 10\n", "", 1),
	} {
		file := mustParse(t, text)
		if c := file.Config; c.GetMaxWorkers() != 50 || c.GetNodeTypes()["worker"].GetMaxWorkers() != 50 || len(file.Warnings) > 0 {
			t.Errorf("%s\ngives %v, with %v", text, c, file.Warnings)
		}
	}
	checkWarned(t, clusterWith("gcp", "min_workers: 3\n    max_workers: 5", "metadata: {tickscale: {max_workers: 2}} # here"), "minimums, 3, and wins")
}

func TestAGCPSliceCountsItsHosts(t *testing.T) {
	for slice, hosts := range map[string]int64{"v4-8": 0, "v4-64": 8, "v5litepod-4": 0, "v6e-32": 4, "custom": 0} {
		nodeType := mustParse(t, clusterWith("gcp", "node_config: {acceleratorType: "+slice+"}", "")).Config.GetNodeTypes()["worker"]
		if got := nodeType.GetHostsPerNode(); got != hosts {
			t.Errorf("%s has %d hosts, want %d", slice, got, hosts)
		}
	}
}
