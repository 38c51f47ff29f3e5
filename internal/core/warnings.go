package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/evidence"
	"github.com/tickscale/tickscale/internal/core/warnings"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// warningsOfAKind bounds the instances that are named for one kind of trouble.
	warningsOfAKind = 10
	// invalidTransitionShows is how long an event that the lifecycle does not allow stays on show.
	invalidTransitionShows = 10 * time.Minute
)

// invalidTransition is an event that the lifecycle did not allow.
type invalidTransition struct {
	at         time.Time
	instanceID string
	err        error
}

func (c *Core) noteInvalidTransition(instanceID string, err error) {
	newest := c.invalidTransitions[max(0, len(c.invalidTransitions)+1-warningsOfAKind):]
	c.invalidTransitions = append(newest, invalidTransition{c.clock.Now(), instanceID, err})
	c.flags.Show()
}

func (c *Core) warnings() []*apiv1.Warning {
	var w warnings.List
	c.settings.Warn(&w)
	if l := &c.listing; l.err != "" {
		w.Add("list_failed", "", "the provider cannot be listed: %s", l.err)
	} else if !l.at.IsZero() && l.old(c.clock.Now()) {
		w.Add("list_old", "", "the provider has not been listed since %s; check the instance-manager", clock.Format(l.at))
	}
	if c.ledger.CountAll(policy.Exists) >= maxWorkers {
		w.Add("ledger_full", "", "tickscale manages at most %d workers, and launches no more", maxWorkers)
	}
	c.reports.Warn(&w)
	c.types.Warn(&w, c.settings.Config(), func(o policy.Offering) int64 { return c.ledger.CountOffering(o, isQueued) })
	c.misses.Warn(&w)
	c.warnOfInstances(&w)
	c.warnOfLookalikes(&w)
	for _, t := range c.invalidTransitions {
		if c.clock.Now().Sub(t.at) < invalidTransitionShows {
			w.Add("unexpected_event", t.instanceID, "%s was left as it is: %v", t.instanceID, t.err)
		}
	}
	return slices.Concat(w, c.listing.warnings, c.settings.ReaderWarnings())
}

func (c *Core) warnOfInstances(w *warnings.List) {
	if c.staleReason() != "" {
		return
	}
	counts := map[string]int{}
	for _, in := range c.ledger.All() {
		if code, trouble := troubleOf(in, c.settings.Timeouts()); code != "" {
			if counts[code]++; counts[code] <= warningsOfAKind {
				w.Add(code, in.ID(), "%s %s", in.ID(), trouble)
			}
		}
	}
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		if more := counts[code] - warningsOfAKind; more > 0 {
			w.Add(code, "", "%d more nodes have the same trouble", more)
		}
	}
}

func troubleOf(in *instance, limits policy.Timeouts) (code, trouble string) {
	switch state, drain := in.State(), in.Info().GetDrain(); {
	case state == policy.Running && in.Missing():
		return "node_missing", fmt.Sprintf("is missing from the reports and is no room. It is ended once its source has listed "+
			"other nodes without it for %.0f minutes; `tickscale retire` ends it after the drain time-out in any case",
			evidence.PartialViewLasts.Minutes())
	case state == policy.Running && in.Info().GetRetiring():
		return "retirement_waits", "is retired, and waits for max_busy_draining, the end of a pause, " +
			"or its framework to accept the drain"
	case state == policy.Stopping && in.Waited > limits.Drain && drain.GetDeadline() == nil:
		return "drain_slow", "has been draining for over " + limits.Drain.String() +
			" with no deadline; `tickscale retire` gives it one"
	case state == policy.Stopping && in.Protected() && drain.GetForce():
		return "protected_draining", "was protected after its drain had begun. Its work is spared, but it takes no more " +
			"and uses up max_busy_draining; `tickscale unprotect` lets it go"
	case state == policy.Stopped && in.Protected():
		return "protected_dead", "has no live node, and its machine is kept because it is protected; " +
			"`tickscale unprotect` lets it go"
	case state == policy.Terminating && in.Waited > limits.Terminate:
		return "termination_stuck", "has been terminating for over " + limits.Terminate.String() +
			"; look at machine " + in.Info().GetMachineId()
	case policy.Booting(state) && in.Waited > limits.Join:
		trouble = "has not joined, but is kept: the reports may lack its node, or list it under no known machine id"
		if in.Shown.Hold == apiv1.Hold_UNLINKED {
			trouble += ". It is no room, and still counts against the limits; if nothing runs on machine " +
				in.Info().GetMachineId() + ", end it at the provider"
		}
		return "node_unlinked", trouble
	}
	return "", ""
}
