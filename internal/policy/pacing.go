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
// the groups that start together.
func Sendable(snapshot *apiv1.Snapshot) map[string][][]*apiv1.Node {
	sendable := map[string][][]*apiv1.Node{}
	for name, q := range queuesOf(snapshot) {
		room := upscalingLimit(snapshot.GetConfig(), q.running) - q.launched
		if OnTrial(snapshot.GetTypeStates()[name]) {
			room = 1 - q.onTheWay
		}
		for _, group := range groupsOf(q.queued, int(GroupSize(snapshot.GetConfig().GetNodeTypes()[name]))) {
			if room <= 0 {
				break
			}
			room -= len(group) // a group may overshoot, or one larger than the limit would never start
			sendable[name] = append(sendable[name], group)
		}
	}
	return sendable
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
			state, joined := snapshot.GetTypeStates()[n.GetNodeType()], n.GetInstance().GetJoinedAt().AsTime()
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
	const roundingError = 1e-9 // 0.1 x 30 is 3, not just over
	limit := math.Ceil(config.GetUpscalingSpeed()*float64(max(1, running)) - roundingError)
	return int(max(1, min(limit, math.MaxInt32)))
}

// groupsOf orders a queue and cuts it into the units that start together.
func groupsOf(queued []*apiv1.Node, size int) [][]*apiv1.Node {
	slices.SortStableFunc(queued, func(a, b *apiv1.Node) int {
		return cmp.Or(
			cmp.Compare(a.GetInstance().GetDecisionTick(), b.GetInstance().GetDecisionTick()),
			cmp.Compare(a.GetGroup(), b.GetGroup()),
		)
	})
	var groups [][]*apiv1.Node
	for len(queued) > 0 {
		n := 1
		for n < min(size, len(queued)) && queued[n].GetGroup() == queued[0].GetGroup() {
			n++
		}
		groups, queued = append(groups, queued[:n]), queued[n:]
	}
	return groups
}
