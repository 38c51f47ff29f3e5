package adapter

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// A machine that is neither listed nor known to have ended is shown for a while, and asked after for longer.
const (
	showMissing     = 2 * time.Minute
	askAfterMissing = 2 * provider.MaxListLag
)

// sighting is a worker that some list has had.
type sighting struct {
	Node
	firstList uint64
	// missingSince is zero while the newest list has it.
	missingSince time.Time
	// ending is the newest try at ending it, or nil.
	ending *ending
}

// ending is one call that ends machines.
type ending struct {
	finished bool
	failed   map[string]error
}

func (s *sighting) listed() bool { return s.missingSince.IsZero() }

// leaving says whether the provider is ending the machine, or has agreed to.
func (s *sighting) leaving() bool { return s.ending != nil && s.ending.failed[s.ID] == nil }

// beginList returns the list's number, and the ids that it should have.
func (r *record) beginList() (number uint64, expected []string) {
	r.lists++
	for _, id := range slices.Sorted(maps.Keys(r.seen)) {
		if !r.seen[id].leaving() {
			expected = append(expected, id)
		}
	}
	return r.lists, expected
}

// observe takes in a list: it gives new machines their keys, and fails the keys that will get none. For that the list
// must have begun after the create returned, since GCP and Azure also list machines that they then fail to start.
func (r *record) observe(list List, number uint64, now time.Time, t traits) {
	r.noteSightings(list, number, now)
	for _, id := range r.callsByAge() {
		if c := r.Calls[id]; c.open() && !c.creating && number > c.returned {
			c.observed = true
			r.bind(id, c, t)
			c.giveUp(now, t)
		}
	}
}

func (r *record) noteSightings(list List, number uint64, now time.Time) {
	listed := map[string]bool{}
	for _, node := range list.Nodes {
		switch node.Tags.Kind {
		case KindHead:
			r.headIP = node.Address
		case KindWorker:
			if r.seen[node.ID] == nil {
				r.seen[node.ID] = &sighting{firstList: number}
			}
			listed[node.ID], r.seen[node.ID].Node, r.seen[node.ID].missingSince = true, node, time.Time{}
		}
	}
	for id, s := range r.seen {
		if listed[id] {
			continue
		}
		if s.listed() {
			s.missingSince = now
		}
		if s.leaving() && s.ending.finished || slices.Contains(list.Gone, id) || now.Sub(s.missingSince) > askAfterMissing {
			r.Setups[id].stop()
			delete(r.Setups, id)
			delete(r.seen, id)
		}
	}
}

func (r *record) bind(callID string, c *call, t traits) {
	refused := provider.ClassOf(c.err) != apiv1.Failure_UNKNOWN_OUTCOME
	for _, id := range slices.Sorted(maps.Keys(r.seen)) {
		s, index := r.seen[id], slices.Index(c.Answers, answer{})
		if index < 0 {
			return
		}
		if !s.listed() || refused && s.NotRunning || slices.Contains(c.Answers, answer{Machine: id}) || !r.madeBy(callID, c, s, t) {
			continue
		}
		r.Setups[id].stop()
		c.Answers[index], s.ending = answer{Machine: id}, nil
		r.Setups[id] = &setup{Call: callID, Index: index, Phase: waiting}
		if c.Foreign || t.noUpdates {
			r.Setups[id].Phase = done
		}
	}
}

// madeBy says whether a machine comes from a call. A wrong yes would stop Ray on a node that has joined, so a guess by
// type takes only a machine that was never updated, or that never will be.
func (r *record) madeBy(callID string, c *call, s *sighting, t traits) bool {
	switch {
	case s.Tags.Request == requestPrefix+callID:
		return true
	case c.named != nil:
		return slices.Contains(c.named, s.ID)
	case c.Foreign || r.Setups[s.ID] != nil || s.leaving():
		return false
	}
	return s.Tags.Request == "" && s.Tags.NodeType == c.NodeType && s.firstList > c.began &&
		(s.Tags.Status == StatusUninitialized || t.noUpdates)
}

