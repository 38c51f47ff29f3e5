package aws

import (
	"context"
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws/userdata"
)

// Factory returns the provider's entry in the registry.
func Factory() provider.Factory {
	return provider.Factory{
		Name: config.ProviderAWS, Serves: provider.OfType(config.ProviderAWS), Check: checkOffline, Open: open,
	}
}

func open(ctx context.Context, file *config.File, env provider.Env) (provider.Provider, error) {
	p, err := New(ctx, file, optionsFrom(env))
	if err != nil {
		return nil, err
	}
	return p, nil
}

func optionsFrom(env provider.Env) Options {
	return Options{HeadAddress: env.HeadAddress, DataDir: env.DataDir, DryRun: env.DryRun, Log: env.Log}
}

func checkOffline(file *config.File) provider.Findings {
	return provider.Findings{
		Refusal: userdata.Check(file), Unknowns: leftToEC2(file),
		Route: "tickscale's own aws provider, since the workers can set themselves up from user data",
	}
}

// leftToEC2 names the types that would otherwise seem to hold nothing, or to cost what their size suggests.
func leftToEC2(file *config.File) []string {
	incomplete := slices.DeleteFunc(userdata.Launchable(file), func(name string) bool {
		nodeType := file.Config.GetNodeTypes()[name]
		_, sized := nodeType.GetResources()["CPU"]
		return sized && nodeType.PricePerHour != nil
	})
	if len(incomplete) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s leaves the resources or the price of %s to EC2, which plan does not ask: "+
		"give --offerings, from `tickscale offerings --save`, or write resources and price_per_hour there", file.Name, render.List(incomplete, 5))}
}
