// Package explain says why a request waits, why a node type was chosen, and why a node is still up.
//
// Its reasons are the planner's own: it plans the snapshot as the scheduler does, and commits nothing.
// It reads no clock and changes no snapshot.
package explain

import (
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// Report is an explanation. Its JSON is what `tickscale explain --output json` prints.
type Report struct {
	Tick uint64 `json:"tick,string"`
	// Notices say why decisions are not applied now.
	Notices  []string  `json:"notices"`
	Requests []Request `json:"requests"`
	Work     []Work    `json:"work,omitempty"`
	Types    []Type    `json:"node_types"`
	Launches []Launch  `json:"launches"`
	Nodes    []Node    `json:"nodes"`
	Controls []string  `json:"controls"`
}

type explainer struct {
	snapshot *apiv1.Snapshot
	plan     *apiv1.Plan
	summary  *apiv1.Status
	waits    []*status.Wait
	gate     *policy.Gate

	nodes      map[string]*apiv1.Node
	groups     map[string][]*apiv1.Node // the live members
	kept       map[string]string
	ended      map[string]*apiv1.Termination
	placements map[string][]*apiv1.Placement // by the name of the wait
}

// Answer explains the named nodes, node types, requests, gangs, jobs and pieces of work or, with no name, everything.
// Its only error is a name that the snapshot lacks.
func Answer(snapshot *apiv1.Snapshot, names []string) (*Report, error) {
	e := newExplainer(snapshot)
	report := &Report{
		Tick: snapshot.GetTick(), Notices: append([]string{}, status.Banners(e.summary)...),
		Requests: []Request{}, Types: []Type{}, Launches: []Launch{}, Nodes: []Node{},
		Controls: append([]string{}, status.DescribeControls(e.summary)...),
	}
	if len(names) == 0 {
		e.everything(report)
	}
	for i, name := range names {
		if !slices.Contains(names[:i], name) && !e.named(report, name) {
			return nil, fmt.Errorf("no node, node type, request, gang, job or piece of work is named %q at tick %d", name, snapshot.GetTick())
		}
	}
	return report, nil
}

func newExplainer(snapshot *apiv1.Snapshot) *explainer {
	e := &explainer{
		snapshot: snapshot, summary: status.Summarize(snapshot), gate: policy.GateOf(snapshot),
		nodes: map[string]*apiv1.Node{}, kept: map[string]string{}, ended: map[string]*apiv1.Termination{},
		placements: map[string][]*apiv1.Placement{}, groups: map[string][]*apiv1.Node{},
	}
	// With no config every type would count as removed.
	if snapshot.GetConfig() != nil {
		e.plan = plan.Decide(snapshot, plan.Options{Placements: true, Explain: true})
	}
	e.waits = status.Waits(snapshot, e.plan)
	for _, node := range snapshot.GetNodes() {
		e.nodes[node.GetId()] = node
		if group := node.GetGroup(); group != "" && policy.Live(policy.StateOf(node)) {
			e.groups[group] = append(e.groups[group], node)
		}
	}
	for _, kept := range e.plan.GetKept() {
		e.kept[kept.GetId()] = reasonToStay(kept)
	}
	for _, termination := range e.plan.GetTerminate() {
		e.ended[termination.GetId()] = termination
	}
	for _, placement := range e.plan.GetPlacements() {
		name := policy.EntryName(placement.GetRequest())
		e.placements[name] = append(e.placements[name], placement)
	}
	return e
}

func (e *explainer) everything(report *Report) {
	for _, wait := range e.waits {
		report.Requests = append(report.Requests, e.request(wait))
	}
	for _, t := range e.summary.GetNodeTypes() {
		if t.GetAvailability() < 1 || t.GetRestingOfferings() > 0 {
			report.Types = append(report.Types, e.nodeType(t))
		}
	}
	e.addLaunches(report, func(uint64, policy.Offering) bool { return true })
	e.addNodes(report, func(node *apiv1.Node) bool { return !status.Ended(node) })
}

// named adds all that bears a name, and reports whether anything does.
func (e *explainer) named(report *Report, name string) (found bool) {
	for _, wait := range e.waits {
		if wait.Name == policy.EntryName(name) || name != "" && (hasID(wait, name) || bears(name, wait.WorkName(), wait.Owner())) {
			report.Requests, found = append(report.Requests, e.request(wait)), true
		}
	}
	found = e.addWork(report, name) || found
	if node := status.FindNode(e.snapshot, name); node != nil {
		report.Nodes, found = append(report.Nodes, e.node(node)), true
		e.addLaunches(report, func(tick uint64, bought policy.Offering) bool {
			return node.GetInstance() != nil && tick == node.GetInstance().GetDecisionTick() && bought == policy.OfferingOf(node)
		})
	}
	for _, t := range e.summary.GetNodeTypes() {
		if t.GetName() == name {
			report.Types, found = append(report.Types, e.nodeType(t)), true
			e.addLaunches(report, func(_ uint64, bought policy.Offering) bool { return bought.Type == name })
			e.addNodes(report, func(node *apiv1.Node) bool { return node.GetNodeType() == name && !status.Ended(node) })
		}
	}
	return e.addOffering(report, name) || found
}

func hasID(wait *status.Wait, id string) bool {
	return wait.ID() == id || slices.ContainsFunc(wait.Gang.GetBundles(), func(bundle *apiv1.Request) bool { return bundle.GetId() == id })
}

// held says why the plan's actions are not applied, or nothing if they are.
func (e *explainer) held() string {
	switch {
	case e.snapshot.GetStale():
		return "the view is stale"
	case e.snapshot.GetPaused():
		return "scaling is paused"
	case e.snapshot.GetDryRun():
		return "this is a dry run"
	default:
		return ""
	}
}

func reasonToStay(kept *apiv1.Kept) string {
	if kept.GetMoveReason() == "" {
		return kept.GetReason()
	}
	return kept.GetReason() + "; " + kept.GetMoveReason()
}
