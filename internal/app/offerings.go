package app

import (
	"context"
	"log/slog"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// askTimeout leaves a provider with nothing cached the time to read a whole price list.
const askTimeout = 5 * time.Minute

// AskProvider returns a config as its provider completes it, with sizes, prices and offerings. It changes nothing.
// A provider that knows none of those is not opened.
func AskProvider(ctx context.Context, file *config.File, options ProviderOptions, log *slog.Logger) (*config.File, error) {
	if !file.Provider.ListsOfferings {
		return file, nil
	}
	factory, err := FindProvider(file)
	if err != nil {
		return nil, BadInput(err)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	opened, err := factory.Open(ctx, file, provider.Env{DryRun: true, Dial: options.dial, Log: log})
	if configurer, ok := opened.(provider.Configurer); ok && err == nil {
		file, err = configurer.Configure(ctx, file)
	}
	if provider.IsBadInput(err) {
		err = BadInput(err)
	}
	return file, err
}
