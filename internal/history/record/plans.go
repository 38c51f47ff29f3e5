package record

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// noteDecisions tells of the decisions that are new, and returns the ticks that they were made from.
func (r *Recorder) noteDecisions(snapshot *apiv1.Snapshot) (ticks []uint64) {
	var told uint64
	if old := r.before.GetRecentDecisions(); len(old) > 0 && r.before.GetLedgerId() == snapshot.GetLedgerId() {
		told = old[0].GetTick()
	}
	for _, decision := range slices.Backward(snapshot.GetRecentDecisions()) {
		if decision.GetTick() <= told {
			continue
		}
		var names, reasons []string
		for _, launch := range decision.GetPlan().GetLaunch() {
			names = append(names, launch.GetNodeType())
			reasons = append(reasons, strings.TrimSuffix(policy.OfferingIn(launch).String()+": "+launch.GetReason()+"; "+launch.GetComparison(), "; "))
		}
		for _, termination := range decision.GetPlan().GetTerminate() {
			names, reasons = append(names, termination.GetId()), append(reasons, termination.GetId()+": "+termination.GetReason())
		}
		for _, node := range snapshot.GetNodes() {
			if node.GetInstance().GetDecisionTick() == decision.GetTick() {
				names = append(names, node.GetId())
			}
		}
		event := r.emit(apiv1.Event_DECISION, names, "%s%s%s. %s", pick(snapshot.GetDryRun(), "would ", ""),
			status.DescribeActions(decision), r.late(decision.GetTime()), render.List(reasons, 5))
		event.Tick, event.Unapplied = decision.GetTick(), snapshot.GetDryRun()
		ticks = append(ticks, decision.GetTick())
	}
	return ticks
}

// mostUnmet bounds the unmet requests that are followed.
const mostUnmet = 1000

// unmet is work that the plan does not serve.
type unmet struct{ *apiv1.Unmet }

// unmetOf names unmet work by what it is, since a request's name holds for one tick only.
func unmetOf(snapshot *apiv1.Snapshot) map[string]unmet {
	all := map[string]unmet{}
	list := snapshot.GetLastDecision().GetPlan().GetUnmet()
	for _, u := range list[:min(len(list), mostUnmet)] {
		title := resources.DescribeRequest(u.GetShape())
		switch list, name := policy.ListOf(u.GetRequest()), cmp.Or(u.GetShape().GetName(), u.GetId()); {
		case u.GetGangId() != "":
			title = "gang " + u.GetGangId()
		case list.Standing():
			title = string(list) + " of " + title
		case name != "":
			title = name + " (" + title + ")"
		}
		if owner := u.GetShape().GetOwner(); owner.GetJob()+owner.GetJobName() != "" {
			title += " of job " + cmp.Or(owner.GetJobName(), owner.GetJob())
		}
		if _, twice := all[title]; !twice {
			all[title] = unmet{u}
		}
	}
	return all
}

func (u unmet) names() []string {
	shape := u.GetShape()
	return append([]string{u.GetId(), u.GetGangId(), shape.GetName(), shape.GetOwner().GetJob(), shape.GetOwner().GetJobName()}, u.GetRestingTypes()...)
}

// noteUnmet tells of each change in why work waits.
func (r *Recorder) noteUnmet(snapshot *apiv1.Snapshot) {
	if snapshot.GetLastDecision() == nil || snapshot.GetLastDecision() == r.before.GetLastDecision() {
		return
	}
	old := r.unmet
	r.unmet = unmetOf(snapshot)
	for _, title := range slices.Sorted(maps.Keys(old)) {
		if _, still := r.unmet[title]; !still {
			r.emit(apiv1.Event_WAITING, old[title].names(), "%s is no longer unmet", title)
		}
	}
	for _, title := range slices.Sorted(maps.Keys(r.unmet)) {
		is := r.unmet[title]
		if was, known := old[title]; !known || was.GetCause() != is.GetCause() || was.GetReason() != is.GetReason() && gist(was.GetReason()) != gist(is.GetReason()) {
			r.emit(apiv1.Event_WAITING, is.names(), "%s: %d unmet as %s: %s", title, is.GetCount(), is.GetCause(), is.GetReason())
		}
	}
}
