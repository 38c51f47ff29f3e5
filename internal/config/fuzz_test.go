package config

import (
	"encoding/json"
	"errors"
	"testing"

	"buf.build/go/protovalidate"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		fixture(f, "everything.yaml"), fixture(f, "raycluster.yaml"), clusterWith("aws", "", "docker: {image: a, container_name: b}"),
		manifestWith(`resources: {cpu: 1500m, a: "0.5"}`, oneCPU), "provider: {type: local, head_ip: h, worker_ips: [a]}",
		"provider: {type: gcp}\nhead_node: {}", `{"available_node_types": {"a": {"resources": {"CPU": 1e3}}}}`, "a: &a [*a]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, parse := range []func([]byte) (*File, error){FromRayCluster, func(data []byte) (*File, error) { return Parse("c", data) }} {
			file, err := parse(data)
			if err != nil {
				if _, ok := errors.AsType[*Error](err); !ok {
					t.Fatalf("error of type %T", err)
				}
				continue
			}
			_, jsonErr := json.Marshal(file.Summary())
			if err := errors.Join(protovalidate.Validate(file.Config), jsonErr); err != nil {
				t.Fatal(err)
			}
		}
	})
}
