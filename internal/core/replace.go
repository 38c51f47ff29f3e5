package core

import (
	"slices"
	"sync"

	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// withReplacements adds to the reported demand the work on each node that is being emptied. That work does not wait
// yet, and would otherwise wait a whole boot once its node is gone.
func (c *Core) withReplacements(requests []*apiv1.Request, gangs []*apiv1.Gang) ([]*apiv1.Request, []*apiv1.Gang) {
	if c.ledger.CountAll(policy.Leaving) == 0 {
		return requests, gangs
	}
	requests, gangs = slices.Clip(requests), slices.Clip(gangs)
	supply, stillToMove := sync.OnceValue(c.supply), c.stillToMove(requests, gangs)
	for _, in := range c.ledger.All() {
		if !asksForRoom(in) {
			continue
		}
		own, ownGangs := policy.RequestsFor(in.ID(), stillToMove(in))
		if lump := c.lumpOf(in, supply); lump != nil {
			own = append(own, lump)
		}
		if len(requests)+len(own) <= reports.MaxRequests && len(gangs)+len(ownGangs) <= reports.MaxRequests {
			requests, gangs = append(requests, own...), append(gangs, ownGangs...)
		}
	}
	return requests, gangs
}

func asksForRoom(in *instance) bool {
	switch {
	case !policy.Leaving(in.State()) || !in.Node.Alive():
		return false
	case in.State() == policy.Replacing:
		return true
	case in.Node.BehindDemand():
		return false
	case in.Info().GetFailure().GetClass() == apiv1.Failure_INTERRUPTED:
		return true
	}
	return in.Info().GetDrain().GetForce() && in.Node.ListsWork() && !in.Protected()
}

// keepsWhatStays says whether a node drains for a move, and so with no deadline. Work that cannot be moved then finishes
// where it is, and needs no room.
func keepsWhatStays(in *instance) bool {
	info := in.Info()
	return info.GetEndCause() == apiv1.Termination_CONSOLIDATED && info.GetDrain().GetDeadline() == nil &&
		info.GetFailure().GetClass() != apiv1.Failure_INTERRUPTED
}

// settledWork returns the pieces that need room, less those that began so lately that the demand may still hold them.
func settledWork(in *instance) (pieces []*apiv1.Work) {
	n, recent := in.Node, map[string]resources.Amount{}
	for name, amount := range n.Report().GetUsed() {
		recent[name] = resources.FromFloat(amount) - resources.FromFloat(n.Settled()[name])
	}
	youngestFirst := slices.Clone(n.Report().GetWork())
	slices.SortStableFunc(youngestFirst, func(a, b *apiv1.Work) int { return b.GetStartedAt().AsTime().Compare(a.GetStartedAt().AsTime()) })
	for _, piece := range youngestFirst {
		if policy.NeedsRoom(piece) && !takeFrom(recent, piece.GetResources()) && (piece.GetMovable() || !keepsWhatStays(in)) {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

// takeFrom takes a piece's amounts off, if there are any and all are there.
func takeFrom(left map[string]resources.Amount, needs map[string]float64) bool {
	for name, amount := range needs {
		if left[name] < resources.FromFloat(amount) {
			return false
		}
	}
	for name, amount := range needs {
		left[name] -= resources.FromFloat(amount)
	}
	return len(needs) > 0
}
