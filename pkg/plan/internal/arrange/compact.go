package arrange

import (
	"cmp"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

const (
	compactRounds = 3
	// compactEffort bounds the fits that one pass spends on moves that then fail.
	compactEffort = 4_000_000
)

// compact moves loads so that whole nodes come free. The search treats all nodes that exist as equally free; here work
// leaves new nodes if it can, and goes to busy nodes before pending ones and to those before idle ones.
func (l *Layout) compact() {
	l.vacateNew()
	l.downsize()
	for range compactRounds {
		if !l.vacateHosts() || !l.vacateNew() {
			break
		}
	}
	l.vacateSpare()
}

// vacateNew cancels the new nodes whose load fits elsewhere, and says whether there were any.
func (l *Layout) vacateNew() bool { return l.vacateNewBut(func(pack.Step) bool { return false }) }

// vacateNewBut is vacateNew for the nodes on which nothing is pinned.
func (l *Layout) vacateNewBut(pinned func(pack.Step) bool) (moved bool) {
	var m *mover
	for at := len(l.bins) - 1; at >= 0; at-- {
		if o := l.bins[at].lot; o == nil || o.GroupSize > 1 || len(l.bins) == 1 && l.bins[at].count == 1 {
			continue
		}
		if slices.ContainsFunc(l.bins[at].load, pinned) {
			continue
		}
		if m == nil {
			m = l.newMover()
		}
		moved = m.vacate(at) || moved
	}
	return moved
}

// vacateHosts empties the pending and idle nodes whose load fits on nodes that are used before them.
func (l *Layout) vacateHosts() (moved bool) {
	movable := func(b bin) bool { return b.host != nil && b.host.Tier > input.TierBusy && len(b.load) > 0 }
	if len(l.bins) < 2 || !slices.ContainsFunc(l.bins, movable) {
		return false
	}
	l.journal = l.journal[:0]
	byTier := func(a, b bin) int { return cmp.Compare(a.tier(), b.tier()) }
	if firstIdle := slices.IndexFunc(l.bins, func(b bin) bool { return b.tier() >= input.TierIdle }); firstIdle >= 0 {
		slices.SortStableFunc(l.bins[firstIdle:], byTier)
		l.index = nil
	}
	m := l.newMover()
	for at := len(l.bins) - 1; at > 0; at-- {
		if movable(l.bins[at]) && m.move(at, 1, at) {
			h := l.bins[at].host
			l.bins[at], moved = bin{host: h, count: 1, room: h.Room}, true
			l.touch(at)
		}
	}
	return moved
}

// vacateSpare empties the spare nodes whose load fits on nodes that stay anyway, even those that are used after them:
// a larger one that has a load too, or one that min_workers keeps.
func (l *Layout) vacateSpare() {
	idle := func(b bin) bool { return b.host != nil && b.host.Tier == input.TierIdle && b.host.Spare() }
	movable := func(b bin) bool { return idle(b) && len(b.load) > 0 && b.host.GetGroup() == "" }
	if !slices.ContainsFunc(l.bins, movable) {
		return
	}
	staying := slices.Clone(l.world.RoomWorkers)
	mayGo := func(b bin) bool { return staying[b.host.Type.Index] > b.host.Type.Min }
	var going []int // their bins have a count of 0 for now, so that nothing is moved to them
	l.journal = l.journal[:0]
	for at, b := range slices.Backward(l.bins) {
		if idle(b) && len(b.load) == 0 && mayGo(b) {
			l.bins[at].count, going = 0, append(going, at)
			staying[b.host.Type.Index]--
		}
	}
	m, unproven := l.newMover(), slices.IndexFunc(l.bins, func(b bin) bool { return b.tier() == input.TierUnproven })
	for at := range l.bins {
		if b := l.bins[at]; movable(b) && mayGo(b) && m.move(at, 1, unproven) {
			going = append(going, at)
			staying[b.host.Type.Index]--
		}
	}
	for _, at := range going {
		h := l.bins[at].host
		l.bins[at] = bin{host: h, count: 1, room: h.Room}
		l.touch(at)
	}
}

// mover moves loads during one pass, in which the bins that it may move them to only ever fill up.
type mover struct {
	*Layout
	first  []int   // by shape, no earlier bin has room
	most   []int64 // by shape, if above 0: this many are known not to fit
	effort int
}

func (l *Layout) newMover() *mover {
	return &mover{l, make([]int, len(l.world.Shapes)), make([]int64, len(l.world.Shapes)), compactEffort}
}

// vacate cancels as many of a bin's new nodes as have a load that fits elsewhere, and says whether there were any.
func (m *mover) vacate(at int) (moved bool) {
	for count := m.bins[at].count; count > 0; count = min(count, m.bins[at].count) {
		if m.move(at, count, -1) {
			moved = true
		} else {
			count /= 2
		}
	}
	return moved
}

// move takes nodes out of a bin and pours their load into the bins before `to`, or into any if that is -1.
// If some of it does not fit, nothing changes.
func (m *mover) move(at int, nodes int64, to int) bool {
	load := m.bins[at].load
	if m.effort <= 0 || slices.ContainsFunc(load, func(step pack.Step) bool { return !m.mayFit(step.Item, step.Count*nodes, to) }) {
		return false
	}
	start := m.mark()
	b := m.edit(at)
	m.resize(b, b.count-nodes)
	for i, step := range load {
		if m.firstFit(m.world.Shapes[step.Item], step.Count*nodes, m.first[step.Item], to) > 0 {
			if i == 0 && to >= 0 {
				m.most[step.Item] = step.Count * nodes
			}
			m.effort -= len(m.bins) - m.first[step.Item] + 100
			m.rollBack(start)
			return false
		}
	}
	return true
}

func (m *mover) mayFit(shape int, count int64, to int) bool {
	if to < 0 {
		to = len(m.bins)
	}
	if m.most[shape] > 0 && count >= m.most[shape] {
		return false
	}
	s := m.world.Shapes[shape]
	at := m.next(s, m.first[shape])
	for at < to && (m.bins[at].count == 0 || m.bins[at].room.Fit(&s.Piece, 1) == 0) {
		at = m.next(s, at+1)
	}
	m.first[shape] = max(m.first[shape], min(at, to))
	return at < to
}
