package disrupt

import (
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// settlesWithin is how long after its join a node that gets no work may still count as busy.
const settlesWithin = time.Minute

// EndSpare ends the hosts that are idle past their time-out or still QUEUED, unless the outcome uses them, a gang
// reserves them or min_workers needs them.
func (f *Fates) EndSpare(outcome *arrange.Outcome) {
	f.reserve(outcome.Shortfalls)
	unneeded := func(h *input.Host) bool {
		return h.Spare() && len(outcome.LoadOn(h)) == 0 && !f.Of(h).Settled() && !outcome.Probes(h) && !outcome.Backs(h)
	}
	waiting := map[*input.Type]int64{} // held for now, and as good as gone
	for _, h := range f.victims(unneeded) {
		t, unit := h.Type, f.cluster.Unit(h)
		if slices.ContainsFunc(unit, func(member *input.Host) bool { return !unneeded(member) }) {
			continue
		}
		if f.Staying(t)-waiting[t]+outcome.MinWorkerLaunches(t)-int64(len(unit)) < t.Min {
			continue
		}
		if gone := f.pick(h, Fate{Cause: spareCause(h)}); f.Of(h).Action == Wait {
			waiting[t] += gone
		}
	}
}

func spareCause(h *input.Host) apiv1.Termination_Cause {
	if h.GetState() == apiv1.Node_QUEUED {
		return apiv1.Termination_UNNEEDED
	}
	return apiv1.Termination_IDLE
}

// reserve keeps the spare hosts that a gang would use once its resting types return, until the gang's hold lapses.
func (f *Fates) reserve(shortfalls []arrange.Shortfall) {
	for i := range shortfalls {
		s := &shortfalls[i]
		if !s.LeadsGang() || s.Request.Gang.HoldLapsed {
			continue
		}
		for _, h := range s.Verdict.WouldUse {
			if !f.Of(h).Settled() {
				f.set(h, Fate{Action: Reserve, For: s})
			}
		}
	}
}

// GivesBack says whether a gang whose hold has lapsed loses nodes that were bought for it in vain. Nodes that are left
// over from other work, or reserved, cost the gang nothing.
func (f *Fates) GivesBack(s *arrange.Shortfall) bool {
	inVain := func(h *input.Host) bool {
		joined, idle := h.GetInstance().GetJoinedAt(), h.GetIdleSince()
		neverWorked := joined != nil && idle != nil && idle.AsTime().Sub(joined.AsTime()) < settlesWithin
		return neverWorked && !policy.IsReserved(h.Offering.Listing) && f.Of(h).Action == End
	}
	return s.LeadsGang() && s.Request.Gang.HoldLapsed && slices.ContainsFunc(s.Verdict.WouldUse, inVain)
}
