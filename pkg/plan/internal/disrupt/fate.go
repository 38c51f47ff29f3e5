// Package disrupt decides what becomes of each host. Every end passes policy.Gate, which the ledger asks again at the
// commit, so a plan names no node that the ledger would refuse on the same snapshot.
package disrupt

import (
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// Action is what a plan does with a host.
type Action uint8

const (
	// Stay means that no rule ends the host.
	Stay Action = iota
	// End means that the plan ends it.
	End
	// Wait means that a rule ends it once a hold has passed. It counts as gone, so no other goes in its place.
	Wait
	// PassOver means that a rule would end it, but its hold may last for ever, so the next in line goes instead.
	PassOver
	// Reserve means that it is spare, and kept for a gang that waits for a resting type.
	Reserve
)

// Fate is what becomes of one host, with the facts from which its sentence is made. The zero value stays.
type Fate struct {
	Action Action
	// Cause is the rule, for End, Wait and PassOver.
	Cause apiv1.Termination_Cause
	// Picked is the member of the host's unit that the rule picked.
	Picked *input.Host
	// Workers is how many workers a limit counted, if that is the cause.
	Workers int64
	// Hold is what stands in the way, for Wait and PassOver. Busy is how many nodes of the host's unit would have to
	// drain, and Draining how many used the disruption budget by then.
	Hold           apiv1.Hold_Reason
	Busy, Draining int64
	// For is the gang's shortfall, for Reserve.
	For *arrange.Shortfall
}

// Settled says whether the fate is final. A host that stays or is passed over may still be picked by a later rule.
func (f Fate) Settled() bool { return f.Action != Stay && f.Action != PassOver }

// Fates is the fate of every host of one cluster.
type Fates struct {
	cluster *input.Cluster
	gate    *policy.Gate // nil until a rule picks a host
	byHost  []Fate       // likewise
	ended   []*input.Host
	staying []int64 // by type, the workers that are room and that the plan does not end
}

// Of returns a host's fate.
func (f *Fates) Of(h *input.Host) Fate {
	if f.byHost == nil {
		return Fate{}
	}
	return f.byHost[h.Index]
}

// Ended returns the hosts that the plan ends, in the order in which they were picked.
func (f *Fates) Ended() []*input.Host { return f.ended }

// Staying returns how many workers of a type are room and are not ended.
func (f *Fates) Staying(t *input.Type) int64 { return f.staying[t.Index] }

func (f *Fates) set(h *input.Host, fate Fate) {
	if f.byHost == nil {
		f.byHost = make([]Fate, len(f.cluster.Hosts))
	}
	if f.byHost[h.Index] = fate; fate.Action != End {
		return
	}
	f.ended = append(f.ended, h)
	if h.Type != nil && h.IsRoom {
		f.staying[h.Type.Index]--
	}
}

// pick ends a host with its unit if the gate allows, and otherwise records the hold. `why` gives the fate's Cause and
// Workers. It returns how many hosts now count as gone.
func (f *Fates) pick(h *input.Host, why Fate) int64 {
	if f.Of(h).Settled() {
		return 0
	}
	if f.gate == nil {
		f.gate = policy.GateOf(f.cluster.Snapshot)
	}
	unit, nodes := f.cluster.Unit(h), f.cluster.UnitNodes(h)
	why.Picked, why.Hold = h, f.gate.Hold(nodes, why.Cause)
	why.Busy, why.Draining = policy.CountBusy(nodes), f.gate.Draining
	switch {
	case why.Hold == apiv1.Hold_UNSPECIFIED:
		why.Action = End
		f.gate.Begin(nodes)
	case why.Hold == apiv1.Hold_PROTECTED || why.Hold == apiv1.Hold_BUSY:
		return 0 // the rule does not apply to this unit at all
	case policy.Lasts(why.Hold):
		why.Action = PassOver
	default:
		why.Action = Wait
	}
	for _, member := range unit {
		if why.Cause == apiv1.Termination_IDLE || why.Cause == apiv1.Termination_UNNEEDED {
			why.Cause = spareCause(member) // a group may have members of both kinds
		}
		f.set(member, why)
	}
	if why.Action == PassOver {
		return 0
	}
	return int64(len(unit))
}
