package policy

import apiv1 "github.com/tickscale/tickscale/pkg/api/v1"

// ExistingStates lists the states in which an instance Exists, in the order in which it passes them.
var ExistingStates = []State{
	Queued, Requested, Allocated, Installing, Running, Replacing, StopRequested, Stopping, Stopped, Terminating,
}

// StateOf returns a node's state. A snapshot file may leave it out, which means RUNNING.
func StateOf(node *apiv1.Node) State {
	if node.GetState() == apiv1.Node_UNSPECIFIED {
		return Running
	}
	return node.GetState()
}

// Pending says whether the instance is on its way, and counts as an empty node.
func Pending(s State) bool { return s == Queued || s == Requested || Booting(s) }

// Booting says whether the instance has a machine and no node yet.
func Booting(s State) bool { return s == Allocated || s == Installing }

// Live says whether the instance is pending or running: nothing has begun to end it.
func Live(s State) bool { return Pending(s) || s == Running }

// Active says whether the instance has a node that may hold work.
func Active(s State) bool { return s == Running || Leaving(s) }

// Leaving says whether the instance has a node that is being emptied.
func Leaving(s State) bool { return s == Replacing || s == StopRequested || s == Stopping }

// TakesWork says whether the instance has a node that is not known to drain.
func TakesWork(s State) bool { return Active(s) && s != Stopping }

// Down says whether the instance's node is dead or never came, and its machine is still there.
func Down(s State) bool { return s == Stopped || s == Terminating }

// HasMachine says whether the instance is known to have a machine, which is paid for.
func HasMachine(s State) bool { return Booting(s) || Active(s) || Down(s) }

// HoldsSlot says whether the instance counts against max_workers. One that is only asked to stop may come back.
func HoldsSlot(s State) bool { return Pending(s) || TakesWork(s) }

// Ended says whether the instance has no machine and will get none.
func Ended(s State) bool { return s == Terminated || s == AllocationFailed }

// Exists says whether the instance has a machine or may get one, and so counts against the price cap.
func Exists(s State) bool { return !Ended(s) }

// IsWorker says whether a node is one that tickscale pays for and may end.
func IsWorker(node *apiv1.Node) bool { return !node.GetHead() && !node.GetUnmanaged() }

// IsRoom says whether waiting work may be planned onto a node.
func IsRoom(node *apiv1.Node) bool {
	return Live(StateOf(node)) && !node.GetMissing() && node.GetHold() != apiv1.Hold_UNLINKED
}

// Busy says whether anything runs on a node: it uses a resource, or its framework calls it busy.
func Busy(node *apiv1.Node) bool {
	return node.GetBusy() || anyUsed(node.GetUsedNow()) || anyUsed(node.GetUsed())
}

func anyUsed(used map[string]float64) bool {
	for _, amount := range used {
		if amount > 0 {
			return true
		}
	}
	return false
}
