package arrange

import (
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Steadily arranges the workload, and does not let a second search undo the first.
//
// Nodes are bought tightly packed, and a search that meets them again as pending nodes may find a looser packing and
// buy more, or a tighter one and withdraw some. So before it acts, the planner also plans as if the newest launches had
// not happened. If nothing else has changed, that gives the very plan that bought them, and its packing is kept.
func Steadily(world *input.World, means Means) *Layout {
	direct := arrange(world, means)
	if len(world.Shapes) == 0 || !direct.launchesAny() && !direct.withdrawsAny() && (direct.servesAll() || direct.hostsFallShort()) {
		return direct
	}
	for _, cohort := range cohorts(world) {
		// That is more than a looser packing explains, unless a reservation's price hides its size.
		if direct.cost() > 2*direct.market.costOf(cohort) && !slices.ContainsFunc(cohort, func(h *input.Host) bool { return h.Offering.Price == 0 }) {
			continue
		}
		if replayed := replay(cohort, direct); replayed != nil {
			return replayed
		}
	}
	return direct
}

// cohorts returns the sets of nodes that may have been bought by the last plan, or by the last few.
func cohorts(world *input.World) (cohorts [][]*input.Host) {
	var unused, pending []*input.Host
	var newest uint64
	var key []byte
	for _, h := range world.Rooms {
		if !h.IsWorker || h.Offering == nil || !h.Pending() && h.GetInstance() == nil || len(h.GetUsed()) > 0 {
			continue
		}
		if key = h.Room.AppendKey(key[:0]); string(key) != string(h.Offering.Empty.AppendKey(key[len(key):])) {
			continue
		}
		unused = append(unused, h)
		if h.Pending() {
			pending, newest = append(pending, h), max(newest, h.GetInstance().GetDecisionTick())
		}
	}
	last := slices.DeleteFunc(unused, func(h *input.Host) bool {
		if newest == 0 { // a file need not say when its nodes were bought
			return h.GetState() != apiv1.Node_QUEUED
		}
		return h.GetInstance().GetDecisionTick() != newest
	})
	if len(last) > 0 {
		cohorts = append(cohorts, last)
	}
	if len(pending) > 0 && !slices.Equal(last, pending) {
		cohorts = append(cohorts, pending)
	}
	return cohorts
}

// replay plans without a cohort. It returns that layout, with the cohort in place of its launches, if the cohort
// covers them and the direct layout is no better. Otherwise it returns nil.
func replay(cohort []*input.Host, direct *Layout) *Layout {
	byOffering := make([][]*input.Host, len(direct.world.Offerings))
	for _, h := range cohort {
		byOffering[h.Offering.Index] = append(byOffering[h.Offering.Index], h)
	}
	l := arrange(direct.world.Without(cohort), direct.effort.Means)
	if !l.substitutePending(byOffering) {
		return nil
	}
	unused := slices.Concat(byOffering...)
	acts := direct.launchesAny() || direct.withdrawsAny()
	if l.servesAll() && (direct.launchesAny() || !direct.servesAll()) || len(unused) == 0 && acts {
		for _, h := range unused {
			l.bins = append(l.bins, bin{host: h, count: 1, room: h.Room})
		}
		l.world, l.market, l.journal = direct.world, direct.market, nil
		l.index, l.summed = nil, false
		clear(l.bought)
		clear(l.capped)
		return l
	}
	return nil
}

// substitutePending replaces the layout's new nodes with hosts of their offerings, which it takes from the lists.
// It says whether there were enough.
func (l *Layout) substitutePending(byOffering [][]*input.Host) bool {
	var bins []bin
	take := func(b bin, offerings ...*input.Offering) bool {
		left := b.count
		for _, t := range offerings {
			hosts := byOffering[t.Index]
			count := min(left, int64(len(hosts)))
			for _, h := range hosts[:count] {
				bins = append(bins, bin{host: h, count: 1, room: b.room, load: b.load})
			}
			byOffering[t.Index], left = hosts[count:], left-count
		}
		return left == 0
	}
	for _, b := range l.bins {
		if b.host != nil {
			bins = append(bins, b)
		} else if b.order != nil && b.isLaunched() && !take(b, b.order.Offering) {
			return false
		}
	}
	for _, b := range l.bins {
		if b.lot != nil && !take(b, b.lot.standIns()...) {
			return false
		}
	}
	l.bins = bins
	return true
}

func (l *Layout) launchesAny() bool {
	return slices.ContainsFunc(l.bought, func(count int64) bool { return count > 0 }) ||
		len(l.market.orders) > 0 && slices.ContainsFunc(l.bins, func(b bin) bool { return b.inBatch() && b.isLaunched() })
}

func (l *Layout) withdrawsAny() bool {
	return slices.ContainsFunc(l.bins, func(b bin) bool { return b.host != nil && b.host.Pending() && b.host.Spare() && len(b.load) == 0 })
}

// servesAll says whether every piece is placed, of those that any node or type at hand could take.
func (l *Layout) servesAll() bool {
	for i, count := range l.served() {
		if s := l.world.Shapes[i]; count < s.Total && l.anyHolds(&s.Piece) {
			return false
		}
	}
	return true
}

// hostsFallShort says whether no packing of the hosts alone could serve all: they would not hold one shape by itself.
func (l *Layout) hostsFallShort() bool {
	for i, count := range l.served() {
		s := l.world.Shapes[i]
		if count >= s.Total || !l.anyHolds(&s.Piece) {
			continue
		}
		left := s.Total
		for at := 0; at < len(l.world.Rooms) && left > 0; at++ {
			left -= l.world.Rooms[at].Room.Fit(&s.Piece, left)
		}
		if left > 0 {
			return true
		}
	}
	return false
}

func (l *Layout) anyHolds(s *pack.Shape) bool {
	return slices.ContainsFunc(l.world.Offerings, func(t *input.Offering) bool {
		return t.OnSale && t.Type.Max > 0 && (t.Empty.Fit(s, 1) > 0 || t.First != nil && t.First.Fit(s, 1) > 0)
	})
}

func (l *Layout) cost() float64 {
	cost := l.searchedCost()
	for _, o := range l.market.orders {
		if o.gang != nil {
			cost += float64(float64(o.count) * l.market.lotOf[o.Index].cost)
		}
	}
	return cost
}

// searchedCost leaves out the batches.
func (l *Layout) searchedCost() (cost float64) {
	for i, o := range l.market.lots {
		cost += float64(float64(l.bought[i]) * o.cost)
	}
	return cost
}

func (m *market) costOf(hosts []*input.Host) (cost float64) {
	for _, h := range hosts {
		if o := m.lotOf[h.Offering.Index]; o != nil {
			cost += o.cost
		}
	}
	return cost
}
