package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Node says why a node is still up, or why it goes.
type Node struct {
	ID       string   `json:"id"`
	NodeType string   `json:"node_type"`
	Offering string   `json:"offering,omitempty"`
	State    string   `json:"state"`
	Reason   string   `json:"reason"`
	Facts    []string `json:"facts"`
}

// addNodes puts first the nodes that a person wonders about: those that cost money and do no work.
func (e *explainer) addNodes(report *Report, wanted func(*apiv1.Node) bool) {
	var groups [4][]*apiv1.Node
	for _, node := range e.snapshot.GetNodes() {
		rank := 0
		switch {
		case !wanted(node):
			continue
		case node.GetHead() || node.GetUnmanaged():
			rank = 3
		case status.Working(node) && policy.StateOf(node) == apiv1.Node_RUNNING:
			rank = 2
		case status.Pending(node):
			rank = 1
		}
		groups[rank] = append(groups[rank], node)
	}
	for _, node := range slices.Concat(groups[:]...) {
		report.Nodes = append(report.Nodes, e.node(node))
	}
}

func (e *explainer) node(node *apiv1.Node) Node {
	return Node{
		ID: node.GetId(), NodeType: status.TypeName(e.snapshot.GetConfig(), node), State: policy.StateOf(node).String(),
		Offering: node.GetInstance().GetOffering(),
		Reason:   e.fate(node), Facts: slices.Concat([]string{}, e.usage(node), workFacts(node), e.record(node)),
	}
}

// fate says what becomes of a node: the ledger's word if it is on its way out, and otherwise the planner's.
func (e *explainer) fate(node *apiv1.Node) string {
	instance := node.GetInstance()
	why := cmp.Or(instance.GetEndReason(), instance.GetDrain().GetReason(), instance.GetFailure().GetMessage(), "no reason was recorded")
	switch state := policy.StateOf(node); {
	case status.Ended(node):
		return "is gone: " + why
	case node.GetProtected() && (state == apiv1.Node_STOPPED || node.GetMissing()):
		return "stays: it has no live node, but an operator has protected it"
	case state == apiv1.Node_REPLACING:
		return e.unless("is drained once its work has room elsewhere, and any driver or owner on it is gone" + e.deadline(instance.GetDrain()) + ": " + why)
	case state == apiv1.Node_STOP_REQUESTED && !instance.GetDrain().GetForce():
		return "is asked to stop, which the framework refuses if work has arrived: " + why
	case state == apiv1.Node_STOP_REQUESTED || state == apiv1.Node_STOPPING:
		return "drains" + e.deadline(instance.GetDrain()) + ": " + cmp.Or(instance.GetDrain().GetReason(), instance.GetEndReason(), "the framework began it")
	case policy.Down(state):
		return e.unless("is being ended: " + why)
	case node.GetMissing():
		return fmt.Sprintf("is missing from the framework's reports; it is no room, and is ended if it stays away for %g minutes",
			policy.PartialViewLasts.Minutes())
	case instance.GetRetiring():
		return e.due(node, apiv1.Termination_RETIRED, "an operator retired it")
	case e.ended[node.GetId()] != nil:
		return e.due(node, e.ended[node.GetId()].GetCause(), e.ended[node.GetId()].GetReason())
	case e.plan == nil:
		return "stays: no config is loaded, so nothing is planned"
	default:
		return "stays: " + cmp.Or(e.kept[node.GetId()], "no rule ends it")
	}
}

func (e *explainer) deadline(drain *apiv1.Drain) string {
	if drain.GetDeadline() == nil {
		return ""
	}
	return ", and is ended in " + render.Duration(drain.GetDeadline().AsTime().Sub(e.snapshot.GetTime().AsTime())) + " at the latest"
}

func (e *explainer) unless(sentence string) string {
	if held := e.held(); held != "" {
		return sentence + "; this waits, because " + held
	}
	return sentence
}

