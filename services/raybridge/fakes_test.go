package raybridge

import (
	"context"
	"encoding/hex"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
)

type amounts = map[string]float64

// world is a GCS, its raylets and a state-manager, on virtual time. Tests change it through do.
type world struct {
	t  *testing.T
	mu sync.Mutex

	clusterID   string
	failing     map[string]error // by method; "" is every method
	latency     time.Duration
	state       *ray.ClusterResourceState
	stored      *ray.AutoscalingState
	kv          map[gcs.Key]string
	actors      []*ray.ActorTableData
	workers     []*ray.CoreWorkerStats
	jobs        map[string]bool
	jobRows     []*ray.JobTableData
	groupRow    *ray.PlacementGroupTableData
	tasks       []*ray.TaskEvents
	changes     []*ray.PubMessage
	groups      map[string]*ray.PlacementGroupSpec
	drainAnswer *ray.DrainNodeReply
	calls       map[string][]proto.Message

	snapshot *apiv1.Snapshot
	reports  []*apiv1.ReportRequest
	log      strings.Builder
}

// inWorld runs a test in a world whose cluster has only a head.
func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &world{
			t: t, clusterID: "first", failing: map[string]error{}, snapshot: &apiv1.Snapshot{}, calls: map[string][]proto.Message{},
			state: &ray.ClusterResourceState{ClusterSessionName: "session_1", NodeStates: []*ray.NodeState{raylet("head", ray.NodeState_RUNNING, nil, nil)}},
			kv:    map[gcs.Key]string{v2FlagKey: "1", metadataKey: `{"ray_version": "2.54.0"}`},
			jobs:  map[string]bool{}, groups: map[string]*ray.PlacementGroupSpec{}, drainAnswer: &ray.DrainNodeReply{IsAccepted: true},
		})
	})
}

func raylet(name string, status ray.NodeState_Status, total, free amounts) *ray.NodeState {
	return &ray.NodeState{NodeId: []byte(name), InstanceId: name, Status: status, TotalResources: total, AvailableResources: free}
}

func idOf(name string) string { return hex.EncodeToString([]byte(name)) }

// start runs a bridge until the test ends.
func (w *world) start(opts Options) {
	opts.State, opts.Address, opts.Log = stateConn{w}, "head:6379", slog.New(slog.NewTextHandler(w, nil))
	opts.Dial = func(string) (Conn, error) { return rayConn{w}, nil }
	bridge, err := New(opts)
	if err != nil {
		w.t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- bridge.Run(w.t.Context()) }()
	w.t.Cleanup(func() {
		if err := <-done; err != nil {
			w.t.Error(err)
		}
	})
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) do(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// after lets time pass, and then looks at the world or changes it.
func (w *world) after(d time.Duration, f func()) {
	time.Sleep(d)
	synctest.Wait()
	w.do(f)
}

func (w *world) add(nodes ...*ray.NodeState) {
	w.state.NodeStates = append(w.state.NodeStates, nodes...)
}

func (w *world) wait(count int64, need amounts) {
	w.state.PendingResourceRequests = []*ray.ResourceRequestByCount{{Count: count, Request: &ray.ResourceRequest{ResourcesBundle: need}}}
}

func (w *world) demand() []*apiv1.Request {
	for _, report := range slices.Backward(w.reports) {
		if report.GetDemand() != nil {
			return report.GetDemand().GetDemand()
		}
	}
	return nil
}

// nodes is what a state-manager would hold after the reports.
func (w *world) nodes() map[string]*apiv1.ReportedNode {
	byID := map[string]*apiv1.ReportedNode{}
	for _, report := range w.reports {
		if section := report.GetNodes(); section != nil && section.BaseVersion == nil {
			clear(byID)
		}
		for _, node := range report.GetNodes().GetNodes() {
			if node.GetSameWork() {
				node.Work = byID[node.GetId()].GetWork()
			}
			byID[node.GetId()] = node
		}
		for _, id := range report.GetNodes().GetRemovedIds() {
			delete(byID, id)
		}
	}
	return byID
}

func (w *world) wantWarnings(want ...string) {
	w.t.Helper()
	var got []string
	for _, warning := range w.reports[len(w.reports)-1].GetWarnings() {
		got = append(got, warning.GetCode())
		if !strings.Contains(w.log.String(), "code="+warning.GetCode()) {
			w.t.Errorf("the log lacks %v", warning)
		}
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the warnings are %v, want %v", w.reports[len(w.reports)-1].GetWarnings(), want)
	}
}

type rayConn struct{ *world }

func (rayConn) Close() error { return nil }

func (rayConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, "Ray has no streams")
}

func (c rayConn) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	var latency time.Duration
	c.do(func() { latency = c.latency })
	if !wait.For(ctx, latency) || ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	method = path.Base(method)
	for _, name := range []string{"", method} {
		if c.failing[name] != nil {
			return c.failing[name]
		}
	}
	headers, _ := metadata.FromOutgoingContext(ctx)
	if id := headers.Get("ray_cluster_id"); len(id) > 0 && id[0] != idOf(c.clusterID) {
		return status.Error(codes.Unauthenticated, "WrongClusterID: another cluster")
	}
	c.calls[method] = append(c.calls[method], request.(proto.Message))
	if answer := c.answer(request); answer != nil {
		proto.Merge(reply.(proto.Message), answer)
	}
	return nil
}

