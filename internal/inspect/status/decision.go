package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// schedulerPatience is how old the newest decision may be before the scheduler counts as silent.
const schedulerPatience = 30 * time.Second

// SchedulerSilent is the code of the warning that no plan has been accepted for a while.
const SchedulerSilent = "scheduler_silent"

// DecisionAge returns how long before the snapshot its newest decision was accepted, if there is one.
func DecisionAge(snapshot *apiv1.Snapshot) (time.Duration, bool) {
	decision := snapshot.GetLastDecision()
	return max(0, snapshot.GetTime().AsTime().Sub(decision.GetTime().AsTime())), decision != nil
}

// Planned reports whether the snapshot's newest decision still describes it. No plan is accepted while stale or paused.
func Planned(snapshot *apiv1.Snapshot) bool {
	age, ok := DecisionAge(snapshot)
	return ok && age <= schedulerPatience && !snapshot.GetStale() && !snapshot.GetPaused()
}

// Warnings returns the snapshot's warnings, after one for a scheduler that has fallen silent, which no service can report itself.
func Warnings(snapshot *apiv1.Snapshot) []*apiv1.Warning {
	age, ok := DecisionAge(snapshot)
	if !ok || age <= schedulerPatience || snapshot.GetStale() || snapshot.GetPaused() {
		return snapshot.GetWarnings()
	}
	return slices.Concat([]*apiv1.Warning{{
		Code:    SchedulerSilent,
		Message: fmt.Sprintf("no plan has been accepted for %s; if this lasts, check that the scheduler runs", render.Duration(age)),
	}}, snapshot.GetWarnings())
}

// DescribeActions says in one line what a decision launches and ends.
func DescribeActions(decision *apiv1.Decision) string {
	var actions, launches, causes []string
	for _, launch := range decision.GetPlan().GetLaunch() {
		launches = append(launches, fmt.Sprintf("%d %s", launch.GetCount(), policy.OfferingIn(launch)))
	}
	if len(launches) > 0 {
		actions = append(actions, "launch "+render.List(launches, 4))
	}
	terminations := decision.GetPlan().GetTerminate()
	for _, termination := range terminations {
		if cause := render.Words(termination.GetCause()); !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	if nodes := endedNodes(decision); nodes != "" {
		actions = append(actions, fmt.Sprintf("end %s (%s)", nodes, strings.Join(causes, ", ")))
	}
	return strings.Join(actions, "; ")
}

// endedNodes counts what a decision ended. A dry run applies nothing, so there it counts the plan's list, which may be cut.
func endedNodes(decision *apiv1.Decision) string {
	const keptTerminations = 20
	switch planned := len(decision.GetPlan().GetTerminate()); {
	case decision.GetTerminated() > 0:
		return render.Plural(decision.GetTerminated(), "node")
	case decision.GetLaunched() > 0 || planned == 0:
		return ""
	case planned == keptTerminations:
		return "at least " + render.Plural(planned, "node")
	default:
		return render.Plural(planned, "node")
	}
}
