package raybridge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/rpc/validate"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var jobID = []byte{1}

func job(driverNode string, metadata map[string]string) *ray.JobTableData {
	return &ray.JobTableData{
		JobId: jobID, Config: &ray.JobConfig{Metadata: metadata}, DriverAddress: &ray.Address{NodeId: []byte(driverNode), WorkerId: []byte("driver")},
	}
}

// actor returns a live, detached actor of one CPU.
func actor(id, node, class string) *ray.ActorTableData {
	row := &ray.ActorTableData{
		ActorId: []byte(id), JobId: jobID, ClassName: class, State: ray.ActorTableData_ALIVE, IsDetached: true, MaxRestarts: -1,
		Address: &ray.Address{NodeId: []byte(node), WorkerId: []byte(id)}, RequiredResources: amounts{"CPU": 1},
		StartTime: uint64(time.Now().UnixMilli()),
	}
	if strings.HasPrefix(class, "Serve") || class == "ProxyActor" {
		row.RayNamespace = "serve"
	}
	return row
}

func (w *world) actor(id string) *ray.ActorTableData {
	if i := slices.IndexFunc(w.actors, func(a *ray.ActorTableData) bool { return string(a.GetActorId()) == id }); i >= 0 {
		return w.actors[i]
	}
	return nil
}

// change stores an actor's row, and publishes only its state and address, as Ray does after the first time.
func (w *world) change(row *ray.ActorTableData, state ray.ActorTableData_State) {
	if row.State = state; w.actor(string(row.GetActorId())) == nil {
		w.actors = append(w.actors, row)
	}
	w.changes = append(w.changes, &ray.PubMessage{
		KeyId: row.GetActorId(), ActorMessage: &ray.ActorTableData{State: state, Address: row.GetAddress(), StartTime: row.GetStartTime()},
	})
}

// wantWork checks a node's pieces by their labels. A movable one has a star.
func (w *world) wantWork(node, want string) {
	w.t.Helper()
	var labels []string
	for _, piece := range w.nodes()[idOf(node)].GetWork() {
		labels = append(labels, status.PieceLabel(piece)+map[bool]string{true: "*"}[piece.GetMovable()])
	}
	if got := strings.Join(labels, "; "); got != want {
		w.t.Errorf("%s runs %q, want %q", node, got, want)
	}
}

func taskWorker(id string, cpus float64) *ray.CoreWorkerStats {
	return &ray.CoreWorkerStats{WorkerId: []byte(id), JobId: jobID, UsedResources: map[string]*ray.ResourceAllocations{
		"CPU": {ResourceSlots: []*ray.ResourceSlot{{Allocation: cpus}}},
	}}
}

func taskEvent(name, worker string, state int32) *ray.TaskEvents {
	return &ray.TaskEvents{
		JobId: jobID, TaskInfo: &ray.TaskInfoEntry{Name: name, RequiredResources: amounts{"CPU": 2}},
		StateUpdates: &ray.TaskStateUpdate{WorkerId: []byte(worker), StateTsNs: map[int32]int64{state: 1e18}},
	}
}

func TestWorkIsListedOnceAndThenFollowed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const group = "abcdef0123456789abcdef01234501000000"
		node := raylet("worker", ray.NodeState_RUNNING, amounts{"CPU": 8}, amounts{"CPU": 1})
		node.DynamicLabels = map[string]string{"_PG_" + group: ""}
		w.add(node)
		w.jobRows = []*ray.JobTableData{job("head", map[string]string{"job_submission_id": "nightly", "team": "search", "token": "secret"})}
		inGroup := actor("d", "worker", "Trainer")
		inGroup.PlacementGroupId = mustDecode(group)
		w.actors = []*ray.ActorTableData{actor("a", "worker", "ServeReplica:shop:Model"), actor("b", "worker", "MapWorker(Map)"), inGroup}
		w.groupRow = &ray.PlacementGroupTableData{Name: "trial", CreatorJobId: jobID, Bundles: []*ray.Bundle{
			{NodeId: []byte("worker"), UnitResources: amounts{"CPU": 3}},
		}}
		w.workers = []*ray.CoreWorkerStats{taskWorker("w", 2)}
		w.tasks = []*ray.TaskEvents{taskEvent("crunch", "w", 8), taskEvent("crunch", "", 2)}
		w.wait(5, amounts{"CPU": 2})
		w.start(Options{JobMetadata: []string{"team"}})
		w.after(5*time.Second, func() {
			w.wantWork("head", "driver of job nightly")
			w.wantWork("worker", "replica shop:Model of job nightly*; actor MapWorker(Map) of job nightly*; bundle trial of job nightly; task crunch of job nightly")
			if demand := w.demand(); len(demand) != 1 || demand[0].GetName() != "crunch" || demand[0].GetCount() != 5 || demand[0].GetOwner().GetMetadata()["team"] != "search" {
				t.Errorf("the demand is %v", demand)
			}
			if strings.Contains(fmt.Sprint(w.reports), "secret") {
				t.Error("metadata that was not allowed was reported")
			}
			w.change(w.actor("a"), ray.ActorTableData_DEAD)
			w.change(w.actor("b"), ray.ActorTableData_RESTARTING)
			w.change(actor("c", "worker", "ProxyActor"), ray.ActorTableData_ALIVE)
			node.AvailableResources = amounts{"CPU": 4}
		})
		w.after(time.Minute, func() {
			w.wantWork("worker", "helper Serve proxy of job nightly; bundle trial of job nightly")
			if lists := len(w.calls["GetAllJobInfo"]); lists != 1 {
				t.Errorf("the tables were listed %d times", lists)
			}
			w.actors, w.failing["GcsSubscriberPoll"] = nil, errRefused // a change is lost
		})
		w.after(time.Second, func() { clear(w.failing) })
		w.after(10*time.Second, func() { w.wantWork("worker", "bundle trial of job nightly") })
	})
}

