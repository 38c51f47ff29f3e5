package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/core/ledger"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (req Pause) apply(c *Core, _ *Reply) error {
	c.paused, c.pauseReason = !req.GetResume(), req.GetReason()
	if !c.paused {
		c.pauseReason = ""
		c.types.RetrySoon()
		c.misses.RetryNow()
	}
	c.flags.Save()
	return nil
}

func (req Protect) apply(c *Core, _ *Reply) error {
	found, err := c.find(req.GetNodeIds())
	if err != nil {
		return err
	}
	protect := !req.GetUnprotect()
	for _, in := range found {
		if protect && !policy.Live(in.State()) && in.State() != policy.Replacing && !in.Protected() {
			return fmt.Errorf("%w: %s is already %v, which cannot be undone", ErrPrecondition, in.ID(), in.State())
		}
	}
	for _, in := range found {
		c.ledger.SetProtected(in, protect)
	}
	return nil
}

// mostRetiredShown bounds the nodes in the answer to a retirement.
const mostRetiredShown = 100

func (req Retire) apply(c *Core, reply *Reply) error {
	found, err := c.find(req.GetNodeIds())
	if err != nil {
		return err
	}
	groups := c.ledger.Groups()
	for _, in := range found {
		found = append(found, groups[in.Group()]...)
		delete(groups, in.Group())
	}
	for _, in := range found {
		if in.Protected() {
			return fmt.Errorf("%w: %s is protected; unprotect it first", ErrPrecondition, in.ID())
		}
	}
	var retired []*instance
	for _, in := range found {
		if !policy.Exists(in.State()) {
			continue
		}
		c.ledger.Edit(in).Retiring = true
		if req.GetDeadline() != nil {
			c.giveTime(in, req.GetDeadline())
		}
		if len(retired) < mostRetiredShown && !slices.Contains(retired, in) {
			retired = append(retired, in)
		}
	}
	reply.Nodes = c.renderNow(retired...)
	return nil
}

// find looks instances up by their own ids, their machines' or their nodes'.
func (c *Core) find(names []string) ([]*instance, error) {
	found := make([]*instance, len(names))
	for i, id := range names {
		machine := id
		if n := c.reports.Node(id); n != nil {
			machine = n.MachineID()
		}
		found[i] = cmp.Or(c.ledger.ByID(id), c.ledger.ByMachine(machine))
		switch {
		case found[i] != nil:
		case c.reports.Unclaimed()[machine] != nil:
			return nil, fmt.Errorf("%w: %s is the head or a node that tickscale does not manage, and is never ended",
				ErrPrecondition, id)
		default:
			return nil, fmt.Errorf("node %q %w", id, ErrNotFound)
		}
	}
	return found, nil
}

// retire begins to end the instances that an operator has marked. One that is held is tried again with each tick.
func (c *Core) retire(groups ledger.Groups, gate func() *policy.Gate) {
	const reason = "an operator retired it"
	for _, in := range c.ledger.All() {
		switch drain := in.Info().GetDrain(); {
		case !in.Info().GetRetiring() || in.Protected():
		case in.Missing() && c.overdue(in):
			c.move(in, policy.Stop) // the one way to end a node that an empty view will never list again
		case in.Missing() && in.State() == policy.StopRequested && !drain.GetForce(),
			in.State() == policy.Stopping && drain.GetDeadline() == nil:
			gate().Draining++ // it is leaving already, so it passes no gate, but it uses the budget from now on
			c.setDrain(in, true, reason)
		case policy.Live(in.State()):
			c.endIfAllowed(gate(), groups.Unit(in), apiv1.Termination_RETIRED, reason)
		}
	}
}
