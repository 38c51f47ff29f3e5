package core

import (
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/ledger"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// A framework may start a piece's copy before it stops the piece, and nothing in a report links the two. So the work
// of a move is followed by its size: a piece of the same size that waits, or that has just started elsewhere, is taken
// for a copy. Otherwise room would be bought for both. A wrong guess delays the piece, and cannot harm it.

func sizeOf(needs map[string]float64) string { return resources.Describe(needs) }

// stillToMove returns a function that gives the pieces on a leaving instance which have yet to be found room.
func (c *Core) stillToMove(requests []*apiv1.Request, gangs []*apiv1.Gang) func(*instance) []*apiv1.Work {
	moving := filter(c.ledger.All(), func(in *instance) bool { return roleOf(in) == apiv1.MovePart_LEAVING })
	if len(moving) == 0 {
		return settledWork
	}
	began, all, gone := c.clock.Now(), map[string]int64{}, map[string]int64{}
	for _, in := range moving {
		if in.Moving == nil {
			in.Moving = &ledger.Moving{Since: c.clock.Now(), Sizes: map[string]int64{}}
		}
		if in.Moving.Since.Before(began) {
			began = in.Moving.Since
		}
		left := countSizes(in.Work())
		for size, count := range left { // a reporter that has just started may list the work late
			in.Moving.Sizes[size] = max(in.Moving.Sizes[size], count)
		}
		for size, count := range in.Moving.Sizes {
			all[size], gone[size] = all[size]+count, gone[size]+max(0, count-left[size])
		}
	}
	copies := c.startedSince(began)
	waiting := waitingSizes(requests, gangs)
	for _, in := range moving {
		in.Moving.Homeless = false
		for size := range in.Moving.Sizes {
			in.Moving.Homeless = in.Moving.Homeless || waiting[size] > 0 && copies[size] < all[size]
		}
	}
	return func(in *instance) []*apiv1.Work {
		return slices.DeleteFunc(settledWork(in), func(piece *apiv1.Work) bool {
			size := sizeOf(piece.GetResources())
			copied := in.Moving != nil && copies[size]+waiting[size] > gone[size]
			if copied {
				gone[size]++
			}
			return copied
		})
	}
}

// startedSince counts by size the pieces that have started on other nodes, for as long as a restart may take.
func (c *Core) startedSince(began time.Time) map[string]int64 {
	const clocksDiffer = 2 * time.Second
	lasts := max(2*policy.ConsolidationOf(c.settings.Config()).RestartTime, time.Minute)
	from, sizes := clock.Later(began.Add(-clocksDiffer), c.clock.Now().Add(-lasts)), map[string]int64{}
	for _, node := range c.shown.Nodes() {
		if policy.RoleOf(node) == apiv1.MovePart_LEAVING || node.GetWorkSince().AsTime().Before(began) {
			continue
		}
		for _, piece := range node.GetWork() {
			if at := piece.GetStartedAt().AsTime(); at.After(from) {
				sizes[sizeOf(piece.GetResources())]++
				c.clock.Wake(at.Add(lasts))
			}
		}
	}
	return sizes
}

func countSizes(work []*apiv1.Work) map[string]int64 {
	sizes := map[string]int64{}
	for _, piece := range work {
		if policy.NeedsRoom(piece) {
			sizes[sizeOf(piece.GetResources())]++
		}
	}
	return sizes
}

// waitingSizes counts the waiting pieces. A gang that shares one node may be listed as one piece, so it counts as that too.
func waitingSizes(requests []*apiv1.Request, gangs []*apiv1.Gang) map[string]int64 {
	sizes := map[string]int64{}
	for _, r := range requests {
		sizes[sizeOf(r.GetResources())] += resources.Count(r)
	}
	for _, g := range gangs {
		whole, pieces := map[string]float64{}, int64(0)
		for _, r := range g.GetBundles() {
			sizes[sizeOf(r.GetResources())] += resources.Count(r)
			pieces += resources.Count(r)
			for name, amount := range r.GetResources() {
				whole[name] += amount * float64(resources.Count(r))
			}
		}
		if g.GetStrategy() == apiv1.Gang_STRICT_PACK && pieces > 1 {
			sizes[sizeOf(whole)]++
		}
	}
	return sizes
}

// chargeMoves holds a plan's launches against the moves whose work has not found the room that was planned for it.
func (c *Core) chargeMoves(plan *apiv1.Plan) {
	if len(plan.GetLaunch()) == 0 || plan.GetReview() != nil {
		return
	}
	for _, in := range c.ledger.All() {
		if in.Moving != nil && (in.Moving.Homeless || in.Room.GetComing()) {
			in.Moving.BoughtPerHour += plan.GetLaunchPricePerHour()
		}
	}
}

// boughtAway says whether the nodes that a move's work has bought after all cost as much as the move was to save.
func (c *Core) boughtAway(m *move) bool {
	return slices.ContainsFunc(m.sources, func(in *instance) bool {
		return in.Moving != nil && in.Moving.BoughtPerHour >= in.Info().GetMove().GetSavingPerHour()
	})
}
