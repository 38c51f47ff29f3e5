//go:build e2e

package kuberay_test

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/kuberay"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
	"github.com/tickscale/tickscale/test/internal/harness"
)

// checkManifests has the API server take all of deploy/kubernetes, and the binary each command line in it.
func checkManifests(t *testing.T, n namespace) {
	n.kubectl(t, "apply", "-f", "testdata/raycluster.yaml")
	patches, err := filepath.Glob(deployFile(t, "*.yaml"))
	must(t, err)
	var lines [][]string
	for _, patch := range patches {
		n.kubectl(t, "patch", "raycluster", "raycluster", "--type=merge", "--warnings-as-errors", "--patch-file", patch)
		var rc struct {
			Spec struct{ AutoscalerOptions container }
		}
		n.get(t, &rc, "raycluster", "raycluster")
		lines = append(lines, rc.Spec.AutoscalerOptions.Args)
	}
	n.kubectl(t, "delete", "raycluster", "raycluster")

	n.createTokens(t)
	n.kubectl(t, "label", "namespace", n.name, "pod-security.kubernetes.io/warn=restricted")
	n.kubectl(t, "apply", "--warnings-as-errors", "-k", overlay(t, "s/=raycluster/=mine/"))
	if names := n.kubectl(t, "get", "role", "tickscale-instance-manager", "-o=jsonpath={.rules[0].resourceNames}"); names != `["mine"]` {
		t.Errorf("the Role is for the RayClusters %s, want the overlay's", names)
	}
	var deployments struct {
		Items []struct{ Spec struct{ Template pod } }
	}
	n.get(t, &deployments, "deployments,statefulsets")
	for _, d := range deployments.Items {
		if c := d.Spec.Template.Spec.Containers[0]; c.Name == "tickscale" {
			lines = append(lines, c.Args)
		}
	}
	if len(lines) != 2+5 {
		t.Errorf("found the command lines %q, want those of two patches and five services", lines)
	}
	for _, line := range lines {
		harness.Run(t, harness.Tickscale(t, append(slices.Clone(line), "--help")...)) // an unknown flag fails
	}
}

// checkConformance has only the rights of the base's instance-manager. Its Pods never start.
func checkConformance(t *testing.T, plane *controlPlane) {
	for _, tc := range []struct {
		name, group string
		inTree      bool
	}{{"single-host", "slow", true}, {"multi-host", "slice", true}, {"in-tree-off", "slow", false}} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			n := plane.namespace(t, tc.name)
			n.kubectl(t, "apply", "-k", deployFile(t, "base"))
			patch := fmt.Sprintf(`[{"op": "remove", "path": "/spec/workerGroupSpecs/0"}, {"op": "add", "path": "/spec/enableInTreeAutoscaling", "value": %v}]`, tc.inTree)
			cluster := n.kubectl(t, "patch", "--local", "-o=yaml", "--type=json", "-f", "testdata/raycluster.yaml", "-p", patch)
			n.kubectl(t, "create", "-f", harness.WriteFile(t, "raycluster.yaml", cluster))

			opts := kuberay.Options{
				REST: n.restFor(n.token(t, "tickscale-instance-manager")), Namespace: n.name, Name: "raycluster", Log: slog.New(slog.DiscardHandler),
			}
			source, err := kuberay.New(opts)
			must(t, err)
			data, err := source.Read(t.Context())
			must(t, err)
			file, err := source.Parse(data)
			must(t, err)
			providertest.Test(t, providertest.Subject{
				Open: func() (provider.Provider, error) { return kuberay.New(opts) }, File: file, NodeType: tc.group,
			})
		})
	}
}
