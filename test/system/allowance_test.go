package system

import (
	"slices"
	"time"
)

// allowance lets the judge pass something that a check would otherwise fail. It holds only if one of its faults has
// struck, and lately enough to be the cause. Each use is counted. docs/reliability.md gives the reason for each.
type allowance struct {
	name   string
	faults []fault
}

// delays are the faults that make a report, a snapshot or a call arrive late, or not at all.
var delays = []fault{
	crashes, storeFails, leaderFreezes, callsLost, callsLate, callsRepeated, repliesLost, watchesFail, partitions, answersLost,
}

func delaysAnd(more ...fault) []fault { return slices.Concat(delays, more) }

var allAllowances []*allowance

func newAllowance(name string, faults ...fault) *allowance {
	a := &allowance{name, faults}
	allAllowances = append(allAllowances, a)
	return a
}

// Promise 1.
var (
	oldView         = newAllowance("bought on an old view", delaysAnd(laggingDemand, splitReports)...)
	olderNodes      = newAllowance("bought on demand that arrived ahead of its nodes", splitReports)
	hiddenRoom      = newAllowance("bought beside a node that the reports lack", partialViews, emptyViews)
	outgoingRoom    = newAllowance("bought beside a node that is due to end", configEdits, configCuts, strays)
	smallType       = newAllowance("a type counts at the size of its small nodes", smallJoins)
	mistakenPairing = newAllowance("another node was taken for that of an unanswered launch", delaysAnd(strays, unmanagedNodes)...)
	lateLaunch      = newAllowance("a launch arrived after its instance was written off", delays...)
)

// Promise 2.
var (
	oldLimit        = newAllowance("launched under the limit that stood at its claim", delays...)
	standingRequest = newAllowance("a keyless provider filled a request from before a lower limit", keyless)
	uncounted       = newAllowance("over a limit by a machine that the ledger could not count", delaysAnd(strays, lateLists)...)
)

// Promise 3.
var (
	joinedTooLate = newAllowance("a node joined after the call to end its machine was claimed",
		neverJoins, configEdits, configCuts, strays, preemptions, nodesVanish)
	joinedUnseen = newAllowance("a machine was ended before any report showed its node", delaysAnd(splitReports, partialViews)...)
	silentSource = newAllowance("acted on one source while the other's demand or first report was missing", secondSource)
)

// Promises 4 and 5.
var (
	earlyTry       = newAllowance("the broken type was tried early, for work that had no other", brokenNodeType)
	brokenTry      = newAllowance("a try at the broken type is under way", brokenNodeType)
	gangTry        = newAllowance("machines are idle in a try at a gang that needs the broken type", brokenNodeType)
	longGangHold   = newAllowance("a gang held an idle node for two more join time-outs", brokenNodeType)
	awaitsBroken   = newAllowance("a drifted node stays while only the broken type could take its work", brokenNodeType)
	awaitsFullSize = newAllowance("a drifted node stays while its work fits only on busy nodes of a type that now joins small", smallJoins)
	drainsInTurn   = newAllowance("the disruption budget made forced drains take turns", configEdits, configCuts, retirements, strays)
	outlastsMove   = newAllowance("work that came just before a move's drain, or whose room was lost, stays on its node", allFaults...)
	movesInSteps   = newAllowance("work moves again as cheaper types recover", stockOuts, partialFills, preemptions, neverJoins, nodesVanish)
	cannotBeEnded  = newAllowance("a machine that cannot be ended stays", stuckMachine)
	mayBeUnmanaged = newAllowance("a machine with no node stays beside an unmanaged node that could be it", unmanagedNodes, secondSource)
)

// The operator's controls.
var lateAction = newAllowance("a call from before a pause or a protection arrived after it", delays...)

// justifies says whether one of the allowance's faults has struck within a span of now.
func (r *run) justifies(a *allowance, within time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(a.faults, func(f fault) bool {
		at, struck := r.struckAt[f]
		return struck && time.Since(at) <= within
	})
}

// allows uses an allowance if it is justified. Call it only once the strict check has failed.
func (r *run) allows(a *allowance, within time.Duration) bool {
	justified := r.justifies(a, within)
	if justified {
		r.use(a)
	}
	return justified
}

func (r *run) use(a *allowance) {
	r.note("ALLOWED: %s", a.name)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.allowed[a]++
}
