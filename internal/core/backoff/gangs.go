package backoff

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// longestGangPause caps the wait between two tries at a gang that cannot be completed.
const longestGangPause = time.Hour

// Gangs remembers the gangs that are unmet as UNAVAILABLE. It is not stored. The zero value remembers none.
type Gangs struct {
	blocked  map[gangKey]blockedGang
	shown    []*apiv1.Gang
	outdated bool // blocked has changed since shown was made
}

// blockedGang is since when a gang has been unmet, and when nodes may be launched for it again.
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
func (g *Gangs) gangOf(row *apiv1.Unmet) (key gangKey, found bool) {
	i, bundle, isBundle := policy.ParseBundleName(row.GetRequest())
	if id := row.GetGangId(); !isBundle || id != "" {
		return gangKey{id: id}, isBundle
	}
	// The gangs may have moved since the plan's tick. A later plan names this one again.
	if bundle != 0 || i >= len(g.shown) || len(g.shown[i].GetBundles()) == 0 {
		return key, false
	}
	gang := g.shown[i]
	return keyOf(gang), gang.GetId() == "" && proto.Equal(gang.GetBundles()[0], row.GetShape())
}

// Note starts the wait of each gang that a decision leaves UNAVAILABLE. One that gives its nodes back pauses for as
// long as it has waited, or the next probe would buy them again.
func (g *Gangs) Note(clk *clock.Clock, decision *apiv1.Decision) {
	for _, row := range decision.GetPlan().GetUnmet() {
		if row.GetCause() != apiv1.Unmet_UNAVAILABLE {
			continue
		}
		key, found := g.gangOf(row)
		gang, known := g.blocked[key]
		switch now := clk.Now(); {
		case !found:
			continue
		case !known:
			gang.since = now
		case row.GetGivesBackNodes() && decision.GetTerminated() > 0:
			gang.retryAt = now.Add(min(now.Sub(gang.since), longestGangPause))
		default:
			continue
		}
		if g.blocked == nil {
			g.blocked = map[gangKey]blockedGang{}
		}
		g.blocked[key], g.outdated = gang, true
		clk.Wake(clk.Now().Add(time.Second)) // the planner's timers for it start once a snapshot shows this
	}
}

// Retry ends every gang's pause.
func (g *Gangs) Retry() {
	for key, gang := range g.blocked {
		g.blocked[key], g.outdated = blockedGang{since: gang.since}, true
	}
}

// Show returns the reported gangs with our times on them, and forgets those that no longer wait. changed says whether
// they differ from the last call's.
func (g *Gangs) Show(reported []*apiv1.Gang, changed bool) []*apiv1.Gang {
	if !changed && !g.outdated {
		return g.shown
	}
	before := g.blocked
	*g = Gangs{blocked: map[gangKey]blockedGang{}}
	for _, gang := range reported {
		key := keyOf(gang)
		times, isBlocked := before[key]
		if isBlocked {
			g.blocked[key] = times
		}
		g.shown = append(g.shown, times.shown(gang))
	}
	return g.shown
}

// shown returns a reported gang with our times in place of its reporter's.
func (b blockedGang) shown(gang *apiv1.Gang) *apiv1.Gang {
	if b.since.IsZero() && gang.GetUnavailableSince() == nil && gang.GetRetryAt() == nil {
		return gang
	}
	gang = proto.CloneOf(gang)
	gang.UnavailableSince, gang.RetryAt = clock.Stamp(b.since), clock.Stamp(b.retryAt)
	return gang
}
