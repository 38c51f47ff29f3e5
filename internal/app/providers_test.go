package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/internal/config"
)

func TestFindProvider(t *testing.T) {
	const types = "\ncluster_name: c\nhead_node_type: h\navailable_node_types: {h: {resources: {CPU: 1}, node_config: {}}}"
	for section, want := range map[string][]string{
		"provider: {type: process}":                   {"process"},
		"provider: {type: aws}":                       {"aws"},
		"provider: {type: azure}":                     {"adapter"},
		"provider: {type: aws}\nfile_mounts: {/a: b}": {"adapter"},
		"": {"set provider.type to process, kuberay, remote or one of Ray's", "--dry-run"},
	} {
		file, err := config.Parse("c.yaml", []byte(section+types))
		if err != nil {
			t.Fatal(err)
		}
		factory, err := FindProvider(file)
		got := factory.Name
		if err != nil {
			got = err.Error()
		}
		for _, part := range want {
			if !strings.Contains(got, part) || (err != nil) != (factory.Open == nil) {
				t.Errorf("%q: got %q, want %q", section, got, part)
			}
		}
	}
}

func TestSidecarDefaults(t *testing.T) {
	t.Setenv("RAY_CLUSTER_NAME", "c")
	t.Setenv("RAY_HEAD_POD_NAME", "head")
	for _, tc := range []struct {
		name, config     string
		dataDirChosen    bool
		wantRay, wantDir string
	}{
		{"a sidecar", "", false, "127.0.0.1:6379", filepath.Join(os.TempDir(), "ray", "tickscale-head")},
		{"with --data-dir", "", true, "127.0.0.1:6379", "data"},
		{"with a config file", "c.yaml", false, "", "data"},
	} {
		c := Cluster{Provider: ProviderOptions{Config: tc.config}, DataDir: "data"}
		if c.UseSidecarDefaults(tc.dataDirChosen); c.Ray.Address != tc.wantRay || c.DataDir != tc.wantDir {
			t.Errorf("%s: got %q and %q", tc.name, c.Ray.Address, c.DataDir)
		}
	}
}
