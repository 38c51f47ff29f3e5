package archive

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/tickscale/tickscale/internal/boltfile"
)

// FileName is the name of the history's file in the data directory.
const FileName = "history.db"

// format is raised only by a change that an older tickscale would misread. A new field or kind needs none.
const format = 1

var formatKey = []byte("format")

// A process that was just killed may hold its lock for a moment longer.
const lockPatience = time.Second

// Open opens the history in a folder, creating both if need be.
//
// As with the ledger, the file is read without write access and replaced by a copy, so that bbolt writes only to a
// file that this process built. If it is damaged, the copy has what could be read, the file is kept beside it, and
// loss says so. A file of a newer format is left alone.
func Open(dir string, limits Limits) (a *Archive, loss string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, "", err
	}
	lock, err := lockFile(filepath.Join(dir, "history.lock"))
	if err != nil {
		return nil, "", err
	}
	path, limits := filepath.Join(dir, FileName), limits.orDefault()
	c := &copier{sizes: map[kind]int64{}}
	if err := c.replace(path); err != nil {
		return nil, "", errors.Join(err, lock.Close())
	}
	db, err := openFile(path, limits.Size)
	if err != nil {
		return nil, "", errors.Join(err, lock.Close())
	}
	if c.damage != nil {
		loss = fmt.Sprintf("the history was damaged (%v); %d records were saved, and the old file is %s.damaged", c.damage, c.copied, path)
	}
	return newArchive(limits, &fileTable{db: db, lock: lock}, c.sizes), loss, nil
}

func openFile(path string, size int64) (*bbolt.DB, error) {
	if info, err := os.Stat(path); err == nil && size > 0 && info.Size() > size {
		// The size was lowered. Thinning needs room too, and the file shrinks at the next start.
		size = info.Size() + LeastSize
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockPatience, MaxSize: int(size), FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	db.AllocSize = max(64<<10, int(size/256))
	return db, nil
}

func lockFile(path string) (*os.File, error) {
	lock, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(lockPatience / 20) {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return lock, nil
		}
		if time.Now().After(deadline) {
			lock.Close()
			return nil, fmt.Errorf("another tickscale keeps its history in %s; give this one another --data-dir (%w)", filepath.Dir(path), err)
		}
	}
}

// copier copies what is intact of an old file into a new one.
type copier struct {
	to      *bbolt.DB
	sizes   map[kind]int64
	copied  int
	pending []entry
	held    int   // bytes
	damage  error // of the old file
	failure error // that says nothing against the old file
}

// replace swaps the files in one step, so that a crash leaves the old one or the new.
func (c *copier) replace(path string) (err error) {
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer os.Remove(draft)
	var size int64
	old, err := os.Stat(path)
	if err == nil {
		size = old.Size()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := checkRoom(filepath.Dir(path), size); err != nil {
		return err
	}
	if c.to, err = openFile(draft, 0); err != nil {
		return err
	}
	c.to.NoSync = true
	c.pending = []entry{{formatKey, []byte(strconv.Itoa(format))}}
	if old != nil {
		err := boltfile.Guard(func() error { return c.read(path) })
		c.damage = cmp.Or(c.damage, err)
	}
	c.flush()
	if err := cmp.Or(c.failure, c.to.Sync(), c.to.Close()); err != nil {
		return err
	}
	if c.damage != nil {
		if err := os.Rename(path, path+".damaged"); err != nil {
			return err
		}
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return boltfile.SyncFolder(filepath.Dir(path))
}

func (c *copier) read(path string) error {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockPatience})
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EMFILE) || errors.Is(err, bbolterrors.ErrTimeout) {
		c.failure = fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		b, err := boltfile.Bucket(tx, bucketName)
		if b == nil || err != nil {
			return cmp.Or(err, errors.New("it holds no history"))
		}
		c.damage = boltfile.Guard(func() error { return c.checkFormat(path, b) })
		for k := kind('A'); k <= 'Z' && c.failure == nil; k++ {
			c.copyKind(b, k)
		}
		return nil
	})
}

func (c *copier) checkFormat(path string, b *bbolt.Bucket) error {
	stored, err := strconv.Atoi(string(b.Get(formatKey)))
	if err != nil {
		return errors.New("it names no format")
	}
	if stored > format {
		c.failure = fmt.Errorf("%s has format %d, and this tickscale reads up to %d; run the newer one, or move the file aside", path, stored, format)
	}
	return nil
}

// copyKind reads up to a broken page, and then from the other end back to it.
func (c *copier) copyKind(b *bbolt.Bucket, k kind) {
	from := []byte{byte(k)}
	for _, way := range []direction{forward, backward} {
		err := boltfile.Guard(func() error {
			walk(b, from, []byte{byte(k) + 1}, way, func(e entry) bool {
				if c.keep(e) && way == forward {
					from = after(e.key)
				}
				return c.failure == nil
			})
			return nil
		})
		if c.damage = cmp.Or(c.damage, err); c.damage == nil {
			return
		}
	}
}

func (c *copier) keep(e entry) bool {
	if !e.intact() {
		c.damage = cmp.Or(c.damage, errChecksum)
		return false
	}
	c.pending, c.held = append(c.pending, entry{bytes.Clone(e.key), bytes.Clone(e.value)}), c.held+len(e.value)+keySize
	c.sizes[kind(e.key[0])] += footprint(len(e.value))
	c.copied++
	if c.held > 2<<20 {
		c.flush()
	}
	return true
}

func (c *copier) flush() {
	if c.failure == nil {
		c.failure = write(c.to, nil, c.pending)
	}
	c.pending, c.held = nil, 0
}
