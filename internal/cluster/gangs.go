package cluster

import (
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// longestGangPause caps the wait between two tries at a gang that cannot be completed.
const longestGangPause = time.Hour

// blockedGang is a gang that has been unmet as UNAVAILABLE.
type blockedGang struct{ since, retryAt time.Time }

// noteBlockedGangs starts the hold of each gang that a plan leaves UNAVAILABLE. One that gives its nodes back pauses for
// as long as it has waited, or the next probe would buy them again.
func (c *Cluster) noteBlockedGangs(decision *apiv1.Decision) {
	blocked := c.decisions.gangsBlocked
	for _, unmet := range decision.GetPlan().GetUnmet() {
		if !strings.HasPrefix(unmet.GetRequest(), "gangs/") || unmet.GetCause() != apiv1.Unmet_UNAVAILABLE {
			continue
		}
		gang, known := blocked[unmet.GetGangId()]
		switch {
		case !known:
			gang.since = c.now
		case unmet.GetGivesBackNodes() && decision.GetTerminated() > 0:
			gang.retryAt = c.now.Add(min(c.now.Sub(gang.since), longestGangPause))
		default:
			continue
		}
		blocked[unmet.GetGangId()], c.reports.demand.outdated = gang, true
	}
}

// retryGangs ends every gang's pause.
func (c *Cluster) retryGangs() {
	for id, gang := range c.decisions.gangsBlocked {
		c.decisions.gangsBlocked[id], c.reports.demand.outdated = blockedGang{since: gang.since}, true
	}
}

// shown returns a reported gang with our times in place of its reporter's.
func (b blockedGang) shown(gang *apiv1.Gang) *apiv1.Gang {
	if b.since.IsZero() && gang.GetUnavailableSince() == nil && gang.GetRetryAt() == nil {
		return gang
	}
	gang = proto.CloneOf(gang)
	gang.UnavailableSince, gang.RetryAt = stamp(b.since), stamp(b.retryAt)
	return gang
}
