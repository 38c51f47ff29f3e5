package reports

import (
	"maps"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/dirty"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// sameIdleWithin is how far two copies of a reporter may differ on when a node became idle.
const sameIdleWithin = 2 * time.Second

// Node is one node of the framework's.
type Node struct {
	source       *source
	report       *apiv1.ReportedNode
	machineID    string
	namedMachine string // by its reporter; see Relink
	firstSeen    time.Time
	appeared     time.Time
	workSince    time.Time              // when a piece last came or went
	workChanged  bool                   // since it was first listed
	idleSince    time.Time              // on our clock
	idleFirst    *timestamppb.Timestamp // the start of this spell of idleness, as it was first reported
	history      []usage                // oldest first; the last is the newest report's
	settled      usage
}

// Report is the newest word on the node.
func (n *Node) Report() *apiv1.ReportedNode { return n.report }

// Source names its reporter.
func (n *Node) Source() string { return n.source.name }

// MachineID is the provider's id for its machine: the one that the framework gives, unless it was relinked.
func (n *Node) MachineID() string { return n.machineID }

// Appeared is when it was first reported. It is zero for a node in its source's first report, which may be of any age.
func (n *Node) Appeared() time.Time { return n.appeared }

// FirstSeen is when this leader first heard of it, and so the latest that it can have joined.
func (n *Node) FirstSeen() time.Time { return n.firstSeen }

// IdleSince is zero for a node that is not idle.
func (n *Node) IdleSince() time.Time { return n.idleSince }

// Idle says whether there is a node, and nothing runs on it.
func (n *Node) Idle() bool { return n != nil && !n.idleSince.IsZero() }

// Alive says whether there is a node, and it is not dead.
func (n *Node) Alive() bool { return n != nil && n.report.GetStatus() != apiv1.ReportedNode_DEAD }

// Draining says whether the node takes no more work.
func (n *Node) Draining() bool { return n.report.GetStatus() == apiv1.ReportedNode_DRAINING }

// Head says whether there is a node, and it is the head.
func (n *Node) Head() bool { return n != nil && n.report.GetHead() }

// Settled returns the least usage since the demand was observed.
func (n *Node) Settled() map[string]float64 { return n.settled.used }

// BehindDemand says whether its source's demand has grown since it last listed its nodes. The demand may then have
// seen this node die, and hold its work already.
func (n *Node) BehindDemand() bool { return n.source.grewAsOf.After(n.source.nodesSeen.asOf) }

// ListsWork says whether there is a node, and its source is one that lists work.
func (n *Node) ListsWork() bool { return n != nil && n.source.listsWork }

// Fill copies what the framework says of the node into a snapshot's.
func (n *Node) Fill(out *apiv1.Node) {
	r := n.report
	out.FrameworkId, out.Total, out.Labels, out.Busy = r.GetId(), r.GetTotal(), r.GetLabels(), !n.Idle()
	out.Used, out.Devices, out.Gangs, out.Work = n.settled.used, n.settled.devices, n.settled.gangs, r.GetWork()
	if len(r.GetWork()) > 0 {
		out.WorkSince = timestamppb.New(n.workSince)
	}
	if !maps.Equal(r.GetUsed(), n.settled.used) {
		out.UsedNow = r.GetUsed()
	}
	if !dirty.SameList(r.GetDevices(), n.settled.devices) {
		out.DevicesNow = r.GetDevices()
	}
}

// continuesIdle compares with the spell's first report, so that work in short bursts cannot creep past unnoticed.
func (n *Node) continuesIdle(reported *apiv1.ReportedNode) bool {
	return n.Idle() && reported.GetIdleSince().AsTime().Sub(n.idleFirst.AsTime()).Abs() <= sameIdleWithin
}

// nextIdleSince moves a reported idle time onto our clock. It is zero for a node that is not idle.
func (n *Node) nextIdleSince(reported *apiv1.ReportedNode, asOf, now time.Time) time.Time {
	for _, amount := range reported.GetUsed() {
		if amount > 0 {
			return time.Time{}
		}
	}
	switch {
	case reported.GetBusy() || len(reported.GetGangs()) > 0 || len(reported.GetWork()) > 0:
		return time.Time{}
	case n.continuesIdle(reported):
		return n.idleSince
	default:
		return now.Add(-max(0, asOf.Sub(clock.TimeOr(reported.GetIdleSince(), asOf))))
	}
}

// life ranks the nodes of one machine.
func (n *Node) life() int {
	switch {
	case !n.Alive():
		return 0
	case n.Draining():
		return 1
	case n.Idle():
		return 2
	}
	return 3
}

// WorkIsAsFirstReported says whether no piece has come or gone since its work was first listed.
func (n *Node) WorkIsAsFirstReported() bool { return !n.workChanged }
