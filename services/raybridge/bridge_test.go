package raybridge

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/api/ray"
	"github.com/tickscale/tickscale/internal/core"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var (
	oneCPU     = amounts{"CPU": 1}
	errRefused = status.Error(codes.Unavailable, "connection refused")
)

// shortfallShows replays the reports into a real ledger, and says whether it ever shows work waiting beside a full node.
func (w *world) shortfallShows() bool {
	ledger := core.New(nil, time.Now(), core.Options{NewID: func() string { return "id" }})
	return slices.ContainsFunc(w.reports, func(report *apiv1.ReportRequest) bool {
		for _, in := range []core.Input{core.Report{ReportRequest: report}, core.Tick{}} {
			if _, err := ledger.Step(time.Now(), in); err != nil {
				w.t.Fatal(err)
			}
		}
		snapshot := ledger.Ready().Snapshot
		return len(snapshot.GetDemand()) > 0 && slices.ContainsFunc(snapshot.GetNodes(), func(n *apiv1.Node) bool { return n.GetUsed()["CPU"] == 1 })
	})
}

// Race 1: work that shows as running and as waiting must not look like a need for another node.
func TestSettledUsage(t *testing.T) {
	full := func() *ray.NodeState { return raylet("worker", ray.NodeState_RUNNING, oneCPU, nil) }
	for _, tc := range []struct {
		name   string
		events func(w *world)
		real   bool
	}{
		{"a torn reply", func(w *world) {
			w.after(time.Second, func() { w.wait(1, oneCPU) })
			w.after(5*time.Second, func() { w.add(raylet("worker", ray.NodeState_RUNNING, oneCPU, oneCPU)) })
			w.after(5*time.Second, func() { w.state.NodeStates[1] = full() })
			w.after(time.Second, func() { w.wait(0, oneCPU) })
		}, false},
		{"a backlog of finished tasks", func(w *world) {
			w.do(func() { w.add(full()) })
			w.after(5*time.Second, func() { w.wait(30, oneCPU) })
			w.after(1900*time.Millisecond, func() { w.wait(0, oneCPU) })
		}, false},
		{"work that really waits", func(w *world) {
			w.after(time.Second, func() { w.add(full()); w.wait(30, oneCPU) })
		}, true},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.start(Options{})
			tc.events(w)
			w.after(2500*time.Millisecond, func() {
				if got := w.shortfallShows(); got != tc.real {
					t.Errorf("%s: a shortfall shows: %v, want %v", tc.name, got, tc.real)
				}
			})
		})
	}
}

func TestAQuietClusterCostsHeartbeatsOnly(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.add(raylet("worker", ray.NodeState_RUNNING, oneCPU, nil), raylet("leaving", ray.NodeState_RUNNING, oneCPU, nil))
		w.actors = []*ray.ActorTableData{actor("a", "worker", "Model"), actor("b", "leaving", "Model")}
		w.start(Options{MetricsAddress: "here:7421"})
		var seen int
		w.after(5*time.Second, func() {
			seen = len(w.reports)
			want := &apiv1.Framework{
				Name: "ray", Version: "2.54.0", SessionName: "session_1",
				Placement: apiv1.Framework_GREEDY, ListsAllLabels: true, DetectsSize: true,
			}
			if got := w.reports[seen-1].GetFramework(); !proto.Equal(got, want) || w.kv[metricsKey] != "here:7421" {
				t.Errorf("the framework is %v, and Ray's store %v", got, w.kv)
			}
		})
		for second := range int64(60) {
			w.do(func() {
				w.state.NodeStates[0].Status, w.state.NodeStates[0].IdleDurationMs = ray.NodeState_IDLE, 1000*second
			})
			time.Sleep(time.Second)
		}
		w.do(func() {
			quiet := w.reports[seen:]
			if len(quiet) > 31 || slices.ContainsFunc(quiet[2:], func(r *apiv1.ReportRequest) bool { return len(r.GetNodes().GetNodes()) > 0 }) {
				t.Errorf("%d reports: %v", len(quiet), quiet)
			}
			if len(w.calls["ReportAutoscalingState"]) != 1 || len(w.calls["InternalKVPut"]) != 1 || len(w.calls["GetNodeStats"]) > 3 {
				t.Errorf("Ray got %d reports and %d keys", len(w.calls["ReportAutoscalingState"]), len(w.calls["InternalKVPut"]))
			}
			w.state.NodeStates = w.state.NodeStates[:2]
		})
		w.after(time.Second, func() {
			if nodes := w.nodes(); len(nodes) != 2 || nodes[idOf("leaving")] != nil {
				t.Errorf("the nodes are %v", nodes)
			}
		})
	})
}

func TestPollsAreSpacedByTheirCost(t *testing.T) {
	for latency, want := range map[time.Duration]int{0: 300, 100 * time.Millisecond: 55} {
		inWorld(t, func(t *testing.T, w *world) {
			w.latency = latency
			w.start(Options{})
			w.after(time.Minute-time.Millisecond, func() {
				if got := len(w.calls["GetClusterStatus"]); got != want {
					t.Errorf("%d polls a minute at %v each, want %d", got, latency, want)
				}
			})
		})
	}
}

