package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// A move is one stored unit: each of its instances has the move's id and its own role. The nodes that are to go keep
// working while their replacements boot. A plan then checks that the move still pays, and only then are they drained.
// Until that moment, dropping the move is no more than clearing the marks.

// verdictWithin is how long a move whose replacements have joined waits for a plan to drain or drop it.
const verdictWithin = 2 * time.Minute

// move is the instances with one move's id.
type move struct {
	id                    string
	sources, replacements []*instance
}

func roleOf(in *instance) apiv1.MovePart_Role { return in.Info().GetMove().GetRole() }

func (m *move) draining() bool {
	return len(m.sources) > 0 && roleOf(m.sources[0]) == apiv1.MovePart_LEAVING
}

// readyAt is when the last replacement of a move that waits joined, or zero.
func (m *move) readyAt() (at time.Time) {
	for _, in := range m.replacements {
		if m.draining() || in.State() != policy.Running {
			return time.Time{}
		}
		at = clock.Later(at, in.StateSince())
	}
	return at
}

// moves returns those that are under way, by id.
func (c *Core) moves() (all []*move) {
	byID := map[string]*move{}
	for _, in := range c.ledger.All() {
		part := in.Info().GetMove()
		if part == nil || part.GetRole() == apiv1.MovePart_LEFT_OVER {
			continue
		}
		if byID[part.GetId()] == nil {
			byID[part.GetId()] = &move{id: part.GetId()}
		}
		if m := byID[part.GetId()]; part.GetRole() == apiv1.MovePart_REPLACEMENT {
			m.replacements = append(m.replacements, in)
		} else {
			m.sources = append(m.sources, in)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		all = append(all, byID[id])
	}
	return all
}

func takesStep(m *apiv1.Move) bool {
	return m.GetStep() == apiv1.Move_LAUNCH || m.GetStep() == apiv1.Move_DRAIN
}

// checkMoves says why a plan's moves may no longer go ahead. A move is taken whole or not at all.
func (c *Core) checkMoves(tick uint64, rows []*apiv1.Move) error {
	if c.opts.DryRun || !slices.ContainsFunc(rows, takesStep) {
		return nil
	}
	settings, gate := policy.ConsolidationOf(c.settings.Config()), c.gate()
	for _, row := range slices.DeleteFunc(slices.Clone(rows), func(m *apiv1.Move) bool { return !takesStep(m) }) {
		var nodes []*apiv1.Node
		for _, id := range row.GetNodes() {
			in := c.ledger.ByID(id)
			if in == nil || in.ActivityTick > tick || in.Info().GetMove() != nil && in.Info().GetMove().GetId() != row.GetId() {
				return fmt.Errorf("%s has changed since it was picked for a move", id)
			}
			node := c.renderNow(in)[0]
			if pin, _ := settings.PinOf(node, c.clock.Now()); pin != policy.NoPin && policy.Busy(node) || in.State() != policy.Running {
				return fmt.Errorf("the work on %s may no longer be moved", id)
			}
			nodes = append(nodes, node)
		}
		if hold := gate.Hold(nodes, apiv1.Termination_CONSOLIDATED); hold != apiv1.Hold_UNSPECIFIED {
			return fmt.Errorf("a node of move %s must stay: %s", row.GetId(), policy.DescribeHold(hold))
		}
		gate.Begin(nodes)
	}
	return nil
}

// markMoves records a plan's steps. Its launches and terminations then carry them out.
func (c *Core) markMoves(rows []*apiv1.Move) {
	roles := map[apiv1.Move_Step]apiv1.MovePart_Role{apiv1.Move_LAUNCH: apiv1.MovePart_WAITING, apiv1.Move_DRAIN: apiv1.MovePart_LEAVING}
	for _, row := range rows {
		if takesStep(row) {
			for _, id := range row.GetNodes() {
				part := &apiv1.MovePart{Id: row.GetId(), Role: roles[row.GetStep()], SavingPerHour: row.GetSavingPerHour()}
				c.ledger.Edit(c.ledger.ByID(id)).Move = part
				if row.GetStep() == apiv1.Move_DRAIN {
					c.review.Moved(len(c.ledger.ByID(id).Work()))
				}
			}
		} else if row.GetStep() == apiv1.Move_DROP {
			for _, m := range c.moves() {
				if m.id == row.GetId() && !m.draining() {
					c.endMove(m, false)
				}
			}
		}
	}
}

// settleMoves ends the moves that are done, or that cannot go on.
func (c *Core) settleMoves() {
	for _, in := range c.ledger.All() {
		if roleOf(in) == apiv1.MovePart_LEFT_OVER && len(in.Work()) > 0 {
			c.ledger.Edit(in).Move = nil
		}
	}
	for _, m := range c.moves() {
		stalled := func(in *instance) bool { return c.clock.Spent(in.Waited, c.settings.Timeouts().Drain) }
		switch leaving := filter(m.sources, inState(policy.Leaving)); {
		case !m.draining():
			if !c.mayGoOn(m) {
				c.endMove(m, false)
			}
		case len(leaving) == 0:
			c.endMove(m, !slices.ContainsFunc(m.sources, inState(policy.Live)) && !c.boughtAway(m))
		case slices.ContainsFunc(leaving, stalled):
			c.endMove(m, false) // the drain goes on, since it cannot be undone
		}
	}
}

func (c *Core) mayGoOn(m *move) bool {
	isRunning, readyAt := func(s policy.State) bool { return s == policy.Running }, m.readyAt()
	return policy.ConsolidationOf(c.settings.Config()).Moves && len(m.sources) > 0 && len(m.replacements) > 0 &&
		len(filter(m.sources, inState(isRunning))) == len(m.sources) &&
		len(filter(m.replacements, inState(policy.Live))) == len(m.replacements) &&
		(readyAt.IsZero() || !c.clock.Elapsed(readyAt, verdictWithin))
}

// endMove clears a move's marks, and counts what it came to.
func (c *Core) endMove(m *move, saved bool) {
	wasted := m.draining() && slices.ContainsFunc(m.sources, func(in *instance) bool { return in.State() != policy.Running })
	for _, in := range m.sources {
		c.ledger.Edit(in).Move, in.Moving = nil, nil
	}
	for _, in := range m.replacements {
		if c.ledger.Edit(in).Move = nil; len(in.Work()) == 0 {
			wasted = wasted || in.Info().GetMachineId() != ""
			if policy.Live(in.State()) {
				c.ledger.Edit(in).Move = &apiv1.MovePart{Id: m.id, Role: apiv1.MovePart_LEFT_OVER}
			}
		}
	}
	switch {
	case saved:
		c.totals.CountMove(policy.MoveDone)
		c.review.Saved()
	case wasted:
		c.totals.CountMove(policy.MoveWasted)
		c.review.Wasted(policy.ConsolidationOf(c.settings.Config()))
	default:
		c.totals.CountMove(policy.MoveDropped)
	}
}

// showConsolidating returns what a snapshot that is otherwise whole says of consolidation.
func (c *Core) showConsolidating(snapshot *apiv1.Snapshot) *apiv1.Consolidating {
	if !policy.ConsolidationOf(snapshot.GetConfig()).Searches || !c.reports.ListsWork() {
		return nil
	}
	var readyAt time.Time
	for _, m := range c.moves() {
		readyAt = clock.Later(readyAt, m.readyAt())
	}
	return c.review.Show(snapshot, readyAt)
}

func inState(test func(policy.State) bool) func(*instance) bool {
	return func(in *instance) bool { return test(in.State()) }
}

func filter(instances []*instance, keep func(*instance) bool) []*instance {
	return slices.DeleteFunc(slices.Clone(instances), func(in *instance) bool { return !keep(in) })
}
