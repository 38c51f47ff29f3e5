package cluster

import (
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// askAgainAfter keeps a framework that refuses from being asked at every tick.
	askAgainAfter = 10 * time.Second
	// lapsedDrainCounts is how long after we gave up on a drain it still explains a node's stopping.
	lapsedDrainCounts = 2 * time.Minute
)

func (c *Cluster) setDrain(in *instance, force bool, reason string) {
	drain := &apiv1.Drain{Id: in.id + "@" + strconv.FormatUint(c.NextTick(), 10), Force: force, Reason: reason}
	if force {
		drain.Deadline = timestamppb.New(c.now.Add(c.settings.timeouts.Drain))
	}
	c.edit(in).Drain, in.lapsed = drain, nil
}

func (c *Cluster) answerDrain(answer *apiv1.DrainAnswer) {
	in := c.ledger.byID[answer.GetNodeId()]
	switch {
	case in == nil || in.state != policy.StopRequested || in.info.GetDrain().GetId() != answer.GetDrainId():
	case answer.GetAccepted():
		c.move(in, policy.Drain)
	case in.missing() && in.info.GetRetiring():
		// The framework cannot speak for a node that it does not list. The deadline stands.
	default:
		c.resume(in)
	}
}

// resume puts a node back to work, and restarts its idle clock.
func (c *Cluster) resume(in *instance) {
	clearEnd(c.edit(in))
	in.idleFloor, in.askAgainAt, in.activityTick = c.now, c.now.Add(askAgainAfter), c.NextTick()
	c.move(in, policy.Resume)
}

// giveUpDrain resumes a node whose drain came to nothing so far.
func (c *Cluster) giveUpDrain(in *instance) {
	in.lapsed = in.record().GetInstance()
	c.resume(in)
}

// lapsedDrain returns the record of a drain that was given up a short while ago, or nil.
func (c *Cluster) lapsedDrain(in *instance) *apiv1.Instance {
	if in.lapsed == nil || in.state != policy.Running || c.now.Sub(in.info.GetStateSince().AsTime()) > lapsedDrainCounts {
		return nil
	}
	return in.lapsed
}

// recallLapsedDrain takes a node's stopping as the late effect of our own drain, if there was one.
func (c *Cluster) recallLapsedDrain(in *instance) bool {
	lapsed := c.lapsedDrain(in)
	if lapsed.GetDrain() == nil {
		return false
	}
	c.edit(in).Drain, in.lapsed = lapsed.GetDrain(), nil
	c.condemn(in, lapsed.GetEndCause(), lapsed.GetEndReason())
	return true
}
