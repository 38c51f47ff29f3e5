package providertest

import (
	"context"
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// listOfferings has the provider complete the config, if the type asks for offerings and has none yet.
func (s *session) listOfferings(ctx context.Context) error {
	if configurer, ok := s.provider.(provider.Configurer); ok && slices.Contains(catalog.AsWritten(s.File.Config), s.NodeType) {
		ctx, cancel := context.WithTimeout(ctx, s.Patience)
		defer cancel()
		file, err := configurer.Configure(ctx, s.File)
		if err != nil {
			return err
		}
		if added := file.Warnings[min(len(s.File.Warnings), len(file.Warnings)):]; len(added) > 0 && !policy.HasOfferings(file.Config.GetNodeTypes()[s.NodeType]) {
			return fmt.Errorf("no offerings were listed: %s", added[0].Message)
		}
		s.File = file
	}
	config := s.File.Config
	if !policy.HasOfferings(config.GetNodeTypes()[s.NodeType]) {
		return nil
	}
	for _, offering := range catalog.CheapestFirst(config, s.NodeType) {
		if listing := offering.Listing(config); listing.MaxWorkers == nil || listing.GetMaxWorkers() >= int64(2*s.groupSize()) {
			s.offerings = append(s.offerings, offering.Name)
		}
	}
	if len(s.offerings) == 0 {
		return fmt.Errorf("node type %q has no offering that can supply the suite's machines; `tickscale offerings` says more", s.NodeType)
	}
	return nil
}
