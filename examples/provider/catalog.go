package main

import (
	"context"
	"encoding/json"
	"maps"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// hardware stands where a real cloud's price list would. Its GPUs are ones that Ray is only told of.
var hardware = []struct {
	name, accelerator            string
	cpus, gpus, gpuMemory, price float64
}{
	{name: "cpu.small", cpus: 2, price: 0.10},
	{name: "cpu.large", cpus: 8, price: 0.36},
	{name: "t4.small", accelerator: "T4", cpus: 4, gpus: 1, gpuMemory: 16 << 30, price: 0.50},
	{name: "l4.small", accelerator: "L4", cpus: 4, gpus: 1, gpuMemory: 24 << 30, price: 0.80},
	{name: "l4.large", accelerator: "L4", cpus: 16, gpus: 4, gpuMemory: 24 << 30, price: 3.00},
}

// sales has the share of the list price at which each market sells in each zone.
var sales = []struct {
	market     apiv1.Offering_Market
	word, zone string
	share      float64
}{
	{apiv1.Offering_ON_DEMAND, "on-demand", "a", 1},
	{apiv1.Offering_ON_DEMAND, "on-demand", "b", 1},
	{apiv1.Offering_SPOT, "spot", "a", 0.4},
	{apiv1.Offering_SPOT, "spot", "b", 0.45},
}

// catalog serves CatalogService, which a provider needs only for node types with `offerings`.
type catalog struct {
	apiv1.UnimplementedCatalogServiceServer
}

// ListOfferings leaves the filter to tickscale, but for its defaults: those of the type as written.
func (catalog) ListOfferings(_ context.Context, req *apiv1.ListOfferingsRequest) (*apiv1.ListOfferingsResponse, error) {
	var written struct {
		InstanceType string `json:"instance_type"`
	}
	if err := json.Unmarshal([]byte(req.GetNodeConfigJson()), &written); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "node_config: %v", err)
	}
	filter := req.GetType().GetAccepts()
	// This cloud never runs out, so a launch starts all of its machines or none.
	resp := &apiv1.ListOfferingsResponse{Offerings: map[string]*apiv1.Offering{}, AllOrNothing: true}
	for _, h := range hardware {
		for _, s := range sales {
			if len(filter.GetInstanceTypes()) == 0 && h.name != written.InstanceType || len(filter.GetMarkets()) == 0 && s.market != apiv1.Offering_ON_DEMAND {
				continue
			}
			offering := &apiv1.Offering{
				InstanceType: h.name, Market: s.market, Zone: s.zone, Accelerator: h.accelerator, GpuMemory: h.gpuMemory,
				PricePerHour: new(h.price * s.share), PriceSource: "price list", Resources: map[string]float64{},
				Labels: map[string]string{"instance-type": h.name, "ray.io/market-type": s.word, "ray.io/availability-zone": s.zone},
			}
			maps.Copy(offering.Resources, req.GetType().GetResources()) // custom resources stay
			offering.Resources["CPU"], offering.Resources["GPU"] = h.cpus, h.gpus
			if h.accelerator != "" {
				offering.Labels["ray.io/accelerator-type"] = h.accelerator
			}
			resp.Offerings[h.name+"/"+s.word+"/"+s.zone] = offering
		}
	}
	return resp, nil
}
