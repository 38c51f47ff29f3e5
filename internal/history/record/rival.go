package record

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// A round of purchases is over once no node has joined, and none has been wanted, for this long.
	roundSettles = 5 * time.Second
	// longestBoot is how long the other autoscaler's nodes are waited for. They are seen only when they join.
	longestBoot = 10 * time.Minute
	// longestRound ends a round in a cluster that never comes to rest.
	longestRound = time.Hour
	// keptTooLong is how much later than tickscale the other may end a node before that is a difference.
	keptTooLong = time.Minute
)

// rival follows the autoscaler that a dry run stands beside, and compares its choices with the plans.
type rival struct {
	// The present round of purchases, by node type.
	wanted, bought  map[string]int64
	began, lastStir time.Time
	planned         map[string]int64 // by the last plan
	// prices has, for a type with offerings, the mean price of its nodes in the last plan that had any.
	prices   map[string]float64
	dueToEnd map[string]overdue
}

type overdue struct {
	node  *apiv1.Node
	since time.Time
}

func (r *Recorder) noteRival(snapshot *apiv1.Snapshot, added []*apiv1.Node, continuous bool) {
	if !snapshot.GetDryRun() || !continuous || r.before.GetStale() || !status.Planned(snapshot) {
		r.rival = rival{}
		return
	}
	r.rival.follow(r.now, snapshot.GetLastDecision().GetPlan(), added)
	r.rival.notePrices(snapshot.GetConfig(), snapshot.GetLastDecision().GetPlan())
	r.closeRound(snapshot.GetConfig())
	r.noteOverdue(snapshot)
}

func (v *rival) follow(now time.Time, plan *apiv1.Plan, added []*apiv1.Node) {
	planned := map[string]int64{}
	for _, launch := range plan.GetLaunch() {
		planned[launch.GetNodeType()] += launch.GetCount()
	}
	added = slices.DeleteFunc(slices.Clone(added), func(node *apiv1.Node) bool { return !policy.IsWorker(node) })
	if len(planned)+len(added) > 0 {
		if v.lastStir = now; v.wanted == nil {
			v.began, v.wanted, v.bought = now, map[string]int64{}, map[string]int64{}
		}
	}
	for _, node := range added {
		v.bought[node.GetNodeType()]++
	}
	if len(v.bought) == 0 && len(planned) > 0 {
		v.wanted = maps.Clone(planned)
	} else {
		// Once nodes join, the plan shrinks by what they hold. It grows only for new demand.
		growth := sum(planned) - sum(v.planned)
		for _, name := range slices.Sorted(maps.Keys(planned)) {
			if more := min(growth, planned[name]-v.planned[name]); more > 0 {
				v.wanted[name], growth = v.wanted[name]+more, growth-more
			}
		}
	}
	v.planned = planned
}

// notePrices keeps what tickscale would pay. The other autoscaler buys each type as written.
func (v *rival) notePrices(config *apiv1.Config, plan *apiv1.Plan) {
	means := map[string]float64{}
	for _, launch := range plan.GetLaunch() {
		if name := launch.GetNodeType(); launch.GetOffering() != "" && launch.GetCount() > 0 {
			means[name] += policy.OfferingIn(launch).Price(config) * float64(launch.GetCount()) / float64(v.planned[name])
		}
	}
	if len(v.bought) > 0 { // the plan is now only the rest of what was wanted
		maps.Copy(means, v.prices)
	}
	if len(means) > 0 {
		v.prices = means
	}
}

func sum(counts map[string]int64) (n int64) {
	for _, count := range counts {
		n += count
	}
	return n
}

func (r *Recorder) closeRound(config *apiv1.Config) {
	v := &r.rival
	over := r.now.Sub(v.lastStir) >= longestBoot
	if len(v.bought) > 0 {
		over = r.now.Sub(v.lastStir) >= roundSettles || r.now.Sub(v.began) >= longestRound
	}
	if v.wanted == nil || !over {
		return
	}
	bought, wanted := describePurchase(config, v.bought, nil), describePurchase(config, v.wanted, v.prices)
	if bought != wanted {
		names := slices.Concat(slices.Sorted(maps.Keys(v.bought)), slices.Sorted(maps.Keys(v.wanted)))
		r.emit(apiv1.Event_DIFFERENCE, names, "the other autoscaler bought %s, where tickscale wanted %s", bought, wanted)
	}
	v.wanted, v.bought, v.planned, v.prices = nil, nil, nil, nil
}

func describePurchase(config *apiv1.Config, counts map[string]int64, prices map[string]float64) string {
	if len(counts) == 0 {
		return "nothing"
	}
	var parts []string
	var price float64
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
		each, offered := prices[name]
		if !offered {
			each = policy.Price(config.GetNodeTypes()[name])
		}
		price += float64(counts[name]) * each
	}
	return fmt.Sprintf("%s at %s an hour", strings.Join(parts, " and "), render.Money(price))
}

// noteOverdue tells of each node that stayed long after the plans began to end it, once that is over.
func (r *Recorder) noteOverdue(snapshot *apiv1.Snapshot) {
	old, due := r.rival.dueToEnd, map[string]overdue{}
	for _, termination := range snapshot.GetLastDecision().GetPlan().GetTerminate() {
		if known, ok := old[termination.GetId()]; ok {
			due[termination.GetId()] = known
		} else if t := r.nodes[termination.GetId()]; t != nil {
			due[termination.GetId()] = overdue{t.node, r.now}
		}
	}
	r.rival.dueToEnd = due
	for _, id := range slices.Sorted(maps.Keys(old)) {
		node, stayed := old[id].node, r.now.Sub(old[id].since)
		if _, still := due[id]; !still && stayed > keptTooLong {
			r.emit(apiv1.Event_DIFFERENCE, namesOf(node), "the other autoscaler kept %s for %s after tickscale would have ended it, which cost %s",
				title(node), render.Duration(stayed), render.Money(policy.NodePrice(snapshot.GetConfig(), node)*stayed.Hours()))
		}
	}
}
