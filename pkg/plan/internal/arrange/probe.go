package arrange

import (
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// probe buys one node, or group, of a type that might hold work which its picture does not: its size is unknown, or
// its nodes fell short of the config and its next try is due. The work stays unmet until that node has joined.
func (o *Outcome) probe() {
	l := o.layout
	doubted := slices.DeleteFunc(slices.Clone(l.world.Offerings), func(t *input.Offering) bool { return t.Hoped == nil || !t.Launchable() })
	if len(doubted) == 0 {
		return
	}
	slices.SortStableFunc(doubted, compareOfferings)
	untriedFirst(doubted)
	p := prober{Outcome: o, doubted: doubted, pending: map[*input.Offering][]*input.Host{}}
	for _, h := range l.world.Rooms {
		if h.Pending() && h.Offering != nil && h.Offering.Hoped != nil {
			p.pending[h.Offering] = append(p.pending[h.Offering], h)
		}
	}
	judged := map[*Verdict]bool{}
	for _, s := range o.Shortfalls {
		if v := s.Verdict; !judged[v] && (v.Finding == FitsNowhere || v.Finding == HostsFull) {
			judged[v] = true
			v.Doubted, v.Probing = p.probeFor(v.Shape, func(*input.Offering) bool { return true })
			if v.Probing || v.Doubted != nil && v.Doubted.State.GetLesson() == nil && l.world.MayProbe(v.Doubted) {
				v.Cause = apiv1.Unmet_UNAVAILABLE
			}
		} else if shape := s.Request.Shape; v.Finding == Blocked && shape != nil {
			p.probeFor(shape, func(*input.Offering) bool { return true })
		}
	}
	// A type that fell short must not be written off for good just because a dearer one serves.
	for _, b := range l.bins {
		if chosen := b.newOffering(); chosen != nil && b.count > 0 {
			for _, step := range b.load {
				p.probeFor(l.world.Shapes[step.Item], func(t *input.Offering) bool {
					return t.State.GetLesson() != nil && compareOfferings(t, chosen) < 0
				})
			}
		}
	}
	if p.bought == nil {
		return
	}
	// The probe has some room for sure, which may spare other new nodes. Gangs stay where the framework will put them.
	greedy := l.world.Snapshot.GetFramework().GetPlacement() == apiv1.Framework_GREEDY
	l.vacateNewBut(func(step pack.Step) bool { return greedy && l.world.Shapes[step.Item].Rank == input.RankGang })
	o.Purchases = l.purchases()
}

// untriedFirst puts offerings last if their instance type has been tried, and before those, the others with the same
// accelerator. The fault may be that of one family, such as a driver that does not know it.
func untriedFirst(doubted []*input.Offering) {
	tried := map[string]bool{}
	for _, o := range doubted {
		if o.Tried && o.Listing != nil {
			tried[o.Listing.GetAccelerator()] = true
		}
	}
	turn := func(o *input.Offering) int {
		switch {
		case o.Listing == nil || !tried[o.Listing.GetAccelerator()]:
			return 0
		case !o.Tried:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(doubted, func(a, b *input.Offering) int { return turn(a) - turn(b) })
}

// newOffering returns the offering of a bin's nodes, if they are yet to join.
func (b *bin) newOffering() *input.Offering {
	switch {
	case b.lot != nil:
		return b.lot.Offering
	case b.host != nil && b.host.Pending():
		return b.host.Offering
	}
	return nil
}

type prober struct {
	*Outcome
	doubted []*input.Offering // the most favoured first
	pending map[*input.Offering][]*input.Host
	bought  *input.Offering // one probe a plan keeps the limits easy to check, and the next plan follows at once
}

// probeFor returns a wanted type that might hold a shape, and whether a node of it is on its way.
func (p *prober) probeFor(s *input.Shape, wanted func(*input.Offering) bool) (t *input.Offering, probing bool) {
	var candidates []*input.Offering
	for _, t := range p.doubted {
		if wanted(t) && t.Hoped.Fit(&s.Piece, 1) > 0 && !holds(t, s.Times(1)) {
			candidates = append(candidates, t)
		}
	}
	for _, t := range candidates {
		if hosts := p.pending[t]; len(hosts) > 0 {
			if p.probes == nil {
				p.probes = map[*input.Host]bool{}
			}
			p.probes[hosts[0]] = true
			return t, true
		}
		if t == p.bought || p.Purchases != nil && len(p.Purchases[t.Index]) > 0 {
			return t, true
		}
	}
	for _, t := range candidates {
		allowed := p.Allowance(t).Admit(t.GroupSize, t.Price) == policy.NoLimit && !t.IsCappedSpot()
		if p.bought == nil && allowed && t.Availability > 0 && p.layout.world.MayProbe(t) {
			p.bought = t
			p.layout.add(bin{order: &order{Offering: t, count: t.GroupSize, probe: s}, room: t.Empty}, t.GroupSize)
			return t, true
		}
	}
	if len(candidates) == 0 {
		return nil, false
	}
	return candidates[0], false
}

// Probes says whether a pending host is needed to learn what its type can hold.
func (o *Outcome) Probes(h *input.Host) bool { return o.probes[h] }