func (c rayConn) answer(request any) proto.Message {
	switch r := request.(type) {
	case *ray.GetClusterIdRequest:
		return &ray.GetClusterIdReply{ClusterId: []byte(c.clusterID)}
	case *ray.GetClusterStatusRequest:
		c.state.ClusterResourceStateVersion++
		return &ray.GetClusterStatusReply{ClusterResourceState: c.state, AutoscalingState: c.stored}
	case *ray.ReportAutoscalingStateRequest:
		if r.GetAutoscalingState().GetAutoscalerStateVersion() >= c.stored.GetAutoscalerStateVersion() {
			c.stored = r.GetAutoscalingState()
		}
	case *ray.DrainNodeRequest:
		return c.drainAnswer
	case *ray.InternalKVGetRequest:
		if value, ok := c.kv[keyOf(r)]; ok {
			return &ray.InternalKVGetReply{Value: []byte(value)}
		}
		return &ray.InternalKVGetReply{Status: &ray.GcsStatus{Code: 17}}
	case *ray.InternalKVPutRequest:
		_, there := c.kv[keyOf(r)]
		if !there || r.GetOverwrite() {
			c.kv[keyOf(r)] = string(r.GetValue())
		}
		return &ray.InternalKVPutReply{Added: !there}
	case *ray.InternalKVDelRequest:
		delete(c.kv, keyOf(r))
	case *ray.GetAllNodeInfoRequest:
		reply := &ray.GetAllNodeInfoReply{}
		for _, node := range c.state.GetNodeStates() {
			reply.NodeInfoList = append(reply.NodeInfoList, &ray.GcsNodeInfo{NodeId: node.GetNodeId(), NodeManagerAddress: node.GetInstanceId()})
		}
		return reply
	case *ray.GetAllActorInfoRequest:
		inState := slices.DeleteFunc(slices.Clone(c.actors), func(a *ray.ActorTableData) bool {
			return a.ActorId != nil && a.GetState() != r.GetFilters().GetState()
		})
		return &ray.GetAllActorInfoReply{ActorTableData: inState}
	case *ray.GetActorInfoRequest:
		return &ray.GetActorInfoReply{ActorTableData: c.actor(string(r.GetActorId()))}
	case *ray.GetAllJobInfoRequest:
		return &ray.GetAllJobInfoReply{JobInfoList: c.jobRows}
	case *ray.GetPlacementGroupRequest:
		return &ray.GetPlacementGroupReply{PlacementGroupTableData: c.groupRow}
	case *ray.GetTaskEventsRequest:
		return &ray.GetTaskEventsReply{EventsByTask: c.tasks}
	case *ray.GcsSubscriberPollRequest:
		for i, change := range c.changes {
			change.SequenceId = int64(i + 1)
		}
		return &ray.GcsSubscriberPollReply{PubMessages: c.changes[r.GetMaxProcessedSequenceId():]}
	case *ray.GetNodeStatsRequest:
		return &ray.GetNodeStatsReply{CoreWorkersStats: c.workers}
	case *ray.GetNextJobIDRequest:
		return &ray.GetNextJobIDReply{JobId: int32(len(c.calls["GetNextJobID"]))}
	case *ray.AddJobRequest:
		c.jobs[string(r.GetData().GetJobId())] = true
	case *ray.CreatePlacementGroupRequest:
		c.createGroup(r.GetPlacementGroupSpec())
	case *ray.RemovePlacementGroupRequest:
		delete(c.groups, hex.EncodeToString(r.GetPlacementGroupId()))
	}
	return nil
}

func (c rayConn) createGroup(group *ray.PlacementGroupSpec) {
	id := hex.EncodeToString(group.GetPlacementGroupId())
	if !c.jobs[string(group.GetCreatorJobId())] {
		c.t.Error("a group of an unknown job would abort the GCS")
	}
	if !strings.Contains(c.kv[fillerKey], id) {
		c.t.Error("a group was created before it was recorded")
	}
	if c.groups[id] = group; len(c.groups) > 1 {
		c.t.Error("one node has two fillers")
	}
}

func keyOf(r interface {
	GetNamespace() []byte
	GetKey() []byte
},
) gcs.Key {
	return gcs.Key{Namespace: string(r.GetNamespace()), Name: string(r.GetKey())}
}

type stateConn struct{ *world }

func (c stateConn) Invoke(_ context.Context, _ string, request, _ any, _ ...grpc.CallOption) error {
	c.do(func() { c.reports = append(c.reports, proto.CloneOf(request.(*apiv1.ReportRequest))) })
	return nil
}

func (c stateConn) NewStream(ctx context.Context, _ *grpc.StreamDesc, _ string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return &watchStream{world: c.world, ctx: ctx}, nil
}

// watchStream sends the world's snapshot twice a second, unless it is nil.
type watchStream struct {
	grpc.ClientStream
	world *world
	ctx   context.Context
}

func (*watchStream) SendMsg(any) error { return nil }
func (*watchStream) CloseSend() error  { return nil }

func (s *watchStream) RecvMsg(message any) error {
	var snapshot *apiv1.Snapshot
	for snapshot == nil {
		if !wait.For(s.ctx, 500*time.Millisecond) {
			return status.FromContextError(s.ctx.Err()).Err()
		}
		s.world.do(func() { snapshot = proto.CloneOf(s.world.snapshot) })
	}
	snapshot.Tick = uint64(time.Now().UnixMilli())
	message.(*apiv1.WatchResponse).Update = &apiv1.WatchResponse_Snapshot{Snapshot: snapshot}
	return nil
}
