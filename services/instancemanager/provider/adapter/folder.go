package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// folder is the Store in the data directory. One process holds it at a time.
type folder struct{ dir *os.File }

func openFolder(path string) (folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return folder{}, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return folder{}, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = dir.Close()
		return folder{}, fmt.Errorf("cannot lock %s; is another tickscale running with this --data-dir? (%w)", path, err)
	}
	return folder{dir}, nil
}

func (f folder) path() string { return filepath.Join(f.dir.Name(), "launches.json") }

func (f folder) Load() ([]byte, error) {
	data, err := os.ReadFile(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Save replaces the file whole, and returns once that would outlive a loss of power.
func (f folder) Save(data []byte) error {
	draft, err := os.OpenFile(f.path()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err := cmp.Or(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return cmp.Or(os.Rename(draft.Name(), f.path()), f.dir.Sync())
}

func (f folder) close() { _ = f.dir.Close() }
