package system

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// stillness is how long the cluster must be right, with no machine started or ended, to count as at rest.
// It outlasts a boot and an idle time-out together, so a loop that buys and drops machines is never at rest.
const stillness = 45 * time.Second

// converge waits for the cluster to come to rest.
func (r *run) converge() {
	began, rightSince := time.Now(), time.Now()
	var lastFault string
	var grace time.Duration
	for r.sleep(5 * time.Second) {
		var wrong string
		r.sim.Do(func(*simworld.World, time.Time) {
			if wrong = r.judge.whatIsWrong(); wrong == "" && r.judge.lastChange.After(rightSince) {
				wrong = "machines are still being started or ended"
			}
		})
		if wrong == "" && time.Since(rightSince) >= stillness {
			if wrong = r.whatIsUnreported(); wrong == "" {
				r.note("the cluster has been at rest since %v after the change", rightSince.Sub(began))
				r.converged = max(r.converged, rightSince.Sub(began))
				return
			}
		}
		if wrong == "" {
			continue
		}
		if rightSince = time.Now(); wrong != lastFault {
			r.note("not at rest: %s", wrong)
			lastFault = wrong
		}
		if grace = max(grace, r.graceFor(wrong, time.Since(began))); time.Since(began) > convergesWithin+grace {
			r.note("the last decision: %v", r.snapshot().GetLastDecision())
			r.fail(converges, "after %v, %s", time.Since(began), wrong)
		}
	}
}

const isSurplus = " is idle, and nothing needs it"

// graceFor gives an idle node longer while a gang waits for a type that never joins. The gang's hold begins only once
// a try has timed out, and the try that is under way at its end keeps the node too.
func (r *run) graceFor(wrong string, waited time.Duration) (grace time.Duration) {
	if waited < convergesWithin-time.Minute {
		return 0
	}
	r.sim.Do(func(w *simworld.World, _ time.Time) {
		neverJoins := r.judge.rules().GetNodeTypes()[broken] != nil && r.brokenAs == apiv1.Failure_UNSPECIFIED
		if strings.HasSuffix(wrong, isSurplus) && neverJoins && len(w.Demand().GetGangs()) > 0 {
			grace = 2 * joinTimeout
		}
	})
	return grace
}

// census is the real machines under the rules in force.
type census struct {
	*judge
	rules    rules
	machines []*simworld.Machine // but for those that are set aside
	alive    map[string]int
	ofType   map[string]int // that count against limits
	price    float64
	// held has the machines and groups that may stay whatever the config says.
	held map[string]bool
	busy map[string]bool // machines and groups
	// heldDraining counts the machines that were protected after their drains began. They use up the budget.
	heldDraining int
}

