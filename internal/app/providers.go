package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	"github.com/tickscale/tickscale/services/instancemanager"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws"
	"github.com/tickscale/tickscale/services/instancemanager/provider/kuberay"
	"github.com/tickscale/tickscale/services/instancemanager/provider/process"
	"github.com/tickscale/tickscale/services/instancemanager/provider/remote"
)

// providers is the registry. The first that serves a file is used, so one that serves many types goes last.
func providers() []provider.Factory {
	return []provider.Factory{
		process.Factory(),
		kuberay.Factory(),
		aws.Factory(),
		remote.Factory(),
	}
}

// ProviderOptions say where the config is, and how to reach the provider that it names.
type ProviderOptions struct {
	// Config is the path of the config file. It may be "" if a live RayCluster is the config.
	Config        string
	RayExecutable string
	Kubernetes    provider.KubernetesTarget
	// Credentials are for a provider that is a server.
	Credentials auth.Credentials
}

// FindProvider returns the provider that serves a file, or a *config.Error that says what to do without one.
func FindProvider(file *config.File) (provider.Factory, error) {
	var names []string
	for _, factory := range providers() {
		if factory.Serves(file) {
			return factory, nil
		}
		names = append(names, factory.Name)
	}
	const orDryRun = "or use --dry-run to see what tickscale would do"
	if last := len(names) - 1; file.Provider.Type == "" {
		return provider.Factory{}, file.Errorf(file.Provider.Line,
			"there is no provider to launch machines with: set provider.type to %s or %s, %s",
			strings.Join(names[:last], ", "), names[last], orDryRun)
	}
	return provider.Factory{}, file.Errorf(file.Provider.Line,
		"tickscale has no %s provider: serve the Provider API yourself and set provider.type to remote "+
			"(docs/providers.md), %s", file.Provider.Type, orDryRun)
}

// CheckOffline returns what a file's provider can say of it without any I/O. A file without a provider has no findings.
func CheckOffline(file *config.File) provider.Findings {
	if factory, err := FindProvider(file); err == nil && factory.Check != nil {
		return factory.Check(file)
	}
	return provider.Findings{}
}

// OpenProvider opens a cluster's provider until ctx ends, and returns it with the source of the config.
// A dry run may get no provider, and then follows the file.
func OpenProvider(
	ctx context.Context, c Cluster, log *slog.Logger,
) (provider.Provider, instancemanager.ConfigSource, error) {
	file, err := c.Provider.load()
	if err != nil {
		return nil, nil, BadInput(err)
	}
	fileSource := instancemanager.FileSource(c.Provider.Config)
	factory := kuberay.Factory() // the only one that needs no file
	if file != nil {
		factory, err = FindProvider(file)
	}
	switch lacking := err != nil; {
	case lacking && c.DryRun:
		return nil, fileSource, nil
	case lacking:
		return nil, nil, BadInput(err)
	}
	opened, err := factory.Open(ctx, file, provider.Env{
		DataDir: c.DataDir, HeadAddress: c.Ray.Address, RayExecutable: c.Provider.RayExecutable, DryRun: c.DryRun,
		Kubernetes: c.Provider.Kubernetes, Dial: c.Provider.dial, Log: log,
	})
	if provider.IsBadInput(err) {
		err = BadInput(err)
	}
	if live, ok := opened.(instancemanager.ConfigSource); ok {
		return opened, live, err
	}
	return opened, fileSource, err
}

// load returns no file if a live RayCluster is the only config.
func (o ProviderOptions) load() (*config.File, error) {
	live := o.sidecarOf() != "" || o.Kubernetes.Cluster != ""
	switch {
	case o.Config == "" && live:
		return nil, nil
	case o.Config == "":
		return nil, errors.New("give --config FILE, or --kuberay-cluster NAME")
	}
	file, err := config.Load(o.Config)
	if err == nil && live && !kuberay.Factory().Serves(file) {
		return nil, fmt.Errorf(
			"--kuberay-cluster makes the RayCluster the config, and %s is for another provider: give one of the two", o.Config)
	}
	return file, err
}

func (o ProviderOptions) dial(ctx context.Context, address string) (grpc.ClientConnInterface, error) {
	conn, err := rpc.Dial(address, o.Credentials)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}
