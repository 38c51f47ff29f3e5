package view

import (
	"maps"
	"math"
	"slices"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const noLimit = -1

// ClusterConfig returns what the cluster can grow to. Ray Data asks for nodes in these shapes, and Ray Train refuses
// to start if their sum is too little, so nothing that a node has or may have is left out. If a type's size is not
// known, the config is empty, which both take for none.
func ClusterConfig(snapshot *apiv1.Snapshot, r *Reading) *ray.ClusterConfig {
	config, out := snapshot.GetConfig(), &ray.ClusterConfig{}
	// Of what cannot be counted, this group claims no end. It has no CPU, so Ray Data buys no node for it.
	uncounted := &ray.NodeGroupConfig{Name: "tickscale-uncounted", MaxCount: noLimit, Resources: map[string]uint64{}}
	add := func(name string, least, most int64, resources map[string]float64) {
		group := &ray.NodeGroupConfig{Name: name, MinCount: uint32(min(least, math.MaxInt32)), MaxCount: noLimit, Resources: map[string]uint64{}}
		if most <= math.MaxInt32 {
			group.MaxCount = int32(most)
		}
		for resource, amount := range resources {
			if amount != math.Floor(amount) {
				uncounted.Resources[resource] = 1
			}
			if amount >= 1 && !policy.NamesOneNode(resource) {
				group.Resources[resource] = uint64(amount)
			}
		}
		out.NodeGroupConfigs = append(out.NodeGroupConfigs, group)
	}
	for _, name := range slices.Sorted(maps.Keys(config.GetNodeTypes())) {
		spec, state := config.GetNodeTypes()[name], snapshot.GetTypeStates()[name]
		most := min(policy.MaxWorkers(config, name), policy.ClusterMaxWorkers(config))
		if most == 0 {
			continue
		}
		picture := policy.Stated(name, spec).Corrected(state)
		if _, sized := picture.Resources["CPU"]; !sized && state.GetLesson() == nil {
			return &ray.ClusterConfig{}
		}
		if picture.Resources["memory"] == 0 {
			uncounted.Resources["memory"] = 1
		}
		picture, _ = picture.FirstHost(spec)
		add(name, policy.MinWorkers(config, name), most, picture.Resources)
	}
	for _, node := range snapshot.GetNodes() {
		if total := node.GetTotal(); !policy.IsWorker(node) && total["CPU"]+total["GPU"] > 0 {
			add(node.GetId(), 1, 1, total)
		}
	}
	counted := map[string]bool{"CPU": true, "GPU": true}
	for _, group := range out.GetNodeGroupConfigs() {
		for resource := range group.GetResources() {
			counted[resource] = true
		}
	}
	for _, n := range r.Nodes {
		for resource := range n.Reported.GetTotal() {
			if !counted[resource] {
				uncounted.Resources[resource] = 1
			}
		}
	}
	if len(uncounted.GetResources()) > 0 {
		out.NodeGroupConfigs = append(out.NodeGroupConfigs, uncounted)
	}
	return out
}
