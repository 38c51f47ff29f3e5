package policy

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Youth is how long after its join a node's loss counts as a failed launch.
const Youth = 2 * time.Minute

// trialAfter is how many failures in a row put a type on trial. A single one may be one bad machine.
const trialAfter = 2

// OnTrial says whether a type's machines keep failing to join, or to last. Unlike a refusal that costs money, so the
// rest of its queue waits until one has done better.
func OnTrial(state *apiv1.TypeState) bool {
	class := state.GetFailure().GetClass()
	neverJoined := class == apiv1.Failure_TIMED_OUT || class == apiv1.Failure_LOST
	return Unproven(state) && (state.GetWastedTries() >= trialAfter || state.GetFailures() >= trialAfter && neverJoined)
}

// LacksCapacity says whether a failure means only that the cloud had no machine to give.
func LacksCapacity(class apiv1.Failure_Class) bool {
	return class == apiv1.Failure_STOCK_OUT || class == apiv1.Failure_ZONE || class == apiv1.Failure_QUOTA ||
		class == apiv1.Failure_UNFILLED
}

// LostYoung says whether a type's last failure was that of a node which had only just joined.
func LostYoung(state *apiv1.TypeState) bool {
	class := state.GetFailure().GetClass()
	return state.GetDiedYoung() && (class == apiv1.Failure_LOST || class == apiv1.Failure_INTERRUPTED)
}

// Unproven says whether a type's last launch failed, and no node of it has done better since.
func Unproven(state *apiv1.TypeState) bool {
	return state.GetRestUntil().AsTime().After(state.GetFailedAt().AsTime()) // a node that had lasted causes no rest
}

// NextTry returns when a resting type is launched next: at its turn for work that waits for it, or else when its rest ends.
func NextTry(state *apiv1.TypeState) *timestamppb.Timestamp {
	return cmp.Or(state.GetNextTryAt(), state.GetRestUntil())
}
