package simworld

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// deadNodeMemory is how long the framework reports a node after its machine is gone.
const deadNodeMemory = 30 * time.Second

// OwnNode describes a node on a machine that is not the cloud's, such as the head.
type OwnNode struct {
	ID        string
	NodeType  string
	Resources map[string]float64
	Labels    map[string]string
	Head      bool
}

// AddNode joins a node that no list shows.
func (w *World) AddNode(now time.Time, n OwnNode) {
	w.Advance(now)
	w.serial++
	w.join(&Machine{ID: n.ID, Serial: w.serial, NodeType: n.NodeType, Resources: n.Resources, Labels: n.Labels, Head: n.Head})
	w.settle()
}

// Drain answers a request to empty and stop a node. Without force, only an idle node agrees.
func (w *World) Drain(now time.Time, nodeID string, force bool) (accepted bool, reason string) {
	w.Advance(now)
	m := w.nodes[nodeID]
	switch {
	case m == nil:
		return false, "there is no such node"
	case m.Phase != Alive:
		return true, ""
	case m.Busy() && !force:
		w.emit(Event{Kind: DrainRefused, Machine: m})
		return false, "the node is busy"
	}
	m.Phase, m.forced = Draining, force
	w.open.closed++
	w.touch(m)
	w.emit(Event{Kind: DrainAccepted, Machine: m})
	if !m.Busy() {
		w.stopNode(m)
	}
	w.moveWorkOff(m)
	w.settle()
	return true, ""
}

// CrashNode kills a machine's node and leaves the machine. If silent, reports lack the node instead of calling it dead.
func (w *World) CrashNode(now time.Time, machineID string, silent bool) {
	w.Advance(now)
	if m := w.machines[machineID]; m != nil && m.Phase != Booting {
		w.stopNode(m)
		if silent {
			w.forgetNode(m)
		}
	}
	w.settle()
}

// Nodes returns all that the framework reports, oldest first. The messages are shared: do not change them.
func (w *World) Nodes() []*apiv1.ReportedNode {
	nodes := make([]*apiv1.ReportedNode, 0, len(w.nodes))
	for _, m := range oldestFirst(w.nodes) {
		nodes = append(nodes, w.report(m))
	}
	return nodes
}

// TakeChanges returns the nodes that changed since it was last called, and the ids of those no longer reported.
func (w *World) TakeChanges() (changed []*apiv1.ReportedNode, removed []string) {
	for _, id := range slices.Sorted(maps.Keys(w.changed)) {
		if m := w.nodes[id]; m != nil {
			changed = append(changed, w.report(m))
		} else {
			removed = append(removed, id)
		}
	}
	if len(w.changed) > 0 {
		w.changed = map[string]struct{}{}
	}
	return changed, removed
}

func (w *World) join(m *Machine) {
	m.Phase = Alive
	m.room, m.rank = newRoom(m.Resources), w.dice.Uint64()
	m.idleSince = w.now
	w.nodes[m.NodeID()] = m
	w.open.add(m)
	w.loosened = append(w.loosened, m)
	w.touch(m)
	w.emit(Event{Kind: Joined, Machine: m})
}

func (w *World) stopNode(m *Machine) {
	was := m.Phase
	m.Phase = Dead
	if was == Booting || was == Dead {
		return
	}
	w.open.closed++
	w.touch(m)
	w.emit(Event{Kind: Stopped, Machine: m})
	for m.Busy() {
		w.kill(m.runs[0])
	}
}

func (w *World) forgetNode(m *Machine) {
	if w.nodes[m.NodeID()] != nil {
		delete(w.nodes, m.NodeID())
		w.touch(m)
	}
}

func (w *World) touch(m *Machine) {
	m.reported = nil
	w.changed[m.NodeID()] = struct{}{}
}

var reportedStatus = map[Phase]apiv1.ReportedNode_Status{
	Alive:    apiv1.ReportedNode_ALIVE,
	Draining: apiv1.ReportedNode_DRAINING,
	Dead:     apiv1.ReportedNode_DEAD,
}

func (w *World) report(m *Machine) *apiv1.ReportedNode {
	if m.reported != nil {
		return m.reported
	}
	n := &apiv1.ReportedNode{
		Id: m.NodeID(), MachineId: m.ID, NodeType: m.NodeType, Status: reportedStatus[m.Phase],
		Total: m.Resources, Labels: m.Labels, Head: m.Head, Busy: m.Busy(),
	}
	if n.Used, n.Devices = m.room.usage(); w.opts.ListsWork {
		n.Work = m.work()
	}
	for _, r := range m.runs {
		if gang := r.job.gang; gang != nil && !slices.Contains(n.Gangs, gang.GetId()) {
			n.Gangs = append(n.Gangs, gang.GetId())
		}
	}
	if !m.Busy() && m.Phase == Alive {
		n.IdleSince = timestamppb.New(m.idleSince)
	}
	m.reported = n
	return n
}

// openNodes is the nodes that take work, in the order in which they joined.
type openNodes struct {
	nodes  []*Machine
	closed int // not 0 if some of them no longer take work
}

func (o *openNodes) add(m *Machine) { o.nodes = append(o.all(), m) }

func (o *openNodes) all() []*Machine {
	if o.closed > 0 {
		o.nodes = slices.DeleteFunc(o.nodes, func(m *Machine) bool { return m.Phase != Alive })
		o.closed = 0
	}
	return o.nodes
}
