//go:build e2e

// Package observe tests what an operator sees and does: metrics in a real Prometheus, the page in
// a real browser, and the commands, all against running services and the simulator.
package observe

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
)

const patience = 2 * time.Minute

const smallCluster = `
cluster_name: research
max_workers: 20
idle_timeout_minutes: 60
metadata: {tickscale: {max_price_per_hour: 100}}
available_node_types:
  cpu: {resources: {CPU: 16}, price_per_hour: 0.5, max_workers: 8}
  gpu-spot: {resources: {CPU: 8, GPU: 2}, price_per_hour: 1, max_workers: 8}
  gpu: {resources: {CPU: 8, GPU: 2}, price_per_hour: 3, max_workers: 8}
`

// soldOut ends with two nodes of type gpu, gpu-spot resting, and one request that nothing can hold.
const soldOut = `
stock: [{at: 0s, node_type: gpu-spot, machines: 0}]
work:
  - {at: 0s, name: train, resources: {GPU: 1}, count: 3}
  - {at: 0s, name: huge, resources: {GPU: 64}}
`

// stack is tickscale and a simulator.
type stack struct {
	t                     *testing.T
	address, http, config string
	credentials           []string
	server                *harness.Process
}

// newStack starts the simulator, and leaves the services to the caller.
func newStack(t *testing.T, config, scenario string, credentials ...string) *stack {
	s := &stack{t: t, address: harness.FreeAddress(t), http: harness.FreeAddress(t), credentials: credentials}
	cloud := harness.FreeAddress(t)
	s.config = harness.WriteFile(t, "cluster.yaml", fmt.Sprintf("%sprovider: {type: remote, address: %q}\n", config, cloud))
	harness.Start(t, "simulator", harness.Tickscale(t, s.command("serve", "simulator", "--listen", cloud, "--http=",
		"--data-dir", t.TempDir(), "--scenario", harness.WriteFile(t, "scenario.yaml", scenario))...)).AwaitPort(cloud)
	return s
}

func (s *stack) up(flags ...string) *stack {
	args := append([]string{"up", "--config", s.config, "--data-dir", s.t.TempDir(), "--listen", s.address, "--http", s.http}, flags...)
	s.server = harness.Start(s.t, "tickscale", harness.Tickscale(s.t, args...))
	s.server.AwaitPort(s.http)
	return s
}

func (s *stack) command(args ...string) []string {
	return append(append(args, "--address", s.address), s.credentials...)
}

func (s *stack) try(args ...string) harness.Result {
	s.t.Helper()
	return harness.Try(s.t, harness.Tickscale(s.t, s.command(args...)...))
}

func (s *stack) run(args ...string) string {
	s.t.Helper()
	return harness.Run(s.t, harness.Tickscale(s.t, s.command(args...)...))
}

// await runs a command until its output has every part, and returns that output.
func (s *stack) await(command string, parts ...string) (output string) {
	s.t.Helper()
	harness.Eventually(s.t, patience, command, func() error {
		result := s.try(strings.Fields(command)...)
		output = result.Stdout
		return containsAll(output+result.Stderr, parts...)
	})
	return output
}

func containsAll(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in:\n%s", part, text)
		}
	}
	return nil
}

func decode[M proto.Message](t *testing.T, document string, message M) M {
	t.Helper()
	if err := protojson.Unmarshal([]byte(document), message); err != nil {
		t.Fatalf("%v in:\n%s", err, document)
	}
	return message
}

func (s *stack) running() (nodes []*apiv1.Node) {
	for _, node := range decode(s.t, s.run("snapshot"), &apiv1.Snapshot{}).GetNodes() {
		if node.GetState() == apiv1.Node_RUNNING {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func get(url string) (code int, body string, err error) {
	response, err := (&http.Client{Timeout: patience}).Get(url)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}
