//go:build e2e

package kuberay_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// smallCluster writes a RayCluster with more keys in its spec, its head's container, its group and that group's Pod.
func smallCluster(t *testing.T, spec, head, group, pod string) string {
	const container = `name: ray, image: ray, resources: {limits: {cpu: "1", memory: 1Gi}}`
	return harness.WriteFile(t, "raycluster.yaml", fmt.Sprintf(`apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: raycluster}
spec: {
  headGroupSpec: {template: {spec: {containers: [{%s, %s}]}}},
  workerGroupSpecs: [{groupName: cpu, replicas: 1, maxReplicas: 1, template: {spec: {containers: [{%[1]s}], %[3]s}}, %[4]s}],
  enableInTreeAutoscaling: true, %[5]s}
`, container, head, pod, group, spec))
}

func wantRefused(t *testing.T, manifest string, warnings ...string) {
	t.Helper()
	result := harness.Try(t, harness.Tickscale(t, "check", "--strict", manifest))
	if result.Status != 2 || slices.ContainsFunc(warnings, func(text string) bool { return !strings.Contains(result.Stderr, text) }) {
		t.Errorf("check --strict ended with status %d, want 2 and %q:\n%s", result.Status, warnings, result.Stderr)
	}
}

func (n namespace) podIDs(t *testing.T) []string {
	return strings.Fields(n.kubectl(t, "get", "pods", "-o=jsonpath={.items[*].metadata.uid}"))
}

// awaitPods waits for a head and a worker that are not among the old ones.
func (n namespace) awaitPods(t *testing.T, old ...string) (ids []string) {
	t.Helper()
	eventually(t, "two new Pods", func() error {
		if ids = n.podIDs(t); len(ids) != 2 || slices.Contains(old, ids[0]) || slices.Contains(old, ids[1]) {
			return fmt.Errorf("there are %v", ids)
		}
		return nil
	})
	return ids
}

// checkWarningsAreTrue holds what `check` says of the switch against what the operator does. No Pod is started.
func checkWarningsAreTrue(t *testing.T, plane *controlPlane) {
	patch := []string{"patch", "raycluster", "raycluster", "--type=merge", "--patch-file", deployFile(t, "sidecar-patch.yaml")}
	for name, tc := range map[string]struct {
		manifest, cause string
		afterPatch      bool
	}{
		"variable": {smallCluster(t, "", `env: [{name: RAY_enable_autoscaler_v2, value: "1"}]`, "", ""), "RAY_enable_autoscaler_v2", true},
		"restart":  {smallCluster(t, "", "", "", "restartPolicy: Always"), "restartPolicy", true},
		"idle":     {smallCluster(t, "", "", "idleTimeoutSeconds: 5", ""), "idleTimeoutSeconds", false},
		"auth":     {smallCluster(t, "rayVersion: 2.54.0, authOptions: {mode: token, enableK8sTokenAuth: true}", "", "", ""), "2.55.0", false},
	} {
		t.Run(name, func(t *testing.T) {
			n := plane.namespace(t, "warn-"+name)
			wantRefused(t, tc.manifest, tc.cause, "the operator rejects")
			if n.kubectl(t, "apply", "-f", tc.manifest); tc.afterPatch {
				n.awaitPods(t)
				n.kubectl(t, patch...)
			}
			eventually(t, "the operator to reject it", func() error {
				// The docs give this command.
				if events := n.kubectl(t, "get", "events", "--field-selector", "reason=InvalidRayClusterSpec"); !strings.Contains(events, tc.cause) {
					return errors.New(events)
				}
				return nil
			})
		})
	}
	t.Run("recreate", func(t *testing.T) {
		n, manifest := plane.namespace(t, "warn-recreate"), smallCluster(t, "upgradeStrategy: {type: Recreate}", "", "", "")
		wantRefused(t, manifest, "deletes every Pod")
		n.kubectl(t, "apply", "-f", manifest)
		old := n.awaitPods(t)
		n.kubectl(t, patch...)
		n.awaitPods(t, old...)
	})
}

// checkKubernetesToken runs the sidecar as the operator sets it up for enableK8sTokenAuth, and with all that it can do
// without going wrong. That mode needs a later Ray than the tests have, so a stub stands in for the GCS.
func checkKubernetesToken(t *testing.T, n namespace) {
	var seen atomic.Value
	gcs := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		seen.Store(strings.Join(metadata.ValueFromIncomingContext(stream.Context(), "authorization"), ","))
		return status.Error(codes.Unavailable, "a stub")
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = gcs.Serve(listener) }() // ends with Stop
	t.Cleanup(gcs.Stop)

	c := newCluster(t, n, "ray")
	c.kubelet.full.Store(true)
	n.kubectl(t, "apply", "-f", smallCluster(t, `rayVersion: 2.55.0, authOptions: {mode: token, enableK8sTokenAuth: true},
  autoscalerOptions: {version: v2, command: [tickscale], args: [up], env: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "no url"}]}`, "", "", ""))
	c.head = c.kubelet.pod(c.kubelet.await(t, "headgroup", 1)[0])
	must(t, os.WriteFile(filepath.Join(c.temp, "ray"), nil, 0o600)) // where its folder should be
	c.sidecar = harness.Start(t, "the sidecar", c.sidecarCommand(t, "--ray", listener.Addr().String()))
	c.awaitWarning(t, "ray_unreachable", "none was found")

	// Its /var/run is a file system of its own.
	for _, mount := range c.head.Spec.Containers[1].VolumeMounts {
		if mount.Name == "ray-token" {
			harness.Run(t, harness.Command(nil, "nsenter", "--mount", "--target", fmt.Sprint(c.sidecar.PID()),
				"install", "-D", harness.WriteFile(t, "token", "projected"), mount.MountPath+"/token"))
		}
	}
	c.sidecar.Await("a call with the token", func() error {
		if got := seen.Load(); got != "Bearer projected" {
			return fmt.Errorf("the last had %q", got)
		}
		return nil
	})
}
