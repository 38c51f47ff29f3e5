package policy

import (
	"math"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// PriceSlack lets prices that add up to the cap pass, in whatever order floats are summed.
const PriceSlack = 1e-6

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
)

// Cause is the cause that is recorded for an instance that the limit withdraws.
func (l Limit) Cause() apiv1.Termination_Cause {
	switch l {
	case TypeLimit:
		return apiv1.Termination_TYPE_LIMIT
	case ClusterLimit, PriceLimit:
		return apiv1.Termination_CLUSTER_LIMIT
	}
	return apiv1.Termination_UNSPECIFIED
}

// String names the limit in a sentence about one instance.
func (l Limit) String() string {
	return [...]string{"no limit", "its type's max_workers", "the cluster's max_workers", "max_price_per_hour"}[l]
}

// Allowance is what the limits leave for launches of one type. A figure is negative while the cluster is over it.
type Allowance struct {
	TypeSlots, ClusterSlots int64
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
	}
	return NoLimit
}

// Usage is how much of a config's limits the workers take up.
type Usage struct {
	config *apiv1.Config
	slots  map[string]int64
	total  int64
	price  float64
}

// NewUsage returns the usage of a cluster with no workers.
func NewUsage(config *apiv1.Config) *Usage { return &Usage{config: config, slots: map[string]int64{}} }

// Add counts so many workers that are like node in type, state and price. A negative count takes them off.
func (u *Usage) Add(node *apiv1.Node, count int64) {
	state := StateOf(node)
	if Exists(state) {
		u.price += float64(float64(count) * NodePrice(u.config, node))
	}
	if HoldsSlot(state) {
		u.slots[node.GetNodeType()] += count
		u.total += count
	}
}

// Price is what the workers cost an hour.
func (u *Usage) Price() float64 { return u.price }

// Allowance returns what is left for a type.
func (u *Usage) Allowance(typeName string) Allowance {
	return Allowance{
		TypeSlots:    MaxWorkers(u.config, typeName) - u.slots[typeName],
		ClusterSlots: ClusterMaxWorkers(u.config) - u.total,
		Funds:        PriceCap(u.config) - u.price + PriceSlack,
	}
}

// Admit returns the limit that so many more workers of a type would exceed. See Allowance.Admit.
func (u *Usage) Admit(typeName string, count int64) Limit {
	return u.Allowance(typeName).Admit(count, Price(u.config.GetNodeTypes()[typeName]))
}
