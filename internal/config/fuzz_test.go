package config

import (
	"encoding/json"
	"errors"
	"io"
	"math"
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
			if err := errors.Join(protovalidate.Validate(file.Config), jsonErr, file.Describe(io.Discard)); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzQuantity(f *testing.F) {
	for _, seed := range []string{"500m", "2Gi", "1e9", "1.5", "2GB", "1e999999999", "-3k", ".5Ei", "1E"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := parseQuantity(text); err == nil && (math.IsNaN(n) || math.IsInf(n, 0) || n < 0 && text[0] != '-') {
			t.Fatalf("%q = %v", text, n)
		}
	})
}

func TestQuantity(t *testing.T) {
	for text, want := range map[string]float64{"500m": 0.5, "300m": 0.3, "2G": 2e9, "2Gi": 1 << 31, "1.5Gi": 3 << 29, "1e9": 1e9, "12": 12, "1E": 1e18} {
		if got, err := parseQuantity(text); got != want || err != nil {
			t.Errorf("%s = %v, %v; want %v", text, got, err, want)
		}
	}
}
