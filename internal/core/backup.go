package core

import (
	"cmp"
	"fmt"
	"math"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/ledger"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (Backup) apply(c *Core, reply *Reply) error {
	reply.Ledger = &internalv1.Ledger{Meta: c.meta(), Config: c.settings.Loaded()}
	for _, in := range c.ledger.All() {
		reply.Ledger.Instances = append(reply.Ledger.Instances, in.Stored())
	}
	return nil
}

func (req Restore) apply(c *Core, reply *Reply) error {
	if err := c.checkBackup(req.Ledger); err != nil {
		return err
	}
	meta := req.Ledger.GetMeta()
	c.clock.AdvanceTo(meta.GetReservedTick())
	c.reserveTicks()
	c.decisions.VoidPlans()
	if meta.GetPaused() {
		c.paused, c.pauseReason = true, meta.GetPauseReason()
	}
	if meta.GetLedgerId() != c.ledgerID {
		c.restoreHistory(req.Ledger)
	}
	reply.Restored = c.restoreInstances(req.Ledger.GetInstances(), clock.TimeOr(meta.GetDeadlinesCountedTo(), c.clock.Now()))
	return nil
}

// restoreHistory carries over what another ledger had counted and learnt. Its id stays behind: that ledger may have
// gone on past the backup, and its watchers would wait for those ticks.
func (c *Core) restoreHistory(backup *internalv1.Ledger) {
	meta := backup.GetMeta()
	c.totals.Restore(meta.GetTotals())
	c.decisions.Restore(meta.GetRecentDecisions())
	c.types.Merge(meta.GetTypeStates())
	if loaded := c.settings.Loaded(); loaded != nil {
		c.types.ForgetChanged(backup.GetConfig(), loaded)
	} else if backup.GetConfig() != nil {
		c.useConfig(backup.GetConfig())
	}
}

// restoreInstances takes the instances that the ledger lacks or has only adopted, and the protections of the rest.
func (c *Core) restoreInstances(records []*apiv1.Node, backedUpAt time.Time) int64 {
	var taken []*instance
	replaced := map[*instance]bool{}
	for _, record := range ledger.InOrderOfCreation(records) {
		in := ledger.FromStored(record)
		current := cmp.Or(c.ledger.ByID(in.ID()), c.ledger.ByMachine(in.Info().GetMachineId()))
		switch {
		case policy.Ended(in.State()):
		case current == nil:
			// A launch or a machine that the provider has not shown since is past; bringing it back would buy it again.
			if c.listing.at.IsZero() && in.Info().GetMachineId() != "" {
				taken = append(taken, in)
			}
		case current.ID() != in.ID() && current.Adopted() && policy.Live(current.State()) && policy.Live(in.State()):
			info := c.ledger.Edit(in) // the backup's retirement may have been cancelled since
			info.Retiring, info.RetireWithin = current.Info().GetRetiring(), current.Info().GetRetireWithin()
			c.ledger.SetProtected(in, in.Protected() || current.Protected())
			replaced[current], taken = true, append(taken, in)
		case in.Protected() && !current.Protected() && policy.Live(current.State()):
			c.ledger.SetProtected(current, true)
		}
	}
	c.forget(func(in *instance) bool { return replaced[in] })
	for _, in := range taken {
		in.Evidence.Suspect(c.clock.Now()) // it may have joined since the backup
		c.ledger.Add(in)
		c.postpone(in, c.clock.Now().Sub(backedUpAt))
		c.link(in.Info().GetMachineId())
	}
	return int64(len(taken))
}

func (c *Core) checkBackup(backup *internalv1.Ledger) error {
	if backup.GetMeta().GetLedgerId() == "" || backup.GetMeta().GetReservedTick() > math.MaxInt64 {
		return fmt.Errorf("%w backup: it names no ledger, or an impossible tick", ErrInvalid)
	}
	theirs, ours := backup.GetConfig().GetClusterName(), c.settings.Loaded().GetClusterName()
	if theirs != "" && ours != "" && theirs != ours {
		return fmt.Errorf("%w: the backup is of cluster %q, and this is %q", ErrPrecondition, theirs, ours)
	}
	seen, machines := map[string]bool{}, map[string]bool{}
	for _, record := range backup.GetInstances() {
		machine := record.GetInstance().GetMachineId()
		claims := machine != "" && policy.Exists(record.GetState())
		if seen[record.GetId()] || (claims && machines[machine]) || !policy.Known(record.GetState()) {
			return fmt.Errorf("%w backup: instance %q is repeated, or in an unknown state", ErrInvalid, record.GetId())
		}
		seen[record.GetId()], machines[machine] = true, machines[machine] || claims
	}
	return nil
}
