package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	"github.com/tickscale/tickscale/services/instancemanager"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/adapter"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws"
	"github.com/tickscale/tickscale/services/instancemanager/provider/kuberay"
	"github.com/tickscale/tickscale/services/instancemanager/provider/process"
	"github.com/tickscale/tickscale/services/instancemanager/provider/remote"
)

// providers is the registry. The first that serves a file is used.
func providers() []provider.Factory {
	return []provider.Factory{
		process.Factory(),
		kuberay.Factory(),
		adapter.Factory(adapter.AWS{Obstacle: aws.Obstacle, ClassOf: aws.ClassOf, Check: aws.Factory().Check, Open: aws.OpenCatalog}),
		aws.Factory(),
		remote.Factory(),
	}
}

// ProviderOptions say where the config is, and how to reach the provider that it names.
type ProviderOptions struct {
	// Config is the path of the config file. It may be "" if a live RayCluster is the config.
	Config        string
	RayExecutable string
	RayPython     string
	Kubernetes    provider.KubernetesTarget
	// Credentials are for a provider that is a server.
	Credentials auth.Credentials
}

// FindProvider returns the provider that serves a file, or a *config.Error that says what to do without one.
func FindProvider(file *config.File) (provider.Factory, error) {
	for _, factory := range providers() {
		if factory.Serves(file) {
			return factory, nil
		}
	}
	return provider.Factory{}, file.Errorf(file.Provider.Line,
		"there is no provider to launch machines with: set provider.type to process, kuberay, remote or one of Ray's, "+
			"such as aws, gcp or local, or use --dry-run to see what tickscale would do")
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
		RayPython: c.Provider.RayPython, Kubernetes: c.Provider.Kubernetes, Dial: c.Provider.dial, Log: log,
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

// UseHeadDefaults finds Ray on this host, unless its address is given. It does so for a file that goes through the
// adapter, which runs on the head, and under `ray up` for any file of Ray's.
func (c *Cluster) UseHeadDefaults(underRayUp bool) {
	if c.Ray.Address != "" || c.Provider.Config == "" {
		return
	}
	file, err := config.Load(c.Provider.Config)
	if err != nil {
		return // opening the provider reports it
	}
	if factory, _ := FindProvider(file); factory.Name == adapter.Name || underRayUp && file.Provider.OfRay {
		c.Ray.Address = net.JoinHostPort("127.0.0.1", file.HeadPort)
	}
}
