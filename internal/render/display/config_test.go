package display

import (
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/tickscale/tickscale/internal/config"
)

const cloudConfig = `
cluster_name: research
max_workers: 8
provider: {type: aws}
head_node_type: head
available_node_types:
  head: {node_config: {}}
  gpu: {resources: {GPU: 2}, node_config: {}, price_per_hour: 1.5}
`

func TestConfig(t *testing.T) {
	const want = `Cluster          research
Provider         aws
Max workers      8
Idle time-out    5m
Upscaling speed  1

NODE TYPE    MIN  MAX  IDLE  PRICE/H       RESOURCES
gpu          0    8    5m    1.5 (config)  2 GPU, the rest from EC2
head (head)  0    0    5m    from EC2      from EC2

A note.
`
	file, err := config.Parse("c.yaml", []byte(cloudConfig))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, Config(file, "A note.")); diff != "" {
		t.Error(diff)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(cloudConfig)
	f.Add(`{provider: {type: kuberay}, cluster_name: "a\e[2J"}`)
	f.Fuzz(func(t *testing.T, yaml string) {
		file, err := config.Parse("c.yaml", []byte(yaml))
		if err != nil {
			return
		}
		text := Config(file, "")
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("a control character in %q", text)
		}
	})
}
