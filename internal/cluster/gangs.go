package cluster

import (
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// longestGangPause caps the wait between two tries at a gang that cannot be completed.
const longestGangPause = time.Hour

// blockedGang is a gang that has been unmet as UNAVAILABLE.
type blockedGang struct{ since, retryAt time.Time }

// gangKey tells gangs apart: by id or, since that is optional, by what they ask for.
type gangKey struct{ id, content string }

func keyOf(gang *apiv1.Gang) gangKey {
	if gang.GetId() != "" {
		return gangKey{id: gang.GetId()}
	}
	// Marshalling fails only on invalid UTF-8, which no decoded message holds.
	wire, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&apiv1.Gang{Strategy: gang.GetStrategy(), Bundles: gang.GetBundles()})
	return gangKey{content: string(wire)}
}

// gangOf finds the gang that a row belongs to. One with no id is found only by its first bundle.
func (c *Cluster) gangOf(unmet *apiv1.Unmet) (key gangKey, found bool) {
	place, isGang := strings.CutPrefix(unmet.GetRequest(), "gangs/")
	if id := unmet.GetGangId(); !isGang || id != "" {
		return gangKey{id: id}, isGang
	}
	// The gangs may have moved since the plan's tick. A later plan names this one again.
	gangs := c.reports.demand.gangs
	i, err := strconv.Atoi(strings.TrimSuffix(place, "/0"))
	if err != nil || i < 0 || i >= len(gangs) || len(gangs[i].GetBundles()) == 0 {
		return key, false
	}
	return keyOf(gangs[i]), gangs[i].GetId() == "" && proto.Equal(gangs[i].GetBundles()[0], unmet.GetShape())
}

// noteBlockedGangs starts the hold of each gang that a plan leaves UNAVAILABLE. One that gives its nodes back pauses for
// as long as it has waited, or the next probe would buy them again.
func (c *Cluster) noteBlockedGangs(decision *apiv1.Decision) {
	blocked := c.decisions.gangsBlocked
	for _, unmet := range decision.GetPlan().GetUnmet() {
		if unmet.GetCause() != apiv1.Unmet_UNAVAILABLE {
			continue
		}
		key, found := c.gangOf(unmet)
		if !found {
			continue
		}
		gang, known := blocked[key]
		switch {
		case !known:
			gang.since = c.now
		case unmet.GetGivesBackNodes() && decision.GetTerminated() > 0:
			gang.retryAt = c.now.Add(min(c.now.Sub(gang.since), longestGangPause))
		default:
			continue
		}
		blocked[key], c.reports.demand.outdated = gang, true
	}
}

// retryGangs ends every gang's pause.
func (c *Cluster) retryGangs() {
	for key, gang := range c.decisions.gangsBlocked {
		c.decisions.gangsBlocked[key], c.reports.demand.outdated = blockedGang{since: gang.since}, true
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
