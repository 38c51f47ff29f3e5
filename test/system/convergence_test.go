package system

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// stillness is how long the cluster must be right, with no machine started or ended, to count as at rest.
// It outlasts a boot and an idle time-out together, so a loop that buys and drops machines is never at rest.
func (r *run) stillness() time.Duration {
	return r.settings.timeouts().idle + longestBoot + 10*time.Second
}

// converge waits for the cluster to come to rest.
func (r *run) converge() {
	began, rightSince := time.Now(), time.Now()
	limit, extended := r.settings.convergesWithin(), false
	lastTurn := began
	var turn time.Time
	var lastWrong string
	for r.sleep(r.stillness() / 9) {
		var c *census
		var wrong string
		r.sim.Do(func(*simworld.World, time.Time) {
			c, turn = r.judge.newCensus(), later(turn, r.judge.lastForcedUnderBudget(began))
			if wrong = c.whatIsWrong(); wrong == "" && r.judge.lastChange.After(rightSince) {
				wrong = "machines are still being started or ended"
			}
		})
		if wrong == "" && time.Since(rightSince) >= r.stillness() {
			if wrong = r.whatIsUnreported(c); wrong == "" {
				r.note("the cluster has been at rest since %v after the change", rightSince.Sub(began))
				r.converged = max(r.converged, rightSince.Sub(began))
				for a := range c.allowances {
					r.use(a)
				}
				return
			}
		}
		if wrong == "" {
			continue
		}
		if rightSince = time.Now(); wrong != lastWrong {
			r.note("not at rest: %s", wrong)
			lastWrong = wrong
		}
		// A gang's hold begins only once a try has timed out, and the try that is under way at its end keeps the node too.
		if time.Since(began) > limit && !extended && c.heldForGang && r.allows(longGangHold, ever) {
			limit, extended = limit+2*r.settings.timeouts().join, true
		}
		// The time that promise 5 states has room for one forced drain. It starts again with each that had to wait its turn.
		if time.Since(began) > limit && turn.After(lastTurn) && r.allows(drainsInTurn, ever) {
			limit, lastTurn = turn.Sub(began)+r.settings.convergesWithin(), turn
		}
		if time.Since(began) > limit {
			r.note("the last snapshot: %v", r.snapshot())
			r.fail(converges, "after %v, %s", time.Since(began), wrong)
		}
	}
}

