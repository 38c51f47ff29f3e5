package core_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

type amounts = map[string]float64

// rig plays every other service against one Core, and keeps what that asks to have stored.
type rig struct {
	t     *testing.T
	c     *core.Core
	opts  core.Options
	now   time.Time
	snap  *apiv1.Snapshot
	ready core.Ready // after the last step

	stored   *internalv1.Ledger
	config   *apiv1.Config
	nodes    []*apiv1.ReportedNode
	demand   []*apiv1.Request
	gangs    []*apiv1.Gang
	machines []*apiv1.Machine
	keyless  bool
	lag      time.Duration // of demand behind usage
	silent   bool
	serial   int
}

func newRig(t *testing.T, opts core.Options) *rig {
	r := &rig{t: t, opts: opts, now: time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC), stored: &internalv1.Ledger{}}
	r.opts.NewID = func() string { r.serial++; return fmt.Sprintf("%04d", r.serial) }
	r.config = &apiv1.Config{
		MaxWorkers: proto.Int64(10), HeadNodeType: "head",
		NodeTypes: map[string]*apiv1.NodeType{
			"head": {},
			"cpu":  {Resources: amounts{"CPU": 4}, PricePerHour: proto.Float64(1), LaunchDigest: "v1"},
			"big":  {Resources: amounts{"CPU": 8}, PricePerHour: proto.Float64(3), LaunchDigest: "v1"},
		},
	}
	r.nodes = []*apiv1.ReportedNode{{Id: "head", NodeType: "head", Head: true}}
	r.c = core.New(nil, r.now, r.opts)
	r.configure(func(*apiv1.Config) {})
	r.pass(3 * time.Minute)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) configure(edit func(*apiv1.Config)) {
	r.config = proto.CloneOf(r.config)
	edit(r.config)
	r.must(r.try(core.SetConfig{SetConfigRequest: &internalv1.SetConfigRequest{Config: r.config}}))
	r.tick()
}

func (r *rig) send(req *apiv1.ReportRequest) {
	r.t.Helper()
	req = proto.CloneOf(req)
	req.Source = cmp.Or(req.GetSource(), "test")
	r.must(core.CheckReport(req))
	r.must(r.try(core.Report{ReportRequest: req}))
}

func (r *rig) list() {
	req := &internalv1.ReportMachinesRequest{AsOfTick: r.snap.GetTick(), Machines: r.machines, Keyless: r.keyless}
	r.must(r.try(core.Machines{ReportMachinesRequest: req}))
}

// tick reports, lists and cuts, a tenth of a second later.
func (r *rig) tick() { r.step(100 * time.Millisecond) }

func (r *rig) step(d time.Duration) {
	r.now = r.now.Add(d)
	if !r.silent {
		r.send(&apiv1.ReportRequest{
			Nodes:  &apiv1.NodesSection{AsOf: timestamppb.New(r.now), Nodes: r.nodes},
			Demand: &apiv1.DemandSection{AsOf: timestamppb.New(r.now.Add(-r.lag)), Demand: r.demand, Gangs: r.gangs},
		})
	}
	r.list()
	r.cut()
}

func (r *rig) pass(d time.Duration) {
	for ; d > 0; d -= 5 * time.Second {
		r.step(min(d, 5*time.Second))
	}
}

func (r *rig) cut() {
	r.t.Helper()
	previous, frozen := r.snap, proto.CloneOf(r.snap)
	r.must(r.try(core.Tick{}))
	r.snap = r.ready.Snapshot
	if !proto.Equal(previous, frozen) {
		r.t.Fatal("a snapshot changed after it was cut")
	}
	if r.snap.GetTick() <= previous.GetTick() {
		r.t.Fatalf("tick %d follows %d", r.snap.GetTick(), previous.GetTick())
	}
	if r.warning("unexpected_event") != "" {
		r.t.Fatal(r.warning("unexpected_event"))
	}
}

func (r *rig) try(in core.Input) error {
	_, err := r.apply(in)
	return err
}

// apply is one step, as the state-manager takes it.
func (r *rig) apply(in core.Input) (core.Reply, error) {
	reply, err := r.c.Step(r.now, in)
	r.ready = r.c.Ready()
	r.store(r.ready.Change)
	return reply, err
}

func (r *rig) store(change *internalv1.Change) {
	r.stored.Meta, r.stored.Config = cmp.Or(change.GetMeta(), r.stored.GetMeta()), cmp.Or(change.GetConfig(), r.stored.GetConfig())
	r.stored.Instances = append(slices.DeleteFunc(r.stored.GetInstances(), func(n *apiv1.Node) bool {
		return slices.Contains(change.GetDelete(), n.GetId()) ||
			slices.ContainsFunc(change.GetPut(), func(put *apiv1.Node) bool { return put.GetId() == n.GetId() })
	}), change.GetPut()...)
}

func (r *rig) restart() {
	r.c = core.New(proto.CloneOf(r.stored), r.now, r.opts)
	r.cut()
}

func (r *rig) backup() *internalv1.Ledger {
	r.t.Helper()
	reply, err := r.apply(core.Backup{})
	r.must(err)
	return reply.Ledger
}

func launchOf(nodeType string, count int64) *apiv1.Plan {
	return &apiv1.Plan{Launch: []*apiv1.Launch{{NodeType: nodeType, Count: &count}}}
}

