// Package ledger holds the instances.
//
// Invariants: a state changes only as the lifecycle's table allows; the indexes and counts match the instances; and
// every change is stored, shown and, if it is one of state, announced. They hold because what is stored of an
// instance changes only through the methods here.
package ledger

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/core/clock"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Ledger is the instances and the indexes over them.
type Ledger struct {
	clock *clock.Clock

	all        []*Instance // oldest first
	byID       map[string]*Instance
	byMachine  map[string]*Instance
	byLaunch   map[string]map[int32]*Instance
	byType     census[string]
	byOffering census[policy.Offering]

	unsaved map[string]struct{}
	unshown map[string]struct{}
	events  []Event
}

// Event is one change of an instance's state.
type Event struct {
	From policy.State
	// Node is the instance's record after the change.
	Node *apiv1.Node
}

// New resumes from stored records.
func New(clk *clock.Clock, stored []*apiv1.Node) *Ledger {
	l := &Ledger{
		clock: clk, byID: map[string]*Instance{}, byMachine: map[string]*Instance{},
		byLaunch: map[string]map[int32]*Instance{}, byType: census[string]{}, byOffering: census[policy.Offering]{},
		unsaved: map[string]struct{}{}, unshown: map[string]struct{}{},
	}
	for _, record := range InOrderOfCreation(stored) {
		l.Add(FromStored(record))
	}
	clear(l.unsaved)
	return l
}

// InOrderOfCreation returns records in the order in which the ledger keeps them.
func InOrderOfCreation(records []*apiv1.Node) []*apiv1.Node {
	return slices.SortedFunc(slices.Values(records), func(a, b *apiv1.Node) int {
		x, y := a.GetInstance(), b.GetInstance()
		return cmp.Or(
			x.GetCreatedAt().AsTime().Compare(y.GetCreatedAt().AsTime()),
			cmp.Compare(a.GetGroup(), b.GetGroup()),
			cmp.Compare(a.GetId(), b.GetId()),
		)
	})
}

// Add takes in an instance that was stored or backed up.
func (l *Ledger) Add(in *Instance) {
	l.all = append(l.all, in)
	l.byID[in.id] = in
	if machine := in.info.GetMachineId(); machine != "" {
		// A machine that was given up and then adopted is in two records.
		if other := l.byMachine[machine]; other == nil || policy.Ended(other.state) {
			l.byMachine[machine] = in
		}
	}
	l.indexLaunch(in)
	l.tally(in, 1)
	l.changed(in)
}

// Create adds a new instance. Its id is its type's name and one of newID's.
func (l *Ledger) Create(nodeType, group string, state policy.State, info *apiv1.Instance, newID func() string) *Instance {
	now := timestamppb.New(l.clock.Now())
	info.CreatedAt, info.StateSince, info.StateTick = now, now, l.clock.NextTick()
	in := &Instance{nodeType: nodeType, group: group, state: state, info: info}
	for in.id == "" || l.byID[in.id] != nil {
		in.id = cmp.Or(nodeType, "worker") + "-" + newID()
	}
	l.Add(in)
	l.events = append(l.events, Event{Node: in.Record()})
	return in
}

// Remove drops the instances that gone picks, and returns them.
func (l *Ledger) Remove(gone func(*Instance) bool) (removed []*Instance) {
	l.all = slices.DeleteFunc(l.all, func(in *Instance) bool {
		if !gone(in) {
			return false
		}
		delete(l.byID, in.id)
		if machine := in.info.GetMachineId(); l.byMachine[machine] == in {
			delete(l.byMachine, machine)
		}
		l.unindexLaunch(in)
		l.tally(in, -1)
		l.changed(in)
		removed = append(removed, in)
		return true
	})
	return removed
}

// Edit returns an instance's record for changing. Bind, SetLaunch and SetOffering change the fields that are indexed.
func (l *Ledger) Edit(in *Instance) *apiv1.Instance {
	if in.shared {
		in.info, in.shared = proto.CloneOf(in.info), false
	}
	l.changed(in)
	return in.info
}

// SetOffering records what an instance's machine has turned out to be.
func (l *Ledger) SetOffering(in *Instance, name string) {
	l.tally(in, -1)
	info := l.Edit(in)
	info.Offering, info.Delisted = name, nil
	l.tally(in, 1)
}

