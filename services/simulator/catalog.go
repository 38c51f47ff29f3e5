package simulator

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

type offeringEntry struct {
	Name         string             `yaml:"name"`
	InstanceType string             `yaml:"instance_type"`
	Market       string             `yaml:"market"`
	Zone         string             `yaml:"zone"`
	Accelerator  string             `yaml:"accelerator"`
	Resources    map[string]float64 `yaml:"resources"`
	Labels       map[string]string  `yaml:"labels"`
	PricePerHour *float64           `yaml:"price_per_hour"`
	MaxWorkers   *int64             `yaml:"max_workers"`
}

func (s *Scenario) addOffering(e offeringEntry) error {
	market, known := config.ParseMarket(e.Market)
	if !known && e.Market != "" {
		return fmt.Errorf("market is %q; it must be reserved, spot or on-demand", e.Market)
	}
	if s.offerings[e.Name] != nil {
		return errors.New("another offering has this name")
	}
	s.offerings[e.Name] = &apiv1.Offering{
		InstanceType: e.InstanceType, Market: market, Zone: e.Zone, Accelerator: e.Accelerator,
		Resources: e.Resources, Labels: e.Labels, PricePerHour: e.PricePerHour, MaxWorkers: e.MaxWorkers,
	}
	return catalog.Check(e.Name, s.offerings[e.Name])
}

// shop serves CatalogService.
type shop struct {
	apiv1.UnimplementedCatalogServiceServer
	scenario *Scenario
}

// ListOfferings gives every type all of the scenario's offerings, each with its resources over the type's.
func (s shop) ListOfferings(_ context.Context, req *apiv1.ListOfferingsRequest) (*apiv1.ListOfferingsResponse, error) {
	if len(s.scenario.offerings) == 0 {
		return nil, status.Error(codes.Unimplemented, "the scenario has no offerings")
	}
	resp := &apiv1.ListOfferingsResponse{Offerings: map[string]*apiv1.Offering{}, AllOrNothing: true}
	for name, listing := range s.scenario.offerings {
		offering := proto.CloneOf(listing)
		offering.Resources = map[string]float64{}
		maps.Copy(offering.Resources, req.GetType().GetResources())
		maps.Copy(offering.Resources, listing.GetResources())
		resp.Offerings[name] = offering
	}
	return resp, nil
}
