// Package boltfile makes it safe to read a bbolt file that may be damaged. bbolt itself trusts what it reads.
package boltfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
)

// The parts of bbolt's file layout that the checks below need, in bytes.
const (
	pageHeaderSize  = 16
	pageFlagsAt     = 8
	pageCountAt     = 10
	branchPageFlag  = 0x01
	branchEntrySize = 16
	branchChildAt   = 8
)

// Fault is a panic or a memory fault, with which bbolt meets a damaged file.
type Fault struct{ cause any }

func (f Fault) Error() string { return fmt.Sprint(f.cause) }

// Guard returns the error of use, or its Fault.
func Guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = Fault{cause}
		}
	}()
	return use()
}

// Bucket returns a bucket once its pages are known to form a tree, or nil if there is none. In a cycle
// bbolt would overflow the stack, which no recover can stop.
func Bucket(tx *bbolt.Tx, name []byte) (*bbolt.Bucket, error) {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	pageSize := tx.DB().Info().PageSize
	if err := checkTree(file, pageSize, uint64(tx.Cursor().Bucket().Root())); err != nil {
		return nil, err
	}
	bucket := tx.Bucket(name)
	if bucket == nil || bucket.Root() == 0 { // a small one lies within its parent's page
		return bucket, nil
	}
	return bucket, checkTree(file, pageSize, uint64(bucket.Root()))
}

func checkTree(file io.ReaderAt, pageSize int, root uint64) error {
	seen := map[uint64]bool{root: true}
	header := make([]byte, pageHeaderSize)
	for pages := []uint64{root}; len(pages) > 0; pages = pages[1:] {
		offset := int64(pages[0]) * int64(pageSize)
		if _, err := file.ReadAt(header, offset); err != nil {
			return fmt.Errorf("page %d is missing: %w", pages[0], err)
		}
		if binary.NativeEndian.Uint16(header[pageFlagsAt:]) != branchPageFlag {
			continue
		}
		entries := make([]byte, max(1, int(binary.NativeEndian.Uint16(header[pageCountAt:])))*branchEntrySize)
		if _, err := file.ReadAt(entries, offset+pageHeaderSize); err != nil {
			return fmt.Errorf("page %d is cut short: %w", pages[0], err)
		}
		for ; len(entries) > 0; entries = entries[branchEntrySize:] {
			child := binary.NativeEndian.Uint64(entries[branchChildAt:])
			if seen[child] {
				return fmt.Errorf("page %d is linked twice", child)
			}
			seen[child], pages = true, append(pages, child)
		}
	}
	return nil
}

// SyncFolder makes a file's new name outlast a crash.
func SyncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
