package replay

import (
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// meter adds up what happens in the world. It counts the cloud's machines, and so not the head.
type meter struct {
	config     *apiv1.Config
	start, now time.Time
	progressAt time.Time // when work last arrived, started or ended

	types     map[string]*typeMeter
	offerings map[policy.Offering]*offeringMeter
	order     []*offeringMeter // sums of floats need a fixed order
	machines  map[*simworld.Machine]*machineMeter
	waiting   int64

	started, finished, moved int64
	waits                    map[time.Duration]int64
	peakNodes                int
	levels                   []level
}

type activity int

const (
	booting activity = iota
	idle
	busy
	activities
)

type machineMeter struct {
	activity activity
	pieces   int64
	stranded resources.Amount // the unused share, if it is busy
}

// typeMeter counts what does not add up over a type's offerings.
type typeMeter struct {
	existing, peak int
	stockOuts      int64
}

type offeringMeter struct {
	policy.Offering
	price, gpus float64 // of one machine

	machines  [activities]int
	gpusInUse resources.Amount
	stranded  resources.Amount // in machines

	hours         [activities]float64
	gpuHoursUsed  float64
	strandedHours float64
	launches      int64
	peak          int
}

func (t *offeringMeter) existing() int {
	return t.machines[booting] + t.machines[idle] + t.machines[busy]
}

// level is the state of the cluster from the level before it until a time.
type level struct {
	until                                  time.Duration
	price, nodes, gpus, gpusInUse, waiting float64
}

func newMeter(config *apiv1.Config, start time.Time) *meter {
	return &meter{
		config: config, start: start, now: start, progressAt: start,
		types: map[string]*typeMeter{}, offerings: map[policy.Offering]*offeringMeter{},
		machines: map[*simworld.Machine]*machineMeter{}, waits: map[time.Duration]int64{},
	}
}

// advance charges for the time since the last call.
func (m *meter) advance(to time.Time) {
	if !to.After(m.now) {
		return
	}
	hours, l := to.Sub(m.now).Hours(), level{until: to.Sub(m.start), waiting: float64(m.waiting)}
	for _, t := range m.order {
		for a, machines := range t.machines {
			t.hours[a] += float64(machines) * hours
		}
		t.strandedHours += t.stranded.Float() * hours
		t.gpuHoursUsed += t.gpusInUse.Float() * hours
		existing := float64(t.existing())
		l.price, l.nodes, l.gpus, l.gpusInUse = l.price+existing*t.price, l.nodes+existing, l.gpus+existing*t.gpus, l.gpusInUse+t.gpusInUse.Float()
	}
	m.now, m.levels = to, append(m.levels, l)
}

func (m *meter) observe(e simworld.Event) {
	m.advance(e.Time)
	switch e.Kind {
	case simworld.Refused:
		m.typeOf(e.NodeType).stockOuts++
	case simworld.Launched:
		t, ofType := m.offeringOf(e.Machine), m.typeOf(e.NodeType)
		ofType.existing++
		ofType.peak = max(ofType.peak, ofType.existing)
		m.machines[e.Machine] = &machineMeter{}
		t.machines[booting]++
		t.launches++
		t.peak, m.peakNodes = max(t.peak, t.existing()), max(m.peakNodes, len(m.machines))
	case simworld.Joined:
		m.load(e, 0)
	case simworld.Gone:
		m.typeOf(e.NodeType).existing--
		m.offeringOf(e.Machine).machines[m.machines[e.Machine].activity]--
		delete(m.machines, e.Machine)
	case simworld.Started:
		m.started, m.progressAt = m.started+e.Count, e.Time
		m.waits[e.Waited] += e.Count
		m.load(e, e.Count)
	case simworld.Finished:
		m.finished, m.progressAt = m.finished+e.Count, e.Time
		m.load(e, -e.Count)
	case simworld.Withdrawn:
		m.finished, m.progressAt = m.finished+e.Count, e.Time
		if e.Waited > 0 {
			m.started, m.waits[e.Waited] = m.started+e.Count, m.waits[e.Waited]+e.Count
		}
	case simworld.Copied:
		m.load(e, e.Count)
	case simworld.Moved:
		m.moved += e.Count
		m.load(e, -e.Count)
	case simworld.Killed, simworld.CopyDropped:
		m.load(e, -e.Count)
	}
}

// load adds pieces of work to a machine that has joined, or takes them off.
func (m *meter) load(e simworld.Event, pieces int64) {
	machine := m.machines[e.Machine]
	if machine == nil {
		return
	}
	t := m.offeringOf(e.Machine)
	t.gpusInUse += resources.FromFloat(e.Resources["GPU"]) * resources.Amount(pieces)
	t.machines[machine.activity]--
	t.stranded -= machine.stranded
	if machine.pieces += pieces; machine.pieces > 0 {
		machine.activity, machine.stranded = busy, resources.FromFloat(1-e.Machine.Fullness())
	} else {
		machine.activity, machine.stranded = idle, 0
	}
	t.stranded += machine.stranded
	t.machines[machine.activity]++
}

func (m *meter) typeOf(name string) *typeMeter {
	if m.types[name] == nil {
		m.types[name] = &typeMeter{}
	}
	return m.types[name]
}

func (m *meter) offeringOf(machine *simworld.Machine) *offeringMeter {
	o := machine.BoughtAs()
	if m.offerings[o] == nil {
		m.offerings[o] = &offeringMeter{Offering: o, price: o.Price(m.config), gpus: o.Resources(m.config)["GPU"]}
		m.order = append(m.order, m.offerings[o])
	}
	return m.offerings[o]
}
