package plan

import (
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// arrangeSteadily arranges the workload, and does not let a second search undo the first.
//
// Nodes are bought tightly packed, and a search that meets them again as pending nodes may find a looser packing and
// buy more, or a tighter one and withdraw some. So before it acts, the planner also plans as if the newest launches had
// not happened. If nothing else has changed, that gives the very plan that bought them, and its packing is kept.
func (p *planner) arrangeSteadily() *layout {
	direct := p.arrange(p.newMarket(nil), p.rooms)
	if len(p.shapes) == 0 || !direct.launchesAny() && !direct.withdrawsAny() && direct.servesAll() {
		return direct
	}
	for _, cohort := range p.cohorts() {
		if direct.cost() > 2*costOf(direct.market, cohort) { // more than a looser packing explains
			continue
		}
		if replayed := p.replay(cohort, direct); replayed != nil {
			return replayed
		}
	}
	return direct
}

// cohorts returns the sets of nodes that may have been bought by the last plan, or by the last few.
func (p *planner) cohorts() (cohorts [][]*host) {
	var unused, pending []*host
	var newest uint64
	for _, h := range p.rooms {
		if !h.worker || h.kind == nil || !h.pending() && h.GetInstance() == nil || len(h.GetUsed()) > 0 {
			continue
		}
		if p.key = h.node.AppendKey(p.key[:0]); string(p.key) != h.kind.key {
			continue
		}
		unused = append(unused, h)
		if h.pending() {
			pending, newest = append(pending, h), max(newest, h.GetInstance().GetDecisionTick())
		}
	}
	last := slices.DeleteFunc(unused, func(h *host) bool {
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
func (p *planner) replay(cohort []*host, direct *layout) *layout {
	absent := make(map[*host]bool, len(cohort))
	byType := make([][]*host, len(p.types))
	for _, h := range cohort {
		absent[h], byType[h.kind.index] = true, append(byType[h.kind.index], h)
	}
	others := slices.DeleteFunc(slices.Clone(p.rooms), func(h *host) bool { return absent[h] })
	l := p.arrange(p.newMarket(cohort), others)
	if !l.standIn(byType) {
		return nil
	}
	unused := slices.Concat(byType...)
	acts := direct.launchesAny() || direct.withdrawsAny()
	if l.servesAll() && (direct.launchesAny() || !direct.servesAll()) || len(unused) == 0 && acts {
		for _, h := range unused {
			l.bins = append(l.bins, bin{host: h, count: 1, node: h.node})
		}
		l.market, l.journal = direct.market, nil
		clear(l.bought)
		return l
	}
	return nil
}

// standIn replaces the layout's new nodes with hosts of their types, which it takes from the lists.
// It says whether there were enough.
func (l *layout) standIn(byType [][]*host) bool {
	var bins []bin
	take := func(b bin, types ...*nodeType) bool {
		left := b.count
		for _, t := range types {
			hosts := byType[t.index]
			count := min(left, int64(len(hosts)))
			for _, h := range hosts[:count] {
				bins = append(bins, bin{host: h, count: 1, node: b.node, load: b.load})
			}
			byType[t.index], left = hosts[count:], left-count
		}
		return left == 0
	}
	for _, b := range l.bins {
		if b.host != nil {
			bins = append(bins, b)
		} else if b.forMinimum != nil && !take(b, b.forMinimum) {
			return false
		}
	}
	for _, b := range l.bins {
		if b.offer != nil && !take(b, b.offer.members...) {
			return false
		}
	}
	l.bins = bins
	return true
}

func (l *layout) launchesAny() bool {
	return slices.ContainsFunc(l.bought, func(count int64) bool { return count > 0 })
}

func (l *layout) withdrawsAny() bool {
	return slices.ContainsFunc(l.bins, func(b bin) bool { return b.host != nil && b.host.tier == tierQueued && len(b.load) == 0 })
}

// servesAll says whether every piece is placed, of those that any node or type at hand could take.
func (l *layout) servesAll() bool {
	for i, count := range l.served() {
		if s := l.shapes[i]; count < s.count && l.anyHolds(&s.Shape) {
			return false
		}
	}
	return true
}

func (l *layout) anyHolds(s *pack.Shape) bool {
	return slices.ContainsFunc(l.types, func(t *nodeType) bool { return t.max > 0 && t.node.Fit(s, 1) > 0 })
}

func (l *layout) cost() (cost float64) {
	for i, o := range l.offers {
		cost += float64(float64(l.bought[i]) * o.cost)
	}
	return cost
}

func costOf(m *market, hosts []*host) (cost float64) {
	byType := make([]float64, len(m.prepaid))
	for _, o := range m.offers {
		for _, t := range o.members {
			byType[t.index] = o.cost
		}
	}
	for _, h := range hosts {
		cost += byType[h.kind.index]
	}
	return cost
}
