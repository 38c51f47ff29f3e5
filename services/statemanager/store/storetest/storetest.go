// Package storetest is the conformance suite that every store.Store passes, and helpers for a store's own tests.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// Subject is one ledger under test, empty at first.
type Subject struct {
	// Store is the ledger as the first process sees it.
	Store store.Store
	// Rival is the same ledger as a competitor for the lead sees it. It may be Store.
	Rival store.Store
	// Restart closes both, and opens the ledger as a new process would.
	Restart func() store.Store
}

// Run checks a kind of store. create makes a new subject for each test.
func Run(t *testing.T, create func(*testing.T) Subject) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, Subject)
	}{
		{"a new store is empty", startsEmpty},
		{"changes outlive terms and restarts", keepsChanges},
		{"only one leads", leadsAlone},
		{"an ended term writes nothing", fences},
		{"a failed change leaves nothing", failsWhole},
		{"it shares no memory with the caller", copies},
		{"fields of a later version survive", keepsUnknownFields},
		{"10,000 instances in one change", takesLargeChanges},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, create(t)) })
	}
}

func startsEmpty(t *testing.T, s Subject) {
	Expect(t, s.Store, &internalv1.Ledger{})
	Expect(t, s.Restart(), &internalv1.Ledger{})
}

// keepsChanges compares random changes with a model.
func keepsChanges(t *testing.T, s Subject) {
	random := rand.New(rand.NewPCG(1, 2))
	ids := []string{"a", "a/b", "format", "meta", "é\x00", "z", "zz"}
	want, held := &internalv1.Ledger{}, map[string]*apiv1.Node{}
	for round := range 6 {
		term, _ := Lead(t, s.Store)
		for step := range 8 {
			change := &internalv1.Change{}
			if random.IntN(3) == 0 {
				want.Meta = &internalv1.Meta{ReservedTick: random.Uint64N(2), Paused: random.IntN(2) == 0} // at times empty
				change.Meta = want.GetMeta()
			}
			if random.IntN(4) == 0 {
				want.Config = []*apiv1.Config{{}, Sample().GetConfig()}[random.IntN(2)]
				change.Config = want.GetConfig()
			}
			for _, id := range ids {
				switch random.IntN(5) {
				case 0:
					held[id] = &apiv1.Node{Id: id, NodeType: fmt.Sprint(round, step)}
					change.Put = append(change.Put, held[id])
				case 1:
					delete(held, id)
					change.Delete = append(change.Delete, id)
				}
			}
			Apply(t, term, change)
		}
		term.Resign()
		want.Instances = nil
		for _, id := range slices.Sorted(slices.Values(ids)) {
			if held[id] != nil {
				want.Instances = append(want.Instances, held[id])
			}
		}
		if round%2 == 1 {
			s.Store = s.Restart()
		}
		Expect(t, s.Store, want)
	}
}

func leadsAlone(t *testing.T, s Subject) {
	wait, stopWaiting := context.WithCancel(t.Context())
	first, _, err := s.Store.Lead(wait)
	stopWaiting() // must not end the term
	if err != nil {
		t.Fatal(err)
	}
	defer first.Resign()
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, _, err := s.Rival.Lead(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a second Lead returned %v, want it to wait until its deadline", err)
	}
	inherited := make(chan *internalv1.Ledger, 1)
	go func() {
		term, ledger, err := s.Rival.Lead(t.Context())
		if err == nil {
			term.Resign()
		}
		inherited <- ledger
	}()
	Apply(t, first, AsChange(Sample()))
	select {
	case <-first.Done():
		t.Fatal("the term ended by itself")
	default:
	}
	first.Resign()
	Equal(t, <-inherited, Sample())
}

func fences(t *testing.T, s Subject) {
	old, _ := Lead(t, s.Store)
	old.Resign()
	select {
	case <-old.Done():
	default:
		t.Error("Done is open after Resign")
	}
	current, _ := Lead(t, s.Rival)
	if err := old.Apply(t.Context(), AsChange(Sample())); !errors.Is(err, store.ErrTermEnded) {
		t.Errorf("Apply in an ended term returned %v", err)
	}
	old.Resign() // must not end the other's term
	Apply(t, current, &internalv1.Change{Meta: &internalv1.Meta{LedgerId: "current"}})
	current.Resign()
	Expect(t, s.Store, &internalv1.Ledger{Meta: &internalv1.Meta{LedgerId: "current"}})
}

