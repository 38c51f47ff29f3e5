//go:build e2e

package kuberay_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// startEmbedded makes an object with testdata/embedded.yaml under the key, switched as the docs say, and starts its sidecar.
func startEmbedded(t *testing.T, n namespace, object, key string) (c *cluster, manifest string) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		must(t, err)
		return strings.ReplaceAll("\n"+string(data), "\n", "\n    ")
	}
	plain := harness.WriteFile(t, "object.yaml", "apiVersion: ray.io/v1\n"+object+"\n  "+key+":"+read("testdata/embedded.yaml"))
	patch := "spec:" + strings.Replace(read(deployFile(t, "sidecar-patch.yaml")), "\n    spec:", "\n    "+key+":", 1)
	manifest = harness.WriteFile(t, "switched.yaml", n.kubectl(t, "patch", "--local", "-o=yaml", "--type=merge", "-f", plain, "-p", patch))

	c = newCluster(t, n, "ray-libraries")
	n.kubectl(t, "apply", "-f", manifest)
	c.head = c.kubelet.pod(c.kubelet.await(t, "headgroup", 1)[0])
	c.sidecar = harness.Start(t, "the sidecar", c.sidecarCommand(t))
	// A dashboard is a dozen processes, so this head gets more time than others.
	harness.Eventually(t, 2*raytest.Patience, "the head to start", func() error {
		if !c.kubelet.isUp(c.head.Metadata.Name) {
			return errors.New(c.kubelet.log(c.head.Metadata.Name))
		}
		return nil
	})
	return c, manifest
}

func (n namespace) awaitField(t *testing.T, object, path, want string) {
	t.Helper()
	// The operator gives each call to the dashboard 2 s, so on a busy machine it needs many tries.
	harness.Eventually(t, 3*raytest.Patience, object+" to have "+path+" "+want, func() error {
		if got := n.kubectl(t, "get", object, "-o=jsonpath={"+path+"}"); got != want {
			return errors.New(n.kubectl(t, "get", object, "-o=jsonpath={.status}"))
		}
		return nil
	})
}

// checkRayJob has the operator submit a job whose cheapest group is behind Kueue's gate.
func checkRayJob(t *testing.T, n namespace) {
	c, manifest := startEmbedded(t, n, `kind: RayJob
metadata:
  name: job
  annotations:
    tickscale.io/settings: "node_types: {gated: {price_per_hour: 1}, cpu: {price_per_hour: 2}}"
spec:
  submissionMode: HTTPMode
  entrypoint: python -c "import ray; ray.get(ray.remote(resources=dict(work=1))(lambda:1).remote())"`, "rayClusterSpec")
	harness.Run(t, harness.Tickscale(t, "check", "--strict", manifest))

	c.awaitFailure(t, "gated", apiv1.Failure_QUOTA, "within 10s: Kueue")
	c.awaitField(t, "rayjob/job", ".status.jobStatus", "SUCCEEDED")
	c.settle(t, "cpu", 0)
	c.settle(t, "gated", 0)
	c.wantMade(t, "cpu", 1)
}

// checkRayService serves on a worker that tickscale bought, and then does what `check` warns of.
func checkRayService(t *testing.T, n namespace) {
	const settings = "node_types: {gated: {price_per_hour: 2}, cpu: {price_per_hour: 1}}"
	c, manifest := startEmbedded(t, n, `kind: RayService
metadata:
  name: service
  annotations:
    tickscale.io/settings: "`+settings+`"
spec:
  serveConfigV2: "{proxy_location: HeadOnly, applications: [{name: greeter, import_path: 'greeter:app'}]}"`, "rayClusterConfig")
	wantRefused(t, manifest, "second whole cluster", "does not reach a running one")

	// The condition Ready would also need Kubernetes' controller of endpoints.
	c.awaitField(t, "rayservice/service", ".status.activeServiceStatus.applicationStatuses.greeter.status", "RUNNING")
	c.settle(t, "cpu", 1)
	eventually(t, "an answer", func() error {
		if body, err := harness.Get(http.DefaultClient, "http://127.0.0.1:8000/"); err != nil || body != "hello" {
			return fmt.Errorf("it is %q (%w)", body, err)
		}
		return nil
	})
	if names := c.clusterNames(t); len(names) != 1 {
		t.Errorf("scaling has made the clusters %v", names)
	}

	capped := "tickscale.io/settings={max_price_per_hour: 7, " + settings + "}"
	c.kubectl(t, "annotate", "--overwrite", "rayservice/service", capped)
	c.kubelet.full.Store(true) // this host has no room for a second head
	c.kubectl(t, "patch", "rayservice/service", "--type=merge", "-p", `{"spec": {"rayClusterConfig": {"autoscalerOptions": {"image": "another"}}}}`)
	eventually(t, "a second cluster", func() error {
		if names := c.clusterNames(t); len(names) != 2 {
			return fmt.Errorf("there are %v", names)
		}
		return nil
	})
	// The operator has acted on both edits by now.
	if got := c.kubectl(t, "get", "raycluster", c.clusterName(), "-o=jsonpath={.metadata.annotations}"); strings.Contains(got, "max_price_per_hour") {
		t.Errorf("the edit has reached the running cluster: %s", got)
	}
	c.kubectl(t, "annotate", "--overwrite", "raycluster", c.clusterName(), capped)
	c.await(t, "the cap", func(snap *apiv1.Snapshot) error {
		if snap.GetConfig().GetMaxPricePerHour() != 7 {
			return fmt.Errorf("the warnings are %v", snap.GetWarnings())
		}
		return nil
	})
	c.wantMade(t, "cpu", 1)
	c.kubectl(t, "delete", "rayservice/service", "--wait=false") // or the operator would go on polling it
}

func (n namespace) clusterNames(t *testing.T) []string {
	return strings.Fields(n.kubectl(t, "get", "rayclusters", "-o=name"))
}
