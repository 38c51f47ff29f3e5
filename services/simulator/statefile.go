package simulator

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tickscale/tickscale/internal/sim/simworld"
)

const stateFormat = 1

type stateFile struct {
	Format int `json:"format"`
	simworld.Saved
}

func loadWorld(path string, opts simworld.Options) (*simworld.World, error) {
	if path == "" {
		return simworld.New(opts), nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		world := simworld.New(opts)
		return world, writeState(path, world) // now, so that a folder that cannot be written stops the start
	}
	if err != nil {
		return nil, err
	}
	world, err := decodeState(data, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; remove the file to start with no machines", path, err)
	}
	return world, nil
}

func decodeState(data []byte, opts simworld.Options) (*simworld.World, error) {
	var state stateFile
	if err := json.Unmarshal(data, &state); err != nil {
		return nil, fmt.Errorf("not a simulator's state: %w", err)
	}
	if state.Format != stateFormat {
		return nil, fmt.Errorf("the format is %d, and this version reads %d", state.Format, stateFormat)
	}
	return simworld.Restore(time.Now(), opts, state.Saved)
}

// save writes the state file if a machine has changed. The caller holds the lock.
func (s *Service) save() error {
	if s.opts.StateFile == "" || !s.unsaved {
		return nil
	}
	err := writeState(s.opts.StateFile, s.world)
	s.unsaved = err != nil
	return err
}

// writeState replaces the file whole or not at all.
func writeState(path string, world *simworld.World) error {
	data, err := json.Marshal(stateFile{Format: stateFormat, Saved: world.Save()})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	next, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = next.Write(data)
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
