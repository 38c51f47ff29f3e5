package core

import (
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// These bound the ledger whatever the config allows. Launches beyond them wait.
const (
	maxWorkers = 100_000
	maxRecords = 2 * maxWorkers // with the instances that have ended
)

func (c *Core) usage() *policy.Usage { return c.ledger.Usage(c.settings.Config()) }

// checkLaunches says why a plan's launches, taken together, may no longer land.
func (c *Core) checkLaunches(launches []*apiv1.Launch) error {
	if len(launches) == 0 {
		return nil
	}
	usage := c.usage()
	for _, launch := range launches {
		name, offering, count := launch.GetNodeType(), policy.OfferingIn(launch), launch.GetCount()
		switch t := c.settings.Type(name); {
		case t == nil:
			return fmt.Errorf("the config has no type %q", name)
		case !offering.OnSale(c.settings.Config()):
			return fmt.Errorf("type %s has no offering %q", name, offering.Name)
		case c.types.Resting(offering.String()):
			return fmt.Errorf("type %v is resting", offering)
		case count%policy.GroupSize(t) != 0:
			return fmt.Errorf("%d of %s are not whole groups of %d", count, name, policy.GroupSize(t))
		}
		if limit := usage.Admit(offering, count); limit != policy.NoLimit {
			return fmt.Errorf("%d more of %v would exceed %v", count, offering, limit)
		}
		usage.AddOffering(offering, policy.Queued, count)
	}
	return nil
}

// checkCall says which limit an offering is over, counting the instances that still wait for a machine. Calling the
// provider again for one of them could then take the cluster over it.
func (c *Core) checkCall(offering policy.Offering) (policy.Limit, error) {
	if limit := c.usage().Admit(offering, 0); limit != policy.NoLimit {
		return limit, fmt.Errorf("another call would exceed %v", limit)
	}
	return policy.NoLimit, nil
}

// trimQueue withdraws QUEUED instances, newest first, that a new config or an adoption has put over a limit.
func (c *Core) trimQueue() {
	if c.ledger.CountAll(isQueued) == 0 {
		return
	}
	usage := c.usage()
	var lastGroup string
	for _, in := range slices.Backward(c.ledger.All()) {
		if in.State() != policy.Queued {
			continue
		}
		var cause apiv1.Termination_Cause
		var reason string
		switch limit := usage.Admit(in.Offering(), 0); {
		case c.settings.Type(in.Type()) == nil:
			cause, reason = apiv1.Termination_OUTDATED, "its type left the config before it was requested"
		case !in.Offering().OnSale(c.settings.Config()):
			cause, reason = apiv1.Termination_UNNEEDED, "its offering was withdrawn before it was requested"
		case limit != policy.NoLimit:
			cause, reason = limit.Cause(), "requesting it would exceed "+limit.String()
		case in.Group() != "" && in.Group() == lastGroup:
			cause, reason = apiv1.Termination_UNNEEDED, "the rest of its group is withdrawn"
		default:
			continue
		}
		usage.Add(in.Record(), -1)
		c.withdraw(in, cause, reason)
		lastGroup = in.Group()
	}
}
