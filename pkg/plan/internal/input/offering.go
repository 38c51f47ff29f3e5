package input

import (
	"maps"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/pack"
)

// Type is a node type of the config. The limits and the minimum are its own, whichever offerings its nodes are of.
type Type struct {
	Name     string
	Index    int // in Cluster.Types
	Spec     *apiv1.NodeType
	Min, Max int64
	// Offerings is by name. The first is the type as written, which is on sale only if there is no other.
	Offerings []*Offering
	// Missing counts its live workers that the reports lack. They may come back, so min_workers does not replace them.
	Missing int64
	// Overpriced is an idle worker that min_workers should keep only until a far cheaper one has joined, or nil.
	Overpriced *Host
}

// Offering is one way to buy a node of a type.
type Offering struct {
	ID    policy.Offering
	Name  string
	Index int // in Cluster.Offerings
	Type  *Type
	// Listing is nil for the type as written.
	Listing *apiv1.Offering
	// Picture is that of a new node: as configured, or as its nodes were seen to join. A listed offering gets its labels
	// only if some request has a selector, since there may be thousands.
	policy.Picture
	State        *apiv1.TypeState // what its nodes have taught
	Price        float64
	Availability float64 // 0 while it rests
	Unproven     bool    // its last launch failed
	Interrupted  bool    // it is spot, and its last failure was the loss of a node
	OnSale       bool
	Tried        bool // a node of its instance type has joined
	GroupSize    int64
	IdleTimeout  float64 // in seconds; set only if it has hosts

	// Empty is the room on a new node, and Key is the same for offerings that hold the same pieces.
	// With no shapes, neither is set.
	Empty pack.Node
	Key   string
	// First is the room on a group's first host, and Hoped the most that a new node might turn out to have. Each is nil
	// unless it differs from Empty.
	First, Hoped *pack.Node

	hasHosts bool
}

// Launchable says whether the config could ever allow a launch.
func (o *Offering) Launchable() bool { return o.OnSale && o.Type.Max >= o.GroupSize }

// IsSpot says whether the cloud may take its machines back.
func (o *Offering) IsSpot() bool { return policy.IsSpot(o.Listing) }

// IsCappedSpot says whether it counts against its type's max_spot_share.
func (o *Offering) IsCappedSpot() bool { return o.IsSpot() && o.Type.CapsSpot() }

// Limited says whether it can supply only so many workers, as a reservation can.
func (o *Offering) Limited() bool { return o.Listing != nil && o.Listing.MaxWorkers != nil }

// Resting says whether every offering of the type rests.
func (t *Type) Resting() bool {
	return !slices.ContainsFunc(t.Offerings, func(o *Offering) bool { return o.OnSale && o.Availability > 0 })
}

// CapsSpot says whether the type limits its share of spot.
func (t *Type) CapsSpot() bool {
	return t.Spec != nil && t.Spec.MaxSpotShare != nil && len(t.Offerings) > 1
}

func (c *Cluster) readTypes() {
	specs, states := c.Config.GetNodeTypes(), policy.TypeStates(c.Snapshot)
	count := len(specs)
	for _, spec := range specs {
		count += len(spec.GetOfferings())
	}
	// Neither list grows, so pointers into them hold.
	types, offerings := make([]Type, len(specs)), make([]Offering, 0, count)
	c.Types, c.Offerings = make([]*Type, len(specs)), make([]*Offering, 0, count)
	add := func(t *Type, name string) {
		offerings = append(offerings, c.readOffering(t, policy.Offering{Type: t.Name, Name: name}, states))
		c.Offerings = append(c.Offerings, &offerings[len(offerings)-1])
	}
	for i, name := range slices.Sorted(maps.Keys(specs)) {
		t, first := &types[i], len(c.Offerings)
		*t = Type{Name: name, Index: i, Spec: specs[name], Max: min(max(0, policy.MaxWorkers(c.Config, name)), Unlimited)}
		t.Min, c.Types[i] = min(policy.MinWorkers(c.Config, name), t.Max), t
		add(t, "")
		if len(t.Spec.GetOfferings()) > 0 {
			for _, offering := range policy.OfferingsOf(c.Config, name) {
				add(t, offering.Name)
			}
		}
		t.Offerings = c.Offerings[first:]
	}
}

func (c *Cluster) readOffering(t *Type, id policy.Offering, states func(string) *apiv1.TypeState) Offering {
	o := Offering{
		ID: id, Name: id.String(), Index: len(c.Offerings), Type: t, Listing: id.Listing(c.Config),
		State: id.Learnt(c.Config, states), Availability: 1, GroupSize: min(policy.GroupSize(t.Spec), Unlimited),
	}
	o.Tried = o.State.GetLesson() != nil && states(id.HardwareKey(c.Config)).GetLesson() != nil
	o.OnSale = o.Listing != nil || id.OnSale(c.Config)
	if price := id.Price(c.Config); price > 0 {
		o.Price = min(price, 1e18)
	}
	if score, listed := c.Snapshot.GetAvailability()[o.Name]; listed && score < 1 {
		o.Availability = max(0, score)
	}
	if state := c.Snapshot.GetTypeStates()[o.Name]; state != nil {
		class := state.GetFailure().GetClass()
		o.Unproven, o.Interrupted = policy.Unproven(state), o.IsSpot() && (class == apiv1.Failure_INTERRUPTED || class == apiv1.Failure_LOST)
	}
	if o.Listing == nil || o.GroupSize > 1 {
		o.Picture = c.stated(&o).Corrected(o.State)
	} else {
		o.Picture = policy.Picture{Resources: id.Resources(c.Config)}.Corrected(o.State)
	}
	return o
}

func (c *Cluster) stated(o *Offering) policy.Picture {
	return policy.Stated(o.Type.Name, o.ID.Spec(c.Config))
}

// Priority is that of its type.
func (o *Offering) Priority() int64 { return o.Type.Spec.GetPriority() }

func (c *Cluster) typeNamed(name string) *Type {
	at, found := slices.BinarySearchFunc(c.Types, name, func(t *Type, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return c.Types[at]
}

// offeringNamed returns the type as written for an offering that is no longer listed.
func (t *Type) offeringNamed(name string) *Offering {
	at, found := slices.BinarySearchFunc(t.Offerings, name, func(o *Offering, name string) int { return strings.Compare(o.ID.Name, name) })
	if !found {
		at = 0
	}
	return t.Offerings[at]
}