func failsWhole(t *testing.T, s Subject) {
	Fill(t, s.Store, Sample())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for ctx, last := range map[context.Context]*apiv1.Node{t.Context(): {}, cancelled: {Id: "fine"}} {
		term, ledger := Lead(t, s.Store)
		change := &internalv1.Change{Meta: &internalv1.Meta{}, Delete: []string{ledger.GetInstances()[0].GetId()}, Put: []*apiv1.Node{{Id: "new"}, last}}
		if err := term.Apply(ctx, change); err == nil {
			t.Error("Apply took a change that is cancelled, or has an instance without an id")
		}
		term.Resign()
		Expect(t, s.Store, Sample())
	}
}

func copies(t *testing.T, s Subject) {
	term, _ := Lead(t, s.Store)
	change := AsChange(Sample())
	Apply(t, term, change)
	change.Meta.LedgerId, change.Put[0].NodeType = "changed", "changed"
	term.Resign()
	term, ledger := Lead(t, s.Store)
	ledger.Meta.LedgerId, ledger.Instances[0].NodeType = "changed", "changed"
	Apply(t, term, &internalv1.Change{})
	term.Resign()
	Expect(t, s.Store, Sample())
}

func keepsUnknownFields(t *testing.T, s Subject) {
	ledger := Sample()
	future := protowire.AppendString(protowire.AppendTag(nil, 9999, protowire.BytesType), "from a later version")
	ledger.GetMeta().ProtoReflect().SetUnknown(future)
	ledger.GetInstances()[0].ProtoReflect().SetUnknown(future)
	Fill(t, s.Store, ledger)
	Expect(t, s.Restart(), ledger)
}

func takesLargeChanges(t *testing.T, s Subject) {
	term, _ := Lead(t, s.Store)
	all := Instances(10_000)
	Apply(t, term, &internalv1.Change{Put: all})
	term.Resign()
	term, ledger := Lead(t, s.Store)
	Equal(t, ledger, &internalv1.Ledger{Instances: all})
	var ids []string
	for _, node := range all[1:] {
		ids = append(ids, node.GetId())
	}
	Apply(t, term, &internalv1.Change{Delete: ids})
	term.Resign()
	Expect(t, s.Restart(), &internalv1.Ledger{Instances: all[:1]})
}

// Lead begins a term, which ends with the test at the latest.
func Lead(t testing.TB, s store.Store) (store.Term, *internalv1.Ledger) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	term, ledger, err := s.Lead(ctx)
	if err != nil {
		t.Fatalf("Lead: %v", err)
	}
	t.Cleanup(term.Resign)
	return term, ledger
}

// Apply applies a change that must succeed.
func Apply(t testing.TB, term store.Term, change *internalv1.Change) {
	t.Helper()
	if err := term.Apply(t.Context(), change); err != nil {
		t.Fatalf("Apply: %v", err)
	}
}

// Fill writes a ledger, in a term of its own.
func Fill(t testing.TB, s store.Store, ledger *internalv1.Ledger) {
	t.Helper()
	term, _ := Lead(t, s)
	defer term.Resign()
	Apply(t, term, AsChange(ledger))
}

// Expect checks what a store holds, in a term of its own.
func Expect(t testing.TB, s store.Store, want *internalv1.Ledger) {
	t.Helper()
	term, got := Lead(t, s)
	term.Resign()
	Equal(t, got, want)
}

// Equal fails the test unless two ledgers are the same.
func Equal(t testing.TB, got, want *internalv1.Ledger) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Fatalf("the ledger has %d instances: %.2000s\nwant %d: %.2000s", len(got.GetInstances()), got, len(want.GetInstances()), want)
	}
}

// AsChange returns the change that writes a ledger.
func AsChange(ledger *internalv1.Ledger) *internalv1.Change {
	return &internalv1.Change{Meta: ledger.GetMeta(), Config: ledger.GetConfig(), Put: ledger.GetInstances()}
}
