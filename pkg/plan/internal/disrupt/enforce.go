package disrupt

import (
	"slices"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// Enforce applies the rules that end hosts whether or not work needs them: a removed type, the limits, and drift.
// They share the disruption budget in that order.
func Enforce(world *input.World) *Fates {
	f := &Fates{cluster: world.Cluster, staying: slices.Clone(world.RoomWorkers)}
	f.endOutdated()
	f.endOverTypeLimits()
	f.endOverClusterLimit()
	f.endDrifted()
	return f
}

// endOutdated ends the hosts whose type left the config.
func (f *Fates) endOutdated() {
	if f.cluster.Config == nil { // none is loaded yet, which removes no type
		return
	}
	for _, h := range f.victims(func(h *input.Host) bool { return h.Type == nil }) {
		f.pick(h, Fate{Cause: apiv1.Termination_OUTDATED})
	}
}

// endOverTypeLimits ends just enough hosts to meet each type's max_workers.
func (f *Fates) endOverTypeLimits() {
	workers, gone := make([]int64, len(f.cluster.Types)), make([]int64, len(f.cluster.Types))
	for _, h := range f.cluster.Hosts {
		if h.Type != nil && f.counts(h) {
			workers[h.Type.Index]++
		}
	}
	over := func(h *input.Host) bool {
		return h.Type != nil && workers[h.Type.Index]-gone[h.Type.Index] > h.Type.Max
	}
	for _, h := range f.victims(over) {
		if over(h) {
			gone[h.Type.Index] += f.pick(h, Fate{Cause: apiv1.Termination_TYPE_LIMIT, Workers: workers[h.Type.Index]})
		}
	}
}

// endOverClusterLimit ends just enough hosts to meet the cluster's max_workers.
func (f *Fates) endOverClusterLimit() {
	var workers int64
	for _, h := range f.cluster.Hosts {
		if f.counts(h) {
			workers++
		}
	}
	excess := workers - f.cluster.MaxWorkers()
	for _, h := range f.victims(func(*input.Host) bool { return excess > 0 }) {
		if excess > 0 {
			excess -= f.pick(h, Fate{Cause: apiv1.Termination_CLUSTER_LIMIT, Workers: workers})
		}
	}
}

// counts says whether a host counts when a limit asks how many must go.
func (f *Fates) counts(h *input.Host) bool { return h.IsWorker && !f.Of(h).Settled() }

// endDrifted ends the running hosts that were launched under other settings, if the config asks for that. It waits
// while their type rests, since no replacement could be launched.
func (f *Fates) endDrifted() {
	if mode := f.cluster.Config.GetReplaceDrifted(); mode != apiv1.Config_WHEN_IDLE && mode != apiv1.Config_WITHIN_BUDGET {
		return
	}
	drifted := f.victims(func(h *input.Host) bool { return h.GetDrifted() && h.Type != nil })
	// One whose turn was called off goes last, or work that can get no room would keep the budget for ever.
	slices.SortStableFunc(drifted, func(a, b *input.Host) int { return cameBackAt(a).Compare(cameBackAt(b)) })
	for _, h := range drifted {
		if !h.Type.Resting() && !slices.ContainsFunc(f.cluster.Unit(h), (*input.Host).Pending) {
			f.pick(h, Fate{Cause: apiv1.Termination_DRIFTED})
		}
	}
}

// cameBackAt is when a host last returned to RUNNING from being emptied, or zero.
func cameBackAt(h *input.Host) time.Time {
	joined, since := h.GetInstance().GetJoinedAt(), h.GetInstance().GetStateSince().AsTime()
	if joined == nil || !since.After(joined.AsTime()) {
		return time.Time{}
	}
	return since
}
