package disrupt

import (
	"cmp"
	"math"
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
// reserves them or min_workers needs them. It returns the idle ones that min_workers keeps of types with offerings.
func (f *Fates) EndSpare(world *input.World, outcome *arrange.Outcome) (forMinWorkers []*input.Host) {
	f.reserve(outcome.Shortfalls)
	unneeded := func(h *input.Host) bool {
		return h.Spare() && len(outcome.LoadOn(h)) == 0 && !f.Of(h).Settled() && !outcome.Probes(h) && !outcome.Backs(h)
	}
	waiting := map[*input.Type]int64{} // held for now, and as good as gone
	for _, h := range dearestFirst(world, f.victims(unneeded)) {
		t, unit := h.Type, f.cluster.Unit(h)
		if slices.ContainsFunc(unit, func(member *input.Host) bool { return !unneeded(member) }) {
			continue
		}
		if f.Staying(t)-waiting[t]+f.makeUp(h, outcome)-int64(len(unit)) < t.Min {
			if len(t.Offerings) > 1 && len(unit) == 1 && !h.Pending() {
				forMinWorkers = append(forMinWorkers, h)
			}
			continue
		}
		if gone := f.pick(h, Fate{Cause: spareCause(h)}); f.Of(h).Action == Wait {
			waiting[t] += gone
		}
	}
	return forMinWorkers
}

// makeUp is what to add to a type's staying workers before asking whether min_workers can do without a host.
func (f *Fates) makeUp(h *input.Host, outcome *arrange.Outcome) (count int64) {
	switch dear := h.Type.Overpriced; {
	case dear == h: // it goes only once the cheaper one has joined
		for _, other := range f.cluster.Hosts {
			if other.Type == h.Type && other.IsRoom && other.Pending() && f.Of(other).Action != End {
				count--
			}
		}
		return count
	case dear != nil && !f.Of(dear).Settled():
		count--
	}
	return count + outcome.MinWorkerLaunches(h.Type)
}

// dearestFirst reorders the running hosts of each type with offerings, so that min_workers keeps the cheapest.
func dearestFirst(world *input.World, hosts []*input.Host) []*input.Host {
	price := func(h *input.Host) float64 {
		switch {
		case h.Pending():
			return math.Inf(1)
		case len(h.Type.Offerings) == 1:
			return 0
		}
		return world.Price(h)
	}
	slices.SortStableFunc(hosts, func(a, b *input.Host) int { return cmp.Compare(price(b), price(a)) })
	return hosts
}

// EndUnsuited ends hosts that stay only for min_workers, if other offerings in their places would serve more work.
func (f *Fates) EndUnsuited(hosts []*input.Host, outcome *arrange.Outcome) {
	for _, h := range outcome.InTheWay(hosts) {
		f.pick(h, Fate{Cause: apiv1.Termination_UNSUITED})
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
		return neverWorked && !policy.IsReserved(policy.ListingOf(f.cluster.Config, h.Node)) && f.Of(h).Action == End
	}
	return s.LeadsGang() && s.Request.Gang.HoldLapsed && slices.ContainsFunc(s.Verdict.WouldUse, inVain)
}
