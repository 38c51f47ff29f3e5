package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	processprovider "github.com/tickscale/tickscale/services/instancemanager/provider/process"
	"github.com/tickscale/tickscale/services/instancemanager/provider/remote"
)

// providerFlags say where the config is, and how to reach the provider that it names.
type providerFlags struct {
	config        string
	rayExecutable string
	remote        *clientFlags
	kubeRay       *kubeRayFlags
}

func addProviderFlags(cmd *cobra.Command) *providerFlags {
	f := &providerFlags{remote: addCredentialFlags(cmd, "provider-", "the remote provider"), kubeRay: addKubeRayFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "the cluster's config `FILE`, which is reloaded when it changes; not needed as KubeRay's sidecar")
	flags.StringVar(&f.rayExecutable, "ray-executable", "ray", "the `COMMAND` with which the process provider starts workers")
	return f
}

// providerSetup is what a provider is built from.
type providerSetup struct {
	flags      *providerFlags
	file       *config.File
	log        *slog.Logger
	dataDir    string
	rayAddress string
	dryRun     bool
}

// providerBuilders has an entry for each `provider.type` whose config is a file. What one opens is closed when ctx ends.
var providerBuilders = map[string]func(context.Context, providerSetup) (provider.Provider, error){
	config.ProviderAWS:     newAWSProvider,
	config.ProviderProcess: newProcessProvider,
	config.ProviderRemote:  newRemoteProvider,
}

func (f *providerFlags) instanceManager(
	ctx context.Context, state grpc.ClientConnInterface, log *slog.Logger, dataDir, rayAddress string, dryRun bool,
) (*instancemanager.Service, error) {
	p, source, err := openProvider(ctx, providerSetup{flags: f, log: log, dataDir: dataDir, rayAddress: rayAddress, dryRun: dryRun})
	if err != nil {
		return nil, err
	}
	return instancemanager.New(instancemanager.Options{State: state, Provider: p, Config: source, Log: log}), nil
}

// openProvider returns no provider for a dry run on a cloud that we lack.
func openProvider(ctx context.Context, setup providerSetup) (provider.Provider, instancemanager.ConfigSource, error) {
	f, live := setup.flags, setup.flags.sidecar() || setup.flags.kubeRay.cluster != ""
	var err error
	if f.config != "" {
		if setup.file, err = config.Load(f.config); err != nil {
			return nil, nil, badInput(err)
		}
		if live && setup.file.Provider.Type != config.ProviderKubeRay {
			return nil, nil, badInputf("--kuberay-cluster makes the RayCluster the config, and %s is for another provider: give one of the two", f.config)
		}
		live = setup.file.Provider.Type == config.ProviderKubeRay
	} else if !live {
		return nil, nil, badInputf("give --config FILE, or --kuberay-cluster NAME")
	}
	if live {
		if p, err := openKubeRay(setup); err != nil {
			return nil, nil, badInput(err)
		} else if p != nil {
			return p, p, nil
		}
	}
	return openFileProvider(ctx, setup)
}

func openFileProvider(ctx context.Context, setup providerSetup) (provider.Provider, instancemanager.ConfigSource, error) {
	source := instancemanager.FileSource(setup.flags.config)
	build := providerBuilders[setup.file.Provider.Type]
	if build == nil && setup.dryRun {
		return nil, source, nil
	} else if build == nil {
		return nil, nil, badInput(cmp.Or(setup.file.CheckProvider(), errors.ErrUnsupported))
	}
	p, err := build(ctx, setup)
	if errors.As(err, new(*config.Error)) {
		err = badInput(err)
	}
	return p, source, err
}

func newProcessProvider(_ context.Context, setup providerSetup) (provider.Provider, error) {
	if !setup.dryRun {
		if setup.rayAddress == "" {
			return nil, badInputf("the process provider starts Ray workers, so it needs the head's address: give --ray HOST:PORT")
		}
		if _, err := processprovider.FindRay(setup.flags.rayExecutable); err != nil {
			return nil, badInput(err)
		}
	}
	return processprovider.New(processprovider.Options{
		Dir: filepath.Join(setup.dataDir, "workers"), HeadAddress: setup.rayAddress, Executable: setup.flags.rayExecutable, Log: setup.log,
	})
}

func newRemoteProvider(ctx context.Context, setup providerSetup) (provider.Provider, error) {
	conn, err := setup.flags.remote.dialAt(setup.file.Provider.Address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return remote.New(conn), nil
}
