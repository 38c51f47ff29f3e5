package status

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Wait is a request or a gang, with what a plan leaves unmet of it.
type Wait struct {
	// Name is `demand/i`, `gangs/g`, `minimum/i` or `headroom/i`.
	Name string
	// One of Request and Gang is set.
	Request *apiv1.Request
	Gang    *apiv1.Gang
	// Count is all its pieces, and Unmet those that the plan does not serve.
	Count, Unmet int64
	obstacle     *apiv1.Unmet
}

// Waits returns all demand, gangs, minimums and headroom, the unmet first and then the largest counts.
// The plan may be absent, or made from an earlier tick in which the requests had other names.
func Waits(snapshot *apiv1.Snapshot, plan *apiv1.Plan) []*Wait {
	var waits []*Wait
	add := func(list policy.List, requests []*apiv1.Request) {
		for i, request := range requests {
			waits = append(waits, &Wait{Name: policy.RequestName(list, i), Request: request, Count: resources.Count(request)})
		}
	}
	add(policy.Demand, snapshot.GetDemand())
	for i, gang := range snapshot.GetGangs() {
		wait := &Wait{Name: policy.RequestName(policy.Gangs, i), Gang: gang}
		for _, bundle := range gang.GetBundles() {
			wait.Count += resources.Count(bundle)
		}
		waits = append(waits, wait)
	}
	add(policy.Minimum, snapshot.GetMinimum())
	add(policy.Headroom, snapshot.GetConfig().GetHeadroom())
	waits = slices.DeleteFunc(waits, func(w *Wait) bool { return w.Count == 0 })
	attachUnmet(waits, plan.GetUnmet())
	for _, wait := range waits {
		if wait.Request.GetStuck() != nil {
			wait.Unmet = wait.Count
		}
	}
	slices.SortStableFunc(waits, func(a, b *Wait) int {
		return cmp.Or(cmp.Compare(b.Unmet, a.Unmet), cmp.Compare(b.Count, a.Count))
	})
	return waits
}

// attachUnmet trusts an entry's name if the request there is still the same, and otherwise looks for one that is.
func attachUnmet(waits []*Wait, unmet []*apiv1.Unmet) {
	if len(unmet) == 0 {
		return
	}
	byName := make(map[string]*Wait, len(waits))
	for _, wait := range waits {
		byName[wait.Name] = wait
	}
	var moved []*apiv1.Unmet
	for _, entry := range unmet {
		if wait := byName[policy.EntryName(entry.GetRequest())]; wait != nil && wait.identity() == identityOf(entry) {
			wait.attach(entry)
		} else {
			moved = append(moved, entry)
		}
	}
	if len(moved) == 0 {
		return
	}
	alike := map[string][]*Wait{}
	for _, wait := range waits {
		if key := wait.identity(); wait.Unmet < wait.Count {
			alike[key] = append(alike[key], wait)
		}
	}
	for _, entry := range moved {
		key := identityOf(entry)
		if candidates := alike[key]; len(candidates) > 0 {
			if candidates[0].attach(entry); candidates[0].Unmet == candidates[0].Count {
				alike[key] = candidates[1:]
			}
		}
	}
}

func (w *Wait) attach(entry *apiv1.Unmet) {
	w.Unmet = min(w.Count, w.Unmet+entry.GetCount())
	w.obstacle = cmp.Or(w.obstacle, entry)
}

func (w *Wait) identity() string { return identity(w.Name, w.Gang.GetId(), w.Request) }

func identityOf(entry *apiv1.Unmet) string {
	return identity(entry.GetRequest(), entry.GetGangId(), entry.GetShape())
}

// identity is what stays the same of a request from tick to tick.
func identity(name, gangID string, request *apiv1.Request) string {
	list := string(policy.ListOf(name))
	if policy.ListOf(name) == policy.Gangs {
		return list + "/" + gangID
	}
	// Encoding fails only on text that is not UTF-8, which no decoded snapshot holds.
	shape, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&apiv1.Request{
		Resources: request.GetResources(), Selector: request.GetSelector(), Constraints: request.GetConstraints(),
		Id: request.GetId(), Name: request.GetName(), Owner: request.GetOwner(), Stuck: request.GetStuck(),
	})
	return list + "/" + string(shape)
}

// Standing reports whether the wait is a minimum or headroom, which stays in the snapshot once it is served.
func (w *Wait) Standing() bool {
	return policy.ListOf(w.Name).Standing()
}

// ID returns the sender's name for the request or gang.
func (w *Wait) ID() string { return cmp.Or(w.Gang.GetId(), w.Request.GetId()) }

// WorkName returns what its user calls the work, or nothing.
func (w *Wait) WorkName() string { return cmp.Or(w.Gang.GetName(), w.Request.GetName()) }

