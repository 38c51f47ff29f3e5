package simworld

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Unlimited is the stock of a type that never runs out, as all are at first.
const Unlimited = -1

// keyMemory is how long a key stays spent after its machine is gone.
const keyMemory = 24 * time.Hour

// Fate is what becomes of a launch. The zero value is a machine that joins at once.
type Fate struct {
	// Failure, if set, is the answer, and no machine starts.
	Failure *apiv1.Failure
	// Boot is the time until its node joins.
	Boot time.Duration
	// NeverJoins leaves it booting for ever.
	NeverJoins bool
	// Resources, if set, is what it really has, whatever its type says.
	Resources map[string]float64
	// Labels, if set, are those that its node really has.
	Labels map[string]string
	// FirstOnly names resources that only the first host of a group has.
	FirstOnly []string
	// Lifetime, if set, is how long after its join the cloud takes it back.
	Lifetime time.Duration
	// TakesNoWork makes the framework start nothing on it, for a reason that no report shows.
	TakesNoWork bool
	// ListDelay is the time until lists show it.
	ListDelay time.Duration
	// Shutdown is how long it lasts after it is terminated.
	Shutdown time.Duration
}

type launchKey struct{ cluster, key string }

type spentKey struct {
	launchKey
	until time.Time
}

// SetStock sets how many machines of a type, or of one TYPE@OFFERING, may exist at once. Those that exist already stay.
func (w *World) SetStock(name string, machines int) {
	if machines < 0 {
		delete(w.stock, name)
		return
	}
	w.stock[name] = machines
}

// stockNames returns the names under which an offering's machines are counted.
func stockNames(o policy.Offering) []string {
	return slices.Compact([]string{o.String(), o.Type})
}

// Launch starts a machine for each key that never had one, whole groups only, and answers every key.
// A call for all or nothing has one fate, and starts no machine unless there is stock for all.
func (w *World) Launch(now time.Time, req *apiv1.LaunchRequest) *apiv1.LaunchResponse {
	w.Advance(now)
	w.forgetOldKeys()
	resp := &apiv1.LaunchResponse{Results: make([]*apiv1.LaunchResult, 0, len(req.GetKeys()))}
	together := int(max(req.GetType().GetGroupSize(), 1))
	if req.GetAllOrNothing() {
		together = max(len(req.GetKeys()), 1)
	}
	for keys := range slices.Chunk(req.GetKeys(), together) {
		failure := w.launchTogether(req, keys)
		for _, key := range keys {
			result := &apiv1.LaunchResult{Key: key}
			if m := w.byKey[launchKey{req.GetClusterName(), key}]; m != nil {
				result.Outcome = &apiv1.LaunchResult_Machine{Machine: m.listing()}
			} else {
				result.Outcome = &apiv1.LaunchResult_Failure{Failure: failure}
				w.emit(Event{Kind: Refused, NodeType: req.GetNodeType(), Failure: failure})
			}
			resp.Results = append(resp.Results, result)
		}
	}
	w.Advance(now)
	return resp
}

// unspent returns the keys that never had a machine.
func (w *World) unspent(cluster string, keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return w.byKey[launchKey{cluster, key}] != nil })
}

func (w *World) launchTogether(req *apiv1.LaunchRequest, keys []string) *apiv1.Failure {
	wanted := len(w.unspent(req.GetClusterName(), keys))
	if wanted == 0 {
		return nil
	}
	offering := policy.Offering{Type: req.GetNodeType(), Name: req.GetOffering()}
	for _, name := range stockNames(offering) {
		if stock, limited := w.stock[name]; limited && w.existing[name]+wanted > stock {
			return &apiv1.Failure{Class: apiv1.Failure_STOCK_OUT, Message: "the simulated cloud has no more " + name}
		}
	}
	var fate Fate
	if w.opts.Fate != nil {
		fate = w.opts.Fate(offering.String())
	}
	if fate.Failure != nil {
		return fate.Failure
	}
	for group := range slices.Chunk(keys, int(max(req.GetType().GetGroupSize(), 1))) {
		w.launchGroup(req, group, fate)
	}
	return nil
}

