package provider

import (
	"context"
	"errors"
	"log/slog"

	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/config"
)

// Factory is all that the rest of tickscale knows of one kind of provider. Each provider's package has one.
type Factory struct {
	// Name is how messages list the provider.
	Name string
	// Serves says whether the provider takes a file. The registry picks the first that does.
	Serves func(*config.File) bool
	// Check looks at a file without any I/O, for `check` and `plan`. It may be nil.
	Check func(*config.File) Findings
	// Open returns the provider, and starts no machine. What it opens is closed when ctx ends.
	// In a dry run it may return no provider and no error.
	Open func(ctx context.Context, file *config.File, env Env) (Provider, error)
}

// OfType returns a Factory.Serves that takes every file with this `provider.type`.
func OfType(name string) func(*config.File) bool {
	return func(file *config.File) bool { return file.Provider.Type == name }
}

// Findings are what a provider can say of a file offline.
type Findings struct {
	// Refusal is a *config.Error if the provider cannot launch what the file asks for.
	Refusal error
	// Obstacle is a *config.Error if the file is good for planning and for a dry run, but cannot be launched.
	Obstacle error
	// Route says what launches the workers, and why, where there is a choice.
	Route string
	// Warnings tell of what the file asks for and this provider goes without.
	Warnings []config.Warning
	// Unknowns name what only the cloud can say, and an offline plan therefore lacks.
	Unknowns []string
}

// Env is what a provider gets from the process, rather than from the config.
type Env struct {
	// DataDir is for what must outlive a restart. A provider keeps to a folder of its own there.
	DataDir string
	// HeadAddress is the HOST:PORT of Ray's GCS, or "".
	HeadAddress string
	// RayExecutable is Ray's command.
	RayExecutable string
	// RayPython is the Python that has Ray, or "" to look for it.
	RayPython  string
	DryRun     bool
	Kubernetes KubernetesTarget
	// Dial connects to a server with the operator's credentials for providers. An error means bad input.
	Dial func(ctx context.Context, address string) (grpc.ClientConnInterface, error)
	Log  *slog.Logger
}

// KubernetesTarget names a RayCluster and the kubeconfig that reaches it. An empty field is discovered.
type KubernetesTarget struct{ Cluster, Namespace, Kubeconfig string }

type badInputError struct{ error }

func (e badInputError) Unwrap() error { return e.error }

// BadInput marks an error of Factory.Open as one that the operator mends by changing a flag or a file.
func BadInput(err error) error { return badInputError{err} }

// IsBadInput says whether an error was marked by BadInput, or is a *config.Error.
func IsBadInput(err error) bool {
	return errors.As(err, new(badInputError)) || errors.As(err, new(*config.Error))
}
