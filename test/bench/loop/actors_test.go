//go:build e2e

package loop

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	raypb "github.com/tickscale/tickscale/internal/api/ray"
)

const actorsOnNode, actorsReplacedEachSecond, jobs, tasksOnNode = 10, 100, 50, 8

// emulatedWork is the rest of Ray: actors on every node that keep being replaced, their jobs, task events, and one
// raylet that answers for all. Actors and tasks have runtime environments of a kilobyte.
type emulatedWork struct {
	raypb.UnimplementedNodeInfoGcsServiceServer
	raypb.UnimplementedActorInfoGcsServiceServer
	raypb.UnimplementedJobInfoGcsServiceServer
	raypb.UnimplementedTaskInfoGcsServiceServer
	raypb.UnimplementedInternalPubSubGcsServiceServer
	raypb.UnimplementedNodeManagerServiceServer
	address string

	mu         sync.Mutex
	nodes      map[string]bool
	actors     []*raypb.ActorTableData
	changes    []*raypb.PubMessage
	serial     uint64
	replaced   int
	replacedAt time.Time
}

func (w *emulatedWork) register(server grpc.ServiceRegistrar) {
	raypb.RegisterNodeInfoGcsServiceServer(server, w)
	raypb.RegisterActorInfoGcsServiceServer(server, w)
	raypb.RegisterJobInfoGcsServiceServer(server, w)
	raypb.RegisterTaskInfoGcsServiceServer(server, w)
	raypb.RegisterInternalPubSubGcsServiceServer(server, w)
	raypb.RegisterNodeManagerServiceServer(server, w)
}

func id(size int, number uint64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, size+8)[:size], number)[8:]
}

func withRuntimeEnv[M proto.Message](message M, field protowire.Number) M {
	message.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, field, protowire.BytesType), strings.Repeat("x", 1024)))
	return message
}

// join starts the actors of a node that is new.
func (w *emulatedWork) join(node []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.nodes[string(node)] {
		w.nodes[string(node)] = true
		for range actorsOnNode {
			w.actors = append(w.actors, w.startActor(node))
		}
	}
}

func (w *emulatedWork) startActor(node []byte) *raypb.ActorTableData {
	w.serial++
	row := withRuntimeEnv(&raypb.ActorTableData{
		ActorId: id(16, w.serial), JobId: id(4, w.serial%jobs), State: raypb.ActorTableData_ALIVE, ClassName: fmt.Sprint("Worker", w.serial%200),
		Address: &raypb.Address{NodeId: node, WorkerId: id(28, w.serial)}, OwnerAddress: &raypb.Address{NodeId: id(28, 1), WorkerId: id(28, 0)},
		RequiredResources: map[string]float64{"actor": 1}, StartTime: uint64(time.Now().UnixMilli()),
	}, 22)
	w.changes = append(w.changes, &raypb.PubMessage{KeyId: row.GetActorId(), ActorMessage: row})
	return row
}

func (w *emulatedWork) GcsSubscriberPoll(context.Context, *raypb.GcsSubscriberPollRequest) (*raypb.GcsSubscriberPollReply, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for ; len(w.actors) > 0 && time.Since(w.replacedAt) > 0; w.replacedAt = w.replacedAt.Add(time.Second / actorsReplacedEachSecond) {
		w.replaced = (w.replaced + 7919) % len(w.actors)
		old := w.actors[w.replaced]
		w.changes = append(w.changes, &raypb.PubMessage{KeyId: old.GetActorId(), ActorMessage: &raypb.ActorTableData{State: raypb.ActorTableData_DEAD}})
		w.actors[w.replaced] = w.startActor(old.GetAddress().GetNodeId())
	}
	reply := &raypb.GcsSubscriberPollReply{PubMessages: w.changes}
	w.changes = nil
	return reply, nil
}