func (j *judge) whatIsWrong() string {
	c := census{judge: j, rules: j.rules(), alive: map[string]int{}, ofType: map[string]int{}, held: map[string]bool{}, busy: map[string]bool{}}
	if !proto.Equal(c.rules.Config, j.whole) {
		return "the config in force is not the file's"
	}
	for _, m := range j.world.Machines() {
		in := j.owner(m)
		if in == nil {
			return m.ID + " is a stray"
		}
		c.held[unit(m)] = c.held[unit(m)] || in.GetProtected()
		stuck := m.ID == j.stuckID() && doomed(in.GetState())
		if m.NodeType != broken || stuck || in.GetProtected() {
			c.price += prices[m.NodeType]
		}
		if stuck || m.NodeType == broken && !in.GetProtected() && time.Since(m.LaunchedAt) < 2*joinTimeout {
			continue
		}
		if j.awaitsGang(m) {
			c.ofType[m.NodeType]++
			continue
		}
		c.machines = append(c.machines, m)
		if m.Phase == simworld.Alive {
			c.alive[m.NodeType]++
		}
		if m.Phase == simworld.Alive || in.GetProtected() && counts(in.GetState()) {
			c.ofType[m.NodeType]++
		}
		c.busy[unit(m)] = c.busy[unit(m)] || m.Busy()
		if m.Phase == simworld.Draining && in.GetProtected() {
			c.heldDraining++
		}
	}
	for _, check := range []func() string{c.ghosts, c.leftovers, c.excess, c.unserved, c.shortfall, c.surplus} {
		if wrong := check(); wrong != "" {
			return wrong
		}
	}
	return ""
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
func (c census) ghosts() string {
	for _, id := range slices.Sorted(maps.Keys(c.instances)) {
		in := c.instances[id]
		if exists(in.GetState()) && in.GetNodeType() != broken && !c.isRecentTry(in) && c.world.Machine(in.GetInstance().GetMachineId()) == nil {
			return fmt.Sprintf("%s is %v and has no machine", id, in.GetState())
		}
	}
	return ""
}

func (c census) isRecentTry(in *record) bool {
	return in.forGangTry && time.Since(in.GetInstance().GetCreatedAt().AsTime()) < 2*joinTimeout
}

// mayStay says whether a machine that should go cannot: it is protected, or it is busy and the budget is too small for it.
func (c census) mayStay(m *simworld.Machine, budget int) bool {
	size := 1
	if m.Group != "" {
		size = groupSize
	}
	return c.held[unit(m)] || c.busy[unit(m)] && budget > 0 && budget-c.heldDraining < size
}

// leftovers finds a machine that should have gone for what it is.
func (c census) leftovers() string {
	members := map[string]int{}
	for _, m := range c.machines {
		members[unit(m)]++
	}
	for _, m := range c.machines {
		in, current := c.owner(m), c.rules.GetNodeTypes()[m.NodeType].GetLaunchDigest()
		drifted := m.LaunchDigest != "" && m.LaunchDigest != current && !c.held[unit(m)]
		switch keptForGroup := m.Group != "" && c.busy[unit(m)]; {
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

// excess finds a machine over a limit that could have been ended.
func (c census) excess() string {
	for _, m := range c.machines {
		over := c.alive[m.NodeType] > c.rules.maxOf(m.NodeType) || sum(c.alive) > int(c.rules.GetMaxWorkers())
		if over && m.Phase == simworld.Alive && !c.mayStay(m, c.settings.budget) {
			return m.ID + " is over a limit"
		}
	}
	return ""
}

// canLaunch says whether the limits leave room for so many more of a type that works.
func (c census) canLaunch(name string, n int) bool {
	size := int(max(c.rules.GetNodeTypes()[name].GetGroupSize(), 1))
	n = (n + size - 1) / size * size
	return name != broken && c.ofType[name]+n <= c.rules.maxOf(name) && sum(c.ofType)+n <= int(c.rules.GetMaxWorkers()) &&
		c.price+float64(n)*prices[name] <= c.rules.priceCap()-1e-6
}

// cure returns a type that could be launched to serve pieces together, or "".
func (c census) cure(r *apiv1.Request, pieces int64, strategy apiv1.Gang_Strategy) string {
	selector, _ := resources.SelectorOf(r)
	for _, name := range slices.Sorted(maps.Keys(c.rules.GetNodeTypes())) {
		t := c.rules.GetNodeTypes()[name]
		total := t.GetResources()
		if name == shrunken && c.joinedSmall {
			total = amounts{"CPU": shrunkenCPUs}
		}
		var space resources.Space
		need := space.Need(r.GetResources())
		room := space.Room(total, nil, nil)
		each := room.Fit(need, pieces)
		if strategy == apiv1.Gang_STRICT_SPREAD {
			each = min(each, 1)
		}
		fits := each > 0 && selector.Matches(t.GetLabels()) && (strategy != apiv1.Gang_STRICT_PACK || each == pieces)
		if fits && c.canLaunch(name, int((pieces+each-1)/each)) {
			return name
		}
	}
	return ""
}

// unserved finds work that waits although a launch could serve it.
func (c census) unserved() string {
	demand := c.world.Demand()
	for _, r := range demand.GetDemand() {
		if name := c.cure(r, 1, apiv1.Gang_PACK); name != "" {
			return fmt.Sprintf("%s waits, and %s could serve it", r.GetId(), name)
		}
	}
	for _, gang := range demand.GetGangs() {
		bundle := gang.GetBundles()[0]
		if name := c.cure(bundle, bundle.GetCount(), gang.GetStrategy()); name != "" {
			return fmt.Sprintf("%s waits, and %s could serve it", gang.GetId(), name)
		}
	}
	return ""
}

func (c census) minimumPieces() int {
	if minimum := c.world.Demand().GetMinimum(); len(minimum) > 0 {
		return int(minimum[0].GetCount())
	}
	return 0
}

// shortfall finds min_workers, headroom or a minimum that a launch could bring nearer.
func (c census) shortfall() string {
	for name := range c.rules.GetNodeTypes() {
		if c.ofType[name] < c.rules.minOf(name) && c.canLaunch(name, 1) {
			return name + " is under its min_workers"
		}
	}
	headroom, minimum := c.rules.headroom(), c.minimumPieces()
	for _, n := range c.world.Nodes() {
		if n.GetStatus() == apiv1.ReportedNode_ALIVE {
			headroom -= int((n.GetTotal()["CPU"] - n.GetUsed()["CPU"]) / headroomCPUs)
			minimum -= int(n.GetTotal()["CPU"] / minimumCPUs)
		}
	}
	switch {
	case headroom > 0 && c.cure(request(1, amounts{"CPU": headroomCPUs}, ""), 1, apiv1.Gang_PACK) != "":
		return "headroom is short"
	case minimum > 0 && c.cure(request(1, amounts{"CPU": minimumCPUs}, ""), 1, apiv1.Gang_PACK) != "":
		return "the minimum is not met"
	}
	return ""
}

// surplus finds idle machines that nothing calls for. Each piece of headroom or of a minimum may keep one that has CPUs.
func (c census) surplus() string {
	allowed, spare := c.rules.headroom()+c.minimumPieces(), maps.Clone(c.alive)
	for _, m := range c.machines {
		if c.busy[unit(m)] || c.held[unit(m)] || spare[m.NodeType] <= c.rules.minOf(m.NodeType) {
			continue
		}
		spare[m.NodeType]--
		if allowed--; allowed < 0 || m.Resources["CPU"] == 0 {
			return m.ID + isSurplus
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
func (r *run) whatIsUnreported() (wrong string) {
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
			// Work may instead be waiting for the next try at the broken type.
			if !unmet && !slices.ContainsFunc(s.GetNodes(), func(n *apiv1.Node) bool { return n.GetNodeType() == broken && pending(n.GetState()) }) {
				wrong = req.GetId() + " waits, and is not reported as unmet"
			}
		}
	})
	if warns("unexpected_event") {
		r.fail(keepsScaling, "the lifecycle refused an event: %v", s.GetWarnings())
	}
	return wrong
}
