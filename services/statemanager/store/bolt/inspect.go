package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/boltfile"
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

// guard reports the panics and memory faults with which bbolt meets a damaged file as corruption.
func guard(path string, use func() error) error {
	err := boltfile.Guard(use)
	if errors.As(err, new(boltfile.Fault)) {
		return store.Corrupt(path, err)
	}
	return err
}

// The parts of bbolt's file layout that the check below needs, in bytes.
const (
	pageHeaderSize = 16
	metaPageSizeAt = 8
	metaChecksumAt = 56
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
