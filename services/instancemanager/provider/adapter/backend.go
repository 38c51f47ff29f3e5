package adapter

import (
	"context"
	"errors"

	"github.com/tickscale/tickscale/internal/config"
)

// Backend is one of Ray's providers with its updater, and as weak as they are: nothing deduplicates a create, an error
// does not mean that nothing started, a list may be late or partial, and ids come back. No error may hold a secret.
type Backend interface {
	// List returns the cluster's nodes. It asks after each expected one that the provider's own list lacks.
	List(ctx context.Context, file *config.File, expected []string) (List, error)
	// Create asks for machines that are tagged with the request. It returns their ids, or nil if it does not know them.
	// A *provider.Error names the cause; others may have started all the same. ErrNotSent means that none did.
	Create(ctx context.Context, file *config.File, nodeType string, count int, request string) (ids []string, err error)
	// Update sets a machine up and starts Ray on it. An empty headIP stands for this host's.
	Update(ctx context.Context, file *config.File, node Node, headIP string) error
	// Terminate ends machines, and returns the cause for each that it could not.
	Terminate(ctx context.Context, file *config.File, nodes []Node) (failed map[string]error, err error)
}

var (
	// ErrNotSent marks an error from before the provider was asked to create anything.
	ErrNotSent = errors.New("nothing was created")
	// ErrCutShort marks an update that was stopped from our side, through no fault of its commands.
	ErrCutShort = errors.New("its set-up was cut short")
)

// List is what a backend sees.
type List struct {
	Nodes []Node `json:"nodes"`
	// Gone are the expected ids that are known to have ended.
	Gone []string `json:"gone"`
}

// Node is a machine as Ray's providers show it.
type Node struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	Tags    Tags   `json:"tags"`
	// NotRunning is set for a machine that awaits its update, and is still booting or has failed to start.
	NotRunning bool `json:"not_running"`
}

// Tags are Ray's, by which either autoscaler finds the workers of the other.
type Tags struct {
	// Kind is head or worker.
	Kind     string `json:"ray-node-type"`
	NodeType string `json:"ray-user-node-type"`
	Status   string `json:"ray-node-status"`
	// Request is dropped by some providers, and left as it was by others when they restart a stopped machine.
	Request string `json:"ray-launch-request"`
	// RuntimeHash is set once an update has finished.
	RuntimeHash string `json:"ray-runtime-config"`
}

// The values of Ray's tags.
const (
	KindHead            = "head"
	KindWorker          = "worker"
	StatusUninitialized = "uninitialized"
	StatusUpToDate      = "up-to-date"
)

// requestPrefix tells our requests from those of Ray's autoscaler.
const requestPrefix = "tickscale-"

// unfinished says whether no update has ever run to its end on the machine.
func (t Tags) unfinished() bool {
	return t.Status != "" && t.Status != StatusUpToDate && t.RuntimeHash == ""
}
