package plan

import (
	"fmt"
	"slices"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// GangHold is how long a gang that waits for a resting type keeps the idle nodes that it would use.
const GangHold = 15 * time.Minute

// settlesWithin is how long after its join a node that gets no work may still count as busy.
const settlesWithin = time.Minute

// lapsedHold is the spare nodes that a gang would use and may no longer keep.
type lapsedHold struct {
	row  *apiv1.Unmet
	uses []*host
}

// hold keeps the spare nodes that a gang would use once its resting types return, for GangHold at most.
func (l *layout) hold(g *gang, v verdict, row *apiv1.Unmet) {
	if len(v.uses) == 0 {
		return
	}
	if since, now := g.GetUnavailableSince(), l.snapshot.GetTime(); since != nil && now != nil && now.AsTime().Sub(since.AsTime()) > GangHold {
		l.lapsedHolds = append(l.lapsedHolds, lapsedHold{row, v.uses})
		return
	}
	reason := fmt.Sprintf("%s would use it and waits for %s to return; it is held for up to %v", g.describe(), listed(v.resting), GangHold)
	for _, h := range v.uses {
		if h.reason == "" {
			h.reason = reason
		}
	}
}

// markGivenBack tells which gangs lose nodes that were bought in vain. Nodes left over from other work cost the gang nothing.
func (p *planner) markGivenBack() {
	for _, hold := range p.lapsedHolds {
		hold.row.GivesBackNodes = slices.ContainsFunc(hold.uses, func(h *host) bool { return h.ended && h.neverWorked() })
	}
}

func (h *host) neverWorked() bool {
	joined, idle := h.GetInstance().GetJoinedAt(), h.GetIdleSince()
	return joined != nil && idle != nil && idle.AsTime().Sub(joined.AsTime()) < settlesWithin
}

// awaitsRetry says whether nothing may be launched for a gang yet.
func (p *planner) awaitsRetry(g *gang) bool {
	return g.GetRetryAt() != nil && p.snapshot.GetTime() != nil && !p.snapshot.GetTime().AsTime().After(g.GetRetryAt().AsTime())
}

// admitOnRoomLeft serves the gangs that await a retry, if they need no launch.
func (l *layout) admitOnRoomLeft() {
	for _, g := range l.gangs {
		if g.invalid == nil && l.awaitsRetry(g) {
			l.admitted[g.index] = l.pourAll(g.wants)
		}
	}
}

func retryVerdict(g *gang) verdict {
	return verdict{cause: apiv1.Unmet_UNAVAILABLE, reason: "the gang is served whole or not at all; it got only a part of its nodes and gave them back, " +
		"so it is tried again at " + g.GetRetryAt().AsTime().UTC().Format(time.RFC3339) + ", or when a setting changes other than a price"}
}
