package cluster

import (
	"fmt"
	"math"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// maxWorkers bounds the ledger whatever the config allows. Launches beyond it wait.
const maxWorkers = 100_000

// priceSlack absorbs the rounding of a sum of prices.
const priceSlack = 1e-6

// isLive says whether an instance counts against a limit that may end nodes.
func isLive(s policy.State) bool { return policy.Pending(s) || s == policy.Running }

func exists(s policy.State) bool { return !policy.Ended(s) }

func isQueued(s policy.State) bool { return s == policy.Queued }

func (c *Cluster) typeLimit(name string) int64 {
	if c.nodeType(name) == nil {
		return 0
	}
	return plan.MaxWorkers(c.settings.effective, name)
}

func (c *Cluster) clusterLimit() int64 { return plan.ClusterMaxWorkers(c.settings.effective) }

// priceHeadroom is how much more may be spent an hour. It is negative over the cap.
func (c *Cluster) priceHeadroom() float64 {
	config := c.settings.effective
	if config == nil || config.MaxPricePerHour == nil {
		return math.Inf(1)
	}
	prices, spent := map[string]float64{}, 0.0
	for name, t := range config.GetNodeTypes() {
		prices[name] = plan.Price(t)
	}
	for _, in := range c.ledger.all {
		if exists(in.state) {
			price, known := prices[in.nodeType]
			if !known {
				price = in.info.GetPricePerHour()
			}
			spent += price
		}
	}
	return config.GetMaxPricePerHour() - spent + priceSlack
}

// checkLaunches says why a plan's launches, taken together, may no longer land.
func (c *Cluster) checkLaunches(launches []*apiv1.Launch) error {
	added, total, price := map[string]int64{}, int64(0), 0.0
	for _, launch := range launches {
		name, count := launch.GetNodeType(), launch.GetCount()
		t := c.nodeType(name)
		switch {
		case t == nil:
			return fmt.Errorf("the config has no type %q", name)
		case c.types[name].resting(c.now):
			return fmt.Errorf("type %s is resting", name)
		case count%groupSize(t) != 0:
			return fmt.Errorf("%d of %s are not whole groups of %d", count, name, groupSize(t))
		case count > c.typeLimit(name)-c.ledger.count(name, policy.HoldsSlot)-added[name]:
			return fmt.Errorf("%d more of %s would exceed its max_workers of %d", count, name, c.typeLimit(name))
		case count > c.clusterLimit()-c.ledger.countAll(policy.HoldsSlot)-total:
			return fmt.Errorf("%d more of %s would exceed the cluster's max_workers of %d", count, name, c.clusterLimit())
		}
		added[name] += count
		total += count
		price += float64(count) * plan.Price(t)
	}
	if price > 0 && price > c.priceHeadroom() {
		return fmt.Errorf("%.2f more an hour would exceed max_price_per_hour", price)
	}
	return nil
}

// exceededLimit names a limit that a type's instances are over, counting those that still wait for a machine.
// Calling the provider again for one of them could then take the cluster over it.
func (c *Cluster) exceededLimit(name string) (cause apiv1.Termination_Cause, reason string) {
	switch {
	case c.ledger.count(name, policy.HoldsSlot) > c.typeLimit(name):
		return apiv1.Termination_TYPE_LIMIT, "another call would exceed its type's max_workers"
	case c.ledger.countAll(policy.HoldsSlot) > c.clusterLimit():
		return apiv1.Termination_CLUSTER_LIMIT, "another call would exceed the cluster's max_workers"
	case plan.Price(c.nodeType(name)) > 0 && c.priceHeadroom() < 0:
		return apiv1.Termination_CLUSTER_LIMIT, "another call would exceed max_price_per_hour"
	}
	return apiv1.Termination_UNSPECIFIED, ""
}

// trimQueue withdraws QUEUED instances, newest first, that a new config or an adoption has put over a limit.
func (c *Cluster) trimQueue() {
	if c.ledger.countAll(isQueued) == 0 {
		return
	}
	overCluster := c.ledger.countAll(policy.HoldsSlot) - c.clusterLimit()
	headroom := c.priceHeadroom()
	overType := map[string]int64{}
	for name := range c.ledger.census {
		overType[name] = c.ledger.count(name, policy.HoldsSlot) - c.typeLimit(name)
	}
	var lastGroup string
	for _, in := range slices.Backward(c.ledger.all) {
		if in.state != policy.Queued {
			continue
		}
		switch {
		case c.nodeType(in.nodeType) == nil:
			c.withdraw(in, apiv1.Termination_OUTDATED, "its type left the config before it was requested")
		case overType[in.nodeType] > 0:
			c.withdraw(in, apiv1.Termination_TYPE_LIMIT, "requesting it would exceed its type's max_workers")
		case overCluster > 0:
			c.withdraw(in, apiv1.Termination_CLUSTER_LIMIT, "requesting it would exceed the cluster's max_workers")
		case headroom < 0 && plan.Price(c.nodeType(in.nodeType)) > 0:
			c.withdraw(in, apiv1.Termination_CLUSTER_LIMIT, "requesting it would exceed max_price_per_hour")
		case in.group != "" && in.group == lastGroup:
			c.withdraw(in, apiv1.Termination_UNNEEDED, "the rest of its group is withdrawn")
		default:
			continue
		}
		lastGroup = in.group
		overType[in.nodeType]--
		overCluster--
		headroom += in.info.GetPricePerHour()
	}
}

func groupSize(t *apiv1.NodeType) int64 { return max(1, t.GetGroupSize()) }
