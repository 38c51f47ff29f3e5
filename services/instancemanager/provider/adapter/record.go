package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const recordVersion = 1

// record is what makes a key start at most one machine, and a machine be updated at most once. Its exported fields are
// stored before anything that rests on them is done or said. It does no I/O and reads no clock.
type record struct {
	Version int `json:"version"`
	// ID goes into the ledger with each call, so that any other record knows that it must not create for that call.
	ID    string           `json:"id"`
	Calls map[string]*call `json:"calls"`
	// Setups has, by id, the machines that answer a key.
	Setups map[string]*setup `json:"setups"`

	// lists counts the lists that have begun.
	lists  uint64
	seen   map[string]*sighting
	headIP string
}

// call is a launch for which no machine will be asked again.
type call struct {
	NodeType  string    `json:"node_type"`
	Digest    string    `json:"launch_digest"`
	GroupSize int       `json:"group_size,omitempty"`
	At        time.Time `json:"at"`
	// Foreign is set for a call that was prepared with another record. Its machines are that copy's to set up.
	Foreign bool `json:"foreign,omitempty"`
	// Answers has one entry for each key.
	Answers []answer `json:"answers"`

	// observed is set once a list has followed the create.
	creating, observed bool
	// began and returned are the number of lists that had begun by then.
	began, returned uint64
	// waitingSince is when the create returned, or when this process first knew of the call.
	waitingSince time.Time
	// named are the ids that the create gave, or nil if it gave none.
	named []string
	err   error
}

// answer is empty while its key waits.
type answer struct {
	Machine string              `json:"machine,omitempty"`
	Class   apiv1.Failure_Class `json:"class,omitempty"`
	Message string              `json:"message,omitempty"`
}

func (c *call) open() bool { return slices.Contains(c.Answers, answer{}) }

type phase string

const (
	// waiting is the only phase from which an update begins.
	waiting  phase = "waiting"
	updating phase = "updating"
	done     phase = "done"
	failed   phase = "failed"
)

// setup is the life of one machine under one key.
type setup struct {
	Call    string              `json:"call"`
	Index   int                 `json:"index"`
	Phase   phase               `json:"phase"`
	Class   apiv1.Failure_Class `json:"class,omitempty"`
	Message string              `json:"message,omitempty"`

	cancel func() // of the update that runs, or nil
}

func (s *setup) finish(err error) {
	switch s.cancel = nil; {
	case err == nil:
		s.Phase = done
	case errors.Is(err, ErrCutShort):
		s.Phase, s.Class, s.Message = failed, apiv1.Failure_LOST, err.Error()
	default:
		s.Phase, s.Class, s.Message = failed, apiv1.Failure_CONFIGURATION, err.Error()
	}
}

func (s *setup) stop() {
	if s != nil && s.cancel != nil {
		s.cancel()
	}
}

func newRecord(id string) *record {
	return &record{
		Version: recordVersion, ID: id, Calls: map[string]*call{}, Setups: map[string]*setup{}, seen: map[string]*sighting{},
	}
}

// decodeRecord returns a stored record as a new process must see it: whatever was under way has been cut short.
func decodeRecord(data []byte, now time.Time) (*record, error) {
	r := newRecord("")
	if err := json.NewDecoder(bytes.NewReader(data)).Decode(r); err != nil {
		return nil, err
	}
	if r.Version != recordVersion {
		return nil, fmt.Errorf("it has version %d, and this tickscale reads version %d", r.Version, recordVersion)
	}
	if r.ID == "" || r.Calls == nil || r.Setups == nil || slices.Contains(slices.Collect(maps.Values(r.Calls)), nil) {
		return nil, errors.New("a part is missing")
	}
	for _, c := range r.Calls {
		c.waitingSince, c.err = now, errors.New("tickscale was restarted during the launch")
	}
	for id, s := range r.Setups {
		if s == nil || r.Calls[s.Call] == nil {
			return nil, fmt.Errorf("machine %s has no launch", id)
		}
		if s.Phase == updating {
			s.finish(fmt.Errorf("%w by a restart of tickscale", ErrCutShort))
		}
		r.seen[id] = &sighting{Node: Node{ID: id, Tags: Tags{NodeType: r.Calls[s.Call].NodeType}}, missingSince: now}
	}
	return r, nil
}

// forgetOldCalls keeps every call that could yet be repeated: the ledger gives up on one within minutes of running time.
func (r *record) forgetOldCalls(now time.Time) {
	const keptCalls, keptFor = 256, 24 * time.Hour
	inUse := map[string]bool{}
	for _, s := range r.Setups {
		inUse[s.Call] = true
	}
	for _, id := range r.callsByAge()[:max(0, len(r.Calls)-keptCalls)] {
		if c := r.Calls[id]; !inUse[id] && !c.open() && now.Sub(c.At) > keptFor {
			delete(r.Calls, id)
		}
	}
}

func (r *record) callsByAge() []string {
	ids := slices.Sorted(maps.Keys(r.Calls))
	slices.SortStableFunc(ids, func(a, b string) int { return r.Calls[a].At.Compare(r.Calls[b].At) })
	return ids
}
