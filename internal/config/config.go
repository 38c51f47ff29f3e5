// Package config reads a cluster's configuration: Ray's cluster YAML or JSON, or a KubeRay manifest.
//
// Whatever Ray 2.54 accepts means the same here. A file is either refused with an *Error that names the line
// and the cause, or gives a Config that passes the API's validation, with a Warning for each likely mistake.
// Reading needs no cloud or cluster. No message repeats a command or a value of `node_config`.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/tickscale/tickscale/internal/config/tree"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Never is the idle time-out of a node that is not ended for being idle.
const Never = 100 * 366 * 24 * time.Hour

// DefaultUnschedulableWait leaves a node autoscaler the time to bring up a Kubernetes node.
const DefaultUnschedulableWait = 5 * time.Minute

// DefaultQuotaWait leaves Kueue the time to admit a Pod for which there is quota.
const DefaultQuotaWait = 10 * time.Second

// File is all that a configuration says.
type File struct {
	// Name is the file's path, as messages give it.
	Name string
	// Kind is a manifest's kind, such as RayCluster. It is empty for Ray's cluster YAML.
	Kind string
	// Config is the part that holds no secret, with every default filled in.
	Config   *apiv1.Config
	Provider Provider
	// Launch has an entry for each node type.
	Launch map[string]*Launch
	// Text is the whole of Ray's cluster YAML, for Ray's own code to read. It may hold secrets.
	Text []byte
	// SyncedFilesLine is where the file asks Ray to copy files to workers, or 0. OwnMount does not count.
	SyncedFilesLine int
	// OwnMount is the key in `file_mounts` of tickscale itself, which only the head needs, or "".
	OwnMount string
	// HeadPort is the port at which the head's start commands put the GCS.
	HeadPort string
	// RivalLine is where the head's start commands run both tickscale and Ray's own autoscaler, or 0.
	RivalLine int
	// WantsAdapter asks for Ray's provider where tickscale has one of its own.
	WantsAdapter bool
	// UnschedulableWait is how long a Pod may wait for a node before its type rests, and QuotaWait how long for quota.
	UnschedulableWait, QuotaWait time.Duration
	// Completed is set once saved offerings have filled in what the provider would.
	Completed bool
	// Warnings are in the order of their lines.
	Warnings []Warning
}

// Warning is a likely mistake in a file that was read nonetheless. Its message includes the fix.
type Warning struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// Error is why a configuration was refused.
type Error struct {
	File string
	// Line is 0 when the cause is the file as a whole.
	Line    int
	Message string

	cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s", e.File, e.Message)
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

// Unwrap returns the system's error, for a file that could not be opened or read.
func (e *Error) Unwrap() error { return e.cause }

// Errorf returns an *Error for a line of this file.
func (f *File) Errorf(line int, format string, args ...any) error {
	return &Error{File: f.Name, Line: line, Message: fmt.Sprintf(format, args...)}
}

// InstanceType returns the EC2 instance type that a type's node_config names, or "".
func (f *File) InstanceType(nodeType string) (name string) {
	if launch := f.Launch[nodeType]; launch != nil {
		name, _ = launch.NodeConfig["InstanceType"].(string)
	}
	return name
}

// WarningLines returns the warnings as commands print them.
func (f *File) WarningLines() []string {
	lines := make([]string, len(f.Warnings))
	for i, warning := range f.Warnings {
		lines[i] = fmt.Sprintf("%s:%d: warning: %s", f.Name, warning.Line, warning.Message)
	}
	return lines
}

// Load reads and parses a file.
func Load(path string) (*File, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Read returns a file's bytes for Parse. It stops just past the limit on size, which Parse then reports.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, tree.MaxBytes+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	return data, nil
}

func unreadable(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return &Error{File: path, Message: err.Error(), cause: err}
}

// Parse reads a configuration in any of its forms. The name is for messages.
func Parse(name string, data []byte) (*File, error) {
	return newReader(name).parse(data)
}

// FromRayCluster reads a RayCluster as the API server returns it. A group whose resources cannot be worked
// out is kept without any, with a warning, so that its Pods stay and the other groups go on scaling.
func FromRayCluster(object []byte) (*File, error) {
	r := newReader("RayCluster")
	r.live = true
	return r.parse(object)
}
