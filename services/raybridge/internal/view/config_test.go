package view

import (
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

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

func TestOfferingsGiveOneShapeAndTheExactMaximum(t *testing.T) {
	type counts = map[string]uint64
	const gib = 1 << 30
	snapshot := &apiv1.Snapshot{Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{
		"none": {OfferingsListed: true},
		"gpu": {MaxWorkers: new(int64(10)), Offerings: map[string]*apiv1.Offering{
			"small":    {Resources: amounts{"CPU": 4, "GPU": 1, "memory": 8 * gib}, PricePerHour: new(1.0)},
			"wide":     {Resources: amounts{"CPU": 64, "GPU": 1, "memory": 16 * gib, "accelerator_type:L4": 1}, PricePerHour: new(2.0)},
			"reserved": {Resources: amounts{"CPU": 32, "GPU": 8, "memory": 8 * gib}, PricePerHour: new(0.0), Market: apiv1.Offering_RESERVED},
		}},
	}}}
	same(t, "the config", ClusterConfig(snapshot, &Reading{}), &ray.ClusterConfig{NodeGroupConfigs: []*ray.NodeGroupConfig{
		{Name: "gpu", MaxCount: 10, Resources: counts{"CPU": 4, "GPU": 1, "memory": 8 * gib}},
		{Name: "gpu-more-CPU", MaxCount: 600, Resources: counts{"CPU": 1}},
		{Name: "gpu-more-GPU", MaxCount: 70, Resources: counts{"GPU": 1}},
		{Name: "gpu-more-memory", MaxCount: 80, Resources: counts{"memory": gib}},
		{Name: "gpu-more-resources", MaxCount: 10, Resources: counts{"accelerator_type:L4": 1}},
	}})
}

func TestOfferingsThatFailAlikeAreOneLine(t *testing.T) {
	failed := &apiv1.TypeState{Failure: &apiv1.Failure{Class: apiv1.Failure_QUOTA}, RestUntil: timestamppb.New(epoch)}
	news, _ := new(Herald).Look(&apiv1.Snapshot{
		Config:     &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"gpu": {Offerings: map[string]*apiv1.Offering{"a": {}, "b": {}}}}},
		TypeStates: map[string]*apiv1.TypeState{"gpu@a": failed, "gpu@b": failed},
	})
	if len(news) != 1 {
		t.Errorf("the news is %v, want one line", news)
	}
}