// due explains a node that should go and has not begun to. It asks the gate that the ledger asks.
func (e *explainer) due(node *apiv1.Node, cause apiv1.Termination_Cause, reason string) string {
	sentence := "is due to end: " + reason
	switch hold := e.gate.Hold(e.unitOf(node), cause); {
	case e.held() != "" || hold == apiv1.Hold_UNSPECIFIED:
		return e.unless(sentence)
	case hold == apiv1.Hold_BUDGET_SPENT:
		budget := policy.Budget(e.snapshot.GetConfig(), cause)
		return fmt.Sprintf("%s; %s, with %d of %d draining", sentence, policy.DescribeHold(hold), e.gate.Draining, budget)
	default:
		return sentence + "; " + policy.DescribeHold(hold)
	}
}

// unitOf returns the nodes that end together with a live one.
func (e *explainer) unitOf(node *apiv1.Node) []*apiv1.Node {
	if node.GetGroup() == "" {
		return []*apiv1.Node{node}
	}
	return e.groups[node.GetGroup()]
}

func (e *explainer) usage(node *apiv1.Node) (facts []string) {
	if !status.Active(node) || node.GetMissing() {
		return nil
	}
	total, used := status.Amounts{}, status.Used(node)
	total.Add(status.Total(e.snapshot.GetConfig(), node), 1)
	var parts []string
	for _, name := range total.Names() {
		if used[name] <= 0 {
			continue
		}
		parts = append(parts, fmt.Sprintf("%s of %s %s", resources.FormatQuantity(name, used[name]), resources.FormatQuantity(name, total[name]), name))
		shares := status.DeviceShares(e.snapshot.GetConfig(), node, name)
		if slices.ContainsFunc(shares, func(share float64) bool { return share > 0 && share < 1 }) {
			facts = append(facts, fmt.Sprintf("the free share of each %s is %s", name, status.FreeShares(shares)))
		}
	}
	if len(parts) > 0 {
		facts = slices.Insert(facts, 0, "uses "+render.List(parts, 6))
	}
	return facts
}

func (e *explainer) record(node *apiv1.Node) (facts []string) {
	instance := node.GetInstance()
	if instance == nil {
		return nil
	}
	if policy.StateOf(node) != apiv1.Node_RUNNING && instance.GetStateSince() != nil {
		facts = append(facts, fmt.Sprintf("has been %s for %s", policy.StateOf(node), e.since(instance.GetStateSince())))
	}
	if instance.GetCreatedAt() != nil {
		origin := fmt.Sprintf("was bought %s ago, on tick %d", e.since(instance.GetCreatedAt()), instance.GetDecisionTick())
		if instance.GetDecisionTick() == 0 {
			origin = fmt.Sprintf("was adopted %s ago", e.since(instance.GetCreatedAt()))
		}
		facts = append(facts, strings.TrimSuffix(origin+": "+strings.TrimPrefix(instance.GetReason(), "adopted: "), ": "))
	}
	facts = append(facts, e.choice(node)...)
	if failure := instance.GetFailure(); failure != nil {
		facts = append(facts, fmt.Sprintf("met %s: %s", failure.GetClass(), failure.GetMessage()))
	}
	if node.GetDrifted() {
		facts = append(facts, "has drifted: its type's launch settings have changed since")
	}
	if instance.GetMachineId() != "" && !status.Ended(node) {
		machine := strings.TrimSuffix(instance.GetMachineId()+" at "+instance.GetAddress(), " at ")
		facts = append(facts, fmt.Sprintf("is machine %s, for %s an hour", machine, render.Money(policy.NodePrice(e.snapshot.GetConfig(), node))))
	}
	return facts
}

func (e *explainer) since(moment *timestamppb.Timestamp) string {
	return render.Duration(e.snapshot.GetTime().AsTime().Sub(moment.AsTime()))
}

// OneNode explains one of a snapshot's nodes.
func OneNode(snapshot *apiv1.Snapshot, node *apiv1.Node) Node {
	return newExplainer(snapshot).node(node)
}
