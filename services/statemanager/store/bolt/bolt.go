// Package bolt keeps the ledger in one bbolt file, for a state-manager that runs once.
//
// A change is on disk when Apply returns. A file that is damaged or of a newer format is never
// written to: Open reads it without write access, checks all of it, and only then replaces it with a
// compact copy. So bbolt, which trusts what it reads, writes only to a file that this process built.
package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/boltfile"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// FileName is the name of the ledger's file in the data directory.
const FileName = "ledger.db"

// A process that was just killed may hold its lock for a moment longer.
const lockPatience = time.Second

// Store is a store.Store in a data directory, which it locks against other processes.
type Store struct {
	path string
	lock *os.File
	db   *bbolt.DB
	seat chan struct{} // holds a token while a term lasts
}

// Open opens the store in dir, creating both if need be.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("data directory: %w", explain(err))
	}
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{path: filepath.Join(dir, FileName), lock: lock, seat: make(chan struct{}, 1)}
	if err := s.open(); err != nil {
		lock.Close()
		return nil, err
	}
	return s, nil
}

func lockDir(dir string) (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(dir, "ledger.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("data directory: %w", explain(err))
	}
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(lockPatience / 20) {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return lock, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			lock.Close()
			return nil, fmt.Errorf("lock the data directory %s: %w", dir, err)
		}
		if time.Now().After(deadline) {
			lock.Close()
			return nil, fmt.Errorf("%w: the data directory %s is in use by another tickscale; stop that one, or give this one another --data-dir",
				store.ErrUnusable, dir)
		}
	}
}

func (s *Store) open() error {
	ledger, err := inspect(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := replace(s.path, ledger); err != nil {
		return fmt.Errorf("write %s: %w", s.path, explain(err))
	}
	if s.db, err = bbolt.Open(s.path, 0o600, &bbolt.Options{Timeout: lockPatience}); err != nil {
		return fmt.Errorf("open %s: %w", s.path, err)
	}
	return nil
}

// replace puts a new file at path in one step, so that a crash leaves the old one or the new.
func replace(path string, ledger *internalv1.Ledger) error {
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer os.Remove(draft)
	db, err := bbolt.Open(draft, 0o600, &bbolt.Options{Timeout: lockPatience})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error { return create(tx, ledger) })
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return boltfile.SyncFolder(filepath.Dir(path))
}

// explain says what a failed write means for the ledger.
func explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk is full; free some space (what was stored before is intact): %w", err)
	}
	return err
}

// Close releases the file and the directory.
func (s *Store) Close() error {
	return errors.Join(s.db.Close(), s.lock.Close())
}

// Lead implements store.Store.
func (s *Store) Lead(ctx context.Context) (store.Term, *internalv1.Ledger, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	select {
	case s.seat <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	ledger, err := read(s.db)
	if err != nil {
		<-s.seat
		return nil, nil, err
	}
	return &term{store: s, done: make(chan struct{})}, ledger, nil
}

type term struct {
	store *Store
	done  chan struct{}

	mu    sync.Mutex // held through a write, so that the next term begins after it
	ended bool
}

func (t *term) Apply(ctx context.Context, change *internalv1.Change) error {
	if err := errors.Join(ctx.Err(), store.CheckChange(change)); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return store.ErrTermEnded
	}
	return guard(t.store.path, func() error {
		if err := t.store.db.Update(func(tx *bbolt.Tx) error { return write(tx.Bucket(bucketName), change) }); err != nil {
			return fmt.Errorf("write %s: %w", t.store.path, explain(err))
		}
		return nil
	})
}

func (t *term) Done() <-chan struct{} { return t.done }

func (t *term) Resign() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		t.ended = true
		close(t.done)
		<-t.store.seat
	}
}
