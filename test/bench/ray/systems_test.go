//go:build e2e

// Package ray_test measures tickscale beside Ray's own autoscaler, each on a real Ray cluster of its own.
package ray_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

type object = map[string]any

// fakeHeadID is the id that Ray's fake provider expects of the head.
var fakeHeadID = strings.Repeat("f", 51) + "00000"

// nodeType has one resource of its own name, and no CPU.
func nodeType(name string, minWorkers int) object {
	return object{
		"resources":   object{"CPU": 0, name: 1, "object_store_memory": 100_000_000},
		"node_config": object{}, "min_workers": minWorkers, "max_workers": max(1, minWorkers),
	}
}

// configOf returns a config that both autoscalers read, but for its provider.
func configOf(b *testing.B, provider, workerTypes object) string {
	types := object{"ray.head.default": object{"resources": object{"CPU": 0}, "node_config": object{}, "max_workers": 0}}
	maps.Copy(types, workerTypes)
	text, err := json.Marshal(object{
		"cluster_name": "bench", "provider": provider, "max_workers": 100, "upscaling_speed": 100, "idle_timeout_minutes": 0.05,
		"head_node_type": "ray.head.default", "available_node_types": types,
		"setup_commands": []string{}, "head_setup_commands": []string{}, "worker_setup_commands": []string{}, "cluster_synced_files": []string{},
	})
	if err != nil {
		b.Fatal(err)
	}
	return string(text)
}

// The providers for Ray's autoscaler: one runs raylets on this host, and the other's machines never boot.
const (
	fakeProvider = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
	heldProvider = "held_provider.HeldProvider"
)

// startRays starts a head with Ray's v2 autoscaler.
func startRays(b *testing.B, provider string, pull time.Duration, workerTypes object) *raytest.Head {
	config := configOf(b, object{
		"type": "external", "module": provider,
		"use_node_id_as_ip": true, "disable_node_updaters": true, "disable_launch_config_check": true,
		"launch_multiple": true, "head_node_id": fakeHeadID,
	}, workerTypes)
	return raytest.StartHead(b, raytest.HeadOptions{
		Address: "127.0.0.1:6379", PullPeriod: pull, Monitor: true,
		Args: []string{"--autoscaling-config=" + harness.WriteFile(b, "cluster.yaml", config)},
		HeadEnv: []string{
			"RAY_FAKE_CLUSTER=1", "RAY_CLOUD_INSTANCE_ID=" + fakeHeadID, "RAY_NODE_TYPE_NAME=ray.head.default",
			"PYTHONPATH=" + harness.Root(b, "test", "bench", "ray"), "TZ=UTC",
		},
	})
}

func startOurs(b *testing.B, pull time.Duration, workerTypes object) (*raytest.Head, *raytest.Tickscale) {
	head := raytest.StartHead(b, raytest.HeadOptions{PullPeriod: pull})
	ts := head.StartTickscale(b, configOf(b, object{"type": "process"}, workerTypes))
	ts.Snapshot(b)
	return head, ts
}
