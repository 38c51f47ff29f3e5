package view

import (
	"testing"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestTheClusterConfigIsCompleteOrEmpty(t *testing.T) {
	type counts = map[string]uint64
	snapshot := &apiv1.Snapshot{
		Config: &apiv1.Config{HeadNodeType: "head", MaxWorkers: new(int64(9)), NodeTypes: map[string]*apiv1.NodeType{
			"head": {}, "gpu": {Resources: amounts{"CPU": 8, "GPU": 1}, MinWorkers: new(int64(1)), MaxWorkers: new(int64(20))},
		}},
		Nodes: []*apiv1.Node{{Id: "h", Head: true, Total: amounts{"CPU": 2, "node:10.0.0.1": 1}}},
	}
	r := Translate(&ray.ClusterResourceState{NodeStates: []*ray.NodeState{
		{NodeId: []byte("h"), Status: ray.NodeState_IDLE, TotalResources: snapshot.GetNodes()[0].GetTotal()},
	}}, epoch, nil)
	same(t, "the config", ClusterConfig(snapshot, r), &ray.ClusterConfig{NodeGroupConfigs: []*ray.NodeGroupConfig{
		{Name: "gpu", MinCount: 1, MaxCount: 9, Resources: counts{"CPU": 8, "GPU": 1}},
		{Name: "h", MinCount: 1, MaxCount: 1, Resources: counts{"CPU": 2}},
		{Name: "tickscale-uncounted", MaxCount: -1, Resources: counts{"memory": 1, "node:10.0.0.1": 1}},
	}})
	snapshot.Config.NodeTypes["unsized"] = &apiv1.NodeType{}
	same(t, "the config with a type of unknown size", ClusterConfig(snapshot, r), &ray.ClusterConfig{})
}
