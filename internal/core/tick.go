package core

import (
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// tickBlock is how many ticks one write to the store reserves. A new leader starts above them, so ticks only rise.
const tickBlock = 10_000

func (t Tick) apply(c *Core, _ *Reply) error {
	c.clock.ClearTimers()
	c.decisions.SetTraceparent(t.Traceparent)
	if c.settings.ApplySchedules() {
		c.decisions.VoidPlans()
	}
	c.link(c.reports.Expire()...)
	c.linkByAddress()
	c.pruneAwaitedSources()
	demand, demandChanged := c.reports.Demand()
	demand.Gangs = c.gangs.Show(demand.Gangs, demandChanged)
	c.reports.SettleUsage()
	c.events = append(c.events, c.ledger.TakeEvents()...)
	c.sweep()
	if swept := c.ledger.TakeEvents(); len(swept) > 0 {
		c.events = append(c.events, swept...)
		c.clock.Wake(c.clock.Now().Add(time.Second)) // the next tick sets the timers of the states just entered
	}
	nodes := c.showNodes()
	requests, gangs := c.checkWaiting(demand, nodes)
	requests, gangs = c.withReplacements(requests, gangs)

	if c.clock.Tick() >= c.reservedTick {
		c.reserveTicks()
	}
	c.clock.AdvanceTo(c.clock.NextTick())
	c.decisions.NoteCut(demand.Pieces, demand.GrewAt)
	if c.haltReason() != "" {
		c.decisions.VoidPlans()
	}
	staleReason := c.staleReason()
	c.shown.stale = staleReason != ""
	c.flags.Shown()
	c.snapshot = &apiv1.Snapshot{
		Tick:            c.clock.Tick(),
		Time:            timestamppb.New(c.clock.Now()),
		LedgerId:        c.ledgerID,
		Config:          c.settings.Config(),
		ConfigDigest:    c.settings.Digest(),
		ConfigUnsettled: c.settings.Unsettled(),
		Nodes:           nodes,
		Demand:          requests,
		Gangs:           gangs,
		Minimum:         demand.Minimum,
		Availability:    c.types.Availability(c.settings.Config()),
		TypeStates:      c.types.States(),
		LastDecision:    c.decisions.Last(),
		RecentDecisions: c.decisions.Recent(),
		Totals:          c.totals.Share(),
		Stale:           staleReason != "",
		StaleReason:     staleReason,
		Paused:          c.paused,
		PauseReason:     c.pauseReason,
		DryRun:          c.opts.DryRun,
		Warnings:        c.warnings(),
		Framework:       c.reports.Framework(),
		Traceparent:     c.decisions.Traceparent(),
	}
	c.snapshot.Consolidating = c.showConsolidating(c.snapshot)
	return nil
}

func (c *Core) reserveTicks() {
	c.reservedTick = max(c.reservedTick, c.clock.Tick()+tickBlock)
	c.flags.Save()
}

// staleReason says why the view cannot be acted on, or is empty.
func (c *Core) staleReason() string {
	switch neverCame, stopped := c.reports.Gaps(); {
	case c.settings.Loaded() == nil:
		return "no config has been loaded; check the instance-manager"
	case neverCame != "":
		return neverCame
	case c.listing.at.IsZero() && c.listing.err != "":
		return "the provider has not been listed yet: " + c.listing.err
	case c.listing.at.IsZero():
		return "the provider has not been listed yet; check the instance-manager"
	case stopped != "":
		return stopped
	}
	return c.unheardSource()
}

// haltReason says why no plan may be committed now, or is empty.
func (c *Core) haltReason() string {
	if c.paused {
		return "scaling is paused"
	}
	if reason := c.staleReason(); reason != "" {
		return "the view is stale: " + reason
	}
	return ""
}

// mayAct says why nothing may be launched, ended or timed out now.
func (c *Core) mayAct() error {
	if c.opts.DryRun {
		return errors.New("this is a dry run")
	}
	if reason := c.haltReason(); reason != "" {
		return errors.New(reason)
	}
	return nil
}
