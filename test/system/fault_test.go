package system

import (
	"math"
	"time"
)

// fault is a kind of thing that goes wrong. Each seed has some of them, so that none hides the effects of another.
type fault string

const (
	crashes        fault = "services crash"
	twoCopies      fault = "two copies of each service run"
	storeFails     fault = "writes to the store fail, lose their reply or are slow"
	leaderFreezes  fault = "the leader is deposed and does not know"
	callsLost      fault = "calls are lost"
	callsLate      fault = "calls are late"
	callsRepeated  fault = "calls are repeated"
	repliesLost    fault = "replies are lost or late"
	watchesFail    fault = "watches stall or break"
	partitions     fault = "a service is cut off for a while"
	answersLost    fault = "all reports are lost for a while"
	stockOuts      fault = "the cloud runs out"
	throttling     fault = "the cloud throttles"
	lateLists      fault = "the cloud lists late"
	partialFills   fault = "the cloud fills in part"
	preemptions    fault = "the cloud preempts"
	strays         fault = "machines appear that nobody asked for"
	neverJoins     fault = "nodes never join, or join as they time out"
	earlyJoins     fault = "nodes join before the launch returns"
	smallJoins     fault = "nodes join small"
	nodesVanish    fault = "nodes die or vanish"
	laggingDemand  fault = "demand lags behind usage"
	splitReports   fault = "a report's sections arrive apart"
	partialViews   fault = "reports lack some nodes"
	emptyViews     fault = "reports lack all nodes"
	configEdits    fault = "the config is edited"
	configCuts     fault = "the config is cut short"
	pauses         fault = "an operator pauses"
	protections    fault = "an operator protects nodes"
	retirements    fault = "an operator retires nodes"
	brokenNodeType fault = "one node type never works"
	stuckMachine   fault = "one machine cannot be ended"
	badRequest     fault = "one request fits no type"
	unmanagedNodes fault = "nodes join that no provider lists"
	secondSource   fault = "a second source reports, and falls silent"
	priceChanges   fault = "prices change"
	keyless        fault = "the provider's machines have no keys"
)

// movesMade is no fault. It is counted like one, so that a test of many seeds fails if none has had a move.
const movesMade fault = "work is moved"

var allFaults = []fault{
	crashes, twoCopies, storeFails, leaderFreezes, callsLost, callsLate, callsRepeated, repliesLost, watchesFail, partitions,
	answersLost, stockOuts, throttling, lateLists, partialFills, preemptions, strays, neverJoins, earlyJoins, smallJoins, nodesVanish,
	laggingDemand, splitReports, partialViews, emptyViews, configEdits, configCuts, pauses, protections, retirements,
	brokenNodeType, stuckMachine, badRequest, unmanagedNodes, secondSource, priceChanges, keyless,
}

// How bad the faults get. The checks derive their allowances from these.
const (
	// storm is how long faults go on.
	storm = 5 * time.Minute
	// longestDelay bounds a late call and a stalled watch.
	longestDelay = 40 * time.Second
	// longestBoot bounds the boot of a sound machine.
	longestBoot = 15 * time.Second
	// longestWrite bounds a slow write to the store.
	longestWrite = 3 * time.Second
	// longestLag bounds how far demand trails usage.
	longestLag = 15 * time.Second
	// longestPartialView is under the two minutes after which a missing node counts as lost. An empty view may last longer.
	longestPartialView = time.Minute
)

// The product's own constants, as the docs state them.
const (
	idleTick      = time.Second
	staleAfter    = 30 * time.Second
	planExpires   = 30 * time.Second
	configSettles = 2 * time.Minute
	firstRest     = 30 * time.Second
	longestRest   = 10 * time.Minute
	probeEvery    = time.Minute
	// convergesWithin is the time that promise 5 states for the short time-outs.
	convergesWithin = 20 * time.Minute
)

// How long a cause may take to have its effect.
const (
	// promptly is the time from a change to the act that follows it, when no fault delays it.
	promptly = 500 * time.Millisecond
	// oldestView is the age of the oldest truth that a decision may rest on.
	oldestView = longestLag + longestDelay + staleAfter + planExpires + longestWrite
	// inFlight is how long after a write the cloud or the framework may still act on what stood before it.
	inFlight = 3*longestDelay + longestWrite
	// ever is for a fault whose effect lasts.
	ever time.Duration = math.MaxInt64
)
