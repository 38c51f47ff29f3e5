package policy

import (
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Consolidation is a config's settings for moves, with the defaults filled in.
type Consolidation struct {
	// Searches says whether moves are looked for, and Moves whether they are made.
	Searches, Moves              bool
	MinAge, Payback, RestartTime time.Duration
}

// ConsolidationOf reads the settings.
func ConsolidationOf(config *apiv1.Config) Consolidation {
	c := config.GetConsolidation()
	or := func(d *durationpb.Duration, absent time.Duration) time.Duration {
		if d == nil {
			return absent
		}
		return min(d.AsDuration(), Never/4)
	}
	return Consolidation{
		Searches: c.GetMode() != apiv1.Consolidation_OFF, Moves: c.GetMode() == apiv1.Consolidation_MOVE,
		MinAge: or(c.GetMinAge(), 3*time.Minute), Payback: or(c.GetPayback(), 3*time.Hour),
		RestartTime: or(c.GetRestartTime(), 5*time.Minute),
	}
}

// MostMoving returns how many nodes may be in moves at once, in a cluster of so many workers.
func MostMoving(config *apiv1.Config, workers int64) int64 {
	if c := config.GetConsolidation(); c != nil && c.MaxNodes != nil {
		return c.GetMaxNodes()
	}
	return max(8, workers/10)
}

// Pin is what keeps a busy node's work where it is.
type Pin uint8

// The pins.
const (
	NoPin Pin = iota
	// NotRunning means that the node is missing, or already on its way out.
	NotRunning
	// Protected means that an operator has protected it.
	Protected
	// InGroup means that it ends only with its group.
	InGroup
	// Unlisted means that something runs on it which its reporter does not list.
	Unlisted
	// HoldsObjects means that it stores data, which would be lost.
	HoldsObjects
	// Unmovable means that its reporter cannot restart one of its pieces.
	Unmovable
	// Young means that its work has changed within min_age.
	Young
)

// PinOf returns what pins a busy worker now, and the piece that is to blame, if one is.
func (c Consolidation) PinOf(node *apiv1.Node, now time.Time) (Pin, *apiv1.Work) {
	work := node.GetWork()
	unmovable := slices.IndexFunc(work, func(w *apiv1.Work) bool {
		return (!w.GetMovable() || w.GetDisruptive()) && w.GetKind() != apiv1.Work_HELPER
	})
	switch {
	case StateOf(node) != Running || node.GetMissing() || node.GetInstance().GetRetiring():
		return NotRunning, nil
	case node.GetProtected():
		return Protected, nil
	case node.GetGroup() != "":
		return InGroup, nil
	case unmovable >= 0:
		return Unmovable, work[unmovable]
	case NewestUse(node)[ObjectStore] > 0:
		return HoldsObjects, nil
	case !slices.ContainsFunc(work, (*apiv1.Work).GetMovable) || !workExplainsUse(node):
		return Unlisted, nil
	case now.Before(c.OfAgeAt(node)):
		return Young, nil
	}
	return NoPin, nil
}

// OfAgeAt is when a node's work will have run, and stayed the same, for min_age.
func (c Consolidation) OfAgeAt(node *apiv1.Node) time.Time {
	since := node.GetWorkSince().AsTime()
	for _, piece := range node.GetWork() {
		if at := piece.GetStartedAt().AsTime(); at.After(since) && piece.GetKind() != apiv1.Work_HELPER {
			since = at
		}
	}
	return since.Add(c.MinAge)
}

func workExplainsUse(node *apiv1.Node) bool {
	for name, quantity := range NewestUse(node) {
		left := resources.FromFloat(quantity)
		for _, piece := range node.GetWork() {
			left -= resources.FromFloat(piece.GetResources()[name])
		}
		if left > 0 && !NamesOneNode(name) {
			return false
		}
	}
	return true
}

// RoleOf returns a node's part in a move.
func RoleOf(node *apiv1.Node) apiv1.MovePart_Role { return node.GetInstance().GetMove().GetRole() }

// What a move may come to.
const (
	MoveDone    = "done"
	MoveDropped = "dropped"
	MoveWasted  = "wasted"
)

// MovedLately counts the pieces that have been moved, each for less the longer ago that was.
func MovedLately(state *apiv1.Consolidating, now time.Time) float64 {
	const halvesIn = 8 * time.Hour
	// Whole halvings and a straight line between them come out the same on any processor, which math.Exp may not.
	age := max(0, now.Sub(state.GetMovedAt().AsTime()))
	return math.Ldexp(state.GetMoved(), -int(age/halvesIn)) * (1 - float64(age%halvesIn)/float64(2*halvesIn))
}

// shortIdleTimeout returns the time-out for a large type while moves are on, if that applies. Small work that finds
// such a node idle takes it, and then has to be moved, or pins it. Whoever asks for a longer time-out than the default
// wants warm nodes, and keeps them.
func shortIdleTimeout(config *apiv1.Config, own Offering) (timeout time.Duration, applies bool) {
	c := config.GetConsolidation()
	if c.GetMode() != apiv1.Consolidation_MOVE || config.GetNodeTypes()[own.Type].GetIdleTimeout() != nil {
		return 0, false
	}
	if timeout = 30 * time.Second; c.GetLargeIdleTimeout() != nil {
		timeout = c.GetLargeIdleTimeout().AsDuration()
	} else if config.GetIdleTimeout().AsDuration() > defaultIdleTimeout {
		return 0, false
	}
	size := own.Resources(config)
	for name, other := range config.GetNodeTypes() {
		if MaxWorkers(config, name) == 0 {
			continue
		}
		if !HasOfferings(other) && isSmallerKin(other.GetResources(), size) {
			return timeout, true
		}
		for _, listing := range other.GetOfferings() {
			if isSmallerKin(resourcesOf(other, listing), size) {
				return timeout, true
			}
		}
	}
	return 0, false
}

// isSmallerKin says whether a node has the same kinds of devices as another, and at most half of its GPUs or CPUs.
func isSmallerKin(small, large map[string]float64) bool {
	half := func(name string) bool { return small[name] > 0 && 2*small[name] <= large[name] }
	if small["GPU"] > large["GPU"] || !half("GPU") && !half("CPU") {
		return false
	}
	for name, amount := range large {
		if amount > 0 && resources.IsDevice(name) && small[name] == 0 {
			return false
		}
	}
	return true
}
