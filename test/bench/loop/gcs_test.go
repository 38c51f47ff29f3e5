//go:build e2e

package loop

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	raypb "github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/simulator"
)

// emulatedGCS shows the simulator's world in Ray's protocol, since no machine runs thousands of raylets.
type emulatedGCS struct {
	raypb.UnimplementedAutoscalerStateServiceServer
	raypb.UnimplementedInternalKVGcsServiceServer
	sim     *simulator.Service
	version atomic.Int64
	work    *emulatedWork
}

func (g *emulatedGCS) register(server grpc.ServiceRegistrar) {
	raypb.RegisterAutoscalerStateServiceServer(server, g)
	g.work.register(server)
	raypb.RegisterInternalKVGcsServiceServer(server, g)
}

func (g *emulatedGCS) GetClusterStatus(context.Context, *raypb.GetClusterStatusRequest) (*raypb.GetClusterStatusReply, error) {
	state := &raypb.ClusterResourceState{ClusterResourceStateVersion: g.version.Add(1), ClusterSessionName: "bench"}
	g.sim.Do(func(w *simworld.World, _ time.Time) {
		for _, node := range w.Nodes() {
			shown := rayNode(node)
			g.work.join(shown.GetNodeId())
			state.NodeStates = append(state.NodeStates, shown)
		}
		for _, request := range w.Demand().GetDemand() {
			state.PendingResourceRequests = append(state.PendingResourceRequests, &raypb.ResourceRequestByCount{
				Request: &raypb.ResourceRequest{ResourcesBundle: request.GetResources()}, Count: request.GetCount(),
			})
		}
	})
	return &raypb.GetClusterStatusReply{ClusterResourceState: state}, nil
}

// rayNode adds the resources and labels that Ray gives every node.
func rayNode(node *apiv1.ReportedNode) *raypb.NodeState {
	id := sha256.Sum224([]byte(node.GetId()))
	total := map[string]float64{"object_store_memory": 2e10, fmt.Sprintf("node:192.0.2.%d", id[0]): 1}
	maps.Copy(total, node.GetTotal())
	free := maps.Clone(total)
	for name, used := range node.GetUsed() {
		free[name] -= used
	}
	total["actor"] = actorsOnNode // all in use
	return &raypb.NodeState{
		NodeId: id[:], InstanceId: node.GetMachineId(), RayNodeTypeName: node.GetNodeType(), Status: raypb.NodeState_RUNNING,
		TotalResources: total, AvailableResources: free,
		Labels: map[string]string{"ray.io/node-id": hex.EncodeToString(id[:]), "ray.io/node-group": node.GetNodeType()},
	}
}

func (*emulatedGCS) ReportAutoscalingState(context.Context, *raypb.ReportAutoscalingStateRequest) (*raypb.ReportAutoscalingStateReply, error) {
	return &raypb.ReportAutoscalingStateReply{}, nil
}

// InternalKVGet answers as a head that was started with the v2 flag.
func (*emulatedGCS) InternalKVGet(context.Context, *raypb.InternalKVGetRequest) (*raypb.InternalKVGetReply, error) {
	return &raypb.InternalKVGetReply{Value: []byte("1")}, nil
}

func (*emulatedGCS) InternalKVPut(context.Context, *raypb.InternalKVPutRequest) (*raypb.InternalKVPutReply, error) {
	return &raypb.InternalKVPutReply{}, nil
}
