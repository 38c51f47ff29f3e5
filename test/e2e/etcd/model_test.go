//go:build e2e

package etcd

import (
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
)

// commit is one attempt to launch one instance, which carries the attempt's id as its reason.
type commit struct {
	id   string
	tick uint64
	saw  int // how many commits the snapshot of that tick showed
	// outcome is what the caller was told. Of calls without an answer, the history has those that turn out to have landed.
	outcome  outcome
	nextTick uint64 // 0 unless accepted
}

type outcome int

const (
	accepted outcome = iota
	refused
	landedUnanswered
)

// read is a snapshot that was served.
type read struct {
	tick uint64
	ids  []string // of the commits that it shows, oldest first
	// newest says that it was asked for as the newest, rather than waiting in a stream.
	newest bool
}

type modelState struct {
	landed []commit
	tick   uint64 // the highest that was served as the newest
}

// ledgerModel is one ledger with one writer. A plan lands only on the state that it was made from,
// what has landed is never lost, and the newest tick never falls.
var ledgerModel = porcupine.Model{
	Init: func() any { return modelState{} },
	Step: func(state, input, _ any) (bool, any) {
		if c, ok := input.(commit); ok {
			return state.(modelState).commit(c)
		}
		return state.(modelState).read(input.(read))
	},
	Equal: func(a, b any) bool {
		return a.(modelState).tick == b.(modelState).tick && slices.Equal(a.(modelState).landed, b.(modelState).landed)
	},
}

func (s modelState) commit(c commit) (bool, modelState) {
	switch {
	case c.outcome == refused:
		return true, s
	case c.saw == len(s.landed):
		s.landed = append(slices.Clip(s.landed), c)
		return true, s
	}
	// Repeating a tick whose plan has landed is accepted, and changes nothing.
	return c.outcome == accepted && c.saw < len(s.landed) && s.landed[c.saw].tick == c.tick, s
}

func (s modelState) read(r read) (bool, modelState) {
	if len(r.ids) > len(s.landed) || r.newest && r.tick < s.tick {
		return false, s
	}
	for i, c := range s.landed {
		if shown := i < len(r.ids); shown && (r.ids[i] != c.id || r.tick <= c.tick) || !shown && c.nextTick != 0 && r.tick >= c.nextTick {
			return false, s
		}
	}
	if r.newest {
		s.tick = r.tick
	}
	return true, s
}

func TestModelRefusesWhatMustNotHappen(t *testing.T) {
	first := commit{id: "a", tick: 1, nextTick: 2}
	for name, tc := range map[string]struct {
		history []any
		legal   bool
	}{
		"all is well":            {[]any{first, commit{id: "b", tick: 1, nextTick: 2}, read{1, nil, true}, read{2, []string{"a"}, true}, read{1, nil, false}}, true},
		"two plans on one state": {[]any{read{3, nil, true}, commit{id: "a", tick: 1, nextTick: 4}, commit{id: "b", tick: 3, nextTick: 5}}, false},
		"a commit is lost":       {[]any{first, read{9, nil, true}}, false},
		"a commit lands twice":   {[]any{first, read{9, []string{"a", "a"}, false}}, false},
		"a refused one lands":    {[]any{commit{id: "a", tick: 1, outcome: refused}, read{9, []string{"a"}, true}}, false},
		"the newest tick falls":  {[]any{read{9, nil, true}, read{8, nil, true}}, false},
	} {
		var operations []porcupine.Operation
		for i, input := range tc.history {
			operations = append(operations, porcupine.Operation{Input: input, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		if legal := porcupine.CheckOperations(ledgerModel, operations); legal != tc.legal {
			t.Errorf("%s: legal = %v", name, legal)
		}
	}
}
