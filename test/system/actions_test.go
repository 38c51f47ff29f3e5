package system

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// watchCommit holds the planner and the ledger to one set of rules: while the snapshot stays as it was, each action of
// its plan is applied, or the snapshot shows what holds it back. It is called just before a leader gets the commit.
func (r *run) watchCommit(leader *process, commit *internalv1.CommitRequest) {
	plan := commit.GetPlan()
	r.sim.Do(func(*simworld.World, time.Time) { r.judge.noteUnmet(plan) })
	if !hasActions(plan) {
		return
	}
	before := leader.newestSnapshot()
	if before.GetTick() != commit.GetTick() {
		return
	}
	r.after(idleTick+promptly, func() {
		// An action that is applied changes its node, and so the snapshot.
		if after := leader.newestSnapshot(); after.GetTick() > before.GetTick() && sameForPlanner(before, after) {
			r.sim.Do(func(*simworld.World, time.Time) { r.judge.checkDropped(before, after, plan) })
		}
	})
}

func hasActions(p *apiv1.Plan) bool { return len(p.GetLaunch())+len(p.GetTerminate()) > 0 }

// newestSnapshot asks a state-manager directly, past all faults. It returns nil unless that one leads.
func (p *process) newestSnapshot() *apiv1.Snapshot {
	m := p.methods[apiv1.StateService_GetSnapshot_FullMethodName]
	response, _ := m.unary(m.service, context.Background(), func(any) error { return nil }, nil)
	answer, _ := response.(*apiv1.GetSnapshotResponse)
	return answer.GetSnapshot()
}

func sameForPlanner(a, b *apiv1.Snapshot) bool {
	return a.GetStale() == b.GetStale() && a.GetPaused() == b.GetPaused() && proto.Equal(a.GetConfig(), b.GetConfig()) &&
		slices.EqualFunc(a.GetNodes(), b.GetNodes(), func(x, y *apiv1.Node) bool { return proto.Equal(x, y) }) &&
		maps.Equal(a.GetAvailability(), b.GetAvailability())
}

// checkDropped fails an action that is dropped in silence on two ticks. On one, something may have changed and changed back.
func (j *judge) checkDropped(snapshot, after *apiv1.Snapshot, plan *apiv1.Plan) {
	drop := func(action string, row proto.Message) {
		j.note("the ledger dropped {%v} of tick %d", row, snapshot.GetTick())
		last, again := j.dropped[action]
		if again && last.GetTick() != snapshot.GetTick() && sameForPlanner(last, snapshot) {
			j.fail(agrees, "{%v} is neither applied nor held, on ticks %d and %d", row, last.GetTick(), snapshot.GetTick())
		}
		j.dropped[action] = snapshot
	}
	for _, launch := range plan.GetLaunch() {
		drop(launch.GetNodeType(), launch)
	}
	for _, row := range plan.GetTerminate() {
		if !showsHold(after, row.GetId()) {
			drop(row.GetId(), row)
		}
	}
}

func showsHold(s *apiv1.Snapshot, id string) bool {
	onNode := func(n *apiv1.Node) bool { return n.GetId() == id && n.GetHold() != apiv1.Hold_UNSPECIFIED }
	// On a snapshot that has not changed, nothing can have been overtaken.
	onDecision := func(h *apiv1.Hold) bool { return h.GetId() == id && h.GetReason() != apiv1.Hold_OVERTAKEN }
	return slices.ContainsFunc(s.GetNodes(), onNode) || slices.ContainsFunc(s.GetLastDecision().GetRefused(), onDecision)
}