func hasView(report *apiv1.ReportRequest) bool {
	return report.GetNodes() != nil || report.GetDemand() != nil
}

func TestNoViewIsRepeatedWhileTheGCSIsAway(t *testing.T) {
	for name, fault := range map[string]func(*world){
		"refusing": func(w *world) { w.failing[""] = errRefused },
		"hanging":  func(w *world) { w.latency = time.Hour },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.start(Options{})
				w.after(5*time.Second, func() { fault(w) })
				w.after(11*time.Second, func() { w.reports = nil })
				w.after(time.Minute, func() {
					w.wantWarnings(warnUnreachable)
					if slices.ContainsFunc(w.reports, hasView) {
						t.Error("an old view was repeated")
					}
					w.failing[""], w.latency = nil, 0
				})
				w.after(15*time.Second, func() {
					w.wantWarnings()
					if !hasView(w.reports[len(w.reports)-1]) {
						t.Error("the view has not come back")
					}
				})
			})
		})
	}
}

func TestTheLogFollowsTheCause(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.failing[""] = errRefused
		w.start(Options{})
		w.after(time.Second, func() { w.failing[""] = status.Error(codes.Unauthenticated, "InvalidAuthToken") })
		w.after(time.Minute, func() {
			if log := w.log.String(); strings.Count(log, "nothing listens") != 1 || strings.Count(log, "another token") != 1 {
				t.Errorf("the log is\n%s", log)
			}
		})
	})
}

func TestTheFirstRepliesOfARestartedGCSAreIgnored(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.add(raylet("worker", ray.NodeState_RUNNING, oneCPU, nil))
		w.wait(5, oneCPU)
		w.snapshot.Nodes = []*apiv1.Node{{Id: "pending", State: apiv1.Node_QUEUED}}
		w.start(Options{})
		var truth *ray.ClusterResourceState
		w.after(5*time.Second, func() {
			truth, w.stored, w.reports = w.state, nil, nil
			w.state = &ray.ClusterResourceState{NodeStates: []*ray.NodeState{raylet("worker", ray.NodeState_RUNNING, oneCPU, oneCPU)}}
		})
		w.after(1500*time.Millisecond, func() { w.state = truth })
		w.after(10*time.Second, func() {
			for _, report := range w.reports {
				if report.GetDemand() != nil && len(report.GetDemand().GetDemand()) == 0 || len(report.GetNodes().GetNodes()) > 0 {
					t.Errorf("reported %v", report)
				}
			}
			if len(w.demand()) != 1 || len(w.stored.GetPendingInstanceRequests()) != 1 {
				t.Errorf("the demand is %v, and the stored report %v", w.demand(), w.stored)
			}
		})
	})
}

func TestAReplacedHeadIsFollowed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.start(Options{MetricsAddress: "here:7421"})
		w.after(5*time.Second, func() {
			w.clusterID = "second"
			w.state = &ray.ClusterResourceState{ClusterSessionName: "session_2", NodeStates: []*ray.NodeState{raylet("new", ray.NodeState_IDLE, nil, nil)}}
			delete(w.kv, metricsKey)
		})
		w.after(5*time.Second, func() {
			w.wantWarnings()
			session := w.reports[len(w.reports)-1].GetFramework().GetSessionName()
			if nodes := w.nodes(); len(nodes) != 1 || nodes[idOf("new")] == nil || session != "session_2" || w.kv[metricsKey] == "" {
				t.Errorf("the nodes are %v in %s, and Ray's store %v", nodes, session, w.kv)
			}
		})
	})
}

func TestAWronglyStartedHead(t *testing.T) {
	v2 := func(w *world) {
		w.stored = &ray.AutoscalingState{AutoscalerStateVersion: 36, LastSeenClusterResourceStateVersion: w.state.GetClusterResourceStateVersion() + 1}
	}
	v1 := func(w *world) { w.kv[v1StatusKey] = time.Now().String() }
	for _, tc := range []struct {
		name         string
		once, always func(*world)
		want         []string
	}{
		{"the flag is off", func(w *world) { w.kv[v2FlagKey] = "0" }, nil, []string{warnV2Off}},
		{"Ray's v2 autoscaler runs", nil, v2, []string{warnOtherAutoscaler}},
		{"Ray's v1 autoscaler runs", nil, v1, []string{warnOtherAutoscaler}},
		{"they ran before tickscale did", func(w *world) { v1(w); v2(w) }, nil, nil},
		{"a dry run stands beside one", func(w *world) { w.snapshot.DryRun = true }, v2, nil},
		{"a request is bad", func(w *world) { w.wait(1, amounts{"GPU": 1.5}) }, nil, []string{warnSetAside}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				if tc.once != nil {
					tc.once(w)
				}
				w.start(Options{})
				for range 4 {
					if time.Sleep(5 * time.Second); tc.always != nil {
						w.do(func() { tc.always(w) })
					}
				}
				w.after(time.Second, func() { w.wantWarnings(tc.want...); w.kv[v2FlagKey] = "1"; w.wait(0, nil) })
				w.after(time.Minute, func() { w.wantWarnings() })
			})
		})
	}
}

