package reasons

import (
	"fmt"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/disrupt"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Terminations returns a row for each host that the plan ends.
func (r *Writer) Terminations() (rows []*apiv1.Termination) {
	for _, h := range r.fates.Ended() {
		fate := r.fates.Of(h)
		rows = append(rows, &apiv1.Termination{Id: h.GetId(), Cause: fate.Cause, Reason: r.whyEnded(h, fate)})
	}
	return rows
}

func (r *Writer) whyEnded(h *input.Host, fate disrupt.Fate) string {
	switch fate.Cause {
	case apiv1.Termination_OUTDATED:
		return fmt.Sprintf("its type, %s, is no longer in the config", fate.Picked.GetNodeType())
	case apiv1.Termination_TYPE_LIMIT:
		t := fate.Picked.Type
		return fmt.Sprintf("%s has %s and its max_workers is %d", t.Name, plural(fate.Workers, "worker"), t.Max)
	case apiv1.Termination_CLUSTER_LIMIT:
		return fmt.Sprintf("the cluster has %s and its max_workers is %d", plural(fate.Workers, "worker"), r.world.MaxWorkers())
	case apiv1.Termination_DRIFTED:
		return fmt.Sprintf("the launch settings of %s have changed since it started", fate.Picked.GetNodeType())
	case apiv1.Termination_UNSUITED:
		return "it is idle and stays only for min_workers, and waiting work needs its place for another offering of " + h.Type.Name
	case apiv1.Termination_UNNEEDED:
		return "it is still queued, and no waiting work needs it any more"
	}
	if policy.RoleOf(h.Node) == apiv1.MovePart_LEFT_OVER {
		return "it was launched for a move, and got no work"
	}
	return fmt.Sprintf("idle for %s, past its time-out of %s", duration(h.Idle), duration(h.Offering.IdleTimeout))
}

// Kept says why each live node stays.
func (r *Writer) Kept() (rows []*apiv1.Kept) {
	const missing = "it is missing from the reports, and is ended unless it comes back"
	for _, node := range r.world.Snapshot.GetNodes() {
		if node.GetMissing() && policy.Live(policy.StateOf(node)) {
			rows = append(rows, &apiv1.Kept{Id: node.GetId(), Reason: missing})
		}
	}
	for _, h := range r.world.Hosts {
		if fate := r.fates.Of(h); fate.Action != disrupt.End {
			rows = append(rows, &apiv1.Kept{Id: h.GetId(), Reason: r.whyKept(h, fate)})
		}
	}
	return rows
}

func (r *Writer) whyKept(h *input.Host, fate disrupt.Fate) string {
	switch {
	case h.IsHead:
		return "it is the head, which is never ended"
	case h.GetUnmanaged():
		return "no instance claims it, so it is never ended"
	case h.GetProtected():
		return "an operator has protected it; `tickscale unprotect` lifts that"
	case fate.Action == disrupt.Reserve && len(fate.For.Verdict.Resting) == 0:
		return describeGang(fate.For.Request.Gang) + " would use it, once other work has had its launches"
	case fate.Action == disrupt.Reserve:
		return fmt.Sprintf("%s would use it and waits for %s to return; it is held for up to %v",
			describeGang(fate.For.Request.Gang), listed(r.nextToTry(fate.For.Verdict.Resting)), input.GangHold)
	case fate.Action != disrupt.Stay:
		return r.whyHeld(h, fate)
	case !h.IsRoom:
		return policy.DescribeHold(h.GetHold())
	}
	return r.whyNeeded(h) + r.driftNote(h)
}

// whyHeld explains a host that a rule would end, but for a hold.
func (r *Writer) whyHeld(h *input.Host, fate disrupt.Fate) string {
	why, budget := r.whyEnded(h, fate), policy.Budget(r.world.Config, fate.Cause)
	oneAtATime := fate.Cause == apiv1.Termination_DRIFTED && r.world.Config.MaxBusyDraining == nil
	switch {
	case fate.Hold == apiv1.Hold_GROUP_OVER_BUDGET && oneAtATime:
		return fmt.Sprintf("it has drifted, and its group has %d busy nodes; "+
			"they are replaced once they are idle, or max_busy_draining allows so many", fate.Busy)
	case fate.Hold == apiv1.Hold_GROUP_OVER_BUDGET:
		return fmt.Sprintf("it would go (%s), but its group has %d busy nodes and max_busy_draining is %d",
			why, fate.Busy, budget)
	case fate.Hold == apiv1.Hold_BUDGET_SPENT && oneAtATime:
		return "it has drifted, and waits its turn: busy nodes are replaced one at a time unless max_busy_draining is set"
	case fate.Hold == apiv1.Hold_BUDGET_SPENT:
		return fmt.Sprintf("it must go (%s) and waits for the disruption budget: "+
			"max_busy_draining is %d, with %d draining and %d more to drain here", why, budget, fate.Draining, fate.Busy)
	case fate.Action == disrupt.PassOver:
		return fmt.Sprintf("it would go (%s), but %s", why, policy.DescribeHold(fate.Hold))
	}
	return fmt.Sprintf("it must go (%s) and waits: %s", why, policy.DescribeHold(fate.Hold))
}

// whyNeeded explains a worker that no rule ends.
func (r *Writer) whyNeeded(h *input.Host) string {
	t, load := h.Offering, r.outcome.LoadOn(h)
	switch {
	case h.IsBusy:
		return describeUse(h)
	case len(load) > 0:
		return "it is needed for " + r.describeShape(r.world.Shapes[load[0].Item])
	case policy.RoleOf(h.Node) == apiv1.MovePart_REPLACEMENT:
		return "it is to take the work of dearer nodes"
	case r.outcome.Probes(h):
		return "it will show whether " + t.Name + " can hold work that waits"
	case r.outcome.Backs(h):
		return "a gang that was not placed on it is getting one more node, and may need both"
	case h.Pending() && !h.Spare():
		return "it is starting; if nothing uses it, it goes after its idle time-out"
	case t == nil:
		return "its type is not in the config, and its group has a protected node"
	case !h.Spare() && t.IdleTimeout == policy.Never.Seconds():
		return fmt.Sprintf("idle for %s; %s has no idle time-out", duration(h.Idle), t.Type.Name)
	case t.Type.Overpriced == h && r.fates.Staying(t.Type)+r.outcome.MinWorkerLaunches(t.Type) > t.Type.Min:
		return "min_workers keeps it until a cheaper node has joined"
	case r.fates.Staying(t.Type) <= t.Type.Min:
	case !h.Spare():
		return fmt.Sprintf("idle for %s; it goes in %s, after its time-out of %s",
			duration(h.Idle), duration(t.IdleTimeout-h.Idle), duration(t.IdleTimeout))
	case h.GetGroup() != "":
		return fmt.Sprintf("its group, %s, ends only as a whole, and the rest of it is in use or needed", h.GetGroup())
	}
	return fmt.Sprintf("the min_workers of %s is %d", t.Type.Name, t.Type.Min)
}

func describeUse(h *input.Host) string {
	for _, amount := range h.NewestUse() {
		if amount > 0 {
			return "it is busy, using " + resources.Describe(h.NewestUse())
		}
	}
	return "it is busy: it uses no resource, but the framework reports work or data on it"
}

func (r *Writer) driftNote(h *input.Host) string {
	switch {
	case !h.GetDrifted() || h.Offering == nil:
		return ""
	case r.world.Config.GetReplaceDrifted() == apiv1.Config_UNSPECIFIED:
		return "; it has drifted, and replace_drifted is not set"
	case h.Type.Resting():
		return "; it has drifted, and is not replaced while " + h.Type.Name + " rests"
	}
	return "; it has drifted, and is replaced once it is idle"
}
