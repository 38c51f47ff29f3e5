package policy

import (
	"cmp"
	"math"
	"slices"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// UpscalingRound is the period that upscaling_speed refers to: one round of Ray's autoscaler.
const UpscalingRound = 5 * time.Second

// typeQueue is what paces one type's launches.
type typeQueue struct {
	queued   []*apiv1.Node
	running  int
	launched int // within the last round, and not yet joined
	onTheWay int // launched at any time, and still to show whether the type works; none may count for ever
}

// Sendable returns, for each type, the QUEUED instances that may go to the provider now. They come oldest first, in
// the units that start together: a group, a gang's batch, or one instance. A unit is of one offering.
func Sendable(snapshot *apiv1.Snapshot) map[string][][]*apiv1.Node {
	sendable := map[string][][]*apiv1.Node{}
	for name, q := range queuesOf(snapshot) {
		// A batch may be refused again and again for its size, so it takes no room from the rest of the queue.
		limit := upscalingLimit(snapshot.GetConfig(), q.running) - q.launched
		room := map[bool]int{false: limit, true: limit}
		for _, unit := range unitsOf(q.queued, int(GroupSize(snapshot.GetConfig().GetNodeTypes()[name]))) {
			isBatch := unit[0].GetInstance().GetBatch() != ""
			if AwaitsTrial(snapshot, unit[0]) {
				if q.onTheWay > 0 {
					continue
				}
			} else if room[isBatch] <= 0 {
				continue
			}
			room[isBatch] -= len(unit) // a unit may overshoot, or one larger than the limit would never start
			q.onTheWay += len(unit)
			sendable[name] = append(sendable[name], unit)
		}
	}
	return sendable
}

// AwaitsTrial says whether a QUEUED instance's offering is on trial, so that it is sent only while no other of its type
// is on its way.
func AwaitsTrial(snapshot *apiv1.Snapshot, node *apiv1.Node) bool {
	return OnTrial(snapshot.GetTypeStates()[OfferingOf(node).String()])
}

// Calls joins a type's units into the calls that launch them, of at most so many keys unless one unit has more. A call
// buys one offering, and a gang's batch has a call to itself.
func Calls(units [][]*apiv1.Node, mostKeys int) (calls [][]*apiv1.Node) {
	open := map[string]int{} // by offering, the call that may still grow
	for _, unit := range units {
		first := unit[0].GetInstance()
		if at, isOpen := open[first.GetOffering()]; isOpen && first.GetBatch() == "" && len(calls[at])+len(unit) <= mostKeys {
			calls[at] = append(calls[at], unit...)
			continue
		}
		if first.GetBatch() == "" {
			open[first.GetOffering()] = len(calls)
		}
		calls = append(calls, slices.Clone(unit))
	}
	return calls
}

func queuesOf(snapshot *apiv1.Snapshot) map[string]*typeQueue {
	queues := map[string]*typeQueue{}
	for _, n := range snapshot.GetNodes() {
		if n.GetState() == Queued {
			q := cmp.Or(queues[n.GetNodeType()], &typeQueue{})
			q.queued, queues[n.GetNodeType()] = append(q.queued, n), q
		}
	}
	if len(queues) == 0 {
		return nil
	}
	now := snapshot.GetTime().AsTime()
	roundBegan := now.Add(-UpscalingRound)
	for _, n := range snapshot.GetNodes() {
		switch q, launch := queues[n.GetNodeType()], n.GetInstance().GetLaunch(); {
		case q == nil || n.GetHead():
		case n.GetState() == Running:
			q.running++
			state, joined := snapshot.GetTypeStates()[OfferingOf(n).String()], n.GetInstance().GetJoinedAt().AsTime()
			if state.GetDiedYoung() && joined.After(state.GetFailedAt().AsTime()) && now.Sub(joined) < Youth {
				q.onTheWay++ // it has yet to show that it lasts
			}
		case Pending(n.GetState()) && launch != nil && IsRoom(n):
			q.onTheWay++
			if launch.GetAttemptedAt().AsTime().After(roundBegan) {
				q.launched++
			}
		}
	}
	return queues
}

// upscalingLimit is how many launches of a type a round may have.
func upscalingLimit(config *apiv1.Config, running int) int {
	if config == nil || config.UpscalingSpeed == nil {
		return math.MaxInt32
	}
	limit := math.Ceil(config.GetUpscalingSpeed()*float64(max(1, running)) - roundingError)
	return int(max(1, min(limit, math.MaxInt32)))
}

// unitsOf orders a queue and cuts it into the units that start together.
func unitsOf(queued []*apiv1.Node, groupSize int) (units [][]*apiv1.Node) {
	slices.SortStableFunc(queued, func(a, b *apiv1.Node) int {
		return cmp.Or(
			cmp.Compare(a.GetInstance().GetDecisionTick(), b.GetInstance().GetDecisionTick()),
			cmp.Compare(a.GetInstance().GetBatch(), b.GetInstance().GetBatch()),
			cmp.Compare(a.GetGroup(), b.GetGroup()),
		)
	})
	for len(queued) > 0 {
		first, n := queued[0].GetInstance(), 1
		joins := func(next *apiv1.Node) bool {
			if first.GetBatch() != "" {
				return next.GetInstance().GetBatch() == first.GetBatch()
			}
			return n < groupSize && next.GetGroup() == queued[0].GetGroup() && next.GetInstance().GetOffering() == first.GetOffering()
		}
		for n < len(queued) && joins(queued[n]) {
			n++
		}
		units, queued = append(units, queued[:n]), queued[n:]
	}
	return units
}