// Owner returns whose the work is, or nil.
func (w *Wait) Owner() *apiv1.Owner { return cmp.Or(w.Gang.GetOwner(), w.Request.GetOwner()) }

// Describe says what one piece needs, or lists a gang's first bundles.
func (w *Wait) Describe() string {
	if w.Gang == nil {
		return resources.DescribeRequest(w.Request)
	}
	strategy := cmp.Or(w.Gang.GetStrategy(), apiv1.Gang_PACK)
	return fmt.Sprintf("%s gang of %s", strategy, DescribeRequests(w.Gang.GetBundles()))
}

// DescribeRequests lists requests with their counts, merging neighbours that are alike.
func DescribeRequests(requests []*apiv1.Request) string {
	const mostShapes = 3
	var parts []string
	for i := 0; i < len(requests); {
		if len(parts) == mostShapes {
			return strings.Join(parts, " + ") + " + …"
		}
		shape, count := resources.DescribeRequest(requests[i]), int64(0)
		for ; i < len(requests) && resources.DescribeRequest(requests[i]) == shape; i++ {
			count += resources.Count(requests[i])
		}
		parts = append(parts, fmt.Sprintf("%d x {%s}", count, shape))
	}
	return strings.Join(parts, " + ")
}

// Blocked returns what keeps the wait from being served, if anything does.
func (w *Wait) Blocked(snapshot *apiv1.Snapshot) (count int64, cause apiv1.Unmet_Cause, reason string) {
	if w.Request.GetStuck() != nil {
		return w.Count, apiv1.Unmet_STUCK, stuckReason(snapshot, w.Request)
	}
	return w.Unmet, w.obstacle.GetCause(), w.obstacle.GetReason()
}

func stuckReason(snapshot *apiv1.Snapshot, request *apiv1.Request) string {
	stuck := request.GetStuck()
	reason := "held on node " + stuck.GetNodeId()
	if node := FindNode(snapshot, stuck.GetNodeId()); node != nil {
		reason = "held on node " + node.GetId()
		for _, name := range Amounts(request.GetResources()).Names() {
			if shares := DeviceShares(snapshot.GetConfig(), node, name); len(shares) > 0 {
				reason += fmt.Sprintf(", where the free share of each %s is %s", name, FreeShares(shares))
			}
		}
	}
	reason += "; it would not move to a new node, so none is bought"
	if stuck.GetRemedy() != "" {
		reason += "; " + stuck.GetRemedy()
	}
	return reason
}

// waiting lists what waits under the snapshot's newest decision.
func waiting(snapshot *apiv1.Snapshot) (list []*apiv1.Waiting, omitted *int64) {
	var plan *apiv1.Plan
	if Planned(snapshot) {
		plan = snapshot.GetLastDecision().GetPlan()
	}
	waits, omitted := listed(slices.DeleteFunc(Waits(snapshot, plan), func(w *Wait) bool { return w.Standing() && w.Unmet == 0 }))
	otherwise := unblockedReason(snapshot)
	for _, wait := range waits {
		unmet, cause, reason := wait.Blocked(snapshot)
		list = append(list, &apiv1.Waiting{
			Name: wait.Name, Id: wait.ID(), WorkName: wait.WorkName(), Owner: wait.Owner(), Description: wait.Describe(),
			Count: &wait.Count, Unmet: &unmet, Cause: cause, Reason: cmp.Or(reason, otherwise),
		})
	}
	return list, omitted
}

// unblockedReason says why a request waits that no plan calls unmet. Only the planner knows which node it would take.
func unblockedReason(snapshot *apiv1.Snapshot) string {
	switch {
	case snapshot.GetStale():
		return "nothing is launched while the view is stale"
	case snapshot.GetPaused():
		return "nothing is launched while scaling is paused"
	case !Planned(snapshot):
		return "the scheduler has not planned it"
	case snapshot.GetDryRun() && len(snapshot.GetLastDecision().GetPlan().GetLaunch()) > 0:
		return "would be served, but a dry run launches nothing"
	case slices.ContainsFunc(snapshot.GetNodes(), Pending):
		return "has room on nodes that run or are starting"
	default:
		return "has room; the framework has yet to place it"
	}
}

// WaitingCount returns how many pieces of demand and bundles of gangs wait.
func WaitingCount(snapshot *apiv1.Snapshot) (count int64) {
	for request := range waitingRequests(snapshot) {
		count += resources.Count(request)
	}
	return count
}

func waitingRequests(snapshot *apiv1.Snapshot) iter.Seq[*apiv1.Request] {
	return func(yield func(*apiv1.Request) bool) {
		for _, request := range snapshot.GetDemand() {
			if !yield(request) {
				return
			}
		}
		for _, gang := range snapshot.GetGangs() {
			for _, bundle := range gang.GetBundles() {
				if !yield(bundle) {
					return
				}
			}
		}
	}
}
