package record

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// tracked is a node as it was last seen.
type tracked struct {
	node        *apiv1.Node
	round       uint64 // in which it was last seen
	rates       []bill.Rate
	billedUntil time.Time
	runs        map[uint32]*apiv1.Run
	unlisted    []*apiv1.Run // the oldest first
}

// trackNodes follows each node's state, price and work, and returns the nodes that are new.
func (r *Recorder) trackNodes(snapshot *apiv1.Snapshot, continuous bool) (added []*apiv1.Node) {
	all := !continuous || r.before.GetConfig() != snapshot.GetConfig() || r.before.GetStale() != snapshot.GetStale()
	if !all && sameList(r.before.GetNodes(), snapshot.GetNodes()) {
		return nil
	}
	r.round++
	for _, node := range snapshot.GetNodes() {
		t := r.nodes[node.GetId()]
		if t == nil {
			t = &tracked{billedUntil: r.now}
			r.nodes[node.GetId()], added = t, append(added, node)
		}
		if t.round = r.round; all || t.node != node {
			r.noteNode(snapshot, t.node, node)
			r.update(snapshot, t, node)
		}
	}
	var absent []*tracked
	for _, t := range r.nodes {
		if t.round != r.round {
			absent = append(absent, t)
		}
	}
	slices.SortFunc(absent, func(a, b *tracked) int { return strings.Compare(a.node.GetId(), b.node.GetId()) })
	for _, t := range absent {
		// Only the reports know a node that has no instance, and a stale view may lack them.
		if snapshot.GetStale() && t.node.GetInstance() == nil {
			r.update(snapshot, t, t.node)
		} else {
			r.forget(t)
		}
	}
	return added
}

func (r *Recorder) update(snapshot *apiv1.Snapshot, t *tracked, node *apiv1.Node) {
	r.settle(t)
	t.node, t.rates = node, bill.Rates(snapshot, node)
	switch {
	case !status.Active(node):
		r.endRuns(t)
	case !snapshot.GetStale() && !node.GetMissing():
		r.trackWork(t)
	}
}

func (r *Recorder) forget(t *tracked) {
	r.settle(t)
	r.endRuns(t)
	delete(r.nodes, t.node.GetId())
	if status.Ended(t.node) {
		return
	}
	last := withoutDetail(t.node)
	last.State, last.Instance = policy.Terminated, &apiv1.Instance{EndReason: "the framework no longer lists it"}
	if instance := t.node.GetInstance(); instance != nil {
		last.Instance = shallow.Copy(instance)
		last.Instance.EndReason = cmp.Or(instance.GetEndReason(), "it left the ledger while nothing was recorded")
	}
	last.Instance.StateSince = timestamppb.New(r.now)
	r.batch.Gone = append(r.batch.Gone, last)
	r.emit(apiv1.Event_NODE, namesOf(last), "%s is gone: %s", title(last), last.GetInstance().GetEndReason())
}

func namesOf(node *apiv1.Node) []string { return []string{node.GetId(), node.GetNodeType()} }

// title names a node. An instance's id begins with its type.
func title(node *apiv1.Node) string {
	if nodeType := node.GetNodeType(); nodeType != "" && !strings.HasPrefix(node.GetId(), nodeType+"-") {
		return node.GetId() + " (" + nodeType + ")"
	}
	return node.GetId()
}

// noteNode tells what has become of a node. old is nil for a new one.
func (r *Recorder) noteNode(snapshot *apiv1.Snapshot, old, node *apiv1.Node) {
	say := func(kind apiv1.Event_Kind, text string) { r.emit(kind, namesOf(node), "%s %s", title(node), text) }
	instance := node.GetInstance()
	if instance.GetRetiring() && !old.GetInstance().GetRetiring() {
		say(apiv1.Event_OPERATOR, "was retired by an operator")
	}
	if node.GetProtected() != old.GetProtected() && !status.Ended(node) {
		say(apiv1.Event_OPERATOR, pick(node.GetProtected(), "was protected by an operator", "was unprotected by an operator"))
	}
	if old == nil || policy.StateOf(old) != policy.StateOf(node) || old.GetInstance().GetStateTick() != instance.GetStateTick() {
		states := append(slices.Clone(instance.GetPassed()), policy.StateOf(node))
		if old == nil && instance.GetDecisionTick() != 0 && states[0] != policy.Queued {
			say(apiv1.Event_NODE, describeState(snapshot, node, policy.Queued, true, r.late(instance.GetCreatedAt())))
		}
		for i, state := range states {
			say(apiv1.Event_NODE, describeState(snapshot, node, state, old == nil && i == 0, r.late(instance.GetStateSince())))
		}
		if status.Ended(node) {
			r.batch.Gone = append(r.batch.Gone, withoutDetail(node))
		}
	}
	// A new leader has every node missing until the reports come, which says nothing of the node.
	if node.GetMissing() != old.GetMissing() && status.Active(node) && !snapshot.GetStale() && !r.before.GetStale() {
		say(apiv1.Event_NODE, pick(node.GetMissing(), "is missing from the framework's reports", "is in the framework's reports again"))
	}
	if node.GetDrifted() && !old.GetDrifted() {
		say(apiv1.Event_NODE, "has drifted: its type's launch settings have changed")
	}
}

func pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func describeState(snapshot *apiv1.Snapshot, node *apiv1.Node, state policy.State, first bool, when string) string {
	instance := node.GetInstance()
	var facts []string
	if policy.Booting(state) || state == policy.Running && instance.GetMachineId() != "" {
		facts = append(facts, strings.TrimSuffix("machine "+instance.GetMachineId()+" at "+instance.GetAddress(), " at "))
	}
	if first && policy.IsWorker(node) {
		facts = append(facts, render.Money(policy.NodePrice(snapshot.GetConfig(), node))+" an hour")
	}
	if policy.Leaving(state) && len(node.GetWork()) > 0 {
		facts = append(facts, "with "+render.Plural(len(node.GetWork()), "piece")+" of work")
	}
	var why string
	switch {
	case !policy.Live(state):
		why = cmp.Or(instance.GetEndReason(), instance.GetDrain().GetReason(), instance.GetFailure().GetMessage())
	case state == policy.Queued, first && instance.GetDecisionTick() == 0:
		why = instance.GetReason()
	}
	text := strings.Join(append([]string{"is " + state.String() + when}, facts...), ", ")
	return strings.TrimSuffix(text+": "+why, ": ")
}
