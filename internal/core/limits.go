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
		name, count := launch.GetNodeType(), launch.GetCount()
		switch t := c.settings.Type(name); {
		case t == nil:
			return fmt.Errorf("the config has no type %q", name)
		case c.types.Resting(name):
			return fmt.Errorf("type %s is resting", name)
		case count%policy.GroupSize(t) != 0:
			return fmt.Errorf("%d of %s are not whole groups of %d", count, name, policy.GroupSize(t))
		}
		if limit := usage.Admit(name, count); limit != policy.NoLimit {
			return fmt.Errorf("%d more of %s would exceed %v", count, name, limit)
		}
		usage.Add(&apiv1.Node{NodeType: name, State: policy.Queued}, count)
	}
	return nil
}

// checkCall says which limit a type is over, counting the instances that still wait for a machine. Calling the
// provider again for one of them could then take the cluster over it.
func (c *Core) checkCall(nodeType string) (policy.Limit, error) {
	if limit := c.usage().Admit(nodeType, 0); limit != policy.NoLimit {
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
		switch limit := usage.Admit(in.Type(), 0); {
		case c.settings.Type(in.Type()) == nil:
			cause, reason = apiv1.Termination_OUTDATED, "its type left the config before it was requested"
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
