package cli

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
)

func TestOpenProvider(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	configFor := func(name, section string) string {
		return "--config=" + write(name, "cluster_name: c\nprovider: "+section+
			"\nhead_node_type: head\navailable_node_types: {head: {resources: {CPU: 1}, node_config: {}}}\n")
	}
	const spec = "{headGroupSpec: {template: {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}}}"
	rayCluster := "--config=" + write("raycluster.yaml", "apiVersion: ray.io/v1\nkind: RayCluster\nmetadata: {name: c}\nspec: "+spec)
	rayJob := "--config=" + write("rayjob.yaml", "apiVersion: ray.io/v1\nkind: RayJob\nmetadata: {name: j}\nspec: {rayClusterSpec: "+spec+"}")
	kubeconfig := "--kubeconfig=" + write("kubeconfig", `{apiVersion: v1, kind: Config, current-context: c,
contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]}`)
	t.Setenv("KUBECONFIG", filepath.Join(dir, "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("RAY_HEAD_POD_NAME", "")
	gcp, local := configFor("gcp.yaml", "{type: gcp}"), configFor("process.yaml", "{type: process}")

	for _, tc := range []struct {
		name   string
		args   []string
		dryRun bool
		want   string // the provider's type, or part of the error
	}{
		{"no config", nil, false, "give --config FILE, or --kuberay-cluster NAME"},
		{"the adapter without Ray", []string{gcp, "--ray-python=false"}, false, "needs Ray's own provider, and so Ray, but it is not installed for"},
		{"which a dry run does without", []string{gcp}, true, "<nil>"},
		{"remote", []string{configFor("remote.yaml", `{type: remote, address: "127.0.0.1:1"}`)}, false, "*remote.Provider"},
		{"process", []string{local, "--ray-executable=sh"}, false, "*process.Provider"},
		{"process without Ray", []string{local, "--ray-executable=" + filepath.Join(dir, "ray")}, false, "give --ray-executable"},
		{"a named RayCluster", []string{"--kuberay-cluster=c", kubeconfig}, false, "*kuberay.Provider"},
		{"a name that is none", []string{"--kuberay-cluster=../c", kubeconfig}, false, "cannot be the name"},
		{"a manifest", []string{rayCluster, kubeconfig}, false, "*kuberay.Provider"},
		{"a manifest and no API server", []string{rayCluster}, false, "give --kubeconfig"},
		{"which a dry run does without too", []string{rayCluster}, true, "<nil>"},
		{"a RayJob", []string{rayJob, kubeconfig}, false, "give that name with --kuberay-cluster"},
		{"two configs", []string{local, "--kuberay-cluster=c"}, false, "give one of the two"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			cmd := &cobra.Command{}
			c := app.Cluster{DataDir: dir, Ray: app.RayOptions{Address: "127.0.0.1:1"}, DryRun: tc.dryRun}
			addProviderFlags(cmd, &c.Provider)
			if err := cmd.ParseFlags(tc.args); err != nil {
				t.Fatal(err)
			}
			p, _, err := app.OpenProvider(t.Context(), c, slog.New(slog.DiscardHandler))
			got := fmt.Sprintf("%T", p)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, tc.want) || err != nil && exitStatus(err) != exitBadInput {
				t.Errorf("got %q, want %q and no error but bad input", got, tc.want)
			}
		})
	}
}
