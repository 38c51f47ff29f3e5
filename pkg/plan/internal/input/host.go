package input

import (
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Tier is the order in which hosts are used, so that the later ones can go.
type Tier uint8

// The tiers. A host that is never ended counts as busy.
const (
	TierBusy Tier = iota
	TierPending
	TierQueued
	TierIdle
	// TierUnproven is for a new or pending node of a type whose last launch failed. It may never join, so no node that has is ended for it.
	TierUnproven
)

// Host is a node that is running or pending, and not missing.
type Host struct {
	*apiv1.Node
	Index    int       // in Cluster.Hosts
	Type     *Type     // nil if the config lacks it
	Offering *Offering // likewise
	IsWorker bool      // it counts against the limits
	IsHead   bool
	IsRoom   bool
	IsBusy   bool
	Idle     float64 // for how many seconds; 0 if it is busy or pending
	Tier     Tier
	Room     pack.Node // set only if it is room and there are shapes

	assumed map[string]float64 // its resources, if it stands for its group's first host
}

// Price returns what the host costs an hour.
func (w *World) Price(h *Host) float64 { return policy.NodePrice(w.Config, h.Node) }

// Listing returns what the config says, or last said, of the host's offering, or nil.
func (w *World) Listing(h *Host) *apiv1.Offering { return policy.ListingOf(w.Config, h.Node) }

// Endable says whether any rule may end the host.
func (h *Host) Endable() bool { return h.IsWorker && !h.GetProtected() }

// Pending says whether the host is yet to join.
func (h *Host) Pending() bool { return policy.Pending(h.GetState()) }

// Spare says whether the host goes unless it is needed: it is idle past its time-out, or still QUEUED. A move's
// replacement is never spare, and one that the move has left over has no time-out.
func (h *Host) Spare() bool {
	role := policy.RoleOf(h.Node)
	if h.Offering == nil || h.Tier == TierBusy || role == apiv1.MovePart_REPLACEMENT {
		return false
	}
	return h.GetState() == apiv1.Node_QUEUED || h.Tier == TierIdle && (h.Idle > h.Offering.IdleTimeout || role == apiv1.MovePart_LEFT_OVER)
}

// Size returns the host's resources: those that it reports, or else its type's.
func (h *Host) Size() map[string]float64 {
	if len(h.GetTotal()) > 0 || h.Offering == nil {
		return h.GetTotal()
	}
	if h.assumed != nil {
		return h.assumed
	}
	return h.Offering.Resources
}

// NewestUse returns what the host uses in the newest report.
func (h *Host) NewestUse() map[string]float64 { return policy.NewestUse(h.Node) }

func (h *Host) tier() Tier {
	switch {
	case h.IsBusy || !h.Endable():
		return TierBusy
	case h.Pending() && h.Offering != nil && h.Offering.Unproven:
		return TierUnproven
	case h.GetState() == apiv1.Node_QUEUED:
		return TierQueued
	case h.Pending():
		return TierPending
	}
	return TierIdle
}
