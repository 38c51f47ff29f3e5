package bolt

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"go.etcd.io/bbolt"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/isolate"
	"github.com/tickscale/tickscale/services/statemanager/store"
	"github.com/tickscale/tickscale/services/statemanager/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// fileWith returns the bytes of a store that holds a ledger, after edit has had its way.
func fileWith(t *testing.T, ledger *internalv1.Ledger, edit func(*bbolt.Tx) error) []byte {
	t.Helper()
	s := open(t, t.TempDir())
	storetest.Fill(t, s, ledger)
	if edit != nil {
		must(t, s.db.Update(edit))
	}
	must(t, s.Close())
	return contents(t, s.path)
}

func dirWith(t *testing.T, file []byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, FileName), file, 0o600))
	return dir
}

func TestConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		dir := filepath.Join(t.TempDir(), "not", "there", "yet")
		s := open(t, dir)
		return storetest.Subject{Store: s, Rival: s, Restart: func() store.Store {
			must(t, s.Close())
			s = open(t, dir)
			return s
		}}
	})
}

// The fixture was written by the first release. Never write it again: add one for each new format.
func TestOpensFormat1(t *testing.T) {
	unzip, err := gzip.NewReader(bytes.NewReader(contents(t, "testdata/format1.db.gz")))
	must(t, err)
	file, err := io.ReadAll(unzip)
	must(t, err)
	storetest.Expect(t, open(t, dirWith(t, file)), storetest.Sample())
}

func TestDirectoryInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		first := open(t, dir)
		storetest.Fill(t, first, storetest.Sample())
		if _, err := Open(dir); !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), dir+" is in use") {
			t.Fatalf("a second Open returned %v", err)
		}
		storetest.Expect(t, first, storetest.Sample())
	})
}

func TestUnusableFileIsLeftAlone(t *testing.T) {
	large := &internalv1.Ledger{Instances: storetest.Instances(100)}
	good := fileWith(t, large, nil)
	put := func(key, value string) func(*bbolt.Tx) error {
		return func(tx *bbolt.Tx) error { return tx.Bucket(bucketName).Put([]byte(key), []byte(value)) }
	}
	flip := func(at int) []byte {
		file := bytes.Clone(good)
		file[at] ^= 1
		return file
	}
	for name, tc := range map[string]struct {
		file []byte
		want string
	}{
		"newer format":       {fileWith(t, large, put(formatKey, "2")), "has format 2, and this tickscale reads up to format 1"},
		"no format":          {fileWith(t, large, put(formatKey, "")), "no format version"},
		"another's database": {fileWith(t, large, func(tx *bbolt.Tx) error { return tx.DeleteBucket(bucketName) }), "holds no ledger"},
		"a record is lost": {fileWith(t, large, func(tx *bbolt.Tx) error {
			return tx.Bucket(bucketName).Delete([]byte(instancePrefix + large.GetInstances()[7].GetId()))
		}), "checksum"},
		"a bit is flipped":    {flip(bytes.Index(good, []byte(large.GetInstances()[7].GetInstance().GetReason()))), "checksum"},
		"first root is lost":  {flip(pageHeaderSize + 20), "header"},
		"second root is lost": {flip(os.Getpagesize() + pageHeaderSize + 20), "header"},
		"empty":               {nil, "cut short"},
		"cut off":             {good[:3*os.Getpagesize()], "is corrupt"},
		"text":                {bytes.Repeat([]byte("text\n"), 9000), "header"},
		"pages form a circle": {withCycle(good), "linked twice"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := dirWith(t, tc.file)
			path := filepath.Join(dir, FileName)
			_, err := Open(dir)
			if !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), tc.want) || !strings.Contains(err.Error(), path) {
				t.Errorf("Open returned %v, want the path and %q", err, tc.want)
			}
			if !bytes.Equal(contents(t, path), tc.file) {
				t.Error("the file was changed")
			}
		})
	}
}

// withCycle makes every branch page its own first child.
func withCycle(good []byte) []byte {
	const pageFlagsAt, branchPageFlag, branchChildAt = 8, 0x01, 8
	file, size := bytes.Clone(good), os.Getpagesize()
	for id := range len(file) / size {
		if page := file[id*size:]; binary.NativeEndian.Uint16(page[pageFlagsAt:]) == branchPageFlag {
			binary.NativeEndian.PutUint64(page[pageHeaderSize+branchChildAt:], uint64(id))
		}
	}
	return file
}

// Damage to the pages' structure makes bbolt panic or fault. It must give the ledger or an error.
func TestRandomDamageIsNeverBelieved(t *testing.T) {
	want := &internalv1.Ledger{Instances: storetest.Instances(40)}
	good, size := fileWith(t, want, nil), os.Getpagesize()
	path := filepath.Join(t.TempDir(), FileName)
	random, refused := rand.New(rand.NewPCG(3, 4)), 0
	for range 400 {
		file := bytes.Clone(good)
		for range 1 + random.IntN(4) {
			file[random.IntN(len(file)/size)*size+random.IntN(96)] = byte(random.Uint32() >> random.IntN(32))
		}
		must(t, os.WriteFile(path, file, 0o600))
		got, err := inspect(path)
		if errors.Is(err, store.ErrUnusable) {
			refused++
		} else if err != nil || !proto.Equal(got, want) {
			t.Fatalf("inspect returned %d instances and %v", len(got.GetInstances()), err)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

// A limit on the size of files fails writes as a full disk does, and needs no privilege.
func TestFailedWriteLosesNothing(t *testing.T) { isolate.Run(t, failedWriteLosesNothing) }

func failedWriteLosesNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	storetest.Fill(t, s, storetest.Sample())
	term, _ := storetest.Lead(t, s)

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1024, Max: limit.Max}))
	applyErr := term.Apply(t.Context(), &internalv1.Change{Meta: &internalv1.Meta{}, Put: storetest.Instances(500)})
	closeErr := s.Close()
	_, openErr := Open(dir)
	must(t, errors.Join(closeErr, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)))

	for _, err := range []error{applyErr, openErr} {
		if err == nil || errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), s.path) {
			t.Errorf("got %v, want a passing error that names the file", err)
		}
	}
	storetest.Expect(t, open(t, dir), storetest.Sample())
}
