package policy

import apiv1 "github.com/tickscale/tickscale/pkg/api/v1"

// trialAfter is how many failures in a row put a type on trial. A single one may be one bad machine.
const trialAfter = 2

// OnTrial says whether a type's machines keep failing to join. Unlike a refusal that costs money, so the rest of
// its queue waits until one has joined.
func OnTrial(state *apiv1.TypeState) bool {
	class := state.GetFailure().GetClass()
	neverJoined := class == apiv1.Failure_TIMED_OUT || class == apiv1.Failure_LOST
	return Unproven(state) && state.GetFailures() >= trialAfter && neverJoined
}

// Unproven says whether a type's last launch failed, and no node of it has joined since.
func Unproven(state *apiv1.TypeState) bool {
	return state.GetRestUntil().AsTime().After(state.GetFailedAt().AsTime()) // a node that had joined causes no rest
}