// giveUp fails the waiting keys for which no machine is to be expected.
func (c *call) giveUp(now time.Time, t traits) {
	promised, cause := 0, answer{Class: apiv1.Failure_UNFILLED}
	switch class := provider.ClassOf(c.err); {
	case errors.Is(c.err, ErrNotSent):
		cause = answer{Class: apiv1.Failure_CONFIGURATION, Message: c.err.Error()}
	case class == apiv1.Failure_THROTTLED:
		cause.Message = c.err.Error() // a repeat would create again
	case class != apiv1.Failure_UNKNOWN_OUTCOME:
		cause = answer{Class: class, Message: c.err.Error()}
	case t.pool && c.err == nil:
		cause = answer{Class: apiv1.Failure_STOCK_OUT, Message: "no host is free"}
	case t.pool && !c.Foreign:
		cause.Message = c.err.Error()
	case now.Sub(c.waitingSince) >= provider.MaxListLag:
		cause.Message = fmt.Sprintf("no machine came within %v", provider.MaxListLag)
		if c.err != nil {
			cause.Message += ": " + c.err.Error()
		}
	case c.named != nil:
		promised, cause.Message = len(c.named), fmt.Sprintf("the provider made %d of %d machines", len(c.named), len(c.Answers))
	default:
		return
	}
	for i := promised; i < len(c.Answers); i++ {
		if c.Answers[i] == (answer{}) {
			c.Answers[i] = cause
		}
	}
}

// machines returns the workers as the ledger should see them.
func (r *record) machines(now time.Time, t traits) (machines []*apiv1.Machine) {
	var open []*call
	for _, c := range r.Calls {
		if c.open() && !c.observed {
			open = append(open, c)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.seen)) {
		s := r.seen[id]
		// Without its key, a new machine would be taken for a stray, or for one that the ledger has ended.
		mayGetKey := func(c *call) bool { return c.NodeType == s.Tags.NodeType && s.firstList > c.began }
		shown := s.listed() || now.Sub(s.missingSince) < showMissing
		if shown && (r.Setups[id] != nil || !slices.ContainsFunc(open, mayGetKey)) {
			machines = append(machines, r.machine(s, t))
		}
	}
	return machines
}

func (r *record) machine(s *sighting, t traits) *apiv1.Machine {
	m := &apiv1.Machine{Id: s.ID, NodeType: s.Tags.NodeType, Address: s.Address}
	callID, ours := strings.CutPrefix(s.Tags.Request, requestPrefix)
	anotherCopys := ours && (r.Calls[callID] == nil || r.Calls[callID].Foreign)
	if ours && r.Calls[callID] != nil { // one that showed too late for a key can still drift
		m.LaunchDigest = r.Calls[callID].Digest
	}
	switch setup := r.Setups[s.ID]; {
	case setup != nil:
		setup.describe(m, r.Calls[setup.Call])
	case s.Tags.unfinished() && !anotherCopys && !t.noUpdates:
		m.Failure = &apiv1.Failure{Class: apiv1.Failure_LOST, Message: "it was never set up, and no launch waits for it"}
	}
	if s.leaving() {
		m.Status = apiv1.Machine_TERMINATING
	}
	return m
}

func (s *setup) describe(m *apiv1.Machine, c *call) {
	m.Key, m.NodeType, m.LaunchDigest = provider.Key(s.Call, s.Index), c.NodeType, c.Digest
	if c.GroupSize > 1 {
		m.Group = "group-" + provider.Key(s.Call, s.Index-s.Index%c.GroupSize)
	}
	switch s.Phase {
	case updating:
		m.Status = apiv1.Machine_INSTALLING
	case failed:
		m.Failure = &apiv1.Failure{Class: s.Class, Message: s.Message}
	}
}

// results answers a call's keys as far as they are known.
func (r *record) results(callID string, t traits) (results []*apiv1.LaunchResult) {
	c := r.Calls[callID]
	for i, a := range c.Answers {
		key := provider.Key(callID, i)
		switch s := r.Setups[a.Machine]; {
		case s != nil && s.Call == callID:
			results = append(results, provider.Started(key, r.machine(r.seen[a.Machine], t)))
		case a.Machine != "":
			results = append(results, provider.Failed(key, apiv1.Failure_UNFILLED, "its machine "+a.Machine+" has ended"))
		case a != answer{}:
			results = append(results, provider.Failed(key, a.Class, a.Message))
		case c.err != nil:
			results = append(results, provider.Failed(key, apiv1.Failure_UNKNOWN_OUTCOME, "a machine may yet come: "+c.err.Error()))
		default:
			results = append(results, provider.Failed(key, apiv1.Failure_UNKNOWN_OUTCOME, "the provider is still making its machine"))
		}
	}
	return results
}
