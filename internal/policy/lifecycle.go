package policy

import (
	"errors"
	"fmt"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// State is an instance's place in the lifecycle.
type State = apiv1.Node_State

// The states, under shorter names.
const (
	Queued           = apiv1.Node_QUEUED
	Requested        = apiv1.Node_REQUESTED
	Allocated        = apiv1.Node_ALLOCATED
	Installing       = apiv1.Node_INSTALLING
	Running          = apiv1.Node_RUNNING
	Replacing        = apiv1.Node_REPLACING
	StopRequested    = apiv1.Node_STOP_REQUESTED
	Stopping         = apiv1.Node_STOPPING
	Stopped          = apiv1.Node_STOPPED
	Terminating      = apiv1.Node_TERMINATING
	Terminated       = apiv1.Node_TERMINATED
	AllocationFailed = apiv1.Node_ALLOCATION_FAILED
)

// Event is something that happens to an instance.
type Event string

// The events.
const (
	Send      Event = "send"      // a call to the provider is claimed
	Withdraw  Event = "withdraw"  // the instance is dropped with no machine of its own
	Allocate  Event = "allocate"  // the provider names its machine
	Deny      Event = "deny"      // the provider gives no machine
	Install   Event = "install"   // the machine sets itself up
	Join      Event = "join"      // its node is reported alive
	MakeRoom  Event = "make room" // its work needs room elsewhere before it is drained
	AskToStop Event = "ask"       // the framework is asked to drain the node
	Resume    Event = "resume"    // the drain is refused or called off, or comes to nothing
	Drain     Event = "drain"     // the node takes no more work
	Stop      Event = "stop"      // the node is dead, overdue or given up
	Terminate Event = "terminate" // the machine may be ended
	Vanish    Event = "vanish"    // the provider no longer lists the machine
	Reappear  Event = "reappear"  // the provider lists a machine that it had ended
)

var transitions = map[State]map[Event]State{
	Queued:           {Send: Requested, Withdraw: Terminated},
	Requested:        {Send: Requested, Allocate: Allocated, Deny: AllocationFailed, Withdraw: Terminated},
	Allocated:        {Install: Installing, Join: Running, Stop: Stopped, Vanish: Terminated},
	Installing:       {Join: Running, Stop: Stopped, Vanish: Terminated},
	Running:          {MakeRoom: Replacing, AskToStop: StopRequested, Drain: Stopping, Stop: Stopped, Vanish: Terminated},
	Replacing:        {AskToStop: StopRequested, Resume: Running, Drain: Stopping, Stop: Stopped, Vanish: Terminated},
	StopRequested:    {Resume: Running, Drain: Stopping, Stop: Stopped, Vanish: Terminated},
	Stopping:         {Resume: Running, Stop: Stopped, Vanish: Terminated},
	Stopped:          {Join: Running, Terminate: Terminating, Vanish: Terminated},
	Terminating:      {Join: Running, Vanish: Terminated},
	Terminated:       {Reappear: Terminating},
	AllocationFailed: {},
}

// ErrTransition marks an event that the table does not allow.
var ErrTransition = errors.New("not allowed")

// Next returns the state after an event. On error the state is unchanged: report that instance and carry on.
func Next(s State, e Event) (State, error) {
	if to, ok := transitions[s][e]; ok {
		return to, nil
	}
	return s, fmt.Errorf("%s is %w while %v", e, ErrTransition, s)
}

// Known says whether the table has the state.
func Known(s State) bool { return transitions[s] != nil }