func TestAJobOverridesWhatIsMovable(t *testing.T) {
	for value, want := range map[string]string{
		"True":  "replica shop:Model of job 01*; actor Plain of job 01*",
		"false": "replica shop:Model of job 01; actor Plain of job 01",
		"yes":   "replica shop:Model of job 01; actor Plain of job 01",
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.add(raylet("worker", ray.NodeState_RUNNING, amounts{"CPU": 2}, nil))
			w.jobRows = []*ray.JobTableData{job("head", map[string]string{"tickscale.io/movable": value})}
			w.actors = []*ray.ActorTableData{actor("a", "worker", "ServeReplica:shop:Model"), actor("b", "worker", "Plain")}
			w.start(Options{})
			w.after(5*time.Second, func() {
				w.wantWork("worker", want)
				w.wantWarnings(map[string][]string{"yes": {warnMovable}}[value]...)
			})
		})
	}
}

func TestWhateverRaySaysOfWorkTheReportIsValid(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		junk := "\xff" + strings.Repeat("é", 5000)
		w.add(raylet("worker", ray.NodeState_RUNNING, amounts{"CPU": 8}, nil))
		w.jobRows = []*ray.JobTableData{job("worker", map[string]string{"job_submission_id": junk, "team": junk})}
		w.jobRows[0].StartTime = 1 << 62
		for i := range 5000 {
			row := actor(fmt.Sprint(i), "worker", junk[:600])
			row.RayNamespace, row.RequiredResources = junk[:600], []amounts{{"GPU": 1.5}, {"CPU": -1}, {"": 1}}[i%3]
			row.LabelSelector = []map[string]string{{"zone": "in(a"}, {"zone": "\xff"}}[i%2]
			w.actors = append(w.actors, row)
		}
		w.start(Options{JobMetadata: []string{"team"}})
		w.after(2*time.Second, func() {
			if work := w.nodes()[idOf("worker")].GetWork(); len(work) != 4096 || work[0].GetKind() != apiv1.Work_DRIVER {
				t.Errorf("%d pieces are listed", len(work))
			}
			for _, report := range w.reports {
				for _, node := range report.GetNodes().GetNodes() {
					node.SameWork = false // nodes has filled its work in
				}
				if invalid, refused := (validate.Validator{}).Validate(report), core.CheckReport(report); invalid != nil || refused != nil {
					t.Fatal(invalid, refused)
				}
			}
		})
	})
}

func (w *world) lastAnswer() (answer *apiv1.DrainAnswer) {
	for _, report := range w.reports {
		if answers := report.GetDrainAnswers(); len(answers) > 0 {
			answer = answers[0]
		}
	}
	return answer
}

