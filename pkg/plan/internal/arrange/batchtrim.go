package arrange

import (
	"cmp"
	"slices"

	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// A batch is sized for its gang alone, and the nodes for the rest of the work may have room to spare. This file takes
// out of the batches the nodes that the plan can do without.

// These bound the arrangements that one plan spends on it.
const trimTries, trimUpToBins = 6, 64

// withSmallerBatches takes a layout that was arranged on some terms, and the cost of one without batches.
func (l *Layout) withSmallerBatches(t terms, unbatched float64) *Layout {
	ordered := l.cost()
	l = l.onFewerNodes(t, unbatched)
	if l.launchedCost() >= ordered || l.servesAll() && !placesGreedily(l.world) {
		return l
	}
	// The slots and funds that have come free may serve what is unmet, and the framework must find the tighter packing too.
	whole := arrangeOn(l.world, t, l.effort.Means)
	t.batches, _ = l.launchedBatches()
	smaller := arrangeOn(l.world, t, l.effort.Means)
	placed, was := smaller.AsPlaced(), whole.AsPlaced()
	saves := placed.searchedCost() <= was.searchedCost() && placed.launchedCost() <= was.launchedCost()
	if placed.servesAsWellAs(was) && (saves || !whole.servesAll()) {
		return smaller
	}
	return whole
}

// launchedCost is cost, without the batches' nodes that have no load.
func (l *Layout) launchedCost() float64 {
	_, cost := l.launchedBatches()
	return cost + l.searchedCost()
}

// onFewerNodes moves loads off the batches' paid nodes. While a small layout is still dearer than one without batches,
// it also arranges everything again with a node fewer, and keeps that if nothing else is bought in its place.
func (l *Layout) onFewerNodes(t terms, unbatched float64) *Layout {
	l.vacateBatches()
	for tries, next := 0, 0; tries < trimTries && len(l.bins) <= trimUpToBins; tries++ {
		batches, cost := l.launchedBatches()
		if next >= len(batches) || batches[next].Price == 0 || cost+l.searchedCost() <= unbatched {
			break
		}
		if !l.hasSpare(&batches[next].Empty) {
			next++
			continue
		}
		batches[next].count--
		t.batches = slices.DeleteFunc(batches, func(o *order) bool { return o.count == 0 })
		fewer := arrangeOn(l.world, t, l.effort.Means)
		if !fewer.servesAsWellAs(l) || l.servesMoreThan(fewer) || fewer.searchedCost() > l.searchedCost() {
			next++
			continue
		}
		l = fewer
		l.vacateBatches()
	}
	return l
}

// hasSpare says whether the nodes that would run have, between them, as much to spare as an empty one has room.
func (l *Layout) hasSpare(empty *pack.Node) bool {
	spare := map[int]float64{}
	for at := range l.bins {
		b := &l.bins[at]
		for i := 0; (b.host != nil || b.isLaunched()) && i < b.room.Rooms[pack.Work].Len(); i++ {
			resource, free := b.room.Rooms[pack.Work].At(i)
			spare[resource] += float64(float64(free) * float64(b.count))
		}
	}
	for i := range empty.Rooms[pack.Work].Len() {
		if resource, amount := empty.Rooms[pack.Work].At(i); spare[resource] < float64(amount) {
			return false
		}
	}
	return true
}

// launchedBatches returns new orders for the batches' nodes that have a load, the dearest first, and their cost.
func (l *Layout) launchedBatches() (batches []*order, cost float64) {
	for _, o := range l.market.orders {
		launched := order{Offering: o.Offering, gang: o.gang}
		for _, b := range l.bins {
			if b.order == o && b.inBatch() && b.isLaunched() {
				launched.count += b.count
			}
		}
		if launched.count > 0 {
			batches, cost = append(batches, &launched), cost+float64(float64(launched.count)*l.market.lotOf[o.Index].cost)
		}
	}
	slices.SortStableFunc(batches, func(a, b *order) int { return cmp.Compare(b.Price, a.Price) })
	return batches, cost
}

// vacateBatches cancels the nodes of batches whose load fits on the others, the dearest first.
func (l *Layout) vacateBatches() {
	var loaded []int
	for at := range l.bins {
		if b := &l.bins[at]; b.inBatch() && b.isLaunched() {
			loaded = append(loaded, at)
		} else if b.inBatch() {
			l.resize(l.edit(at), 0) // so that nothing is moved to it
		}
	}
	slices.SortStableFunc(loaded, func(a, b int) int { return cmp.Compare(l.bins[b].order.Price, l.bins[a].order.Price) })
	m := l.newMover()
	for _, at := range loaded {
		if l.bins[at].order.Price > 0 {
			m.vacate(at)
		}
	}
}
