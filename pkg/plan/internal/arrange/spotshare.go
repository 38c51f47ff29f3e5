package arrange

import (
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// spotRounds bounds how often the work is arranged again to find how much spot it may have.
const spotRounds = 4

// arrange serves a world's work on its hosts and on what may be launched.
//
// How much spot a type may have depends on how many nodes it ends up with, which depends on how much is spot. So each
// round allows what the last one's number of nodes would. The final round counts on no new node at all, which is safe.
func arrange(world *input.World, means Means) *Layout {
	t := openTerms(world)
	for round := 1; ; round++ {
		l, settled := arrangeOn(world, t, means).withMinWorkersAtWork(t)
		l = l.inBatches(settled)
		l.dropSpareMinWorkers()
		if !slices.ContainsFunc(world.Types, (*input.Type).CapsSpot) {
			return l
		}
		mixes, over := l.mixes(), false
		for _, nodeType := range world.Types {
			before, after := world.Mixes[nodeType.Index], mixes[nodeType.Index]
			if overSpotShare(nodeType, before, after) || round >= spotRounds && nodeType.CapsSpot() {
				over = over || overSpotShare(nodeType, before, after)
				if round >= spotRounds {
					after = before
				}
				if t.spotSlots == nil {
					t.spotSlots = map[*input.Type]int64{}
				}
				t.spotSlots[nodeType] = max(0, policy.MostSpot(nodeType.Spec, after.Workers)-before.Spot)
			}
		}
		if !over {
			return l
		}
	}
}

// overSpotShare says whether a change adds spot to a type that then has more than its share.
func overSpotShare(t *input.Type, before, after policy.Mix) bool {
	return after.Spot > before.Spot && after.Spot > policy.MostSpot(t.Spec, after.Workers)
}

// mixes counts, by type, the workers that there would be after the layout's launches.
func (l *Layout) mixes() []policy.Mix {
	mixes := slices.Clone(l.world.Mixes)
	for i := range l.bins {
		if b := &l.bins[i]; b.isLaunched() {
			o := b.newOffering()
			if b.order != nil {
				o = b.order.Offering
			}
			mixes[o.Type.Index].Add(o.Listing, b.count)
		}
	}
	return mixes
}
