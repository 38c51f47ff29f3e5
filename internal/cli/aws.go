package cli

import (
	"context"

	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws"
)

func newAWSProvider(ctx context.Context, setup providerSetup) (provider.Provider, error) {
	p, err := aws.New(ctx, setup.file, aws.Options{HeadAddress: setup.rayAddress})
	if err != nil {
		return nil, err
	}
	return p, nil
}
