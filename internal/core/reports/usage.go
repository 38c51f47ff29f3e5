package reports

import (
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/dirty"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// maxHistory bounds the usages kept for one node.
	maxHistory = 32
	// settleWithin is when usage counts even though the demand's clock has not caught up with it.
	settleWithin = 2 * time.Minute
)

// usage is what ran on a node from one report until the next.
type usage struct {
	asOf, arrived time.Time
	used          map[string]float64
	devices       []*apiv1.Devices
	gangs         []string
}

func (u usage) same(other usage) bool {
	return maps.Equal(u.used, other.used) && slices.Equal(u.gangs, other.gangs) && dirty.SameList(u.devices, other.devices)
}

// least returns, resource by resource, the lower of two usages. It keeps u's times.
func (u usage) least(other usage) usage {
	least := usage{asOf: u.asOf, arrived: u.arrived}
	for name, amount := range u.used {
		if amount = min(amount, other.used[name]); amount > 0 {
			if least.used == nil {
				least.used = map[string]float64{}
			}
			least.used[name] = amount
		}
	}
	// A layout goes with its own sum.
	for _, d := range u.devices {
		if u.used[d.GetResource()] < other.used[d.GetResource()] {
			least.devices = append(least.devices, d)
		}
	}
	for _, d := range other.devices {
		if u.used[d.GetResource()] >= other.used[d.GetResource()] {
			least.devices = append(least.devices, d)
		}
	}
	for _, gang := range u.gangs {
		if slices.Contains(other.gangs, gang) {
			least.gangs = append(least.gangs, gang)
		}
	}
	return least
}

// noteUsage adds the newest report to the history, and says whether it differs from the last.
func (n *Node) noteUsage(asOf, now time.Time) bool {
	u := usage{asOf, now, n.report.GetUsed(), n.report.GetDevices(), n.report.GetGangs()}
	if u.same(n.history[len(n.history)-1]) {
		return false
	}
	if len(n.history) == maxHistory {
		// Merging the shortest-lived entry into the one before it errs toward an emptier node, and for the least time.
		shortest := 1
		span := func(i int) time.Duration { return n.history[i+1].asOf.Sub(n.history[i-1].asOf) }
		for i := 2; i < len(n.history)-1; i++ {
			if shortest == 1 || span(i) < span(shortest) {
				shortest = i
			}
		}
		n.history[shortest-1] = n.history[shortest-1].least(n.history[shortest])
		n.history = slices.Delete(n.history, shortest, shortest+1)
	}
	n.history = append(n.history, u)
	return true
}

// inForceAt finds the node's last usage at or before a time on the reporters' clock.
func (n *Node) inForceAt(asOf, now time.Time) int {
	for i := len(n.history) - 1; i > 0; i-- {
		if u := n.history[i]; !u.asOf.After(asOf) || now.Sub(u.arrived) >= settleWithin {
			return i
		}
	}
	return 0
}

// SettleUsage sets each node to the least usage since the demand was observed, so that no piece of work counts both
// as running and as waiting.
func (r *Reports) SettleUsage() {
	waiting, oldest := r.demandTimes()
	now := r.clock.Now()
	for n := range r.unsettled {
		keepFrom := oldest
		if n.source.mayOweDemand(now) {
			keepFrom = time.Time{}
		}
		n.history = slices.Delete(n.history, 0, n.inForceAt(keepFrom, now))
		from := n.inForceAt(waiting, now)
		settled := n.history[from]
		for _, u := range n.history[from+1:] {
			settled = settled.least(u)
		}
		if !settled.same(n.settled) {
			n.settled = settled
			r.Touch(n.machineID)
		}
		if len(n.history) == 1 {
			delete(r.unsettled, n)
		} else {
			r.clock.Wake(n.history[1].arrived.Add(settleWithin))
		}
	}
}

// mayOweDemand says whether a new source has sent no demand yet. Its first may be older than any other source's.
func (s *source) mayOweDemand(now time.Time) bool {
	return s.demandSeen.at.IsZero() && now.Sub(s.firstHeardAt) < settleWithin
}
