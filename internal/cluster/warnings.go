package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// warningsOfAKind bounds the instances that are named for one kind of trouble.
	warningsOfAKind = 10
	// oddityShows is how long an event that the lifecycle does not allow stays on show.
	oddityShows = 10 * time.Minute
)

// oddity is an event that the lifecycle did not allow.
type oddity struct {
	at              time.Time
	subject, detail string
}

func (c *Cluster) noteOddity(subject, detail string) {
	c.oddities = append(c.oddities[max(0, len(c.oddities)+1-warningsOfAKind):], oddity{c.now, subject, detail})
	c.changed = true
}

type warningList []*apiv1.Warning

func (w *warningList) add(code, subject, format string, args ...any) {
	*w = append(*w, &apiv1.Warning{Code: code, Subject: subject, Message: strings.ToValidUTF8(clip(fmt.Sprintf(format, args...)), "")})
}

// clip keeps a message that quotes the outside within the API's limit.
func clip(text string) string { return text[:min(len(text), 4096)] }

func (c *Cluster) warnings() []*apiv1.Warning {
	var w warningList
	if s := &c.settings; s.rejection != "" && s.loaded != nil {
		w.add("config_rejected", "", "the config was rejected, and the last good one stays in force: %s", s.rejection)
	} else if s.rejection != "" {
		w.add("config_rejected", "", "the config was rejected: %s", s.rejection)
	}
	if l := &c.listing; l.err != "" {
		w.add("list_failed", "", "the provider cannot be listed: %s", l.err)
	} else if !l.at.IsZero() && c.now.Sub(l.at) >= listCounts {
		w.add("list_old", "", "the provider has not been listed since %s; check the instance-manager", clock(l.at))
	}
	if c.ledger.countAll(exists) >= maxWorkers {
		w.add("ledger_full", "", "tickscale manages at most %d workers, and launches no more", maxWorkers)
	}
	c.warnOfSources(&w)
	c.warnOfTypes(&w)
	c.warnOfInstances(&w)
	for _, o := range c.oddities {
		if c.now.Sub(o.at) < oddityShows {
			w.add("unexpected_event", o.subject, "%s was left as it is: %s", o.subject, o.detail)
		}
	}
	return slices.Concat(w, c.listing.warnings, c.settings.warnings)
}

func (c *Cluster) warnOfSources(w *warningList) {
	for _, src := range c.reports.sourcesByName() {
		*w = append(*w, src.warnings...)
		if src.demand == nil && !src.demandSeen.at.IsZero() {
			w.add("source_silent", src.name, "source %q has not reported its demand since %s, so that demand no longer counts",
				src.name, clock(src.demandSeen.at))
		}
	}
}

func (c *Cluster) warnOfTypes(w *warningList) {
	for _, name := range slices.Sorted(maps.Keys(c.types)) {
		t := c.types[name]
		if t.failure.GetClass() == apiv1.Failure_CONFIGURATION {
			w.add("launch_misconfigured", name, "type %s cannot be launched as configured: %s", name, t.failure.GetMessage())
		}
		if queued := c.ledger.count(name, isQueued); queued > 0 && policy.OnTrial(t.message()) {
			w.add("type_on_trial", name, "type %s is tried one machine or group at a time, and %d stay queued until one joins; it last failed because %s",
				name, queued, t.failure.GetMessage())
		}
		for _, resource := range slices.Sorted(maps.Keys(t.observed)) {
			number := func(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }
			w.add("type_smaller", name, "nodes of type %s join with %s %s, not the %s of the config, and are planned so; correct the config",
				name, number(t.observed[resource]), resource, number(c.nodeType(name).GetResources()[resource]))
		}
	}
}

func (c *Cluster) warnOfInstances(w *warningList) {
	if c.staleReason() != "" {
		return
	}
	counts := map[string]int{}
	for _, in := range c.ledger.all {
		if code, trouble := c.troubleOf(in); code != "" {
			if counts[code]++; counts[code] <= warningsOfAKind {
				w.add(code, in.id, "%s %s", in.id, trouble)
			}
		}
	}
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		if more := counts[code] - warningsOfAKind; more > 0 {
			w.add(code, "", "%d more nodes have the same trouble", more)
		}
	}
}

func (c *Cluster) troubleOf(in *instance) (code, trouble string) {
	limits := c.settings.timeouts
	switch {
	case in.missing() && in.state == policy.Running:
		return "node_missing", "is missing from the reports and is no room. It is ended once its source has listed other nodes without it for 2 minutes; `tickscale retire` ends it after the drain time-out in any case"
	case in.state == policy.Running && in.info.GetRetiring():
		return "retirement_waits", "is retired, and waits for max_busy_draining, the end of a pause, or its framework to accept the drain"
	case in.state == policy.Stopping && in.waited > limits.Drain && in.info.GetDrain().GetDeadline() == nil:
		return "drain_slow", "has been draining for over " + limits.Drain.String() + " with no deadline; `tickscale retire` gives it one"
	case in.state == policy.Stopping && in.protected && in.info.GetDrain().GetForce():
		return "protected_draining", "was protected after its drain had begun. Its work is spared, but it takes no more and uses up max_busy_draining; `tickscale unprotect` lets it go"
	case in.state == policy.Stopped && in.protected:
		return "protected_dead", "has no live node, and its machine is kept because it is protected; `tickscale unprotect` lets it go"
	case in.state == policy.Terminating && in.waited > limits.Terminate:
		return "termination_stuck", "has been terminating for over " + limits.Terminate.String() + "; look at machine " + in.info.GetMachineId()
	case policy.Booting(in.state) && in.waited > limits.Join:
		return "node_unlinked", "has not joined, but is kept: the reports may lack its node, or list it under no known machine id"
	}
	return "", ""
}