func TestANodeThatRayCallsIdleIsHeldByWhatWouldBeLost(t *testing.T) {
	for want, c := range map[string]struct{ hold, release func(*world) }{
		"driver of job 01": {
			func(w *world) { w.changes = append(w.changes, &ray.PubMessage{JobMessage: job("worker", nil)}) },
			func(w *world) {
				w.changes = append(w.changes, &ray.PubMessage{JobMessage: &ray.JobTableData{JobId: jobID, IsDead: true}})
			},
		},
		"owner of actor Model of job 01": {
			func(w *world) {
				row := actor("a", "head", "Model")
				row.IsDetached, row.OwnerAddress = false, &ray.Address{NodeId: []byte("worker"), WorkerId: []byte("w")}
				w.change(row, ray.ActorTableData_ALIVE)
			},
			func(w *world) { w.change(w.actor("a"), ray.ActorTableData_DEAD) },
		},
		"owner of objects of job 01": { // which only a second look can find
			func(w *world) {
				w.workers = []*ray.CoreWorkerStats{{WorkerId: []byte("w"), JobId: jobID, NumOwnedObjects: 1}}
			},
			func(w *world) { w.workers = nil },
		},
	} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				node := raylet("worker", ray.NodeState_IDLE, oneCPU, oneCPU)
				node.IdleDurationMs = 1 << 60 // so that it does not seem to have worked between two polls
				w.add(node)
				w.start(Options{})
				w.after(5*time.Second, func() { c.hold(w) })
				w.after(200*time.Millisecond, func() { w.snapshot.Nodes = toDrain("worker", &apiv1.Drain{}) })
				w.after(2*time.Second, func() {
					if answer := w.lastAnswer(); answer.GetReason() != "the node holds "+want || len(w.calls["DrainNode"]) > 0 {
						t.Errorf("the answer is %v, after %d drains", answer, len(w.calls["DrainNode"]))
					}
					w.wantWork("worker", want)
					w.snapshot.Nodes = nil
					c.release(w)
				})
				w.after(3*time.Second, func() { w.wantWork("worker", "") })
			})
		})
	}
}

func TestASilentRayletDelaysAnIdleDrainAndIsNamed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.add(raylet("worker", ray.NodeState_IDLE, oneCPU, oneCPU))
		w.failing["GetNodeStats"], w.snapshot.Nodes = errRefused, toDrain("worker", &apiv1.Drain{})
		w.start(Options{})
		w.after(10*time.Second, func() {
			if len(w.calls["DrainNode"]) > 0 {
				t.Error("the node was drained unseen")
			}
		})
		w.after(10*time.Second, func() {
			if w.wantWarnings(warnRayletSilent); !w.lastAnswer().GetAccepted() {
				t.Errorf("the answer is %v", w.lastAnswer())
			}
		})
	})
}

// drainReplicas has two replicas of one deployment and a Data actor on a node that drains, with no room for them yet.
func (w *world) drainReplicas() *apiv1.Node {
	w.add(raylet("worker", ray.NodeState_DRAINING, amounts{"CPU": 4}, nil), raylet("room", ray.NodeState_RUNNING, amounts{"CPU": 4}, nil))
	node := toDrain("worker", &apiv1.Drain{Force: true, Deadline: timestamppb.New(time.Now().Add(time.Hour))})[0]
	node.State, node.Room = apiv1.Node_STOPPING, &apiv1.Room{Coming: true, Unhoused: []string{"data", "shop:Model"}}
	for _, id := range []string{"r1", "r2"} {
		w.actors = append(w.actors, actor(id, "worker", "ServeReplica:shop:Model"))
		node.Work = append(node.Work, &apiv1.Work{Id: idOf(id), Kind: apiv1.Work_REPLICA, Name: "shop:Model", Pool: "shop:Model", Movable: true, Resources: oneCPU})
	}
	w.actors = append(w.actors, actor("data", "worker", "MapWorker(Map)"), actor("plain", "worker", "Plain"), actor("controller", "head", "ServeController"))
	node.Work = append(node.Work,
		&apiv1.Work{Id: idOf("data"), Kind: apiv1.Work_ACTOR, Name: "data", Movable: true, Resources: oneCPU},
		&apiv1.Work{Id: idOf("plain"), Kind: apiv1.Work_ACTOR, Resources: oneCPU})
	w.snapshot.Nodes = []*apiv1.Node{node}
	w.workers = []*ray.CoreWorkerStats{{ActorId: []byte("r2"), NumExecutedTasks: 100}, {ActorId: []byte("r3"), NumExecutedTasks: 3}}
	return node
}

func (w *world) wantEnded(want string) {
	w.t.Helper()
	var ids []string
	for _, call := range w.calls["KillActorViaGcs"] {
		ids = append(ids, string(call.(*ray.KillActorViaGcsRequest).GetActorId()))
	}
	slices.Sort(ids)
	if got := strings.Join(slices.Compact(ids), " "); got != want {
		w.t.Fatalf("ended %q, want %q", got, want)
	}
}

