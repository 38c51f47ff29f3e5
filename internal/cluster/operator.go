package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Pause stops or resumes all launches and terminations.
func (c *Cluster) Pause(now time.Time, req *apiv1.PauseRequest) {
	c.now = now
	c.paused, c.pauseReason = !req.GetResume(), req.GetReason()
	if !c.paused {
		c.pauseReason = ""
	}
	c.metaChanged()
}

// Protect keeps nodes from being ended, or lifts that.
func (c *Cluster) Protect(now time.Time, req *apiv1.ProtectRequest) error {
	found, err := c.find(req.GetNodeIds())
	if err != nil {
		return err
	}
	protect := !req.GetUnprotect()
	for _, in := range found {
		if protect && !isLive(in.state) && !in.protected {
			return fmt.Errorf("%w: %s is already %v, which cannot be undone", ErrPrecondition, in.id, in.state)
		}
	}
	c.now = now
	for _, in := range found {
		in.protected = protect
		info := c.edit(in)
		info.Retiring = info.GetRetiring() && !protect
	}
	return nil
}

// Retire marks nodes, and the rest of their groups, to be drained and ended as the disruption budget allows.
func (c *Cluster) Retire(now time.Time, req *apiv1.RetireRequest) error {
	if c.opts.DryRun {
		return fmt.Errorf("%w: a dry run ends no node", ErrPrecondition)
	}
	found, err := c.find(req.GetNodeIds())
	if err != nil {
		return err
	}
	groups := c.ledger.groups()
	for _, in := range found {
		found = append(found, groups[in.group]...)
		delete(groups, in.group)
	}
	for _, in := range found {
		if in.protected {
			return fmt.Errorf("%w: %s is protected; unprotect it first", ErrPrecondition, in.id)
		}
	}
	c.now = now
	for _, in := range found {
		if exists(in.state) {
			c.edit(in).Retiring = true
		}
	}
	return nil
}

// find looks instances up by their own ids, their machines' or their nodes'.
func (c *Cluster) find(ids []string) ([]*instance, error) {
	found := make([]*instance, len(ids))
	for i, id := range ids {
		machine := id
		if n := c.reports.nodes[id]; n != nil {
			machine = n.machineID
		}
		found[i] = cmp.Or(c.ledger.byID[id], c.ledger.byMachine[machine])
		switch {
		case found[i] != nil:
		case c.reports.unclaimed[machine] != nil:
			return nil, fmt.Errorf("%w: %s is the head or a node that tickscale does not manage, and is never ended", ErrPrecondition, id)
		default:
			return nil, fmt.Errorf("node %q %w", id, ErrNotFound)
		}
	}
	return found, nil
}

// retire begins to end the instances that an operator has marked.
func (c *Cluster) retire(groups map[string][]*instance) {
	const reason = "an operator retired it"
	draining := sync.OnceValue(c.busyDraining)
	var begun int64
	for _, in := range c.ledger.all {
		switch {
		case !in.info.GetRetiring() || in.protected:
		case in.missing() && in.overdue(c.now):
			c.move(in, policy.Stop) // the one way to end a node that an empty view will never list again
		case in.missing() && in.state == policy.StopRequested && !in.info.GetDrain().GetForce():
			c.setDrain(in, true, reason)
		case in.state == policy.Stopping && in.info.GetDrain().GetDeadline() == nil:
			c.setDrain(in, true, reason)
		case isLive(in.state):
			members := liveMembers(in, groups)
			busy := countBusy(members)
			// A retirement promises a drain, so a booting machine is left to join or to time out.
			waits := func(member *instance) bool { return c.mustWait(member) || policy.Booting(member.state) }
			if slices.ContainsFunc(members, waits) || (busy > 0 && !c.mayDisrupt(apiv1.Termination_RETIRED, draining()+begun+busy)) {
				continue
			}
			for _, member := range members {
				c.end(member, apiv1.Termination_RETIRED, reason)
			}
			begun += busy
		}
	}
}
