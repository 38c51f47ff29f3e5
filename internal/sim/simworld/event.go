package simworld

import (
	"fmt"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Kind is what happened.
type Kind string

// What happens to a machine.
const (
	// Launched means that a machine has come to exist.
	Launched Kind = "launched"
	// Refused means that a key got no machine. The event has a NodeType and a Failure, and no Machine.
	Refused Kind = "refused"
	// Joined means that its node takes work.
	Joined Kind = "joined"
	// DrainAccepted means that its node takes no more work.
	DrainAccepted Kind = "drain accepted"
	// DrainRefused means that its node was busy.
	DrainRefused Kind = "drain refused"
	// Stopped means that its node is dead.
	Stopped Kind = "stopped"
	// Terminated means that the cloud was asked to end it. The Machine still shows what ran on it.
	Terminated Kind = "terminated"
	// Reclaimed means that the cloud took it back.
	Reclaimed Kind = "reclaimed"
	// Gone means that it no longer exists, and costs nothing from now on.
	Gone Kind = "gone"
)

// What happens to pieces of work.
const (
	// Started means that pieces have begun to run on a node.
	Started Kind = "started"
	// Finished means that they ran to their end, or were cancelled.
	Finished Kind = "finished"
	// Killed means that their node, or another of their gang, stopped. They wait again.
	Killed Kind = "killed"
	// Withdrawn means that replicas which still waited are no longer wanted. The event has no Machine.
	Withdrawn Kind = "withdrawn"
	// Copied means that a copy of a piece on a draining node has begun to start on this one.
	Copied Kind = "copied"
	// Moved means that a piece has left this node, since its copy has taken over.
	Moved Kind = "moved"
	// CopyDropped means that a copy has stopped before it could take over.
	CopyDropped Kind = "copy dropped"
)

// Event is one thing that happened.
type Event struct {
	Time     time.Time
	Kind     Kind
	NodeType string
	Machine  *Machine
	Failure  *apiv1.Failure

	// Job and JobName say whose pieces these are.
	Job     JobID
	JobName string
	// Count is how many pieces, and Resources what each needs.
	Count     int64
	Resources map[string]float64
	// Waited is, for Started and Withdrawn, the time since the job was submitted.
	Waited time.Duration
}

func (e Event) String() string {
	switch {
	case e.Failure != nil:
		return fmt.Sprintf("%s %s: %v", e.NodeType, e.Kind, e.Failure.GetClass())
	case e.Machine == nil:
		return fmt.Sprintf("%d of %s %s", e.Count, e.JobName, e.Kind)
	case e.Job != 0:
		return fmt.Sprintf("%d of %s %s on %s", e.Count, e.JobName, e.Kind, e.Machine.ID)
	case e.Kind == Launched:
		return fmt.Sprintf("%s (%s) launched with key %s", e.Machine.ID, e.NodeType, e.Machine.Key)
	default:
		return fmt.Sprintf("%s (%s) %s", e.Machine.ID, e.NodeType, e.Kind)
	}
}

func (w *World) emit(e Event) {
	if w.opts.Observe == nil {
		return
	}
	e.Time = w.now
	if e.Machine != nil {
		e.NodeType = e.Machine.NodeType
	}
	w.opts.Observe(e)
}
