package config

import (
	"errors"
	"os"
	"strings"
	"testing"

	"buf.build/go/protovalidate"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustParse(t *testing.T, text string) *File {
	t.Helper()
	file, err := Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if err := protovalidate.Validate(file.Config); err != nil {
		t.Fatalf("the API would refuse the config: %v", err)
	}
	return file
}

// checkConfig compares a config, but for its digests, with one in protobuf's text format.
func checkConfig(t *testing.T, got *apiv1.Config, text string) {
	t.Helper()
	want := &apiv1.Config{}
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, protocmp.Transform(), protocmp.IgnoreFields(&apiv1.NodeType{}, "launch_digest")); diff != "" {
		t.Errorf("config (-want +got):\n%s", diff)
	}
}

// markedLine returns the number of the line that ends in "# here".
func markedLine(t *testing.T, text string) int {
	t.Helper()
	before, _, found := strings.Cut(text, "# here")
	if !found {
		t.Fatal("the case marks no line")
	}
	return strings.Count(before, "\n") + 1
}

func checkRefused(t *testing.T, text, cause string) {
	t.Helper()
	_, err := Parse("c.yaml", []byte(text))
	refusal, ok := errors.AsType[*Error](err)
	if !ok || refusal.File != "c.yaml" || refusal.Line != markedLine(t, text) || !strings.Contains(refusal.Message, cause) {
		t.Errorf("error = %v, want %q on line %d", err, cause, markedLine(t, text))
	}
}

// checkWarned wants one warning and no other.
func checkWarned(t *testing.T, text, fix string) *File {
	t.Helper()
	file := mustParse(t, text)
	if w := file.Warnings; len(w) != 1 || w[0].Line != markedLine(t, text) || !strings.Contains(w[0].Message, fix) {
		t.Errorf("warnings = %v, want only %q on line %d", w, fix, markedLine(t, text))
	}
	return file
}

// clusterWith is a valid config with more lines in its worker type, and more at the top level.
func clusterWith(provider, worker, top string) string {
	return `cluster_name: c
max_workers: 10
provider: {type: ` + provider + `, cache_stopped_nodes: false, address: "a:1"}
head_node_type: head
available_node_types:
  head: {resources: {CPU: 0}, node_config: {}}
  worker:
    <<: {resources: {CPU: 4}, node_config: {}}
    ` + worker + "\n" + top + "\n"
}

// manifestWith is a valid RayCluster with more lines in its worker group, and with that group's container resources.
func manifestWith(group, sizes string) string {
	return `kind: RayCluster
metadata: {name: c}
spec:
  enableInTreeAutoscaling: true
  headGroupSpec: {template: {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}}
  workerGroupSpecs:
  - <<:
      groupName: g
      template:
        spec:
          containers:
          - resources: ` + sizes + `
    ` + group + "\n"
}