func TestReplicasMoveOneAtATimeOnceTheyHaveRoom(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		node := w.drainReplicas()
		w.start(Options{})
		w.after(time.Minute, func() {
			w.wantEnded("")
			node.Room, w.snapshot.Paused = &apiv1.Room{}, true
		})
		w.after(time.Minute, func() {
			w.wantEnded("")
			w.snapshot.Paused = false
		})
		w.after(5*time.Second, func() {
			w.wantEnded("data r1")
			w.change(w.actor("r1"), ray.ActorTableData_DEAD)
			node.Work = node.Work[1:]
		})
		w.start(Options{}) // which knows of that move only from the GCS
		w.after(20*time.Second, func() { w.change(actor("r3", "room", "ServeReplica:shop:Model"), ray.ActorTableData_PENDING_CREATION) })
		w.after(2*time.Minute, func() { w.change(w.actor("r3"), ray.ActorTableData_ALIVE) })
		w.after(10*time.Minute, func() {
			w.wantEnded("data r1") // the new replica still loads
			w.workers[1].NumExecutedTasks++
		})
		w.after(2*time.Second, func() { w.wantEnded("data r1 r2") })
	})
}

func TestUnderTheHookReplicasAreEndedOnlyJustBeforeTheDeadline(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.drainReplicas().Room, w.kv[hookKey] = &apiv1.Room{Unhoused: []string{"data"}}, idOf("controller")
		w.start(Options{})
		w.after(59*time.Minute, func() { w.wantEnded("") })
		w.after(45*time.Second, func() { w.wantEnded("data r1 r2") })
	})
}

func TestDriversHearOfEachChangeOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		shape := &apiv1.Request{Resources: amounts{"GPU": 8}, Name: "train", Owner: &apiv1.Owner{Job: "01", JobName: "nightly"}}
		unmet := &apiv1.Unmet{Request: "demand/0", Shape: shape, Cause: apiv1.Unmet_LIMIT, Reason: "max_workers is reached"}
		decision := &apiv1.Decision{Tick: 1, Time: timestamppb.Now(), Plan: &apiv1.Plan{
			Launch: []*apiv1.Launch{{NodeType: "gpu", Count: new(int64(2)), Reason: "for 2 x {8 GPU}"}}, Unmet: []*apiv1.Unmet{unmet},
		}}
		w.snapshot = &apiv1.Snapshot{Time: timestamppb.Now(), Demand: []*apiv1.Request{shape}, LastDecision: decision, RecentDecisions: []*apiv1.Decision{decision}}
		w.start(Options{})
		time.Sleep(10500 * time.Millisecond)
		w.start(Options{})
		w.after(10300*time.Millisecond, func() { unmet.Cause, unmet.Reason = apiv1.Unmet_PRICE_CAP, "the price cap is reached" })
		w.after(10*time.Second, func() {
			var got []string
			for _, call := range w.calls["GcsPublish"] {
				for _, line := range call.(*ray.GcsPublishRequest).GetPubMessages()[0].GetLogBatchMessage().GetLines() {
					var event struct{ Message string }
					if err := json.Unmarshal([]byte(line), &event); err != nil {
						t.Fatal(err)
					}
					got = append(got, event.Message)
				}
			}
			want := []string{
				"Adding 2 node(s) of type gpu: for 2 x {8 GPU}.",
				"train of job nightly waits for {8 GPU}: max_workers is reached.",
				"train of job nightly waits for {8 GPU}: the price cap is reached.",
			}
			if !slices.Equal(got, want) {
				t.Errorf("drivers heard %q", got)
			}
		})
	})
}

func TestAnOnlyReplicaIsOfferedForAMoveOnlyUnderTheHook(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.add(raylet("worker", ray.NodeState_RUNNING, amounts{"CPU": 2}, amounts{"CPU": 1}))
		w.add(raylet("other", ray.NodeState_RUNNING, amounts{"CPU": 2}, amounts{"CPU": 1}))
		w.jobRows = []*ray.JobTableData{job("head", nil)}
		w.actors = []*ray.ActorTableData{actor("a", "worker", "ServeReplica:shop:Model"), actor("controller", "head", "ServeController")}
		wantDisruptive := func(want bool, when string) {
			if piece := w.nodes()[idOf("worker")].GetWork()[0]; !piece.GetMovable() || piece.GetDisruptive() != want {
				t.Errorf("%s, the replica is %v", when, piece)
			}
		}
		w.start(Options{})
		w.after(5*time.Second, func() {
			wantDisruptive(true, "alone")
			w.change(actor("b", "other", "ServeReplica:shop:Model"), ray.ActorTableData_ALIVE)
		})
		w.after(5*time.Second, func() {
			wantDisruptive(false, "beside a second")
			w.change(w.actor("b"), ray.ActorTableData_DEAD)
		})
		w.after(5*time.Second, func() {
			wantDisruptive(true, "alone again")
			w.kv[hookKey] = idOf("controller")
		})
		w.after(10*time.Second, func() {
			wantDisruptive(false, "under the hook")
			w.change(w.actor("controller"), ray.ActorTableData_DEAD)
		})
		w.after(5*time.Second, func() { wantDisruptive(true, "once the hook has gone") })
	})
}
