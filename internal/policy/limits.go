package policy

import (
	"math"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// PriceSlack lets prices that add up to the cap pass, in whatever order floats are summed.
const PriceSlack = 1e-6

// roundingError makes 0.1 x 30 count as 3, and not as just over or under.
const roundingError = 1e-9

// ClusterMaxWorkers returns the cap on all workers, or math.MaxInt64 if there is none.
func ClusterMaxWorkers(config *apiv1.Config) int64 {
	if config == nil || config.MaxWorkers == nil {
		return math.MaxInt64
	}
	return *config.MaxWorkers
}

// MaxWorkers returns the cap on the workers of one type. It is 0 for a type that the config lacks.
func MaxWorkers(config *apiv1.Config, typeName string) int64 {
	nodeType, known := config.GetNodeTypes()[typeName]
	switch {
	case nodeType != nil && nodeType.MaxWorkers != nil:
		return *nodeType.MaxWorkers
	case !known || typeName == config.GetHeadNodeType():
		return 0
	}
	return ClusterMaxWorkers(config)
}

// MinWorkers returns how many workers of a type stay even when idle. The type's cap outranks its min_workers.
func MinWorkers(config *apiv1.Config, typeName string) int64 {
	return min(config.GetNodeTypes()[typeName].GetMinWorkers(), MaxWorkers(config, typeName))
}

// PriceCap returns the cap on the price per hour of all workers, or infinity if there is none.
func PriceCap(config *apiv1.Config) float64 {
	if config == nil || config.MaxPricePerHour == nil {
		return math.Inf(1)
	}
	return *config.MaxPricePerHour
}

// GroupSize returns how many nodes of a type start and end together.
func GroupSize(nodeType *apiv1.NodeType) int64 { return max(1, nodeType.GetGroupSize()) }

// Limit is a cap that stands in the way of a launch. Where several do, the first listed counts.
type Limit uint8

// The limits.
const (
	NoLimit Limit = iota
	TypeLimit
	ClusterLimit
	PriceLimit
	OfferingLimit
	SpotLimit
)

// Cause is the cause that is recorded for an instance that the limit withdraws.
func (l Limit) Cause() apiv1.Termination_Cause {
	switch l {
	case TypeLimit, OfferingLimit, SpotLimit:
		return apiv1.Termination_TYPE_LIMIT
	case ClusterLimit, PriceLimit:
		return apiv1.Termination_CLUSTER_LIMIT
	}
	return apiv1.Termination_UNSPECIFIED
}

// String names the limit in a sentence about one instance.
func (l Limit) String() string {
	return [...]string{
		"no limit", "its type's max_workers", "the cluster's max_workers", "max_price_per_hour", "what its offering can supply",
		"its type's max_spot_share",
	}[l]
}

// Allowance is what the limits leave for launches of one offering. A figure is negative while the cluster is over it.
type Allowance struct {
	TypeSlots, ClusterSlots, OfferingSlots int64
	// SpotSlots is what max_spot_share leaves. Only a whole plan can tell, since each other node that it buys adds to it.
	SpotSlots int64
	// Funds is how much more may be spent an hour, with PriceSlack.
	Funds float64
}

// Admit returns the limit that so many more nodes at a price would exceed. With a count of 0, it returns the limit
// that the type is over already. A free node never exceeds the price cap.
func (a Allowance) Admit(count int64, price float64) Limit {
	switch {
	case count > a.TypeSlots:
		return TypeLimit
	case count > a.ClusterSlots:
		return ClusterLimit
	case price > 0 && float64(float64(count)*price) > a.Funds:
		return PriceLimit
	case count > a.OfferingSlots:
		return OfferingLimit
	case count > a.SpotSlots:
		return SpotLimit
	}
	return NoLimit
}

// Mix counts the workers of a type, and those of them that are spot.
type Mix struct{ Workers, Spot int64 }

// Add counts so many more workers of an offering. A negative count takes them off.
func (m *Mix) Add(listing *apiv1.Offering, count int64) {
	if m.Workers += count; IsSpot(listing) {
		m.Spot += count
	}
}

// MostSpot returns how many of so many workers of a type may be spot.
func MostSpot(nodeType *apiv1.NodeType, workers int64) int64 {
	if nodeType == nil || nodeType.MaxSpotShare == nil {
		return workers
	}
	return int64(float64(nodeType.GetMaxSpotShare()*float64(workers)) + roundingError)
}

// Usage is how much of a config's limits the workers take up.
type Usage struct {
	config   *apiv1.Config
	mixes    map[string]*Mix
	supplied map[Offering]int64 // only of offerings with a limit of their own
	total    int64
	price    float64
}

// NewUsage returns the usage of a cluster with no workers.
func NewUsage(config *apiv1.Config) *Usage {
	return &Usage{config: config, mixes: map[string]*Mix{}, supplied: map[Offering]int64{}}
}

// Add counts so many workers that are like node in offering, state and price. A negative count takes them off.
func (u *Usage) Add(node *apiv1.Node, count int64) {
	u.add(OfferingOf(node), ListingOf(u.config, node), StateOf(node), NodePrice(u.config, node), count)
}

// AddOffering is Add for workers of an offering that the config prices.
func (u *Usage) AddOffering(offering Offering, state State, count int64) {
	u.add(offering, offering.Listing(u.config), state, offering.Price(u.config), count)
}

func (u *Usage) add(offering Offering, listing *apiv1.Offering, state State, price float64, count int64) {
	if Exists(state) {
		u.price += float64(float64(count) * price)
		if listing != nil && listing.MaxWorkers != nil { // a place in a reservation is free only once its machine is gone
			u.supplied[offering] += count
		}
	}
	if HoldsSlot(state) {
		if u.mixes[offering.Type] == nil {
			u.mixes[offering.Type] = &Mix{}
		}
		u.mixes[offering.Type].Add(listing, count)
		u.total += count
	}
}

// Price is what the workers cost an hour.
func (u *Usage) Price() float64 { return u.price }

// Mix counts the workers of a type that hold a slot.
func (u *Usage) Mix(typeName string) (mix Mix) {
	if counted := u.mixes[typeName]; counted != nil {
		mix = *counted
	}
	return mix
}

// Allowance returns what is left for an offering.
func (u *Usage) Allowance(offering Offering) Allowance {
	left := Allowance{
		TypeSlots:     MaxWorkers(u.config, offering.Type) - u.Mix(offering.Type).Workers,
		ClusterSlots:  ClusterMaxWorkers(u.config) - u.total,
		OfferingSlots: math.MaxInt64,
		SpotSlots:     math.MaxInt64,
		Funds:         PriceCap(u.config) - u.price + PriceSlack,
	}
	if listing := offering.Listing(u.config); listing != nil && listing.MaxWorkers != nil {
		left.OfferingSlots = listing.GetMaxWorkers() - u.supplied[offering]
	}
	return left
}

// Admit returns the limit that so many more workers of an offering would exceed. See Allowance.Admit.
func (u *Usage) Admit(offering Offering, count int64) Limit {
	return u.Allowance(offering).Admit(count, offering.Price(u.config))
}
