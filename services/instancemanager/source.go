package instancemanager

import (
	"bytes"
	"context"
	"sync/atomic"

	"github.com/tickscale/tickscale/internal/config"
)

// ConfigSource is where the config comes from. It is read each second, and parsed only when its bytes change.
type ConfigSource interface {
	Read(ctx context.Context) ([]byte, error)
	Parse(data []byte) (*config.File, error)
}

// FileSource is the config in the file with this path.
type FileSource string

// Read returns the file's content.
func (f FileSource) Read(context.Context) ([]byte, error) { return config.Read(string(f)) }

// Parse names the file in its errors.
func (f FileSource) Parse(data []byte) (*config.File, error) { return config.Parse(string(f), data) }

// MemorySource is a config file held in memory, for the demo, replays and tests.
type MemorySource struct {
	name string
	data atomic.Pointer[[]byte]
}

// NewMemorySource returns a source whose errors give name as the file's.
func NewMemorySource(name string, data []byte) *MemorySource {
	m := &MemorySource{name: name}
	m.Set(data)
	return m
}

// Set replaces the content. It is safe for concurrent use.
func (m *MemorySource) Set(data []byte) { m.data.Store(new(bytes.Clone(data))) }

// Read returns the content.
func (m *MemorySource) Read(context.Context) ([]byte, error) { return *m.data.Load(), nil }

// Parse reads any format that a file may have.
func (m *MemorySource) Parse(data []byte) (*config.File, error) { return config.Parse(m.name, data) }
