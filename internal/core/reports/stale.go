package reports

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
)

const (
	// staleAfter is how long a section counts after it arrived.
	staleAfter = 30 * time.Second
	// ForgetAfter is how long a silent source holds up those that still report.
	ForgetAfter = 5 * time.Minute
)

// arrival is when a section last came, on our clock and on the reporter's.
type arrival struct{ at, asOf time.Time }

func (a arrival) fresh(now time.Time) bool { return !a.at.IsZero() && now.Sub(a.at) < staleAfter }

// outdates says whether a section stamped asOf was overtaken. It stops saying so in the end, since clocks can step back.
func (a arrival) outdates(asOf, now time.Time) bool { return a.fresh(now) && asOf.Before(a.asOf) }

// Gaps says why the reports cannot be acted on: a section has never come, or one has stopped. Either may be empty.
func (r *Reports) Gaps() (neverCame, stopped string) {
	var nodesAt, demandAt time.Time
	var silent *source
	now := r.clock.Now()
	for _, src := range r.sources {
		nodesAt, demandAt = clock.Later(nodesAt, src.nodesSeen.at), clock.Later(demandAt, src.demandSeen.at)
		if len(src.nodes) > 0 && !src.nodesSeen.fresh(now) && (silent == nil || src.name > silent.name) {
			silent = src
		}
	}
	switch {
	case nodesAt.IsZero():
		return "no nodes have been reported yet; check the ray-bridge or your own reporter", ""
	case demandAt.IsZero():
		return "no demand has been reported yet; a reporter with none must send an empty section", ""
	case now.Sub(nodesAt) >= staleAfter:
		return "", "no nodes have been reported since " + clock.Format(nodesAt)
	case now.Sub(demandAt) >= staleAfter:
		return "", "no demand has been reported since " + clock.Format(demandAt)
	case silent != nil:
		return "", fmt.Sprintf("source %q has not reported its nodes since %s", silent.name, clock.Format(silent.nodesSeen.at))
	}
	return "", ""
}

// ListsNodes says whether a source's newest report is fresh and has nodes, so that one which it lacks is missed.
func (r *Reports) ListsNodes(sourceName string) bool {
	src := r.sources[sourceName]
	return src != nil && src.nodesSeen.fresh(r.clock.Now()) && len(src.nodes) > 0
}

// HasReportedNodes says whether a nodes section has come from a source.
func (r *Reports) HasReportedNodes(sourceName string) bool {
	src := r.sources[sourceName]
	return src != nil && !src.nodesSeen.at.IsZero()
}

// EmptySources returns the sources whose newest report lists no node: those that still report, and those that have
// fallen silent lately.
func (r *Reports) EmptySources() (fresh, silent []string) {
	now := r.clock.Now()
	for name, src := range r.sources {
		switch {
		case len(src.nodes) > 0:
		case src.nodesSeen.fresh(now):
			fresh = append(fresh, name)
		case now.Sub(src.nodesSeen.at) < ForgetAfter:
			silent = append(silent, name)
		}
	}
	return fresh, silent
}

// Expire drops what silent sources said, and returns the machines that lose a node by it. It does so only while
// others still speak: a lone source's last words stay on show.
func (r *Reports) Expire() (machines []string) {
	var nodesFresh, demandFresh bool
	now := r.clock.Now()
	for _, src := range r.sources {
		nodesFresh = nodesFresh || src.nodesSeen.fresh(now)
		demandFresh = demandFresh || src.demandSeen.fresh(now)
	}
	for _, src := range r.sourcesByName() {
		if demandFresh && src.demand != nil && !src.demandSeen.fresh(now) {
			src.demand, r.demand.outdated = nil, true
		}
		if nodesFresh && len(src.nodes) > 0 && now.Sub(src.nodesSeen.at) >= ForgetAfter {
			src.hasVersion = false
			machines = append(machines, r.dropNodes(src, slices.Collect(maps.Keys(src.nodes)))...)
		}
		replaced, saidNothing := nodesFresh && demandFresh, src.nodesSeen.at.IsZero() && src.demand == nil
		if now.Sub(src.heardAt) >= ForgetAfter && len(src.nodes) == 0 && (replaced || saidNothing) {
			delete(r.sources, src.name)
		}
	}
	return machines
}
