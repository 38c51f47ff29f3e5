//go:build e2e

package aws

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// askRay runs Ray's own EC2 provider against the same cloud, and decodes the last line that it prints.
func (c *cloud) askRay(t *testing.T, config, action string, answer any) {
	t.Helper()
	env := []string{"AWS_ENDPOINT_URL=" + c.url, "BOTO3_PATH=" + harness.Root(t, ".tools/moto/lib/python3.11/site-packages")}
	output := strings.TrimSpace(harness.Run(t,
		harness.Command(env, harness.Tool(t, "ray", "python"), "testdata/rays_view.py", harness.WriteFile(t, "cluster.yaml", config), action)))
	if err := json.Unmarshal([]byte(output[strings.LastIndex(output, "\n")+1:]), answer); err != nil {
		t.Fatalf("%v in: %s", err, output)
	}
}

func testSwitchAndRollBack(t *testing.T, c *cloud) {
	config := c.config("worker m5.large", "gpu g4dn.12xlarge resources: {CPU: 40, licence: 1}", "neuron inf2.24xlarge")
	var raysResources map[string]map[string]float64
	c.askRay(t, config, "launch", &raysResources)

	ts := c.up(t, config)
	ts.settleAt(t, raytest.Counts{"worker": 1})
	for name, nodeType := range ts.await(t, "the config", raytest.Fresh).GetConfig().GetNodeTypes() {
		if got, want := nodeType.GetResources(), raysResources[name]; len(want) == 0 || !maps.Equal(got, want) {
			t.Errorf("%s has %v, and for Ray %v", name, got, want)
		}
	}
	ts.want(t, demand(wholeNodes(3)))
	ts.settleAt(t, raytest.Counts{"worker": 3})
	if launched := len(c.launches("m5.large", "MaxCount")); launched != 2 {
		t.Errorf("there were %d launches, want Ray's and one of ours", launched)
	}

	ts.Stop()
	var raysWorkers map[string]string
	if c.askRay(t, config, "list", &raysWorkers); !maps.Equal(raysWorkers, c.workers(t)) {
		t.Errorf("Ray finds the workers %v, want %v", raysWorkers, c.workers(t))
	}
}