// Move applies an event, after the edits that go with it. One that the table does not allow changes nothing.
func (l *Ledger) Move(in *Instance, event policy.Event) error {
	from := in.state
	to, err := policy.Next(from, event)
	if err != nil {
		return err
	}
	info := l.Edit(in)
	if info.GetStateTick() == l.clock.NextTick() {
		info.Passed = append(info.Passed, from)
	} else {
		info.Passed = nil
	}
	info.StateSince, info.StateTick = timestamppb.New(l.clock.Now()), l.clock.NextTick()
	l.tally(in, -1)
	in.state, in.Waited = to, 0
	if !policy.Leaving(to) {
		in.Room, in.ReplacementLabels, in.ReplacementSlices = nil, nil, 0
	}
	l.tally(in, 1)
	l.events = append(l.events, Event{From: from, Node: in.Record()})
	return nil
}

// Bind gives an instance its machine.
func (l *Ledger) Bind(in *Instance, m *apiv1.Machine) {
	info := l.Edit(in)
	info.MachineId, info.Address = m.GetId(), m.GetAddress()
	in.group = cmp.Or(m.GetGroup(), in.group)
	l.byMachine[m.GetId()] = in
}

// SetLaunch puts an instance at one place in a call to the provider.
func (l *Ledger) SetLaunch(in *Instance, call *apiv1.LaunchCall, index int32) {
	l.unindexLaunch(in)
	info := l.Edit(in)
	info.Launch, info.LaunchIndex, info.LaunchDigest = call, index, call.GetLaunchDigest()
	l.indexLaunch(in)
}

// SetProtected protects an instance, which cancels its retirement, or lifts that.
func (l *Ledger) SetProtected(in *Instance, protected bool) {
	info := l.Edit(in)
	if in.protected = protected; protected {
		info.Retiring, info.RetireWithin = false, nil
	}
}

// SetEndCause records the rule that ends an instance, unless one does already.
func (l *Ledger) SetEndCause(in *Instance, cause apiv1.Termination_Cause, reason string) {
	if !in.HasEndCause() {
		info := l.Edit(in)
		info.EndCause, info.EndReason = cause, reason
	}
}

// SetDrain records the drain that the framework is asked for.
func (l *Ledger) SetDrain(in *Instance, drain *apiv1.Drain) {
	l.Edit(in).Drain, in.unanswered = drain, nil
}

// CancelEnd takes back all that was to end an instance. If a drain got no answer, it is remembered.
func (l *Ledger) CancelEnd(in *Instance, drainUnanswered bool) {
	in.unanswered = nil
	if drainUnanswered {
		in.unanswered = in.Record().GetInstance()
	}
	clearEnd(l.Edit(in))
}

func (l *Ledger) changed(in *Instance) {
	l.unsaved[in.id] = struct{}{}
	l.Touch(in)
}

// Touch has an instance shown again, because its node or what is derived for it has changed.
func (l *Ledger) Touch(in *Instance) { l.unshown[in.id] = struct{}{} }

// Touched says whether any instance has changed since TakeTouched.
func (l *Ledger) Touched() bool { return len(l.unshown) > 0 }

// TakeTouched returns the ids of the instances that have changed or gone since the last call.
func (l *Ledger) TakeTouched() (touched map[string]struct{}) {
	if l.Touched() {
		touched, l.unshown = l.unshown, map[string]struct{}{}
	}
	return touched
}

// TakeUnsaved returns what must be stored since the last call.
func (l *Ledger) TakeUnsaved() (put []*apiv1.Node, deleted []string) {
	if len(l.unsaved) == 0 {
		return nil, nil
	}
	for _, id := range slices.Sorted(maps.Keys(l.unsaved)) {
		if in := l.byID[id]; in != nil {
			put = append(put, in.Stored())
		} else {
			deleted = append(deleted, id)
		}
	}
	l.unsaved = map[string]struct{}{}
	return put, deleted
}

// TakeEvents returns the changes of state since the last call.
func (l *Ledger) TakeEvents() (events []Event) {
	events, l.events = l.events, nil
	return events
}
