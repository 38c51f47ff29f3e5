package remote

import (
	"context"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// Factory returns the provider's entry in the registry.
func Factory() provider.Factory {
	return provider.Factory{Name: config.ProviderRemote, Serves: provider.OfType(config.ProviderRemote), Open: open}
}

// Capabilities implements provider.Capable. They are the widest that the Provider API allows a server.
func (*Provider) Capabilities() provider.Capabilities {
	return provider.Capabilities{Keyed: true, ListLag: provider.MaxListLag}
}

func open(ctx context.Context, file *config.File, env provider.Env) (provider.Provider, error) {
	conn, err := env.Dial(ctx, file.Provider.Address)
	if err != nil {
		return nil, provider.BadInput(err)
	}
	return New(conn), nil
}
