package simworld

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickscale/tickscale/pkg/resources"
)

// Saved is the cloud's part of a world, in a form that encoding/json keeps. Work is not part of it.
type Saved struct {
	// Serial is the number of the last machine, so that no id is used twice.
	Serial   int       `json:"serial"`
	Machines []Machine `json:"machines"`
	// Ended is the machines that are gone, while their keys are spent.
	Ended []EndedMachine `json:"ended,omitempty"`
}

// EndedMachine is what is remembered of a machine that is gone.
type EndedMachine struct {
	ID       string    `json:"id"`
	Cluster  string    `json:"cluster,omitempty"`
	Key      string    `json:"key"`
	NodeType string    `json:"node_type"`
	Until    time.Time `json:"until"`
}

// Save returns a copy of the cloud's machines.
func (w *World) Save() Saved {
	saved := Saved{Serial: w.serial}
	for _, m := range w.Machines() {
		saved.Machines = append(saved.Machines, *m)
	}
	for _, spent := range w.spentKeys {
		m := w.byKey[spent.launchKey]
		saved.Ended = append(saved.Ended, EndedMachine{m.ID, m.Cluster, m.Key, m.NodeType, spent.until})
	}
	return saved
}

// Restore returns a world with the saved machines. Their nodes come back empty, so one that was draining is dead.
func Restore(now time.Time, opts Options, saved Saved) (*World, error) {
	w := New(opts)
	w.now, w.serial = now, saved.Serial
	for _, ended := range saved.Ended {
		key := launchKey{ended.Cluster, ended.Key}
		if w.byKey[key] != nil {
			return nil, fmt.Errorf("machine %q: its key is used twice", ended.ID)
		}
		w.byKey[key] = &Machine{ID: ended.ID, Cluster: ended.Cluster, Key: ended.Key, NodeType: ended.NodeType, Terminating: true}
		w.spentKeys = append(w.spentKeys, spentKey{key, ended.Until})
	}
	for _, m := range saved.Machines {
		m.room, m.runs, m.reported = nil, nil, nil
		if err := w.restoreMachine(&m); err != nil {
			return nil, fmt.Errorf("machine %q: %w", m.ID, err)
		}
	}
	w.settle()
	return w, nil
}

func (w *World) restoreMachine(m *Machine) error {
	if m.ID == "" || m.Serial > w.serial || w.machines[m.ID] != nil || w.byKey[launchKey{m.Cluster, m.Key}] != nil {
		return errors.New("its id or key is missing or used twice")
	}
	if err := resources.ValidateTotal(m.Resources); err != nil {
		return err
	}
	w.addMachine(m)
	switch m.Phase {
	case Booting:
	case Alive:
		w.join(m)
	case Draining, Dead:
		m.Phase = Dead
		w.nodes[m.NodeID()] = m
		w.touch(m)
	default:
		return fmt.Errorf("unknown phase %q", m.Phase)
	}
	if m.Terminating {
		w.at(w.now, func() { w.removeMachine(m) })
	}
	return nil
}
