package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/policy"
)

// New machines join through the sources that report the head and our workers. No other source can stand in for one of
// those: while it is unheard or lists nothing, a machine may have joined and taken work unseen.

// awaitedSources are the sources of our nodes that a new leader has yet to hear from.
type awaitedSources struct {
	names []string // sorted
	until time.Time
}

// ourSources returns the sources that last reported the head, or a worker that should be alive.
func (c *Core) ourSources() map[string]bool {
	sources := map[string]bool{c.headSource: true}
	for _, in := range c.ledger.All() {
		if policy.Active(in.State()) {
			sources[in.Info().GetSource()] = true
		}
	}
	delete(sources, "")
	return sources
}

// awaitSources has a new leader wait as long for a source as the last one would have, had that source fallen silent.
func (c *Core) awaitSources() {
	c.awaited = awaitedSources{slices.Sorted(maps.Keys(c.ourSources())), c.clock.Now().Add(reports.ForgetAfter)}
}

// pruneAwaitedSources stops the wait for a source that has reported, or whose nodes another has taken over.
func (c *Core) pruneAwaitedSources() {
	if len(c.awaited.names) == 0 {
		return
	}
	ours := c.ourSources()
	c.awaited.names = slices.DeleteFunc(c.awaited.names, func(name string) bool {
		return !ours[name] || c.reports.HasReportedNodes(name) || c.clock.Reached(c.awaited.until)
	})
}

// blind says whether reports list no node although some should exist.
func (c *Core) blind() bool {
	if c.reports.Empty() {
		return c.headReported || c.ledger.CountAll(policy.Active) > 0
	}
	fresh, _ := c.reports.EmptySources()
	return c.firstOfOurs(fresh) != ""
}

// unheardSource says why the view is stale for want of a source of our nodes, or is empty. The reports themselves
// know only of a silent source that still has nodes in them.
func (c *Core) unheardSource() string {
	if len(c.awaited.names) > 0 {
		return fmt.Sprintf("source %q has not reported its nodes since this state-manager began to lead", c.awaited.names[0])
	}
	_, silent := c.reports.EmptySources()
	if name := c.firstOfOurs(silent); name != "" {
		return fmt.Sprintf("source %q last reported no nodes, and has fallen silent", name)
	}
	return ""
}

func (c *Core) firstOfOurs(sources []string) string {
	if len(sources) == 0 {
		return "" // the usual case, which must not cost a pass over the ledger
	}
	ours := c.ourSources()
	for _, name := range slices.Sorted(slices.Values(sources)) {
		if ours[name] {
			return name
		}
	}
	return ""
}
