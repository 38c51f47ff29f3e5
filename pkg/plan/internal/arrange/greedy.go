package arrange

import (
	"cmp"
	"maps"
	"slices"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

const (
	// greedyEffort bounds bundles times nodes. Past it the framework's placement is not foreseen, only checked afterwards.
	greedyEffort = 1_000_000
	// greedyRounds bounds how often the gangs are placed anew because a node was added, which may change earlier choices.
	greedyRounds = 4
)

// AsPlaced returns a layout on which the framework itself will find room for the gangs and the other work. A greedy
// framework may not find the packing that the search found, and may give a gang the one node that suits other work.
func (l *Layout) AsPlaced() *Layout {
	gangs := slices.DeleteFunc(slices.Clone(l.world.Gangs), func(g *input.Gang) bool { return !l.admitted[g.Index] || g.AwaitsRetry })
	if !placesGreedily(l.world) || len(gangs) == 0 || l.tooLargeToForesee(gangs) {
		return l
	}
	l.effort.left, l.only = planEffort, nil
	start := l
	displaced := l.displaced(gangs)
	if len(displaced) > 0 {
		start = l.boughtFor(gangs, nil) // the gangs get nodes of their own
	}
	placed := start.settle(gangs)
	// The cheapest nodes may have used up a limit within which larger ones would do.
	for i := len(l.market.lots) - 1; i >= max(0, len(l.market.lots)-2*greedyRounds) && !placed.admitsAll(gangs); i-- {
		if other := l.boughtFor(gangs, l.market.lots[i]).settle(gangs); other.admitsAll(gangs) {
			placed = other
		}
	}
	beforeRest := placed.mark()
	placed.serveRest()
	if len(displaced) > 0 {
		if displaced = placed.displaced(gangs); len(displaced) > 0 {
			placed.rollBack(beforeRest)
			placed.deferred = displaced
			placed.serveRest()
		}
	}
	placed.dropUnloaded()
	return placed
}

func placesGreedily(world *input.World) bool {
	return world.Snapshot.GetFramework().GetPlacement() == apiv1.Framework_GREEDY
}

func (l *Layout) tooLargeToForesee(gangs []*input.Gang) bool {
	var bundles, nodes float64
	for _, w := range piecesOf(gangs) {
		bundles += float64(w.Count)
	}
	for _, b := range l.bins {
		nodes += float64(b.count)
	}
	return bundles*max(1, nodes) > greedyEffort
}

func (l *Layout) admitsAll(gangs []*input.Gang) bool {
	return !slices.ContainsFunc(gangs, func(g *input.Gang) bool { return !l.admitted[g.Index] })
}

// boughtFor returns a layout with the nodes that the gangs alone would need: those of one lot, or of any if it is nil.
func (l *Layout) boughtFor(gangs []*input.Gang, only *lot) *Layout {
	own := l.blank()
	own.only = only
	own.serve(piecesOf(gangs), input.Ranks)
	own.only = nil
	return own
}

// emptied returns a layout of the same hosts and new nodes, with nothing on them.
func (l *Layout) emptied() *Layout {
	empty := l.blank()
	for _, b := range l.bins {
		if b.lot != nil && b.count > 0 {
			empty.add(bin{lot: b.lot, room: newRoom(b.lot.Offering, b.first), first: b.first}, b.count)
		}
	}
	return empty
}

// settle places the gangs as the framework will, on the layout's nodes and on as many more as that takes.
func (l *Layout) settle(gangs []*input.Gang) *Layout {
	for range greedyRounds {
		l = l.emptied()
		before := l.cost()
		for _, g := range gangs {
			start := l.mark()
			left := l.placeAsFramework(g, isRunning, anyBin)
			if l.admitted[g.Index] = len(left) == 0 || len(l.serve(left, input.Ranks)) == 0; !l.admitted[g.Index] {
				l.rollBack(start)
			}
		}
		if l.cost() == before {
			break
		}
	}
	return l
}

// serveRest serves all but the gangs.
func (l *Layout) serveRest() {
	pieces, _ := l.unserved()
	pieces[input.RankDemand] = slices.DeleteFunc(pieces[input.RankDemand], func(w input.Pieces) bool {
		if l.deferred[w.Shape] {
			l.firstFit(w.Shape, w.Count, 0, -1)
		}
		return l.deferred[w.Shape]
	})
	if !l.serveTogether(pieces, nil) {
		for _, rank := range []input.Rank{input.RankMinimum, input.RankDemand, input.RankHeadroom} {
			l.serve(pieces[rank], rank)
		}
	}
	l.admitOnRoomLeft()
}

// dropUnloaded cancels the new nodes that nothing is on. A group goes only whole.
func (l *Layout) dropUnloaded() {
	unloaded, unloadedFirsts := map[*lot]int64{}, map[*lot]int64{}
	for _, b := range l.bins {
		if b.lot != nil && len(b.load) == 0 {
			if b.first {
				unloadedFirsts[b.lot] += b.count
			} else {
				unloaded[b.lot] += b.count
			}
		}
	}
	for o, count := range unloaded {
		firsts := min(unloadedFirsts[o], count/max(1, o.GroupSize-1))
		others := firsts * (o.GroupSize - 1)
		if o.First == nil {
			others = count / o.GroupSize * o.GroupSize
		}
		for at := range l.bins {
			if b, left := &l.bins[at], &others; b.lot == o && len(b.load) == 0 {
				if b.first {
					left = &firsts
				}
				drop := min(*left, b.count)
				l.resize(b, b.count-drop)
				*left -= drop
			}
		}
	}
}

// displaced returns the shapes of demand that the layout serves, and that would lose their room to the gangs. The
// nodes may join in any order, so it also tries the worst: those that are meant for the demand come first.
func (l *Layout) displaced(gangs []*input.Gang) map[*input.Shape]bool {
	var demand []input.Pieces
	for i, count := range l.served() {
		// Work that has been deferred for too long has a Miss, and is not deferred again.
		if s := l.world.Shapes[i]; s.Rank == input.RankDemand && count > 0 && s.Requests[0].Miss() == nil {
			demand = append(demand, s.Times(count))
		}
	}
	if len(demand) == 0 {
		return nil
	}
	forDemand := map[*input.Offering]bool{}
	for _, b := range l.bins {
		if slices.ContainsFunc(b.load, func(step pack.Step) bool { return l.world.Shapes[step.Item].Rank == input.RankDemand }) {
			forDemand[b.newOffering()] = true
		}
	}
	joinsFirst := func(b *bin) bool { return isRunning(b) || b.newOffering() != nil && forDemand[b.newOffering()] }
	displaced := map[*input.Shape]bool{}
	for _, second := range []func(*bin) bool{anyBin, joinsFirst} {
		trial := l.emptied()
		for _, g := range gangs {
			trial.placeAsFramework(g, isRunning, second, anyBin)
		}
		if !trial.firstFitAll(demand) {
			for _, w := range trial.buy(slices.Clone(demand), input.Ranks, nil) {
				// Work that fits where the gangs were meant to go has lost nothing but a tight packing.
				if l.needsOtherNodes(w.Shape) {
					displaced[w.Shape] = true
				}
			}
		}
	}
	return displaced
}

// needsOtherNodes says whether some type that would hold a gang's bundle cannot hold a shape.
func (l *Layout) needsOtherNodes(s *input.Shape) bool {
	bundles := piecesOf(l.world.Gangs)
	return slices.ContainsFunc(l.world.Offerings, func(t *input.Offering) bool {
		return t.Launchable() && !holds(t, s.Times(1)) && holds(t, bundles...)
	})
}

func isRunning(b *bin) bool { return b.host != nil && !b.host.Pending() }

func anyBin(*bin) bool { return true }

// placeAsFramework places a gang on the first set of bins that takes it whole. If none does, it leaves the last try
// in place, and returns the bundles that are left over.
func (l *Layout) placeAsFramework(g *input.Gang, sets ...func(*bin) bool) (left []input.Pieces) {
	start := l.mark()
	for _, usable := range sets {
		l.rollBack(start)
		if left = l.placeGreedily(g, usable); len(left) == 0 {
			break
		}
	}
	return left
}

// placeGreedily gives the largest bundle the node that it leaves emptiest. PACK then fills that node with all the
// bundles that fit; SPREAD goes on to a node that it has not used, if there is one.
func (l *Layout) placeGreedily(g *input.Gang, usable func(*bin) bool) []input.Pieces {
	left := slices.Clone(g.Pieces)
	slices.SortStableFunc(left, func(a, b input.Pieces) int { return compareBundles(b.Shape, a.Shape) })
	spreads := g.GetStrategy() == apiv1.Gang_SPREAD
	used := map[int]bool{}
	for len(left) > 0 {
		at := l.emptiestBin(left[0].Shape, func(at int) bool { return usable(&l.bins[at]) && !used[at] })
		if at < 0 && spreads {
			at = l.emptiestBin(left[0].Shape, func(at int) bool { return used[at] })
		}
		if at < 0 {
			break
		}
		before := len(l.bins)
		b := l.split(at, 1)
		if len(l.bins) > before {
			at = before
		}
		used[at] = true
		for i := range left {
			count := b.room.Fit(&left[i].Piece, left[i].Count)
			if spreads {
				count = int64(max(0, 1-i))
			}
			if count > 0 {
				b.take(left[i].Shape, count)
				left[i].Count -= count
			}
		}
		left = slices.DeleteFunc(left, func(w input.Pieces) bool { return w.Count == 0 })
	}
	return left
}

// emptiestBin returns the allowed bin on which a piece leaves the largest share of what it needs, or -1.
func (l *Layout) emptiestBin(s *input.Shape, allowed func(at int) bool) int {
	best, bestScore := -1, -1.0
	for at := range l.bins {
		b := &l.bins[at]
		if b.count == 0 || !allowed(at) || b.room.Fit(&s.Piece, 1) == 0 {
			continue
		}
		score, room := 0.0, &b.room.Rooms[pack.Work]
		for i := range room.Len() {
			resource, free := room.At(i)
			if need := needOf(s, resource); need > 0 && free > 0 {
				score += (float64(free) - need) / float64(free)
			}
		}
		if score > bestScore {
			best, bestScore = at, score
		}
	}
	return best
}

func needOf(s *input.Shape, resource int) (total float64) {
	for _, part := range s.Parts {
		for i := range part.Need.Len() {
			if r, amount := part.Need.At(i); r == resource {
				total += float64(float64(amount) * float64(part.Count))
			}
		}
	}
	return total
}

// lateResources are the last by which Ray orders bundles, after GPUs and then custom resources.
var lateResources = []string{"object_store_memory", "memory", "CPU"}

// compareBundles orders the bundles of a gang by size, as Ray does.
func compareBundles(a, b *input.Shape) int {
	x, y := a.Requests[0].GetResources(), b.Requests[0].GetResources()
	custom := slices.DeleteFunc(slices.Sorted(maps.Keys(union(x, y))), func(name string) bool {
		return slices.Contains(lateResources, name)
	})
	for _, name := range slices.Concat([]string{"GPU"}, custom, lateResources) {
		if order := cmp.Compare(x[name], y[name]); order != 0 {
			return order
		}
	}
	return 0
}

func union(x, y map[string]float64) map[string]float64 {
	both := map[string]float64{}
	maps.Copy(both, x)
	maps.Copy(both, y)
	return both
}
