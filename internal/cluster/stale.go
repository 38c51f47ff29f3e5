package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// staleAfter is how long a section counts after it arrived.
	staleAfter = 30 * time.Second
	// forgetAfter is how long a silent source holds up those that still report.
	forgetAfter = 5 * time.Minute
)

// staleReason says why the view cannot be acted on, or is empty.
func (c *Cluster) staleReason() string {
	var nodesAt, demandAt time.Time
	var silent string
	for _, src := range c.reports.sources {
		nodesAt, demandAt = later(nodesAt, src.nodesSeen.at), later(demandAt, src.demandSeen.at)
		if len(src.nodes) > 0 && !src.nodesSeen.fresh(c.now) {
			silent = max(silent, src.name)
		}
	}
	switch {
	case c.settings.loaded == nil:
		return "no config has been loaded; check the instance-manager"
	case nodesAt.IsZero():
		return "no nodes have been reported yet; check the ray-bridge or your own reporter"
	case demandAt.IsZero():
		return "no demand has been reported yet; a reporter with none must send an empty section"
	case c.listing.at.IsZero() && c.listing.err != "":
		return "the provider has not been listed yet: " + c.listing.err
	case c.listing.at.IsZero():
		return "the provider has not been listed yet; check the instance-manager"
	case c.now.Sub(nodesAt) >= staleAfter:
		return "no nodes have been reported since " + clock(nodesAt)
	case c.now.Sub(demandAt) >= staleAfter:
		return "no demand has been reported since " + clock(demandAt)
	case silent != "":
		return fmt.Sprintf("source %q has not reported its nodes since %s", silent, clock(c.reports.sources[silent].nodesSeen.at))
	}
	return ""
}

// expireSources drops what silent sources said, as long as others still speak: a lone source's last words stay on show.
func (c *Cluster) expireSources() {
	var nodesFresh, demandFresh bool
	for _, src := range c.reports.sources {
		nodesFresh = nodesFresh || src.nodesSeen.fresh(c.now)
		demandFresh = demandFresh || src.demandSeen.fresh(c.now)
	}
	for _, src := range c.reports.sourcesByName() {
		if demandFresh && src.demand != nil && !src.demandSeen.fresh(c.now) {
			src.demand, c.reports.demand.outdated = nil, true
		}
		if nodesFresh && len(src.nodes) > 0 && c.now.Sub(src.nodesSeen.at) >= forgetAfter {
			src.hasVersion = false
			c.dropNodes(src, slices.Collect(maps.Keys(src.nodes)))
		}
		if c.now.Sub(src.heardAt) >= forgetAfter && len(src.nodes) == 0 && (nodesFresh && demandFresh || src.nodesSeen.at.IsZero() && src.demand == nil) {
			delete(c.reports.sources, src.name)
		}
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }
