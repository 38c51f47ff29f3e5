//go:build e2e

package launcher

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/tickscale/tickscale/test/internal/raytest"
)

type object = map[string]any

type gceInstance struct {
	Name              string            `json:"name"`
	MachineType       string            `json:"machineType"`
	Status            string            `json:"status"`
	Labels            map[string]string `json:"labels"`
	LabelFingerprint  string            `json:"labelFingerprint"`
	NetworkInterfaces []object          `json:"networkInterfaces"`
}

// gce is a stub of the part of Compute Engine that Ray's provider calls. The machine type n2-standard-2 is sold out.
type gce struct {
	mu        sync.Mutex
	instances map[string]*gceInstance
	inserts   []string
}

var gceLabel = regexp.MustCompile(`^[a-z0-9_-]{0,63}$`)

func (g *gce) handler(t *testing.T) http.Handler {
	mux := http.NewServeMux()
	handle := func(method, route string, serve func(*http.Request, *gceInstance) any) {
		mux.HandleFunc(method+" /projects/p/zones/z/"+route, func(w http.ResponseWriter, r *http.Request) {
			g.mu.Lock()
			defer g.mu.Unlock()
			instance := g.instances[r.PathValue("instance")]
			if instance == nil && r.PathValue("instance") != "" {
				http.Error(w, `{"error": {"code": 404, "message": "not found"}}`, http.StatusNotFound)
			} else if err := json.NewEncoder(w).Encode(serve(r, instance)); err != nil {
				t.Log(err)
			}
		})
	}
	body := func(r *http.Request) *gceInstance {
		instance := &gceInstance{}
		if err := json.NewDecoder(r.Body).Decode(instance); err != nil {
			t.Error(err)
		}
		for name, value := range instance.Labels {
			if !gceLabel.MatchString(value) {
				t.Errorf("GCP would refuse the label %s=%s", name, value)
			}
		}
		return instance
	}
	succeeds := object{"name": "succeeds", "status": "PENDING"}
	handle("GET", "instances", func(*http.Request, *gceInstance) any {
		return object{"items": append([]*gceInstance{}, slices.Collect(maps.Values(g.instances))...)}
	})
	handle("POST", "instances", func(r *http.Request, _ *gceInstance) any {
		instance := body(r)
		if g.inserts = append(g.inserts, path.Base(instance.MachineType)); path.Base(instance.MachineType) == "n2-standard-2" {
			return object{"name": "sold-out", "status": "PENDING"}
		}
		instance.Status, instance.NetworkInterfaces = "RUNNING", []object{{"networkIP": fmt.Sprint("10.77.1.", len(g.inserts))}}
		g.instances[instance.Name] = instance
		return succeeds
	})
	handle("GET", "instances/{instance}", func(_ *http.Request, instance *gceInstance) any { return instance })
	handle("POST", "instances/{instance}/setLabels", func(r *http.Request, instance *gceInstance) any {
		instance.Labels = body(r).Labels
		return succeeds
	})
	handle("DELETE", "instances/{instance}", func(_ *http.Request, instance *gceInstance) any {
		delete(g.instances, instance.Name)
		return succeeds
	})
	handle("GET", "operations/succeeds", func(*http.Request, *gceInstance) any { return object{"status": "DONE"} })
	handle("GET", "operations/sold-out", func(*http.Request, *gceInstance) any {
		return object{"status": "DONE", "error": object{"errors": []object{
			{"code": "ZONE_RESOURCE_POOL_EXHAUSTED", "message": "The zone does not have enough resources."},
		}}}
	})
	return mux
}

func (g *gce) workerStatuses() (statuses []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, instance := range g.instances {
		if instance.Labels["ray-node-type"] == "worker" && instance.Labels["ray-cluster-name"] == "gcp" {
			statuses = append(statuses, instance.Labels["ray-node-status"])
		}
	}
	return statuses
}

func (c *cluster) testGCP(t *testing.T) {
	g := &gce{instances: map[string]*gceInstance{"ray-gcp-head-1-compute": {
		Name: "ray-gcp-head-1-compute", Status: "RUNNING", Labels: map[string]string{"ray-node-type": "head"},
		NetworkInterfaces: []object{{"networkIP": gateway}},
	}}}
	stub := httptest.NewServer(g.handler(t))
	t.Cleanup(stub.Close)
	ts := startTickscale(t, c.with(append(sdk(t, "google"), "GCP_STUB_URL="+stub.URL+"/")...), c.config(t, "gcp")+`
provider: {type: gcp, project_id: p, region: r, availability_zone: z, gcp_credentials: {type: credentials_token, credentials: made-up}}
available_node_types:
  head: {resources: {}, node_config: {machineType: n2-standard-2}}
  small: {resources: {CPU: 1}, node_config: {machineType: n2-standard-2}}
  large: {resources: {CPU: 2}, node_config: {machineType: n2-standard-4}}
setup_commands: []
`)
	c.driver.Tasks(t, "gcp", 1, oneCPU)
	c.driver.AwaitStarted(t, 1, "gcp")
	snapshot := ts.AwaitWorkers(t, raytest.Counts{"large": 1})
	wantText(t, "the small type's state", fmt.Sprint(snapshot.GetTypeStates()["small"]), "STOCK_OUT", "ZONE_RESOURCE_POOL_EXHAUSTED")
	awaitEqual(t, "the workers' statuses", g.workerStatuses, "up-to-date")
	c.driver.Finish(t, "gcp")
	awaitEqual(t, "the workers' statuses", g.workerStatuses)
	g.mu.Lock()
	defer g.mu.Unlock()
	if want := []string{"n2-standard-2", "n2-standard-4"}; !slices.Equal(g.inserts, want) {
		t.Errorf("the inserts were for %v, want %v", g.inserts, want)
	}
}