// lastForcedUnderBudget is when a disruption budget last gave a turn to a node that was bought before a time. Each has
// one turn after that time, or a drain that is begun and called off without end would pass.
func (j *judge) lastForcedUnderBudget(began time.Time) (last time.Time) {
	for _, in := range j.instances {
		turn := slices.IndexFunc(in.forcedAt, began.Before)
		if (j.settings.budget > 0 || j.settings.drift == "within_budget") && turn >= 0 && in.GetInstance().GetCreatedAt().AsTime().Before(began) {
			last = later(last, in.forcedAt[turn])
		}
	}
	return last
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// census is the real machines under the rules in force.
type census struct {
	*judge
	rules    rules
	machines []*simworld.Machine // but for those that an allowance sets aside
	alive    map[string]int
	ofType   map[string]int // that count against limits
	price    float64
	// held has the machines and groups that may stay whatever the config says.
	held map[string]bool
	busy map[string]bool // machines and groups
	// heldDraining counts the machines that were protected after their drains began. They use up the budget.
	heldDraining int

	// toMove is the work on drifted nodes that wait for the broken type. The room that it has already is kept.
	toMove []want

	// allowances are those that its verdict rests on.
	allowances map[*allowance]bool
	// heldForGang says that all that is wrong is an idle node, and that it suits a gang that waits for a type that never joins.
	heldForGang bool
}

func (j *judge) newCensus() *census {
	return &census{
		judge: j, rules: j.rules(), alive: map[string]int{}, ofType: map[string]int{},
		held: map[string]bool{}, busy: map[string]bool{}, allowances: map[*allowance]bool{},
	}
}

// restsOn notes that the verdict needs an allowance. It returns false if there is none, or it is not justified.
func (c *census) restsOn(a *allowance) bool {
	if a == nil || !c.justifies(a, ever) {
		return false
	}
	c.allowances[a] = true
	return true
}

// tryOf returns the allowance for an instance that belongs to a recent try at the broken type. Its machine may be nil.
func (j *judge) tryOf(in *record, m *simworld.Machine) *allowance {
	switch {
	case in == nil || in.GetProtected() || time.Since(in.GetInstance().GetCreatedAt().AsTime()) >= 2*j.settings.timeouts().join:
		return nil
	case in.GetNodeType() == broken:
		return brokenTry
	case in.forGangTry && (m == nil || !m.Busy()) && len(j.world.Demand().GetGangs()) > 0:
		return gangTry
	}
	return nil
}

// reasonToStay returns the allowance for a machine that serves nothing, and that tickscale cannot get rid of.
func (c *census) reasonToStay(in *record, m *simworld.Machine) *allowance {
	hasUnmanaged := len(c.unmanaged) > 0 || c.faults[secondSource] && c.queueHasNode
	switch {
	case m.ID == c.stuckID() && isGivenUp(in.GetState()):
		return cannotBeEnded
	case hasUnmanaged && m.Phase != simworld.Alive && c.isOverdueStray(in):
		return mayBeUnmanaged
	}
	if m.Phase == simworld.Draining && m.Busy() && in.GetInstance().GetEndCause() == apiv1.Termination_CONSOLIDATED && c.cannotLeave(m) {
		return outlastsMove
	}
	return c.tryOf(in, m)
}

func (c *census) whatIsWrong() string {
	if !proto.Equal(withoutOfferings(c.rules.Config), c.whole) {
		return "the config in force is not the file's"
	}
	for _, m := range c.world.Machines() {
		in := c.owner(m)
		if in == nil {
			return m.ID + " is a stray"
		}
		c.count(in, m)
	}
	for _, check := range []func() string{c.ghosts, c.leftovers, c.excess, c.unserved, c.shortfall, c.surplus} {
		if wrong := check(); wrong != "" {
			return wrong
		}
	}
	return ""
}

func (c *census) count(in *record, m *simworld.Machine) {
	c.held[unit(m)] = c.held[unit(m)] || in.GetProtected()
	price, _ := c.rules.price(in)
	reason := c.reasonToStay(in, m)
	setAside := c.restsOn(reason)
	if setAside && reason == mayBeUnmanaged && m.Group != "" { // ending one host of a group may end them all
		c.held[m.Group] = true
	}
	// A try at the broken type must not take the room that other work needs for good.
	if reason != brokenTry {
		c.price += price
		if m.Phase == simworld.Alive && !isGivenUp(in.GetState()) || (setAside || in.GetProtected()) && counts(in.GetState()) {
			c.ofType[m.NodeType]++
		}
	}
	if setAside {
		return
	}
	c.machines = append(c.machines, m)
	if m.Phase == simworld.Alive {
		c.alive[m.NodeType]++
	}
	c.busy[unit(m)] = c.busy[unit(m)] || m.Busy()
	if m.Phase == simworld.Draining && in.GetProtected() {
		c.heldDraining++
	}
}

// unit names what starts and ends together with a machine.
func unit(m *simworld.Machine) string { return cmp.Or(m.Group, m.ID) }

func sum(byType map[string]int) (n int) {
	for _, count := range byType {
		n += count
	}
	return n
}

// ghosts finds an instance that has no machine.
func (c *census) ghosts() string {
	for _, id := range slices.Sorted(maps.Keys(c.instances)) {
		in := c.instances[id]
		if exists(in.GetState()) && c.world.Machine(in.GetInstance().GetMachineId()) == nil && !c.restsOn(c.tryOf(in, nil)) {
			return fmt.Sprintf("%s is %v and has no machine", id, in.GetState())
		}
	}
	return ""
}

// mayStay says whether a machine that should go cannot: it is protected, or it is busy and the budget is too small for it.
func (c *census) mayStay(m *simworld.Machine, budget int) bool {
	return c.held[unit(m)] || c.busy[unit(m)] && budget > 0 && budget-c.heldDraining < c.unitSize(m.NodeType)
}

// leftovers finds a machine that should have gone for what it is.
func (c *census) leftovers() string {
	members := map[string]int{}
	for _, m := range c.machines {
		members[unit(m)]++
	}
	for _, m := range c.machines {
		in, current := c.owner(m), c.rules.GetNodeTypes()[m.NodeType].GetLaunchDigest()
		drifted := (m.LaunchDigest != "" && m.LaunchDigest != current || in.driftedFrom(c.rules)) && !c.held[unit(m)]
		switch keptForGroup := m.Group != "" && c.busy[unit(m)]; {
		case drifted && (c.hasRoomOnlyOn(brokenType(), in, m) && c.restsOn(awaitsBroken) || c.needsFullSize(in, m) && c.restsOn(awaitsFullSize)):
			c.toMove = append(c.toMove, c.workOn(m)...)
		case m.Phase == simworld.Draining && !c.held[unit(m)]:
			return m.ID + " is still draining"
		case m.Phase != simworld.Alive && !c.held[unit(m)] && !keptForGroup:
			return fmt.Sprintf("%s is %s", m.ID, m.Phase)
		case m.Phase == simworld.Alive && in.GetState() != apiv1.Node_RUNNING:
			return fmt.Sprintf("%s is alive, and %v in the ledger", m.ID, in.GetState())
		case m.Group != "" && members[unit(m)] != groupSize && !c.held[unit(m)] && !keptForGroup:
			return m.ID + " is left from a broken group"
		case in.GetInstance().GetRetiring() && !c.mayStay(m, c.settings.budget):
			return m.ID + " is retired"
		case drifted && c.settings.drift != "" && !c.busy[unit(m)]:
			return m.ID + " has drifted, and is idle"
		case drifted && c.settings.drift == "within_budget" && !c.mayStay(m, max(c.settings.budget, 1)):
			return m.ID + " has drifted"
		}
	}
	return ""
}

// hasRoomOnlyOn says whether a node's drain for drift is called off again and again, because some of its work suits
// a type, and nothing that works can be launched for it.
func (c *census) hasRoomOnlyOn(t nodeType, in *record, m *simworld.Machine) bool {
	if m.Phase != simworld.Alive || in.calledOffAt.IsZero() || in.GetInstance().GetRetiring() || c.rules.maxOf(t.Name) == 0 {
		return false
	}
	return slices.ContainsFunc(c.workOn(m), func(w want) bool { return w.each(t.Resources, t.Labels) > 0 && c.cure(onePiece(w.Request)) == "" })
}

// needsFullSize says so of work that is too large for a node that has joined small.
func (c *census) needsFullSize(in *record, m *simworld.Machine) bool {
	return c.hasRoomOnlyOn(*c.settings.nodeType(shrunken), in, m) &&
		slices.ContainsFunc(c.workOn(m), func(w want) bool { return w.GetResources()["CPU"] > shrunkenCPUs })
}

func (c *census) workOn(m *simworld.Machine) []want {
	nodes := c.world.Nodes()
	return wantsOfPieces(nodes[slices.IndexFunc(nodes, func(n *apiv1.ReportedNode) bool { return n.GetMachineId() == m.ID })].GetWork())
}

// excess finds a machine over a limit that could have been ended.
func (c *census) excess() string {
	for _, m := range c.machines {
		over := c.alive[m.NodeType] > c.rules.maxOf(m.NodeType) || sum(c.alive) > int(c.rules.GetMaxWorkers())
		if over && m.Phase == simworld.Alive && !c.mayStay(m, c.settings.budget) {
			return m.ID + " is over a limit"
		}
	}
	return ""
}

// canLaunch says whether the limits leave room for so many more of a type that works.
func (c *census) canLaunch(name string, n int) bool {
	size := c.unitSize(name)
	n = (n + size - 1) / size * size
	return name != broken && c.ofType[name]+n <= c.rules.maxOf(name) && sum(c.ofType)+n <= int(c.rules.GetMaxWorkers()) &&
		c.price+float64(n)*highestPrice(c.rules.GetNodeTypes()[name]) <= c.rules.priceCap()-1e-6
}

// cure returns a type that could be launched to serve all of the pieces, or "".
func (c *census) cure(w want) string {
	for _, name := range slices.Sorted(maps.Keys(c.rules.GetNodeTypes())) {
		t := c.rules.GetNodeTypes()[name]
		serves := func(total amounts) bool {
			each := w.each(total, t.GetLabels())
			return each > 0 && c.canLaunch(name, int((w.GetCount()+each-1)/each))
		}
		if serves(t.GetResources()) && (name != shrunken || serves(amounts{"CPU": shrunkenCPUs}) || !c.restsOn(smallType)) {
			return name
		}
	}
	return ""
}

func onePiece(r *apiv1.Request) want {
	return want{Request: request(1, r.GetResources(), r.GetSelector()["zone"])}
}

// unserved finds work that waits although a launch could serve it.
func (c *census) unserved() string {
	demand := c.world.Demand()
	for _, r := range demand.GetDemand() {
		if name := c.cure(onePiece(r)); name != "" {
			return fmt.Sprintf("%s waits, and %s could serve it", r.GetId(), name)
		}
	}
	for _, gang := range demand.GetGangs() {
		if name := c.cure(wantOf(gang)); name != "" {
			return fmt.Sprintf("%s waits, and %s could serve it", gang.GetId(), name)
		}
	}
	return ""
}

// lacking counts the pieces of headroom, with the second source's, and of the minimum that the live nodes have no room for.
func (c *census) lacking(without *simworld.Machine) (headroom, minimum int) {
	headroom = c.rules.headroom() + c.queued
	for _, r := range c.world.Demand().GetMinimum() {
		minimum += int(r.GetCount())
	}
	for _, n := range c.world.Nodes() {
		in := c.byMachine[n.GetMachineId()]
		if in != nil && isGivenUp(in.GetState()) { // its machine cannot be ended, or it would be gone
			continue
		}
		if n.GetStatus() == apiv1.ReportedNode_ALIVE && (without == nil || n.GetMachineId() != without.ID) {
			headroom -= int((n.GetTotal()["CPU"] - n.GetUsed()["CPU"]) / headroomCPUs)
			minimum -= int(n.GetTotal()["CPU"] / minimumCPUs)
		}
	}
	return max(0, headroom), max(0, minimum)
}

// shortfall finds min_workers, headroom or a minimum that a launch could bring nearer.
func (c *census) shortfall() string {
	for name := range c.rules.GetNodeTypes() {
		if c.ofType[name] < c.rules.minOf(name) && c.canLaunch(name, 1) {
			return name + " is under its min_workers"
		}
	}
	switch headroom, minimum := c.lacking(nil); {
	case headroom > 0 && c.cure(want{Request: request(1, amounts{"CPU": headroomCPUs}, "")}) != "":
		return "headroom is short"
	case minimum > 0 && c.cure(want{Request: request(1, amounts{"CPU": minimumCPUs}, "")}) != "":
		return "the minimum is not met"
	}
	return ""
}

// surplus finds an idle machine without which min_workers, headroom and the minimum would be as well off.
func (c *census) surplus() string {
	headroom, minimum := c.lacking(nil)
	for _, m := range c.machines {
		if c.busy[unit(m)] || c.held[unit(m)] || c.alive[m.NodeType] <= c.rules.minOf(m.NodeType) {
			continue
		}
		if slices.ContainsFunc(c.toMove, func(w want) bool { return w.each(m.Resources, m.Labels) > 0 }) {
			continue
		}
		if h, n := c.lacking(m); h == headroom && n == minimum {
			c.heldForGang = c.brokenAs == apiv1.Failure_UNSPECIFIED && slices.ContainsFunc(c.world.Demand().GetGangs(), func(g *apiv1.Gang) bool {
				return wantOf(g).each(m.Resources, m.Labels) > 0
			})
			return m.ID + " is idle, and nothing needs it"
		}
	}
	return ""
}

func (r *run) snapshot() *apiv1.Snapshot {
	ctx, cancel := context.WithTimeout(r.ctx, 10*time.Second)
	defer cancel()
	resp, _ := r.operator.api.GetSnapshot(ctx, &apiv1.GetSnapshotRequest{})
	return resp.GetSnapshot()
}

// whatIsUnreported finds something that was set aside, and that the snapshot does not tell of.
func (r *run) whatIsUnreported(c *census) (wrong string) {
	s := r.snapshot()
	warns := func(code string) bool {
		return slices.ContainsFunc(s.GetWarnings(), func(w *apiv1.Warning) bool { return w.GetCode() == code })
	}
	r.sim.Do(func(w *simworld.World, _ time.Time) {
		stuck := r.judge.byMachine[r.stuckID()]
		if stuck != nil && stuck.GetState() == apiv1.Node_TERMINATING && !warns("termination_stuck") && !warns("terminate_failed") {
			wrong = "the machine that cannot be ended is not reported"
		}
		for _, req := range w.Demand().GetDemand() {
			unmet := slices.ContainsFunc(s.GetLastDecision().GetPlan().GetUnmet(), func(u *apiv1.Unmet) bool {
				return u.GetId() == req.GetId() && u.GetReason() != ""
			})
			if req.GetId() == "impossible" {
				r.count(badRequest)
			}
			if !unmet && !c.awaitsTry(onePiece(req)) {
				wrong = req.GetId() + " waits, and is not reported as unmet"
			}
		}
	})
	if warns("unexpected_event") {
		r.fail(keepsScaling, "the lifecycle refused an event: %v", s.GetWarnings())
	}
	return wrong
}

// awaitsTry says whether a piece suits a pending instance of a try at the broken type.
func (c *census) awaitsTry(w want) bool {
	for _, in := range c.instances {
		t := c.settings.nodeType(in.GetNodeType())
		if pending(in.GetState()) && w.each(t.Resources, t.Labels) > 0 && c.restsOn(c.tryOf(in, nil)) {
			return true
		}
	}
	return false
}
