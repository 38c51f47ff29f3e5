package core

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (req Commit) apply(c *Core, reply *Reply) error {
	for _, launch := range req.Plan.GetLaunch() {
		if launch.GetCount() < 1 {
			return fmt.Errorf("%w plan: it launches %d of %s", ErrInvalid, launch.GetCount(), launch.GetNodeType())
		}
	}
	if !c.decisions.Landed(req.Tick) {
		if err := c.checkCommit(req); err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
		c.commit(req)
	}
	reply.OldestTick = c.decisions.OldestTick()
	return nil
}

func (c *Core) checkCommit(req Commit) error {
	if reason := c.haltReason(); reason != "" {
		return errors.New(reason)
	}
	if err := c.decisions.Check(req.Tick); err != nil {
		return err
	}
	if err := c.checkMoves(req.Tick, req.Plan.GetReview().GetMoves()); err != nil {
		return err
	}
	return c.checkLaunches(req.Plan.GetLaunch())
}

func (c *Core) commit(req Commit) {
	if len(req.Plan.GetTerminate()) > 0 {
		c.observe() // a report since the last tick may have lacked nodes
	}
	var launched, terminated int64
	decision := &apiv1.Decision{
		Tick: req.Tick, Time: timestamppb.New(c.clock.Now()), Plan: req.Plan,
		Launched: &launched, Terminated: &terminated, Traceparent: req.Traceparent,
	}
	if !c.opts.DryRun {
		c.markMoves(req.Plan.GetReview().GetMoves())
		launched = c.queueLaunches(req)
		terminated, decision.Refused = c.beginTerminations(req.Tick, req.Plan.GetTerminate())
		c.noteRooms(req.Plan.GetRooms())
		c.chargeMoves(req.Plan)
	}
	c.misses.Note(req.Plan)
	c.review.Note(req.Tick, req.Plan.GetReview())
	c.decisions.Record(decision, c.opts.DryRun)
	c.totals.CountPlan(req.Plan.GetPlanningSeconds())
	c.gangs.Note(c.clock, decision)
	c.types.SetProbeTimers(c.restingNeeds())
}

func (c *Core) queueLaunches(req Commit) (queued int64) {
	demandedAt := clock.Stamp(c.decisions.DemandedAt(req.Tick, req.Plan))
	room := min(maxWorkers-c.ledger.CountAll(policy.Exists), int64(maxRecords-len(c.ledger.All())))
	for _, launch := range req.Plan.GetLaunch() {
		size := policy.GroupSize(c.settings.Type(launch.GetNodeType()))
		var batch string
		if launch.GetAllOrNothing() {
			batch = "batch-" + c.opts.NewID()
		}
		for range min(launch.GetCount(), room-queued) / size {
			var group string
			if size > 1 {
				group = "group-" + c.opts.NewID()
			}
			for range size {
				info := &apiv1.Instance{
					DecisionTick: req.Tick, Reason: launch.GetReason(), Traceparent: req.Traceparent, DemandedAt: demandedAt,
					Offering: launch.GetOffering(), Batch: batch,
				}
				if launch.GetOffering() != "" {
					info.Comparison = launch.GetComparison()
				}
				if launch.GetMove() != "" {
					info.Move = &apiv1.MovePart{Id: launch.GetMove(), Role: apiv1.MovePart_REPLACEMENT}
				}
				c.create(launch.GetNodeType(), group, policy.Queued, info)
			}
			queued += size
		}
	}
	return queued
}
