package core

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/ledger"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// A busy node is emptied in one way, whatever the cause. Its deadline is fixed, and it waits in REPLACING while its
// work stands in the snapshot as demand. Once plans find no more room on its way, it is drained. The reporter then
// moves the pieces that Node.room shows to have room. Only the drain cannot be undone.

// keptForWork is how long room is kept after a plan last needed it. It covers the gap between the end of a piece on
// one node and the framework's asking for it again.
const keptForWork = 30 * time.Second

// timeToMove is what a node that waits for its driver or owner leaves to its movable work.
const timeToMove = 2 * time.Minute

// empty begins to end a unit that has passed the gate.
func (c *Core) empty(unit []*instance, cause apiv1.Termination_Cause, reason string) {
	makeRoom := !policy.OnlySaves(cause) && (slices.ContainsFunc(unit, c.needsRoom) || slices.ContainsFunc(unit, anchored))
	for _, in := range unit {
		if !makeRoom || in.State() != policy.Running {
			c.end(in, cause, reason)
			continue
		}
		c.ledger.SetEndCause(in, cause, reason)
		c.setDrain(in, !in.Node.Idle(), reason)
		c.move(in, policy.MakeRoom)
	}
}

// needsRoom says whether an instance's work would take up room on another node. Without a list of the work we could
// only guess at that, so such a node is drained at once.
func (c *Core) needsRoom(in *instance) bool {
	return in.Node.Alive() && in.Node.ListsWork() &&
		(slices.ContainsFunc(in.Node.Report().GetWork(), policy.NeedsRoom) || len(c.unlisted(in, in.Node.Report().GetUsed())) > 0)
}

// anchored says whether a node has a driver or an owner. A framework does not count those as work, so a drain would
// end them at once.
func anchored(in *instance) bool {
	return in.Node.Alive() && slices.ContainsFunc(in.Node.Report().GetWork(), func(piece *apiv1.Work) bool {
		return piece.GetKind() == apiv1.Work_DRIVER || piece.GetKind() == apiv1.Work_OWNER
	})
}

// noteRooms takes a plan's word on the nodes that are being emptied.
func (c *Core) noteRooms(rows []*apiv1.Room) {
	if c.ledger.CountAll(policy.Leaving) == 0 {
		return
	}
	rooms := make(map[string]*apiv1.Room, len(rows))
	for _, room := range rows {
		rooms[room.GetId()] = room
		for _, id := range room.GetHosts() {
			if host := c.ledger.ByID(id); host != nil {
				host.AwaitsWorkUntil = c.clock.Now().Add(keptForWork)
			}
		}
	}
	for _, in := range c.ledger.All() {
		if room := rooms[in.ID()]; policy.Leaving(in.State()) && !proto.Equal(room, in.Room) {
			in.Room = room
			c.flags.Show()
		}
	}
}

// advanceReplacing drains the units whose work has its room or can wait no longer, and calls off those that may stay.
func (c *Core) advanceReplacing(groups ledger.Groups) {
	isReplacing := func(in *instance) bool { return in.State() == policy.Replacing }
	for _, in := range c.ledger.All() {
		if !isReplacing(in) {
			continue
		}
		unit, whole := []*instance{in}, true
		if members := groups[in.Group()]; in.Group() != "" {
			unit = slices.DeleteFunc(slices.Clone(members), func(member *instance) bool { return !isReplacing(member) })
			whole = len(unit) == len(members)
		}
		waits := slices.ContainsFunc(unit, c.waitsForRoom)
		late := waits && slices.ContainsFunc(unit, c.waitedLongEnough)
		switch {
		case slices.ContainsFunc(unit, (*instance).Protected), whole && c.mayStay(unit, late):
			for _, member := range unit {
				c.ledger.CancelEnd(member, false)
				c.move(member, policy.Resume)
			}
		case slices.ContainsFunc(unit, c.waitsForAnchor):
		case !waits || late:
			for _, member := range unit {
				c.move(member, policy.AskToStop)
			}
		}
	}
}

func (c *Core) waitsForRoom(in *instance) bool {
	return in.Missing() || c.needsRoom(in) && (in.Room == nil || in.Room.GetComing())
}

func (c *Core) waitsForAnchor(in *instance) bool {
	deadline := in.Info().GetDrain().GetDeadline().AsTime()
	if anchored(in) && slices.ContainsFunc(in.Node.Report().GetWork(), (*apiv1.Work).GetMovable) {
		deadline = deadline.Add(-timeToMove)
	}
	return anchored(in) && !c.clock.Reached(deadline)
}

// waitedLongEnough leaves half of the time to the drain.
func (c *Core) waitedLongEnough(in *instance) bool {
	deadline := in.Info().GetDrain().GetDeadline()
	if deadline == nil {
		return false
	}
	return c.clock.Spent(in.Waited, (in.Waited+deadline.AsTime().Sub(c.clock.Now()))/2)
}

// mayStay says whether the cause that ends a unit has gone away, or gives way to work that still has no room.
func (c *Core) mayStay(unit []*instance, late bool) bool {
	if slices.ContainsFunc(unit, func(in *instance) bool { return in.Info().GetRetiring() }) {
		return false
	}
	config, name, size := c.settings.Config(), unit[0].Type(), int64(len(unit))
	switch cause := unit[0].Info().GetEndCause(); {
	case late && policy.CanWait(cause), cause == apiv1.Termination_RETIRED:
		return true
	case cause == apiv1.Termination_TYPE_LIMIT:
		return c.ledger.Count(name, policy.Live)+size <= policy.MaxWorkers(config, name)
	case cause == apiv1.Termination_CLUSTER_LIMIT:
		return c.ledger.CountAll(policy.Live)+size <= policy.ClusterMaxWorkers(config)
	case cause == apiv1.Termination_OUTDATED:
		return c.settings.Type(name) != nil
	case cause == apiv1.Termination_DRIFTED:
		return !slices.ContainsFunc(unit, c.drifted)
	}
	return false
}
