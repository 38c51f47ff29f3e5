package policy

import (
	"cmp"
	"fmt"
	"math"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// rule is what one cause of termination may do. A cause with no row ends only nodes that are not busy.
type rule struct {
	// drainsBusy says whether the cause may drain a busy node under a config.
	drainsBusy func(*apiv1.Config) bool
	// defaultBudget applies where max_busy_draining is not set. 0 means no limit.
	defaultBudget int64
	// countsWorkers marks a cause that depends on how many workers there are.
	countsWorkers bool
	// byOperator marks a cause that no half-written config can have brought about, and that may end a missing node.
	byOperator bool
	// canWait marks a cause that is called off, rather than drain a node whose work still waits for room.
	canWait bool
	// onlySaves marks a cause that does no more than save money. Its plan has found the room, and it never kills work.
	onlySaves bool
}

func always(*apiv1.Config) bool { return true }

var rules = map[apiv1.Termination_Cause]rule{
	apiv1.Termination_TYPE_LIMIT:    {drainsBusy: always, countsWorkers: true},
	apiv1.Termination_CLUSTER_LIMIT: {drainsBusy: always, countsWorkers: true},
	apiv1.Termination_OUTDATED:      {drainsBusy: always},
	apiv1.Termination_RETIRED:       {drainsBusy: always, byOperator: true},
	apiv1.Termination_CONSOLIDATED: {
		drainsBusy: func(c *apiv1.Config) bool { return ConsolidationOf(c).Moves },
		onlySaves:  true,
	},
	apiv1.Termination_DRIFTED: {
		drainsBusy:    func(c *apiv1.Config) bool { return c.GetReplaceDrifted() == apiv1.Config_WITHIN_BUDGET },
		defaultBudget: 1,
		canWait:       true,
	},
}

// Budget returns how many busy nodes may be draining when a cause adds one of its own, or math.MaxInt64.
func Budget(config *apiv1.Config, cause apiv1.Termination_Cause) int64 {
	if config != nil && config.MaxBusyDraining != nil {
		return *config.MaxBusyDraining
	}
	return cmp.Or(rules[cause].defaultBudget, math.MaxInt64)
}

// CanWait says whether a cause is called off when the room for a node's work does not come in time.
func CanWait(cause apiv1.Termination_Cause) bool { return rules[cause].canWait }

// OnlySaves says whether a cause drains at once, on room that its plan has found, and with no deadline.
func OnlySaves(cause apiv1.Termination_Cause) bool { return rules[cause].onlySaves }

// UsesBudget says whether a node counts against the disruption budget: tickscale has forced a drain on it. A node
// that the cloud takes back does not count, since holding other drains would not save its work.
func UsesBudget(node *apiv1.Node) bool {
	state := StateOf(node)
	if !Active(state) || !IsWorker(node) {
		return false
	}
	if node.GetInstance() == nil { // a hand-written file does not say who began a drain
		return state != Running && Busy(node)
	}
	return node.GetInstance().GetDrain().GetForce() || node.GetUnansweredDrain().GetForce()
}

// CountBusy returns how much of the disruption budget it takes to end some nodes. A missing node may be busy.
func CountBusy(unit []*apiv1.Node) (busy int64) {
	for _, node := range unit {
		if StateOf(node) == Running && (node.GetMissing() || Busy(node)) {
			busy++
		}
	}
	return busy
}

// Gate decides whether nodes may begin to end. The planner asks it before it names a node, and the ledger asks again
// at the commit, so on an unchanged cluster the two agree.
type Gate struct {
	// Draining is how many nodes use the disruption budget.
	Draining int64

	config          *apiv1.Config
	configUnsettled bool
	unanswered      map[string]bool // the types with an instance in REQUESTED
}

// GateOf returns the gate as it stands in a snapshot.
func GateOf(snapshot *apiv1.Snapshot) *Gate {
	g := &Gate{config: snapshot.GetConfig(), configUnsettled: snapshot.GetConfigUnsettled()}
	for _, node := range snapshot.GetNodes() {
		if UsesBudget(node) {
			g.Draining++
		}
		if awaitsAnswer(node) {
			if g.unanswered == nil {
				g.unanswered = map[string]bool{}
			}
			g.unanswered[node.GetNodeType()] = true
		}
	}
	return g
}

// awaitsAnswer says whether the ledger has a call open for a node. A hand-written file has no calls.
func awaitsAnswer(node *apiv1.Node) bool {
	return node.GetState() == Requested && node.GetInstance() != nil
}

// Hold returns what keeps a unit from being ended for a cause, or UNSPECIFIED. A unit is one live node, or the live
// members of a group.
func (g *Gate) Hold(unit []*apiv1.Node, cause apiv1.Termination_Cause) apiv1.Hold_Reason {
	r, hold := rules[cause], apiv1.Hold_UNSPECIFIED
	for _, node := range unit {
		own := g.nodeHold(node, r)
		if Lasts(own) {
			return own
		}
		hold = cmp.Or(hold, own)
	}
	budgetHold := g.budgetHold(CountBusy(unit), cause)
	if Lasts(budgetHold) {
		return budgetHold
	}
	return cmp.Or(hold, budgetHold)
}

// Begin counts a unit that has passed the gate against the disruption budget.
func (g *Gate) Begin(unit []*apiv1.Node) { g.Draining += CountBusy(unit) }

func (g *Gate) nodeHold(node *apiv1.Node, r rule) apiv1.Hold_Reason {
	switch {
	case node.GetProtected():
		return apiv1.Hold_PROTECTED
	case awaitsAnswer(node):
		return apiv1.Hold_LAUNCH_UNANSWERED
	case node.GetHold() == apiv1.Hold_DRAIN_REFUSED:
		return apiv1.Hold_DRAIN_REFUSED
	case r.byOperator && Booting(node.GetState()):
		return apiv1.Hold_BOOTING // a retirement promises a drain, which needs a node
	case r.byOperator:
		return apiv1.Hold_UNSPECIFIED
	case node.GetHold() != apiv1.Hold_UNSPECIFIED:
		return node.GetHold()
	case node.GetMissing():
		return apiv1.Hold_UNSEEN
	case r.countsWorkers && node.GetState() != Queued && g.unanswered[node.GetNodeType()]:
		return apiv1.Hold_COUNT_UNKNOWN
	}
	return apiv1.Hold_UNSPECIFIED
}

func (g *Gate) budgetHold(busy int64, cause apiv1.Termination_Cause) apiv1.Hold_Reason {
	switch r, budget := rules[cause], Budget(g.config, cause); {
	case busy == 0:
	case r.drainsBusy == nil || !r.drainsBusy(g.config):
		return apiv1.Hold_BUSY
	case budget > 0 && busy > budget:
		return apiv1.Hold_GROUP_OVER_BUDGET
	case busy > budget-g.Draining:
		return apiv1.Hold_BUDGET_SPENT
	case g.configUnsettled && !r.byOperator && !r.onlySaves:
		return apiv1.Hold_CONFIG_UNSETTLED
	}
	return apiv1.Hold_UNSPECIFIED
}

// Lasts says whether a hold may last for ever, so that another node must go in the held one's place. Any other hold
// ends in a bounded time, and the node keeps its turn: ending another meanwhile would end one too many.
func Lasts(hold apiv1.Hold_Reason) bool {
	switch hold {
	case apiv1.Hold_PROTECTED, apiv1.Hold_UNLINKED, apiv1.Hold_BUSY, apiv1.Hold_GROUP_OVER_BUDGET:
		return true
	}
	return false
}

var holdClauses = map[apiv1.Hold_Reason]string{
	apiv1.Hold_PROTECTED:         "an operator has protected it, or a node of its group",
	apiv1.Hold_LAUNCH_UNANSWERED: "its launch has no answer yet",
	apiv1.Hold_UNSEEN:            "the reports may lack its node, which may hold work",
	apiv1.Hold_UNLINKED:          "it has not joined in time and is no room, but it may be a node that no instance claims",
	apiv1.Hold_DRAIN_REFUSED:     "the framework has just declined to drain it, and is asked again in a few seconds",
	apiv1.Hold_COUNT_UNKNOWN:     "a launch of its type has no answer yet, and may have started nothing",
	apiv1.Hold_BUSY:              "it is busy",
	apiv1.Hold_GROUP_OVER_BUDGET: "its group has more busy nodes than the disruption budget allows",
	apiv1.Hold_BUDGET_SPENT:      "it is busy and waits for the disruption budget",
	apiv1.Hold_CONFIG_UNSETTLED:  fmt.Sprintf("it is busy, so it drains once the config has stood for %g minutes", ConfigSettles.Minutes()),
	apiv1.Hold_BOOTING:           "it is drained once it has joined",
	apiv1.Hold_AWAITS_WORK:       "it holds the room for work that is leaving another node",
	apiv1.Hold_OVERTAKEN:         "the cluster has changed since it was picked",
}

// DescribeHold says what a hold means, as a clause about the node.
func DescribeHold(hold apiv1.Hold_Reason) string { return cmp.Or(holdClauses[hold], hold.String()) }
