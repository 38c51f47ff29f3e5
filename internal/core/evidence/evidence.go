// Package evidence answers one question: may an absence be believed?
//
// Reports can be partial and a provider's lists can lag, so "not there" is never taken at its word at once. A node
// that is wrongly believed absent has its machine ended with work on it. Nothing here is stored: after a restart the
// doubts begin again, which only delays an end.
package evidence

import (
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/policy"
)

const (
	// PartialViewLasts is the longest that reports are assumed to go on lacking a node that is alive.
	PartialViewLasts = policy.PartialViewLasts
	// ListLag is how long a new machine may be missing from the provider's lists.
	ListLag = 5 * time.Minute
	// ListFlicker is how long a new machine that was listed may be missing again.
	ListFlicker = 30 * time.Second
	// reportsLagJoin is how long after a join a reporter may still send a view from before it.
	reportsLagJoin = 2 * time.Minute
)

// Record is the evidence on one instance. The zero value holds no doubt.
type Record struct {
	// missingSince is when its node last came or went, and missingFor how long credible reports have lacked it since.
	missingSince time.Time
	missingFor   time.Duration
	// viewSuspectAt is the last time that the reports showed a sign of being partial while it was on its way.
	viewSuspectAt time.Time
	// unclaimedAt is the last time that a worker which no instance claims was reported, or could have been hidden.
	unclaimedAt time.Time
	// lookalikeAt is the last time that a busy worker which no instance claims could have been its node.
	lookalikeAt time.Time
	// expectedUntil is set for a node that joined just before a change of leader, until a report shows it.
	expectedUntil time.Time
	// unlistedSince is the first of the provider's lists in a row that lacked its machine.
	unlistedSince time.Time
}

// View is what the reports look like as a whole.
type View struct {
	// Stale means that reports have stopped, and Blind that they list no node although some should exist.
	Stale, Blind bool
	// Unclaimed means that they list a live worker which no instance claims.
	Unclaimed bool
}

// Presence is what may be believed of a booting machine whose node the reports lack.
type Presence uint8

// The presences.
const (
	// Absent means that it has not joined.
	Absent Presence = iota
	// MayBeHidden means that it may have joined while the reports were partial.
	MayBeHidden
	// MayBeUnclaimed means that it may be one of the nodes that no instance claims.
	MayBeUnclaimed
)

// Boot describes a machine that has no node yet.
type Boot struct {
	// Adopted means that someone else launched it, so its node may not report the provider's id for it.
	Adopted bool
	// Waited is how long it has had to join, of the Timeout that it gets.
	Waited, Timeout time.Duration
}

// Presence says whether a booting machine may hold work that the reports do not link to it.
func (r *Record) Presence(clk *clock.Clock, view View, boot Boot) Presence {
	switch {
	case view.Blind:
		return MayBeHidden
	case !clk.Elapsed(r.lookalikeAt, PartialViewLasts):
		return MayBeUnclaimed
	case boot.Adopted && (view.Unclaimed || !clk.Elapsed(r.unclaimedAt, PartialViewLasts)):
		return MayBeUnclaimed
	case clk.Elapsed(r.viewSuspectAt, PartialViewLasts):
		return Absent
	case clk.Spent(max(0, boot.Waited-boot.Timeout), PartialViewLasts):
		return Absent // nodes that keep going missing must not keep a machine that never joins for ever
	}
	return MayBeHidden
}

// Observe notes the doubts of one tick for a machine that may be joining. lastLoss is when a running node that is
// still missing last went. The first reports after a stale or empty view may be partial, and so may those that lack
// a running node.
func (r *Record) Observe(now time.Time, view View, lastLoss time.Time) {
	untrusted := view.Stale || view.Blind
	if untrusted {
		lastLoss = now
	}
	r.Suspect(lastLoss)
	if untrusted || view.Unclaimed {
		r.unclaimedAt = now
	}
}

// SawLookalike notes that a busy node which no instance claims could be the machine's.
func (r *Record) SawLookalike(now time.Time) { r.lookalikeAt = now }

// Suspect notes that the machine may have joined unseen by a given time.
func (r *Record) Suspect(at time.Time) { r.viewSuspectAt = clock.Later(r.viewSuspectAt, at) }

// NodeChanged notes that the instance's node has appeared, gone or been replaced.
func (r *Record) NodeChanged(now time.Time) {
	r.missingSince, r.missingFor, r.expectedUntil = now, 0, time.Time{}
}

// MissingSince is when the instance's node went.
func (r *Record) MissingSince() time.Time { return r.missingSince }

// NodeGone counts the time since the last count in which a joined node was missing, and says whether that is enough to
// believe it. Only a credible report counts: a fresh one from the node's own source that lists other nodes.
func (r *Record) NodeGone(clk *clock.Clock, lastCount time.Time, credible bool) bool {
	if !credible {
		r.missingFor = 0
		return false
	}
	r.missingFor += clk.Now().Sub(clock.Later(lastCount, r.missingSince))
	return clk.Spent(r.missingFor, PartialViewLasts)
}

// ExpectAfterFailover notes that a new leader has found the instance RUNNING. If it joined lately, the first reports
// may be older than that.
func (r *Record) ExpectAfterFailover(now, joinedAt time.Time) {
	if until := joinedAt.Add(reportsLagJoin); now.Before(until) {
		r.expectedUntil = until
	}
}

// Expected says whether the node counts as empty rather than missing, because no report may have seen it yet.
func (r *Record) Expected() bool { return !r.expectedUntil.IsZero() }

// ExpireExpectation stops expecting a node once reports cannot be older than its join.
func (r *Record) ExpireExpectation(clk *clock.Clock) {
	if r.Expected() && clk.Reached(r.expectedUntil) {
		r.expectedUntil = time.Time{}
	}
}
