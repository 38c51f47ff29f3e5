// Package backupfile reads and writes backups of the ledger, which do not depend on the store.
//
// A backup is one line, "tickscale-backup FORMAT SHA256", and then a Ledger message under gzip, of
// which that is the checksum. Every later version reads every earlier format.
package backupfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

const (
	magic   = "tickscale-backup "
	format  = 1
	maxSize = client.MaxMessageSize
)

// ErrOtherFile is why Save does not replace a file.
var ErrOtherFile = errors.New("it exists and is not a tickscale backup, so it is left as it is")

// Write writes a backup.
func Write(w io.Writer, ledger *internalv1.Ledger) error {
	plain, err := proto.MarshalOptions{Deterministic: true}.Marshal(ledger)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	zip := gzip.NewWriter(&body)
	_, err = zip.Write(plain)
	if err := errors.Join(err, zip.Close()); err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%d %x\n%s", magic, format, sha256.Sum256(body.Bytes()), body.Bytes())
	return err
}

// Save writes a backup to path in one step, for its owner alone. It replaces only an earlier backup.
func Save(path string, ledger *internalv1.Ledger) error {
	if err := checkReplaceable(path); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if failed, ok := errors.AsType[*fs.PathError](err); ok { // the draft's name would only confuse
		return fmt.Errorf("cannot write in the folder %s: %w", filepath.Dir(path), failed.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(Write(draft, ledger), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return ErrOtherFile
	case info.Size() == 0: // as mktemp leaves it
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start := make([]byte, len(magic))
	if _, err := io.ReadFull(file, start); err != nil || string(start) != magic {
		return ErrOtherFile
	}
	return nil
}

// Read checks a backup and returns its ledger.
func Read(r io.Reader) (*internalv1.Ledger, error) {
	buffered := bufio.NewReader(r)
	checksum, err := readHeader(buffered)
	if err != nil {
		return nil, err
	}
	body, err := readLimited(buffered)
	if err != nil {
		return nil, err
	}
	if fmt.Sprintf("%x", sha256.Sum256(body)) != checksum {
		return nil, errors.New("the backup is damaged or cut short: it does not match its checksum")
	}
	unzip, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the backup is damaged: %w", err)
	}
	plain, err := readLimited(unzip)
	if err != nil {
		return nil, err
	}
	ledger := &internalv1.Ledger{}
	if err := proto.Unmarshal(plain, ledger); err != nil {
		return nil, fmt.Errorf("the backup is damaged: %w", err)
	}
	return ledger, nil
}

func readHeader(r *bufio.Reader) (checksum string, err error) {
	line, err := r.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return "", err
	}
	rest, ours := strings.CutPrefix(strings.TrimSpace(string(line)), magic)
	number, checksum, _ := strings.Cut(rest, " ")
	version, err := strconv.Atoi(number)
	if !ours || err != nil || version < 1 {
		return "", errors.New("this is not a tickscale backup; `tickscale backup` writes one")
	}
	if version > format {
		return "", fmt.Errorf("the backup has format %d, and this tickscale reads up to format %d; run a newer tickscale", version, format)
	}
	return checksum, nil
}

func readLimited(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("the backup is larger than %d MiB", maxSize>>20)
	}
	return data, err
}
