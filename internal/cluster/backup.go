package cluster

import (
	"cmp"
	"fmt"
	"math"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/policy"
)

var errNoLedger = fmt.Errorf("%w: a dry run keeps no ledger", ErrPrecondition)

// Backup returns the whole ledger.
func (c *Cluster) Backup() (*internalv1.Ledger, error) {
	if c.opts.DryRun {
		return nil, errNoLedger
	}
	backup := &internalv1.Ledger{Meta: c.meta(), Config: c.settings.loaded}
	for _, in := range c.ledger.all {
		backup.Instances = append(backup.Instances, in.stored())
	}
	return backup, nil
}

// Restore merges a backup into the ledger, and returns how many instances it took from it.
func (c *Cluster) Restore(now time.Time, backup *internalv1.Ledger) (restored int64, err error) {
	if err := c.checkBackup(backup); err != nil {
		return 0, err
	}
	c.now = now
	meta := backup.GetMeta()
	c.tick = max(c.tick, meta.GetReservedTick())
	c.reserveTicks()
	c.voidPlans()
	if meta.GetPaused() {
		c.paused, c.pauseReason = true, meta.GetPauseReason()
	}
	if meta.GetLedgerId() != c.ledgerID {
		c.restoreHistory(backup)
	}
	var taken []*instance
	replaced := map[*instance]bool{}
	for _, record := range inOrderOfCreation(backup.GetInstances()) {
		in := instanceFrom(record)
		current := cmp.Or(c.ledger.byID[in.id], c.ledger.byMachine[in.info.GetMachineId()])
		switch {
		case policy.Ended(in.state):
		case current == nil:
			// A launch or a machine that the provider has not shown since is past; bringing it back would buy it again.
			if c.listing.at.IsZero() && in.info.GetMachineId() != "" {
				taken = append(taken, in)
			}
		case current.id != in.id && current.adopted() && isLive(current.state) && isLive(in.state):
			in.protected = in.protected || current.protected
			c.edit(in).Retiring = current.info.GetRetiring() && !in.protected // the backup's may have been cancelled since
			replaced[current], taken = true, append(taken, in)
		case in.protected && !current.protected && isLive(current.state):
			current.protected, c.edit(current).Retiring = true, false
		}
	}
	c.forget(func(in *instance) bool { return replaced[in] })
	for _, in := range taken {
		in.doubtedAt = now // it may have joined since the backup
		c.ledger.add(in)
		c.link(in.info.GetMachineId())
	}
	return int64(len(taken)), nil
}

// restoreHistory carries over what another ledger had counted and learnt.
// Its id stays behind: that ledger may have gone on past the backup, and its watchers would wait for those ticks.
func (c *Cluster) restoreHistory(backup *internalv1.Ledger) {
	meta := backup.GetMeta()
	if launches := meta.GetTotals().GetDemandToLaunch().GetCount(); launches > c.totals.counts.GetDemandToLaunch().GetCount() {
		c.totals = newTotals(meta.GetTotals())
	}
	if len(c.decisions.recent) == 0 {
		c.decisions.recent = meta.GetRecentDecisions()
	}
	for name, state := range meta.GetTypeStates() {
		if t := c.types[name]; t == nil || t.blank() {
			c.types[name] = typeStateFrom(state)
		}
	}
	if c.settings.loaded != nil {
		c.forgetChangedTypes(backup.GetConfig(), c.settings.loaded)
	} else if backup.GetConfig() != nil {
		c.useConfig(backup.GetConfig(), c.now)
		c.settings.unsaved = true
	}
}

func (c *Cluster) checkBackup(backup *internalv1.Ledger) error {
	if c.opts.DryRun {
		return errNoLedger
	}
	if backup.GetMeta().GetLedgerId() == "" || backup.GetMeta().GetReservedTick() > math.MaxInt64 {
		return fmt.Errorf("%w backup: it names no ledger, or an impossible tick", ErrInvalid)
	}
	if theirs, ours := backup.GetConfig().GetClusterName(), c.settings.loaded.GetClusterName(); theirs != "" && ours != "" && theirs != ours {
		return fmt.Errorf("%w: the backup is of cluster %q, and this is %q", ErrPrecondition, theirs, ours)
	}
	ids, machines := map[string]bool{}, map[string]bool{}
	for _, record := range backup.GetInstances() {
		machine := record.GetInstance().GetMachineId()
		claims := machine != "" && exists(record.GetState())
		if ids[record.GetId()] || (claims && machines[machine]) || !policy.Known(record.GetState()) {
			return fmt.Errorf("%w backup: instance %q is repeated, or in an unknown state", ErrInvalid, record.GetId())
		}
		ids[record.GetId()], machines[machine] = true, machines[machine] || claims
	}
	return nil
}
