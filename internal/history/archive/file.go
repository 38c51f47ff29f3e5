package archive

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/tickscale/tickscale/internal/boltfile"
)

// reserve is the free space that the history leaves on its disk, for the ledger.
const reserve = 32 << 20

var bucketName = []byte("history")

// fileTable is a table in a bbolt file that this process built.
type fileTable struct {
	db   *bbolt.DB
	lock *os.File

	mu    sync.Mutex
	fault error // after which bbolt may still hold its locks, and is not called again
}

func (f *fileTable) guard(use func() error) error {
	f.mu.Lock()
	fault := f.fault
	f.mu.Unlock()
	if fault != nil {
		return fault
	}
	err := boltfile.Guard(use)
	if errors.As(err, new(boltfile.Fault)) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.fault = damaged{fmt.Errorf("the file is damaged: %w", err)}
		return f.fault
	}
	return err
}

func (f *fileTable) view(use func(*bbolt.Bucket)) error {
	return f.guard(func() error {
		return f.db.View(func(tx *bbolt.Tx) error {
			use(tx.Bucket(bucketName))
			return nil
		})
	})
}

func (f *fileTable) get(key []byte) (value []byte, err error) {
	err = f.view(func(b *bbolt.Bucket) { value = bytes.Clone(b.Get(key)) })
	return value, err
}

func (f *fileTable) scan(from, until []byte, way direction, most int) (found []entry, err error) {
	err = f.view(func(b *bbolt.Bucket) {
		walk(b, from, until, way, func(e entry) bool {
			found = append(found, entry{bytes.Clone(e.key), bytes.Clone(e.value)})
			return len(found) < most
		})
	})
	return found, err
}

// walk visits entries, which last only as long as the transaction, until visit returns false.
func walk(b *bbolt.Bucket, from, until []byte, way direction, visit func(entry) bool) {
	cursor := b.Cursor()
	var e entry
	step := cursor.Next
	if way == forward {
		e.key, e.value = cursor.Seek(from)
	} else {
		step = cursor.Prev
		if next, _ := cursor.Seek(until); next == nil {
			e.key, e.value = cursor.Last()
		} else {
			e.key, e.value = cursor.Prev()
		}
	}
	for e.key != nil && bytes.Compare(e.key, from) >= 0 && bytes.Compare(e.key, until) < 0 && visit(e) {
		e.key, e.value = step()
	}
}

func (f *fileTable) write(removals [][]byte, writes []entry) error {
	if err := checkRoom(filepath.Dir(f.lock.Name()), 0); err != nil {
		return err
	}
	return f.guard(func() error { return write(f.db, removals, writes) })
}

func write(db *bbolt.DB, removals [][]byte, writes []entry) error {
	slices.SortFunc(writes, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	err := db.Update(func(tx *bbolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists(bucketName)
		if err != nil {
			return err
		}
		b.FillPercent = 1 // each kind grows only at its end
		for _, key := range removals {
			err = errors.Join(err, b.Delete(key))
		}
		for _, e := range writes {
			err = errors.Join(err, b.Put(e.key, e.value))
		}
		return err
	})
	if errors.Is(err, bbolterrors.ErrMaxSizeReached) {
		return errNoRoom
	}
	return err
}

// checkRoom wants a number of bytes free in a folder, beyond the reserve.
func checkRoom(dir string, needed int64) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if free := float64(disk.Bavail) * float64(disk.Bsize); free < float64(needed+reserve) {
		return fmt.Errorf("the disk of %s is nearly full: it has %.0f MiB free, and the history wants %d", dir, free/(1<<20), (needed+reserve)>>20)
	}
	return nil
}

func (f *fileTable) close() error {
	err := f.guard(f.db.Close)
	if IsDamaged(err) {
		err = nil // the mapping is left to the end of the process
	}
	return errors.Join(err, f.lock.Close())
}
