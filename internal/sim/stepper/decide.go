package stepper

import (
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// longBacklog is how many waiting requests make it worth asking whether they matter to a plan.
const longBacklog = 16

// decide returns a plan with the snapshot's own actions. If `whole` is false, it leaves out the work that is unmet.
//
// A backlog behind a limit would be planned again at every event, only to find again that it waits. Work can do no
// more than launch nodes and keep them, so if nothing may be launched, and nothing would end even without the work,
// then the work changes no action.
func decide(snapshot *apiv1.Snapshot) (decided *apiv1.Plan, whole bool) {
	if len(snapshot.GetDemand())+len(snapshot.GetGangs()) >= longBacklog && !mayLaunch(snapshot) &&
		!policy.ConsolidationOf(snapshot.GetConfig()).Moves && !slices.ContainsFunc(snapshot.GetGangs(), hasTimer) {
		if decided = plan.Decide(withoutWork(snapshot), plan.Options{}); len(decided.GetTerminate()) == 0 {
			return decided, false
		}
	}
	return plan.Decide(snapshot, plan.Options{Awaited: true}), true
}

// withoutWork returns a snapshot that shares all but the waiting work with another. It asks for no search, since moves
// do depend on that work.
func withoutWork(snapshot *apiv1.Snapshot) *apiv1.Snapshot {
	other := shallow.Copy(snapshot)
	other.Demand, other.Gangs, other.Consolidating = nil, nil, nil
	return other
}

// mayLaunch says whether the limits leave room for a launch of any type.
func mayLaunch(snapshot *apiv1.Snapshot) bool {
	usage := policy.NewUsage(snapshot.GetConfig())
	for _, node := range snapshot.GetNodes() {
		if policy.IsWorker(node) {
			usage.Add(node, 1)
		}
	}
	for _, offering := range policy.Offerings(snapshot.GetConfig()) {
		if usage.Admit(offering, policy.GroupSize(snapshot.GetConfig().GetNodeTypes()[offering.Type])) == policy.NoLimit {
			return true
		}
	}
	return false
}

// hasTimer says whether the ledger follows what each plan says of a gang.
func hasTimer(gang *apiv1.Gang) bool {
	return gang.GetRetryAt() != nil || gang.GetUnavailableSince() != nil
}

// Unmet returns all that the last plan leaves unmet.
func (s *Stepper) Unmet() []*apiv1.Unmet {
	if s.planIsWhole {
		return s.plan.GetUnmet()
	}
	return plan.Decide(s.snapshot, plan.Options{}).GetUnmet()
}

// AwaitsType says whether a request is unmet only until a type is tried again.
func (s *Stepper) AwaitsType() bool {
	return slices.ContainsFunc(s.plan.GetUnmet(), func(u *apiv1.Unmet) bool { return u.GetCause() == apiv1.Unmet_UNAVAILABLE })
}