func (w *World) launchGroup(req *apiv1.LaunchRequest, keys []string, fate Fate) {
	for _, key := range w.unspent(req.GetClusterName(), keys) {
		m := w.newMachine(req, key, fate)
		if req.GetType().GetGroupSize() > 1 {
			m.Group = "group-" + keys[0]
		}
		if key != keys[0] && len(fate.FirstOnly) > 0 {
			m.Resources = maps.Clone(m.Resources)
			maps.DeleteFunc(m.Resources, func(name string, _ float64) bool { return slices.Contains(fate.FirstOnly, name) })
		}
		w.addMachine(m)
		if fate.Lifetime > 0 {
			w.at(m.JoinsAt.Add(fate.Lifetime), func() { w.shutDown(m, Reclaimed) })
		}
		w.emit(Event{Kind: Launched, Machine: m})
	}
}

func (w *World) newMachine(req *apiv1.LaunchRequest, key string, fate Fate) *Machine {
	w.serial++
	m := &Machine{
		ID:           fmt.Sprintf("sim-%05d", w.serial),
		Serial:       w.serial,
		Cluster:      req.GetClusterName(),
		Key:          key,
		NodeType:     req.GetNodeType(),
		Offering:     req.GetOffering(),
		LaunchDigest: req.GetType().GetLaunchDigest(),
		Resources:    req.GetType().GetResources(),
		Labels:       req.GetType().GetLabels(),
		Phase:        Booting,
		LaunchedAt:   w.now,
		ListedAt:     w.now.Add(fate.ListDelay),
		Shutdown:     fate.Shutdown,
		takesNoWork:  fate.TakesNoWork,
	}
	if fate.Resources != nil {
		m.Resources = fate.Resources
	}
	if fate.Labels != nil {
		m.Labels = fate.Labels
	}
	if w.opts.Placement == AsRay {
		m.Labels = withNodeGroup(m.Labels, m.NodeType)
	}
	if !fate.NeverJoins {
		m.JoinsAt = w.now.Add(fate.Boot)
	}
	return m
}

func (w *World) addMachine(m *Machine) {
	w.machines[m.ID] = m
	w.byKey[launchKey{m.Cluster, m.Key}] = m
	for _, name := range stockNames(m.BoughtAs()) {
		w.existing[name]++
	}
	if m.Phase == Booting && !m.JoinsAt.IsZero() {
		w.at(m.JoinsAt, func() {
			if m.Phase == Booting {
				w.join(m)
			}
		})
	}
}

// List returns the cluster's machines that exist and have begun to show, oldest first.
func (w *World) List(now time.Time, cluster string) []*apiv1.Machine {
	w.Advance(now)
	listed := make([]*apiv1.Machine, 0, len(w.machines))
	for _, m := range w.Machines() {
		if m.Cluster == cluster && !m.ListedAt.After(w.now) {
			listed = append(listed, m.listing())
		}
	}
	return listed
}

// Terminate ends the cluster's machines with these ids, and kills what runs on them. Other ids are ignored.
func (w *World) Terminate(now time.Time, cluster string, ids []string) {
	w.Advance(now)
	for _, id := range ids {
		if m := w.machines[id]; m != nil && m.Cluster == cluster {
			w.shutDown(m, Terminated)
		}
	}
	w.settle()
}

// Reclaim takes a machine back without notice, as a cloud does with spot capacity.
func (w *World) Reclaim(now time.Time, id string) {
	w.Advance(now)
	if m := w.machines[id]; m != nil {
		w.shutDown(m, Reclaimed)
	}
	w.settle()
}

func (w *World) shutDown(m *Machine, why Kind) {
	if m.Terminating {
		return
	}
	w.emit(Event{Kind: why, Machine: m})
	m.Terminating = true
	w.stopNode(m)
	w.at(w.now.Add(m.Shutdown), func() { w.removeMachine(m) })
}

func (w *World) removeMachine(m *Machine) {
	delete(w.machines, m.ID)
	for _, name := range stockNames(m.BoughtAs()) {
		w.existing[name]--
	}
	w.spentKeys = append(w.spentKeys, spentKey{launchKey{m.Cluster, m.Key}, w.now.Add(keyMemory)})
	w.emit(Event{Kind: Gone, Machine: m})
	w.at(w.now.Add(deadNodeMemory), func() { w.forgetNode(m) })
}

func (w *World) forgetOldKeys() {
	for len(w.spentKeys) > 0 && w.spentKeys[0].until.Before(w.now) {
		delete(w.byKey, w.spentKeys[0].launchKey)
		w.spentKeys = w.spentKeys[1:]
	}
}

// settle draws the consequences of a change that a caller made.
func (w *World) settle() {
	w.placeWaiting()
	w.Advance(w.now)
}