func TestTwoCopiesAgreeAndLeaveTheVersionAlone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.stored = &ray.AutoscalingState{AutoscalerStateVersion: 36}
		w.snapshot.Nodes = []*apiv1.Node{{Id: "pending", State: apiv1.Node_QUEUED}}
		w.start(Options{})
		w.start(Options{})
		w.after(time.Minute, func() {
			w.wantWarnings()
			if writes := len(w.calls["ReportAutoscalingState"]); writes > 2 || w.stored.GetAutoscalerStateVersion() != 36 || len(w.stored.GetPendingInstanceRequests()) != 1 {
				t.Errorf("after %d writes Ray holds %v", writes, w.stored)
			}
		})
	})
}

func toDrain(name string, drain *apiv1.Drain) []*apiv1.Node {
	drain.Id, drain.Reason = "drain-1", "a test"
	return []*apiv1.Node{{Id: "instance", State: apiv1.Node_STOP_REQUESTED, FrameworkId: idOf(name), Instance: &apiv1.Instance{Source: Source, Drain: drain}}}
}

func TestDrains(t *testing.T) {
	deadline := time.UnixMilli(1_800_000_000_000)
	asked := func(reason ray.DrainNodeRequest_Reason, deadline int64) []proto.Message {
		return []proto.Message{&ray.DrainNodeRequest{NodeId: []byte("worker"), Reason: reason, ReasonMessage: "a test", DeadlineTimestampMs: deadline}}
	}
	for _, tc := range []struct {
		name, node        string
		status            ray.NodeState_Status
		drain             *apiv1.Drain
		refuses, accepted bool
		asked             []proto.Message
	}{
		{"an idle node", "worker", ray.NodeState_IDLE, &apiv1.Drain{}, false, true, asked(ray.DrainNodeRequest_IDLE_TERMINATION, 0)},
		{"one that has just taken work", "worker", ray.NodeState_IDLE, &apiv1.Drain{}, true, false, asked(ray.DrainNodeRequest_IDLE_TERMINATION, 0)},
		{"one that shows as busy is not even asked", "worker", ray.NodeState_RUNNING, &apiv1.Drain{}, false, false, nil},
		{"by force", "worker", ray.NodeState_RUNNING, &apiv1.Drain{Force: true, Deadline: timestamppb.New(deadline)}, false, true, asked(ray.DrainNodeRequest_PREEMPTION, deadline.UnixMilli())},
		{"one that drains already", "worker", ray.NodeState_DRAINING, &apiv1.Drain{}, false, true, nil},
		{"one that Ray does not list", "stranger", ray.NodeState_IDLE, &apiv1.Drain{}, false, false, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.add(raylet("worker", tc.status, oneCPU, oneCPU))
				w.snapshot.Nodes, w.drainAnswer.IsAccepted = toDrain(tc.node, tc.drain), !tc.refuses
				w.failing["DrainNode"] = errRefused
				w.start(Options{})
				w.after(3*time.Second, func() { clear(w.failing) })
				w.after(5*time.Second, func() {
					var answers []*apiv1.DrainAnswer
					for _, report := range w.reports {
						answers = append(answers, report.GetDrainAnswers()...)
					}
					if len(answers) == 0 || answers[0].GetAccepted() != tc.accepted || !slices.EqualFunc(w.calls["DrainNode"], tc.asked, proto.Equal) {
						t.Errorf("asked %v and answered %v", w.calls["DrainNode"], answers)
					}
				})
			})
		})
	}
}

func TestNothingIsWritten(t *testing.T) {
	for name, setUp := range map[string]func(*world, *Options){
		"in the state-manager's dry run": func(w *world, _ *Options) { w.snapshot.DryRun = true },
		"in the bridge's dry run":        func(_ *world, opts *Options) { opts.DryRun = true },
		"before the first snapshot":      func(w *world, _ *Options) { w.snapshot = nil },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				opts := Options{UnstickGPUs: true, MetricsAddress: "here:7421"}
				w.addStuckWork()
				w.add(emptyGPUNode())
				w.kv[fillerKey], w.snapshot.Nodes = "left over", toDrain("empty", &apiv1.Drain{})
				setUp(w, &opts)
				w.start(opts)
				w.after(time.Minute, func() {
					for method := range w.calls {
						if !strings.Contains(method, "Get") && !strings.HasPrefix(method, "GcsSubscriber") {
							t.Errorf("called %s", method)
						}
					}
					if len(w.demand()) != 1 {
						t.Errorf("the demand is %v", w.demand())
					}
				})
			})
		})
	}
}
