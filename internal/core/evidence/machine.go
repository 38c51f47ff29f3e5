package evidence

import (
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// List describes one of the provider's lists that lacks a machine.
type List struct {
	// AsOf is the newest tick that was known when the list began.
	AsOf uint64
	// Exact means that this provider's lists never lag.
	Exact bool
	// NodeAlive means that the reports show the machine's node, and Stale that they have stopped.
	NodeAlive, Stale bool
}

// MachineListed notes that a list has the machine.
func (r *Record) MachineListed() { r.unlistedSince = time.Time{} }

// MachineGone notes that a list lacks the machine, and says whether to believe that.
func (r *Record) MachineGone(now time.Time, state policy.State, info *apiv1.Instance, list List) bool {
	if r.unlistedSince.IsZero() {
		r.unlistedSince = now
	}
	mayLag := !list.Exact && !info.GetListed() && now.Sub(info.GetStateSince().AsTime()) < ListLag
	mayFlicker := now.Sub(r.unlistedSince) < ListFlicker
	switch sent := info.GetTerminateSentTick(); {
	case list.AsOf < info.GetStateTick():
		return false // the list is older than the state
	case state == policy.Terminating && sent > 0:
		return list.AsOf >= sent
	case list.NodeAlive || mayLag:
		return false // a live node outranks a list
	case state == policy.Terminating:
		return !mayFlicker // the provider may never agree to end a machine that someone has removed by hand
	case list.Stale:
		return false
	}
	return list.Exact || !policy.Booting(state) || !mayFlicker
}
