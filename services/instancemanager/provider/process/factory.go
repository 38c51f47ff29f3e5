package process

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// Factory returns the provider's entry in the registry.
func Factory() provider.Factory {
	return provider.Factory{Name: config.ProviderProcess, Serves: provider.OfType(config.ProviderProcess), Open: open}
}

// Capabilities implements provider.Capable. A worker is recorded before Launch returns, so lists do not lag.
func (*Provider) Capabilities() provider.Capabilities { return provider.Capabilities{Keyed: true} }

func open(_ context.Context, _ *config.File, env provider.Env) (provider.Provider, error) {
	if !env.DryRun {
		if env.HeadAddress == "" {
			return nil, provider.BadInput(errors.New(
				"the process provider starts Ray workers, so it needs the head's address: give --ray HOST:PORT"))
		}
		if _, err := FindRay(env.RayExecutable); err != nil {
			return nil, provider.BadInput(err)
		}
	}
	p, err := New(Options{
		Dir: filepath.Join(env.DataDir, "workers"), HeadAddress: env.HeadAddress, Executable: env.RayExecutable, Log: env.Log,
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}
