package ledger

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/core/evidence"
	"github.com/tickscale/tickscale/internal/core/reports"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Instance is one machine, from the decision to buy it until it is gone. What is stored of it changes only through
// the Ledger.
type Instance struct {
	id, nodeType, group string
	state               policy.State
	protected           bool
	info                *apiv1.Instance
	shared              bool            // a snapshot or the store holds info, so the next edit copies it
	unanswered          *apiv1.Instance // info as it was under a drain that came to nothing

	Memory
}

// Memory is what is known of an instance and not stored. After a restart it begins again, which only delays a
// time-out.
type Memory struct {
	// Node is its node, alive or dead, if one is reported.
	Node     *reports.Node
	Evidence evidence.Record
	// Waited is the time in this state, not counting stale or paused time.
	Waited time.Duration
	// MachineEnding says that the provider is ending its machine, or taking it back.
	MachineEnding bool
	// TerminateClaimedAt is when a call that ends its machine may last have been claimed.
	TerminateClaimedAt time.Time
	// Young says that it is a launch of ours that has joined, and has yet to show that it lasts.
	Young bool
	// FormerNode is the node that its machine had under an earlier instance, which is not its own.
	FormerNode *reports.Node
	// Counted says that its termination is in the totals, should its machine be listed again.
	Counted bool
	// IdleFloor is the earliest that its idle clock starts.
	IdleFloor time.Time
	// ActivityTick is the first tick to show its present spell of work or idleness.
	ActivityTick uint64
	// AskAgainAt is when a framework that declined to drain it may be asked again.
	AskAgainAt time.Time
	// HeldBackBy is the limit for which the last repeat of its launch was refused.
	HeldBackBy policy.Limit
	// ReplacementLabels are those asked for with the usage that its listed work does not explain, and ReplacementSlices
	// is into how many pieces that usage is cut. Both are unset until needed.
	ReplacementLabels map[string]string
	ReplacementSlices int64
	// Room is the last plan's word on its work, while it is being emptied.
	Room *apiv1.Room
	// AwaitsWorkUntil is how long it is kept, if idle, for work that is leaving another node.
	AwaitsWorkUntil time.Time
	// Moving is set while a move drains it.
	Moving *Moving
	// Shown is what the last snapshot derived for it.
	Shown Derived
}

// Moving is how the work of a node that a move drains has fared.
type Moving struct {
	// Sizes counts its pieces by what they need: the most that it has had since the time Since.
	Sizes map[string]int64
	Since time.Time
	// Homeless says that some of them wait for room now. BoughtPerHour is the price of what was launched at such times.
	Homeless      bool
	BoughtPerHour float64
}

// Derived is what a snapshot shows of an instance that follows from time, the config or other instances. Each tick
// compares it with the last, so no such change has to be announced.
type Derived struct {
	Drifted, Expected bool
	Hold              apiv1.Hold_Reason
	UnansweredDrain   *apiv1.Drain
	Room              *apiv1.Room
	// EarlyNode is a node that joined before the launch call returned, and is likely this instance's.
	EarlyNode *reports.Node
}

// FromStored undoes Stored.
func FromStored(record *apiv1.Node) *Instance {
	in := &Instance{
		id: record.GetId(), nodeType: record.GetNodeType(), group: record.GetGroup(), state: record.GetState(),
		protected: record.GetProtected(), info: cmp.Or(record.GetInstance(), &apiv1.Instance{}), shared: true,
	}
	if in.state == policy.Running && in.info.GetDrain() != nil {
		in.unanswered, in.info = in.info, proto.CloneOf(in.info)
		clearEnd(in.info)
	}
	return in
}

// Stored returns what the store keeps. Format 1 has no field for an unanswered drain, and writes it as a drain on an
// instance that is RUNNING. Only this method and FromStored know that.
func (in *Instance) Stored() *apiv1.Node {
	record := in.Record()
	if old := in.Unanswered(); old != nil {
		info := proto.CloneOf(in.info)
		info.Drain, info.EndCause, info.EndReason = old.GetDrain(), old.GetEndCause(), old.GetEndReason()
		record.Instance = info
	}
	return record
}

// Record returns the ledger's part of the instance's node in a snapshot.
func (in *Instance) Record() *apiv1.Node {
	in.shared = true
	return &apiv1.Node{
		Id: in.id, NodeType: in.nodeType, Group: in.group, State: in.state, Protected: in.protected, Instance: in.info,
	}
}

// clearEnd takes back all that was to end an instance.
func clearEnd(info *apiv1.Instance) {
	info.Drain, info.EndCause, info.EndReason, info.Failure = nil, apiv1.Termination_UNSPECIFIED, "", nil
}

// ID names the instance.
func (in *Instance) ID() string { return in.id }

// Type names its node type.
func (in *Instance) Type() string { return in.nodeType }

// Offering names what it was bought as.
func (in *Instance) Offering() policy.Offering {
	return policy.Offering{Type: in.nodeType, Name: in.info.GetOffering()}
}

// Group names the instances that it starts and ends with, or is empty.
func (in *Instance) Group() string { return in.group }

// State is its place in the lifecycle.
func (in *Instance) State() policy.State { return in.state }

// Protected says whether an operator has asked that it is never ended.
func (in *Instance) Protected() bool { return in.protected }

// Info is its record, for reading. Ledger.Edit returns it for changing.
func (in *Instance) Info() *apiv1.Instance { return in.info }

// Unanswered returns a RUNNING instance's record as it was under a drain that came to nothing, or nil.
func (in *Instance) Unanswered() *apiv1.Instance {
	if in.state != policy.Running {
		return nil
	}
	return in.unanswered
}

// Adopted says whether the provider listed it without a plan having bought it.
func (in *Instance) Adopted() bool { return in.info.GetDecisionTick() == 0 }

// HasEndCause says whether a rule or a failure already ends it.
func (in *Instance) HasEndCause() bool { return in.info.GetEndCause() != apiv1.Termination_UNSPECIFIED }

// StateSince is when it entered its state.
func (in *Instance) StateSince() time.Time { return in.info.GetStateSince().AsTime() }

// CreatedAt is when it entered the ledger.
func (in *Instance) CreatedAt() time.Time { return in.info.GetCreatedAt().AsTime() }

// Missing says whether the reports lack a node that should be in them.
func (in *Instance) Missing() bool { return in.Node == nil && policy.Active(in.state) }

// IdleSince is zero unless its node is idle.
func (in *Instance) IdleSince() time.Time {
	if !in.Node.Idle() {
		return time.Time{}
	}
	return clock.Later(in.Node.IdleSince(), in.IdleFloor)
}

// Work lists the pieces on its node, if that is alive.
func (in *Instance) Work() []*apiv1.Work {
	if !in.Node.Alive() {
		return nil
	}
	return in.Node.Report().GetWork()
}
