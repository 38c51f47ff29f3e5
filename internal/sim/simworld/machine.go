package simworld

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Phase is how far a machine's node has come.
type Phase string

// The phases, in order.
const (
	Booting  Phase = "booting"
	Alive    Phase = "alive"
	Draining Phase = "draining"
	Dead     Phase = "dead"
)

// Machine is the truth about one machine and its node. Callers may read it, and must not change it.
type Machine struct {
	ID           string             `json:"id"`
	Serial       int                `json:"serial"`
	Cluster      string             `json:"cluster,omitempty"`
	Key          string             `json:"key,omitempty"`
	NodeType     string             `json:"node_type"`
	Offering     string             `json:"offering,omitempty"`
	Group        string             `json:"group,omitempty"`
	LaunchDigest string             `json:"launch_digest,omitempty"`
	Resources    map[string]float64 `json:"resources,omitempty"`
	Labels       map[string]string  `json:"labels,omitempty"`
	Phase        Phase              `json:"phase"`
	LaunchedAt   time.Time          `json:"launched_at"`
	// ListedAt is when it first shows in a list.
	ListedAt time.Time `json:"listed_at"`
	// JoinsAt is zero if it never joins.
	JoinsAt time.Time `json:"joins_at,omitzero"`
	// Shutdown is how long it lasts once it is Terminating.
	Shutdown    time.Duration `json:"shutdown,omitempty"`
	Terminating bool          `json:"terminating,omitempty"`
	// Head is set for a node that was added as the cluster's head.
	Head bool `json:"-"`

	takesNoWork bool
	forced      bool   // its drain is
	rank        uint64 // its place in Ray's order of nodes
	room        room
	runs        []*run
	idleSince   time.Time
	reported    *apiv1.ReportedNode // nil when out of date
}

// NodeID is the framework's name for the machine's node.
func (m *Machine) NodeID() string { return "node-" + m.ID }

// BoughtAs is the machine's type and offering.
func (m *Machine) BoughtAs() policy.Offering {
	return policy.Offering{Type: m.NodeType, Name: m.Offering}
}

// Is says whether a name is the machine's type, or its TYPE@OFFERING.
func (m *Machine) Is(name string) bool { return slices.Contains(stockNames(m.BoughtAs()), name) }

// Busy says whether work runs on the machine.
func (m *Machine) Busy() bool { return len(m.runs) > 0 }

// Fullness is the share in use of whichever of its resources is used most.
func (m *Machine) Fullness() float64 {
	used, _ := m.room.usage()
	return policy.Fullness(m.Resources, used)
}

// IdleSince is when the last work left a node that is not busy, or when it joined.
func (m *Machine) IdleSince() time.Time { return m.idleSince }

// Machines returns the cloud's machines that exist, oldest first.
func (w *World) Machines() []*Machine { return oldestFirst(w.machines) }

// Machine returns the cloud's machine with this id, or nil if none exists.
func (w *World) Machine(id string) *Machine { return w.machines[id] }

func oldestFirst(machines map[string]*Machine) []*Machine {
	return slices.SortedFunc(maps.Values(machines), func(a, b *Machine) int { return cmp.Compare(a.Serial, b.Serial) })
}

func (m *Machine) listing() *apiv1.Machine {
	listed := &apiv1.Machine{Id: m.ID, NodeType: m.NodeType, Offering: m.Offering, Key: m.Key, Group: m.Group, LaunchDigest: m.LaunchDigest}
	if m.Terminating {
		listed.Status = apiv1.Machine_TERMINATING
	}
	return listed
}
