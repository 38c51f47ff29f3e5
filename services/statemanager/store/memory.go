package store

import (
	"context"
	"sync"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
)

// Memory is a Store that lasts as long as the process, for dry runs and tests.
// It outlives the services that use it.
type Memory struct {
	seat chan struct{} // holds a token while a term lasts

	mu       sync.Mutex
	leader   *memoryTerm
	contents Contents
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return &Memory{seat: make(chan struct{}, 1)}
}

// Lead implements Store.
func (m *Memory) Lead(ctx context.Context) (Term, *internalv1.Ledger, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	select {
	case m.seat <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.leader = &memoryTerm{store: m, done: make(chan struct{})}
	return m.leader, m.contents.Ledger(), nil
}

// Ledger returns a copy of what is stored.
func (m *Memory) Ledger() *internalv1.Ledger {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.contents.Ledger()
}

// Depose ends the current term, as the expiry of a lease would. If silently, the old leader's Done
// stays open, as for a process that was frozen: only a failing Apply tells it.
func (m *Memory) Depose(silently bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leader != nil && !silently {
		m.leader.end.Do(func() { close(m.leader.done) })
	}
	m.vacate()
}

func (m *Memory) vacate() {
	if m.leader != nil {
		m.leader = nil
		<-m.seat
	}
}

type memoryTerm struct {
	store *Memory
	end   sync.Once
	done  chan struct{}
}

func (t *memoryTerm) Apply(ctx context.Context, change *internalv1.Change) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := CheckChange(change); err != nil {
		return err
	}
	m := t.store
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leader != t {
		return ErrTermEnded
	}
	m.contents.Apply(change)
	return nil
}

func (t *memoryTerm) Done() <-chan struct{} { return t.done }

func (t *memoryTerm) Resign() {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	t.end.Do(func() { close(t.done) })
	if t.store.leader == t {
		t.store.vacate()
	}
}