func endOf(cause apiv1.Termination_Cause, ids ...string) *apiv1.Plan {
	p := &apiv1.Plan{}
	for _, id := range ids {
		p.Terminate = append(p.Terminate, &apiv1.Termination{Id: id, Cause: cause})
	}
	return p
}

func (r *rig) commitAt(tick uint64, p *apiv1.Plan) error {
	err := r.try(core.Commit{Tick: tick, Plan: p})
	r.cut()
	return err
}

func (r *rig) commit(p *apiv1.Plan) {
	r.t.Helper()
	r.must(r.commitAt(r.snap.GetTick(), p))
}

// queue commits a launch and returns the new instances.
func (r *rig) queue(nodeType string, count int64) []string {
	r.t.Helper()
	r.tick()
	before := r.in(policy.Queued)
	r.commit(launchOf(nodeType, count))
	return slices.DeleteFunc(r.in(policy.Queued), func(id string) bool { return slices.Contains(before, id) })
}

func (r *rig) transition(step *internalv1.Step) (refusal string) {
	reply, err := r.apply(core.Transition{Steps: []*internalv1.Step{step}})
	r.must(err)
	r.cut()
	return reply.Refusals[0]
}

func (r *rig) claim(launchID string, ids ...string) (refusal string) {
	digest := r.config.GetNodeTypes()[r.node(ids[0]).GetNodeType()].GetLaunchDigest()
	return r.transition(&internalv1.Step{Kind: &internalv1.Step_Send{Send: &internalv1.Send{
		InstanceIds: ids, Launch: &apiv1.LaunchCall{Id: launchID, LaunchDigest: digest},
	}}})
}

func (r *rig) answer(launchID string, attempt int32, result *apiv1.LaunchResult) {
	result.Key = launchID + "-0"
	r.transition(&internalv1.Step{Kind: &internalv1.Step_Answer{Answer: &internalv1.Answer{
		LaunchId: launchID, Attempt: attempt, Results: []*apiv1.LaunchResult{result},
	}}})
}

func refusal(class apiv1.Failure_Class) *apiv1.LaunchResult {
	return &apiv1.LaunchResult{Outcome: &apiv1.LaunchResult_Failure{Failure: &apiv1.Failure{Class: class, Message: "no"}}}
}

// failLaunch sends a QUEUED instance and has the provider refuse it.
func (r *rig) failLaunch(id string) {
	r.claim("l-"+id, id)
	r.answer("l-"+id, 1, refusal(apiv1.Failure_STOCK_OUT))
}

// allocate takes a QUEUED instance to ALLOCATED, on the machine "m-" + id.
func (r *rig) allocate(id string) {
	r.claim("l-"+id, id)
	m := &apiv1.Machine{Id: "m-" + id, NodeType: r.node(id).GetNodeType(), Key: "l-" + id + "-0"}
	r.machines = append(r.machines, m)
	r.answer("l-"+id, 1, &apiv1.LaunchResult{Outcome: &apiv1.LaunchResult_Machine{Machine: m}})
}

// join reports an instance's node, which the test may go on editing.
func (r *rig) join(id string, used amounts) *apiv1.ReportedNode {
	nodeType := r.node(id).GetNodeType()
	n := &apiv1.ReportedNode{Id: "n-" + id, MachineId: "m-" + id, NodeType: nodeType, Used: used, Total: r.config.GetNodeTypes()[nodeType].GetResources()}
	r.nodes = append(r.nodes, n)
	r.tick()
	return n
}

// worker launches a cpu node all the way to RUNNING.
func (r *rig) worker(used amounts) (string, *apiv1.ReportedNode) {
	id := r.queue("cpu", 1)[0]
	r.allocate(id)
	return id, r.join(id, used)
}

func (r *rig) answerDrain(id string, accepted bool) {
	r.send(&apiv1.ReportRequest{DrainAnswers: []*apiv1.DrainAnswer{
		{NodeId: id, DrainId: r.node(id).GetInstance().GetDrain().GetId(), Accepted: accepted},
	}})
	r.cut()
}

func (r *rig) terminateSent(id string) {
	r.transition(&internalv1.Step{Kind: &internalv1.Step_TerminateSent{TerminateSent: &internalv1.TerminateSent{InstanceIds: []string{id}}}})
}

func (r *rig) node(id string) *apiv1.Node {
	for _, n := range r.snap.GetNodes() {
		if n.GetId() == id {
			return n
		}
	}
	return nil
}

func (r *rig) in(state policy.State) (ids []string) {
	for _, n := range r.snap.GetNodes() {
		if n.GetState() == state && !n.GetHead() {
			ids = append(ids, n.GetId())
		}
	}
	return ids
}

// room counts the workers that the planner would place work on.
func (r *rig) room() (n int) {
	for _, node := range r.snap.GetNodes() {
		if !node.GetHead() && policy.IsRoom(node) {
			n++
		}
	}
	return n
}

func (r *rig) score(nodeType string) float64 {
	if score, known := r.snap.GetAvailability()[nodeType]; known {
		return score
	}
	return 1
}

func (r *rig) warning(code string) string {
	for _, w := range r.snap.GetWarnings() {
		if w.GetCode() == code {
			return w.GetMessage()
		}
	}
	return ""
}

func (r *rig) want(id string, state policy.State) {
	r.t.Helper()
	if got := r.node(id).GetState(); got != state {
		r.t.Fatalf("%s is %v, want %v", id, got, state)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}
