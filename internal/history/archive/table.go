package archive

import (
	"bytes"
	"errors"
	"slices"
	"sync"
)

// table is values in the order of their keys. What it returns is the caller's to keep, and not to change.
type table interface {
	// get returns nil for a key that is not there.
	get(key []byte) ([]byte, error)
	// scan returns up to most entries with from <= key < until.
	scan(from, until []byte, way direction, most int) ([]entry, error)
	// write does all of it or nothing.
	write(removals [][]byte, writes []entry) error
	close() error
}

type entry struct{ key, value []byte }

type direction bool

const forward, backward direction = true, false

// errNoRoom is a write that would take the file past its size.
var errNoRoom = errors.New("the history has reached its size; raise --history-size")

// damaged marks an error that only opening the file again can mend.
type damaged struct{ error }

func (d damaged) Unwrap() error { return d.error }

// IsDamaged says whether an error shows that the file was damaged while it was open.
func IsDamaged(err error) bool { return errors.As(err, new(damaged)) }

type memoryTable struct {
	mu sync.Mutex
	// byKind keeps each kind apart, so that adding to the end of one moves no other.
	byKind [256][]entry
}

func search(entries []entry, key []byte) (int, bool) {
	return slices.BinarySearchFunc(entries, key, func(e entry, key []byte) int { return bytes.Compare(e.key, key) })
}

func (m *memoryTable) get(key []byte) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i, found := search(m.byKind[key[0]], key); found {
		return m.byKind[key[0]][i].value, nil
	}
	return nil, nil
}

func (m *memoryTable) scan(from, until []byte, way direction, most int) ([]entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entries := m.byKind[from[0]]
	first, _ := search(entries, from)
	end, _ := search(entries, until)
	if end = max(first, end); way == forward {
		return slices.Clone(entries[first:min(end, first+most)]), nil
	}
	found := slices.Clone(entries[max(first, end-most):end])
	slices.Reverse(found)
	return found, nil
}

func (m *memoryTable) write(removals [][]byte, writes []entry) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range removals {
		if i, found := search(m.byKind[key[0]], key); found {
			m.byKind[key[0]] = slices.Delete(m.byKind[key[0]], i, i+1)
		}
	}
	for _, e := range writes {
		entries := &m.byKind[e.key[0]]
		if i, found := search(*entries, e.key); found {
			(*entries)[i] = e
		} else {
			*entries = slices.Insert(*entries, i, e)
		}
	}
	return nil
}

func (*memoryTable) close() error { return nil }
