package core

import (
	"slices"

	"github.com/tickscale/tickscale/internal/core/backoff"
	"github.com/tickscale/tickscale/internal/core/misses"
	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// learnFrom lets a node that has just joined teach its type, unless it was launched as something else.
func (c *Core) learnFrom(in *instance) {
	if config := c.settings.Config(); in.Offering().OnSale(config) && !c.drifted(in) {
		node := policy.Picture{Resources: in.Node.Report().GetTotal(), Labels: in.Node.Report().GetLabels()}
		c.types.Learn(config, in.Offering(), node, c.reports.Framework())
	}
}

// isYoung says whether an instance is a launch of ours, with its type's present settings, that has only just joined.
func (c *Core) isYoung(in *instance) bool {
	joinedAt := in.Info().GetJoinedAt()
	return joinedAt != nil && !in.Adopted() && !c.drifted(in) && c.clock.Now().Sub(joinedAt.AsTime()) < policy.Youth
}

// noteLoss holds the loss of a node that had joined against its type: lightly as a rule, and as a miss if it was young.
func (c *Core) noteLoss(in *instance, cause *apiv1.Failure) {
	switch {
	case !in.Offering().OnSale(c.settings.Config()):
	case c.isYoung(in):
		c.misses.Recall()
		c.totals.CountMiss(in.Type())
		c.types.Fail(c.settings.Config(), in.Offering(), backoff.Try{LaunchedAt: in.CreatedAt(), Cause: cause, HadMachine: true, Joined: true})
		c.withdrawQueued(cause)
	default:
		c.types.LowerScore(in.Offering().String(), cause)
	}
}

// noteSurvival clears the name of a type whose nodes died young, at the moment when one outlives its youth.
func (c *Core) noteSurvival(in *instance) {
	if in.State() == policy.Running && in.Young && !in.Missing() &&
		c.clock.Elapsed(in.Info().GetJoinedAt().AsTime(), policy.Youth) {
		in.Young = false
		c.types.Lasted(in.Offering())
	}
}

// checkWaiting looks for work that has room and does not start, and returns the work with its misses on it.
func (c *Core) checkWaiting(demand reports.Demand, nodes []*apiv1.Node) ([]*apiv1.Request, []*apiv1.Gang) {
	if !c.waiting.Is(demand) {
		c.waiting = misses.NewWaiting(demand)
	}
	for _, node := range c.misses.Check(c.waiting, nodes, c.mayAct() == nil) {
		if c.settings.Type(node.GetNodeType()) != nil {
			c.totals.CountMiss(node.GetNodeType())
		}
	}
	return c.misses.Show(c.waiting)
}

// restingNeeds returns, for each need that only resting types can serve, those types. A type below its min_workers is
// such a need, as is each request that the last plan left UNAVAILABLE.
func (c *Core) restingNeeds() (needs [][]string) {
	for _, row := range c.decisions.Last().GetPlan().GetUnmet() {
		if names := row.GetRestingTypes(); len(names) > 0 && (len(needs) == 0 || !slices.Equal(names, needs[len(needs)-1])) {
			needs = append(needs, names)
		}
	}
	config := c.settings.Config()
	for _, name := range c.types.RestingTypes(config) {
		if c.ledger.Count(name, policy.Live) < policy.MinWorkers(config, name) {
			needs = append(needs, c.types.RestingOfferings(config, name))
		}
	}
	return needs
}
