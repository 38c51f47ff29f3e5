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
		most, offerings := min(policy.MaxWorkers(config, name), policy.ClusterMaxWorkers(config)), policy.OfferingsOf(config, name)
		if most == 0 || len(offerings) == 0 {
			continue
		}
		sizes, largest := map[policy.Offering]map[string]float64{}, map[string]float64{}
		for _, offering := range offerings {
			size, known := sizeOf(snapshot, offering)
			if !known {
				return &ray.ClusterConfig{}
			}
			if sizes[offering] = size; size["memory"] == 0 {
				uncounted.Resources["memory"] = 1
			}
			for resource, amount := range size {
				largest[resource] = max(largest[resource], amount)
			}
		}
		usual := sizes[usualOffering(config, offerings)]
		add(name, policy.MinWorkers(config, name), most, usual)
		for _, more := range surplusOver(usual, largest, most) {
			add(name+"-more-"+more.name, 0, more.count, more.resources)
		}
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

// sizeOf returns what a new node of an offering has or, in a type with groups, what its first host has.
func sizeOf(snapshot *apiv1.Snapshot, offering policy.Offering) (size map[string]float64, known bool) {
	spec := offering.Spec(snapshot.GetConfig())
	state := offering.Learnt(snapshot.GetConfig(), func(key string) *apiv1.TypeState { return snapshot.GetTypeStates()[key] })
	picture := policy.Stated(offering.Type, spec).Corrected(state)
	_, sized := picture.Resources["CPU"]
	picture, _ = picture.FirstHost(spec)
	return picture.Resources, sized || state.GetLesson() != nil
}