func (*emulatedWork) GcsSubscriberCommandBatch(context.Context, *raypb.GcsSubscriberCommandBatchRequest) (*raypb.GcsSubscriberCommandBatchReply, error) {
	return &raypb.GcsSubscriberCommandBatchReply{}, nil
}

func (*emulatedWork) GcsPublish(context.Context, *raypb.GcsPublishRequest) (*raypb.GcsPublishReply, error) {
	return &raypb.GcsPublishReply{}, nil
}

func (w *emulatedWork) GetAllActorInfo(_ context.Context, request *raypb.GetAllActorInfoRequest) (*raypb.GetAllActorInfoReply, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	reply := &raypb.GetAllActorInfoReply{}
	if request.GetFilters().GetState() == raypb.ActorTableData_ALIVE {
		reply.ActorTableData = append(reply.ActorTableData, w.actors...)
	}
	return reply, nil
}

func (*emulatedWork) GetAllJobInfo(context.Context, *raypb.GetAllJobInfoRequest) (*raypb.GetAllJobInfoReply, error) {
	reply := &raypb.GetAllJobInfoReply{}
	for i := range uint64(jobs) {
		reply.JobInfoList = append(reply.JobInfoList, &raypb.JobTableData{JobId: id(4, i), Config: &raypb.JobConfig{
			RayNamespace: fmt.Sprintf("%036d", i), Metadata: map[string]string{"job_submission_id": fmt.Sprintf("raysubmit_%016d", i), "team": "search"},
		}})
	}
	return reply, nil
}

func (*emulatedWork) GetTaskEvents(_ context.Context, request *raypb.GetTaskEventsRequest) (*raypb.GetTaskEventsReply, error) {
	reply, state := &raypb.GetTaskEventsReply{}, int32(2)
	if request.GetFilters().GetStateFilters()[0].GetState() == "RUNNING" {
		state = 8
	}
	for i := range uint64(request.GetLimit()) {
		cpus := float64(1 + i%8)
		reply.EventsByTask = append(reply.EventsByTask, &raypb.TaskEvents{
			JobId:        id(4, i%jobs),
			TaskInfo:     withRuntimeEnv(&raypb.TaskInfoEntry{Name: "crunch", RequiredResources: map[string]float64{"CPU": cpus, "memory": cpus * gib}}, 23),
			StateUpdates: &raypb.TaskStateUpdate{WorkerId: id(28, i), StateTsNs: map[int32]int64{state: 1e18}},
		})
	}
	return reply, nil
}

func (*emulatedWork) GetNodeStats(context.Context, *raypb.GetNodeStatsRequest) (*raypb.GetNodeStatsReply, error) {
	reply := &raypb.GetNodeStatsReply{}
	for i := range uint64(tasksOnNode) {
		reply.CoreWorkersStats = append(reply.CoreWorkersStats, &raypb.CoreWorkerStats{
			WorkerId: id(28, i), JobId: id(4, i),
			UsedResources: map[string]*raypb.ResourceAllocations{"CPU": {ResourceSlots: []*raypb.ResourceSlot{{Allocation: 2}}}},
		})
	}
	return reply, nil
}

func (w *emulatedWork) GetAllNodeInfo(context.Context, *raypb.GetAllNodeInfoRequest) (*raypb.GetAllNodeInfoReply, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	host, port, _ := net.SplitHostPort(w.address)
	reply := &raypb.GetAllNodeInfoReply{}
	for node := range w.nodes {
		reply.NodeInfoList = append(reply.NodeInfoList, &raypb.GcsNodeInfo{
			NodeId: []byte(node), NodeManagerAddress: host, NodeManagerPort: int32(check(strconv.Atoi(port))),
		})
	}
	return reply, nil
}

func (*emulatedWork) GetClusterId(context.Context, *raypb.GetClusterIdRequest) (*raypb.GetClusterIdReply, error) { //nolint:staticcheck // Ray's name
	return &raypb.GetClusterIdReply{ClusterId: make([]byte, 28)}, nil
}
