package backoff

import (
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// A type may have hundreds of offerings. If each had to fail by itself, a sold-out market would cost hundreds of calls,
// and a broken image hundreds of machines. So these rules let one failure speak for others.

const (
	// refusalsForARun is how many offerings of one type and market must be refused before the rest are left untried.
	refusalsForARun = 5
	// quotaRest is how long the offerings rest that need as much of a quota as one that was refused. Smaller ones come
	// back sooner, and so get their turn: they may still fit.
	quotaRest = 5 * time.Minute
)

// restQuota rests every offering that counts against the same quota as a refused one.
func (ts *Types) restQuota(config *apiv1.Config, refused policy.Offering, cause *apiv1.Failure) {
	quota, size := refused.Listing(config).GetQuota(), refused.Resources(config)["CPU"]
	shared := sharedFailure("it shares the quota of ", refused, cause)
	for typeName, nodeType := range config.GetNodeTypes() {
		for name, listing := range nodeType.GetOfferings() {
			switch offering := (policy.Offering{Type: typeName, Name: name}); {
			case listing.GetQuota() != quota:
			case offering.Resources(config)["CPU"] < size:
				ts.restByHearsay(offering.String(), shared, sharedRest)
			default:
				ts.restByHearsay(offering.String(), shared, quotaRest)
				ts.restAtLeast(offering.String(), ts.clock.Now().Add(quotaRest))
			}
		}
	}
}

func (ts *Types) restAtLeast(name string, until time.Time) {
	if ts.states[name].restUntil.Before(until) {
		ts.edit(name).restUntil = until
	}
}

// afterARun names all the offerings of a type in one market, once several have been refused alike. Stock differs from
// one offering to the next, so a lack of it counts only against spot, and only while another market can take over.
func (ts *Types) afterARun(config *apiv1.Config, refused policy.Offering, cause *apiv1.Failure) (names []string) {
	market, noStock := policy.MarketOf(refused.Listing(config)), policy.LacksCapacity(cause.GetClass())
	refusals, hasFallback := 0, false
	for _, name := range ts.names(config).offerings[refused.Type] {
		listing, t := ts.names(config).meaning[name].Listing(config), ts.states[name]
		if policy.MarketOf(listing) != market {
			hasFallback = hasFallback || policy.MarketOf(listing) == apiv1.Offering_ON_DEMAND && !ts.Resting(name)
			continue
		}
		names = append(names, name)
		if t != nil && t.failure != nil && !t.byHearsay && t.siblingOf == "" && ts.clock.Now().Sub(t.failedAt) <= patternLasts &&
			(t.failure.GetClass() == cause.GetClass() || noStock && policy.LacksCapacity(t.failure.GetClass())) {
			refusals++
		}
	}
	soldOut := noStock && market == apiv1.Offering_SPOT && hasFallback
	if refusals < refusalsForARun || !soldOut && cause.GetClass() != apiv1.Failure_CONFIGURATION && cause.GetClass() != apiv1.Failure_QUOTA {
		return nil
	}
	return names
}

// shareWaste holds a machine that never joined, or did not last, against its whole type, so that a broken type costs
// no more machines for having many offerings. The fault may be the instance type's alone. So the others rest for
// less time, and are cleared once one of them does better.
func (ts *Types) shareWaste(config *apiv1.Config, failed policy.Offering, try Try) {
	hardware, known := failed.HardwareKey(config), ts.names(config)
	brief := Try{LaunchedAt: try.LaunchedAt, HadMachine: true, Joined: try.Joined, Cause: sharedFailure("its type failed as ", failed, try.Cause)}
	var alike []string
	var othersBack time.Time
	for _, name := range known.offerings[failed.Type] {
		if known.meaning[name].HardwareKey(config) == hardware {
			ts.rest(name, try)
			alike = append(alike, name)
			continue
		}
		t := ts.edit(name)
		hasOwnFailure, until := t.wasted > 0 && t.siblingOf == "", t.restUntil
		if ts.rest(name, brief); hasOwnFailure {
			ts.restAtLeast(name, until)
			continue
		}
		if t.siblingOf = failed.Type; ts.Resting(name) {
			othersBack = t.restUntil
		}
	}
	for _, name := range alike {
		if !othersBack.IsZero() {
			ts.restAtLeast(name, othersBack.Add(recovery))
		}
	}
}

// passOnWaste gives a type's new offerings the failure that all its old ones share, so that a change of prices cannot
// start a broken type's tries afresh.
func (ts *Types) passOnWaste(before, after *names) {
	for typeName, offerings := range after.offerings {
		var least *typeState
		var added []string
		for _, name := range offerings {
			_, isOld := before.meaning[name]
			switch t := ts.states[name]; {
			case !isOld:
				added = append(added, name)
			case t == nil:
				least = &typeState{}
			case least == nil || t.wasted < least.wasted || t.wasted == least.wasted && t.restUntil.Before(least.restUntil):
				least = t
			}
		}
		for _, name := range added {
			if least != nil && least.wasted > 0 {
				t := ts.edit(name)
				*t = *least
				t.siblingOf, t.learnt = typeName, nil
			}
		}
	}
}
