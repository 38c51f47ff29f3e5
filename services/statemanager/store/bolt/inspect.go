package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// inspect reads a file that may hold anything, without writing to it.
func inspect(path string) (ledger *internalv1.Ledger, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := checkMetaPages(file); err != nil {
		return nil, store.Corrupt(path, err)
	}
	err = guard(path, func() error {
		db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockPatience})
		if errors.Is(err, bbolterrors.ErrTimeout) {
			return fmt.Errorf("%w: %s is in use by another process", store.ErrUnusable, path)
		}
		if err != nil {
			return store.Corrupt(path, err)
		}
		defer db.Close()
		ledger, err = read(db)
		return err
	})
	return ledger, err
}

// guard turns the panics and memory faults with which bbolt meets a damaged file into errors.
func guard(path string, use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = store.Corrupt(path, fmt.Errorf("%v", cause))
		}
	}()
	return use()
}

// The parts of bbolt's file layout that the checks below need, in bytes.
const (
	pageHeaderSize  = 16
	pageFlagsAt     = 8
	pageCountAt     = 10
	branchPageFlag  = 0x01
	branchEntrySize = 16
	branchChildAt   = 8
	metaPageSizeAt  = 8
	metaChecksumAt  = 56
)

// checkMetaPages wants both of bbolt's roots whole. Given one, bbolt would silently open the state
// before the last commit, which was acknowledged. A root fits one disk sector, so a crash does not tear it.
func checkMetaPages(file io.ReaderAt) error {
	var offset int64
	for range 2 {
		meta := make([]byte, metaChecksumAt+8)
		if _, err := file.ReadAt(meta, offset+pageHeaderSize); errors.Is(err, io.EOF) {
			return errors.New("it is cut short")
		} else if err != nil {
			return err
		}
		sum := fnv.New64a()
		sum.Write(meta[:metaChecksumAt])
		if sum.Sum64() != binary.NativeEndian.Uint64(meta[metaChecksumAt:]) {
			return errors.New("its header does not match its checksum")
		}
		offset = int64(binary.NativeEndian.Uint32(meta[metaPageSizeAt:]))
	}
	return nil
}

// checkedBucket returns the ledger's bucket once its pages are known to form a tree. In a cycle
// bbolt would overflow the stack, which no recover can stop.
func checkedBucket(tx *bbolt.Tx) (*bbolt.Bucket, error) {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	pageSize := tx.DB().Info().PageSize
	if err := checkTree(file, pageSize, uint64(tx.Cursor().Bucket().Root())); err != nil {
		return nil, err
	}
	bucket := tx.Bucket(bucketName)
	if bucket == nil {
		return nil, errors.New("it holds no ledger")
	}
	if bucket.Root() == 0 { // small enough to lie within its parent's page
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
