package consolidate

import (
	"cmp"
	"math"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// These bound one search.
const (
	// mostUnits are looked at: half of them the most wasteful, and half from the rest in turn.
	mostUnits = 48
	// mostPieces is for the work on all of those.
	mostPieces = 20_000
	// largestSet is how many units are tried together, and pairedUnits how many of the first are tried two by two.
	largestSet, pairedUnits = 6, 6
)

// unit is hosts that can only be emptied together: one, or all that share a gang.
type unit struct {
	hosts []*input.Host
	// waste is the part of their price beyond the worth of their work.
	price, waste float64
}

// movableUnits gives each busy worker a verdict, and returns the units that nothing pins.
func (s *search) movableUnits(ended []*input.Host) (units []*unit) {
	isEnded := map[*input.Host]bool{}
	for _, h := range ended {
		isEnded[h] = true
	}
	rates := map[string][]float64{}
	for _, u := range s.units() {
		pinned := Verdict{}
		for _, h := range u.hosts {
			pin, piece := s.Settings.PinOf(h.Node, s.now)
			if !h.IsWorker || h.Offering == nil || isEnded[h] || !h.IsRoom {
				pin = policy.NotRunning
			}
			if pin == policy.Young {
				s.wake(s.Settings.OfAgeAt(h.Node))
			}
			if pinned.Pin == policy.NoPin {
				pinned = Verdict{Pin: pin, Piece: piece, Host: h}
			}
		}
		for _, h := range u.hosts {
			s.Verdicts[h.GetId()] = new(pinned)
		}
		inMove := func(h *input.Host) bool { return h.GetInstance().GetMove() != nil }
		if pinned.Pin != policy.NoPin || slices.ContainsFunc(u.hosts, inMove) {
			continue
		}
		for _, h := range u.hosts {
			u.price, u.waste = u.price+s.world.Price(h), u.waste+s.world.Price(h)-s.worth(h, rates)
		}
		units = append(units, u)
	}
	return units
}

// units joins the busy hosts that share a gang, since a gang's pieces move together.
func (s *search) units() (units []*unit) {
	ofGang := map[string]*unit{}
	for _, h := range s.world.Hosts {
		if !h.IsBusy {
			continue
		}
		own := &unit{hosts: []*input.Host{h}}
		units = append(units, own)
		for _, piece := range h.GetWork() {
			if other := ofGang[piece.GetGang()]; other != nil && other != own {
				own = merge(own, other, ofGang)
			}
			if piece.GetGang() != "" {
				ofGang[piece.GetGang()] = own
			}
		}
	}
	return slices.DeleteFunc(units, func(u *unit) bool { return len(u.hosts) == 0 })
}

// merge empties the smaller of two units into the larger, and returns that.
func merge(a, b *unit, ofGang map[string]*unit) *unit {
	if len(a.hosts) > len(b.hosts) {
		a, b = b, a
	}
	for _, h := range a.hosts {
		for _, piece := range h.GetWork() {
			if ofGang[piece.GetGang()] == a {
				ofGang[piece.GetGang()] = b
			}
		}
	}
	a.hosts, b.hosts = nil, append(b.hosts, a.hosts...)
	return b
}

// worth is the least that a host's work would cost on any one type, if nodes came in fractions. rates remembers, for
// each resource, what one unit costs on each type.
func (s *search) worth(h *input.Host, rates map[string][]float64) float64 {
	costs := make([]float64, len(s.world.Offerings))
	for name, amount := range h.NewestUse() {
		if rates[name] == nil {
			for _, t := range s.world.Offerings {
				rate := math.Inf(1)
				if has := t.Resources[name]; has > 0 && t.Launchable() && t.Availability > 0 {
					rate = t.Price / has
				}
				rates[name] = append(rates[name], rate)
			}
		}
		for i := 0; i < len(costs) && amount > 0 && !policy.NamesOneNode(name); i++ {
			costs[i] = max(costs[i], amount*rates[name][i])
		}
	}
	return min(slices.Min(costs), s.world.Price(h)*policy.Fullness(h.Size(), h.NewestUse()))
}

// turn changes with each minute, so that what is left out of one search is in a later one.
func (s *search) turn(of int) int { return int(uint64(s.now.Unix()/60) * 2654435761 % uint64(of)) } //nolint:gosec // any turn will do

// shortlist returns the units to ask about, the most wasteful first. Where there are too many, the others take turns.
func (s *search) shortlist(units []*unit) []*unit {
	slices.SortStableFunc(units, func(a, b *unit) int { return cmp.Compare(b.waste, a.waste) })
	if first, rest := units[:min(len(units), mostUnits/2)], units[min(len(units), mostUnits/2):]; len(units) > mostUnits {
		from := s.turn(len(rest))
		units = slices.Concat(first, rest[from:], rest[:from])[:mostUnits]
	}
	pieces := 0
	return slices.DeleteFunc(units, func(u *unit) bool {
		own := 0
		for _, h := range u.hosts {
			own += len(h.GetWork())
		}
		if pieces+own > mostPieces {
			return true
		}
		pieces += own
		return false
	})
}

// candidates returns the sets of hosts to try: each unit alone, and then some together.
func (s *search) candidates(units []*unit) (sets [][]*input.Host) {
	var partial []*unit // one that wastes nothing gains nothing by company
	byOffering := map[*input.Offering][]*unit{}
	for _, u := range units {
		sets = append(sets, u.hosts)
		if h := u.hosts[0]; u.waste > leastSaving*u.price {
			partial, byOffering[h.Offering] = append(partial, u), append(byOffering[h.Offering], u)
		}
	}
	for i, u := range partial[:min(len(partial), pairedUnits)] {
		for _, other := range partial[:i] {
			sets = append(sets, slices.Concat(other.hosts, u.hosts))
		}
	}
	if len(partial) > pairedUnits {
		apart := 1 + s.turn(len(partial)/2)
		for i, u := range partial {
			sets = append(sets, slices.Concat(u.hosts, partial[(i+apart)%len(partial)].hosts))
		}
	}
	addRuns := func(units []*unit, from int) {
		var hosts []*input.Host
		for i, u := range units[:min(len(units), largestSet)] {
			if hosts = append(slices.Clip(hosts), u.hosts...); i+1 >= from {
				sets = append(sets, hosts)
			}
		}
	}
	addRuns(partial, 3)
	for _, t := range s.world.Offerings {
		if len(byOffering[t]) < len(partial) {
			addRuns(byOffering[t], 2)
		}
	}
	return sets
}
