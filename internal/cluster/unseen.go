package cluster

import (
	"time"

	"github.com/tickscale/tickscale/internal/policy"
)

// blind says whether the reports list no node although some should exist. Any machine may then have joined unseen.
func (c *Cluster) blind() bool {
	return len(c.reports.nodes) == 0 && (c.headReported || c.ledger.countAll(policy.Active) > 0)
}

// doubtPending marks the machines that may be joining while the reports are not to be trusted.
// The first reports after a stale or empty view may be partial, and so may those that lack a running node.
func (c *Cluster) doubtPending() {
	if c.ledger.countAll(policy.Pending) == 0 {
		return
	}
	var since time.Time
	if c.staleReason() != "" || c.blind() {
		since = c.now
	}
	unclaimed := !since.IsZero() || c.hasUnclaimedWorker()
	for _, in := range c.ledger.all {
		if in.state == policy.Running && in.missing() {
			since = later(since, in.missingSince)
		}
	}
	for _, in := range c.ledger.all {
		if in.state == policy.Requested || policy.Booting(in.state) {
			in.doubtedAt = later(in.doubtedAt, since)
			if unclaimed {
				in.unclaimedAt = c.now
			}
		}
	}
}

// mayHoldWork says whether a machine with no node could have joined unseen or, if it was adopted, be one of the nodes that nobody claims.
func (c *Cluster) mayHoldWork(in *instance) bool {
	// Nodes that keep going missing must not keep a machine that never joins for ever.
	doubted := c.now.Sub(in.doubtedAt) < missingEndsAfter && in.waited < c.settings.timeouts.Join+missingEndsAfter
	if doubted || c.blind() {
		return true
	}
	return in.adopted() && (c.now.Sub(in.unclaimedAt) < missingEndsAfter || c.hasUnclaimedWorker())
}

func (c *Cluster) hasUnclaimedWorker() bool {
	for _, n := range c.reports.unclaimed {
		if !n.report.GetHead() {
			return true
		}
	}
	return false
}
