package cli

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/services/simulator"
)

// serveShop starts a simulated cloud that sells what its scenario lists.
func serveShop(t *testing.T, scenario string) (address string) {
	parsed, err := simulator.ParseScenario("scenario", []byte(scenario))
	if err != nil {
		t.Fatal(err)
	}
	cloud, err := simulator.New(simulator.Options{Scenario: parsed})
	if err != nil {
		t.Fatal(err)
	}
	server, err := rpc.NewServer(rpc.ServerOptions{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	cloud.Register(server)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() { <-done })
	return listener.Addr().String()
}

type commandCase struct {
	line   string
	status int
	want   string // in the output or the notes, with single spaces
}

// runInOrder runs command lines in a folder that holds the files.
func runInOrder(t *testing.T, files map[string]string, cases []commandCase) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range cases {
		status, stdout, stderr := commandLine(t, "", c.line)
		if status != c.status || !strings.Contains(strings.Join(strings.Fields(stdout+stderr), " "), c.want) {
			t.Errorf("%s: status %d, want %d and %q in:\n%s%s", c.line, status, c.status, c.want, stdout, stderr)
		}
	}
}

func TestOfferingsAreListedSavedAndUsedOffline(t *testing.T) {
	scenario := `offerings:
- {name: spot-a, instance_type: small, market: spot, zone: a, price_per_hour: 0.6}
- {name: spot-b, instance_type: small, market: spot, zone: b, price_per_hour: 1.2}
- {name: twin, instance_type: twin, resources: {GPU: 2}, price_per_hour: 6}
`
	for i := range 30 {
		scenario += fmt.Sprintf("- {name: x%d, instance_type: x%[1]d, price_per_hour: %d}\n", i, 10+i)
	}
	const simulate = "simulate --config c.yaml --offerings o.json --workload work.csv"
	const types = `
max_workers: 9
available_node_types:
  cpu: {resources: {CPU: 4}}
  gpu: {resources: {CPU: 1, GPU: 1}, offerings: "*"}`
	runInOrder(t, map[string]string{
		"c.yaml":     fmt.Sprintf("provider: {type: remote, address: %q}", serveShop(t, scenario)) + types,
		"bare.yaml":  fmt.Sprintf("provider: {type: remote, address: %q}", serveShop(t, "repeat: 1s")) + types,
		"other.yaml": "max_workers: 1\navailable_node_types: {other: {resources: {CPU: 1}}}",
		"work.csv":   "arrival,duration,gpu,count\n0,53m,1,2\n",
	}, []commandCase{
		{"offerings c.yaml --save o.json", exitDone, "small spot 2 zones 1 CPU, 1 GPU 0.60-1.20 provider twin on-demand 1 CPU, 2 GPU 6.00"},
		{"offerings c.yaml --save o.json", exitDone, "… and 12 dearer rows"},
		{"offerings c.yaml --offerings o.json", exitDone, "cpu: as written SIZE PER HOUR PRICED BY 4 CPU 0.16 size (guessed)"},
		{"offerings c.yaml --all", exitDone, "x29 x29 on-demand"},
		{"offerings c.yaml -o json", exitDone, `"name": "spot-a", "instance_type": "small", "market": "spot", "zone": "a"`},
		{"offerings c.yaml --save c.yaml", exitBadInput, "is not a file of offerings"},
		{"offerings bare.yaml", exitDone, "bare.yaml:5: warning: node type gpu is launched as written"},
		{"check c.yaml --strict", exitDone, "taken as written, since only the provider can list those: run `tickscale offerings c.yaml --save FILE`"},
		{"check c.yaml --strict --offerings o.json", exitDone, "0.60-39.00 (33 offerings)"},
		{"check other.yaml --offerings o.json", exitBadInput, "saved for another config"},
		{"plan --offerings o.json", exitBadInput, "needs --config"},
		{"plan --config c.yaml --offerings o.json --demand GPU=2", exitDone, "1 x gpu@twin: for 1 x {2 GPU} why this offering:"},
		{"plan --config c.yaml --demand CPU=4", exitDone, "1 x cpu (guessed price):"},
		// Each of two nodes boots for 2 minutes, works for 53 and idles for 5: one at 0.60, and one at 1.20.
		{simulate + " --stock gpu@spot-a=1 -o json", exitDone, `"node_types": { "gpu": { "cost": 1.8,`},
		{simulate + " --stock gpu@spot-a=0 --stock gpu@spot-b=0 -o json", exitDone, `"gpu@twin": { "cost": 6,`},
		{simulate + " --stock gpu@spot=0", exitBadInput, `gpu has no offering "spot"`},
	})
}

func TestAGuessThatChoosesBetweenGPUsFailsAStrictCheck(t *testing.T) {
	const config = `cluster_name: c
max_workers: 9
provider: {type: aws, region: us-west-2, cache_stopped_nodes: false}
head_node_type: head
available_node_types:
  head: {node_config: {InstanceType: m5.large}}
  a100: {resources: {CPU: 96, GPU: 8}, node_config: {InstanceType: p4d.24xlarge}}
  l4: {resources: {CPU: 192, GPU: 8}, node_config: {InstanceType: g6.48xlarge}}
`
	const warning = "c.yaml:7: warning: the price of a100, l4 is a guess, and chooses between the GPUs of g6, p4d"
	runInOrder(t, map[string]string{
		"c.yaml":      config,
		"bare.yaml":   regexp.MustCompile(`resources: {.*?}, `).ReplaceAllString(config, ""),
		"no-gpu.yaml": strings.Replace(config, "CPU: 96, GPU: 8", "GPU: 0", 1),
		"priced.yaml": config + "metadata: {tickscale: {node_types: {a100: {price_per_hour: 22}, l4: {price_per_hour: 13}}}}",
	}, []commandCase{
		{"check c.yaml --strict", exitBadInput, warning},
		{"check c.yaml -o json", exitDone, `"price_guessed": true`},
		{"plan --config c.yaml --demand GPU=8", exitDone, warning},
		{"check bare.yaml --strict", exitBadInput, "chooses between the GPUs of g6, p4d, as if all cost the same: write price_per_hour for each type, " +
			"or use the provider's with `tickscale offerings --save`"},
		{"check no-gpu.yaml --strict", exitDone, "a100"},
		{"check priced.yaml --strict", exitDone, "13 (config)"},
	})
}
