package aws

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws/userdata"
)

const (
	// minOnDemandPremium keeps an on-demand type dearer than its spot twin where the size, which takes every GPU
	// for a modest one, says too little.
	minOnDemandPremium = 1.25
	// assumedSpotShare prices a spot type that has no history.
	assumedSpotShare = 0.5
	maxSpotPrice     = 1e6

	sourceHistory = "spot price history"
	sourceRaised  = "size, raised above the spot price"
	sourceAssumed = "size, halved for spot"
)

// setPrices gives a price, in dollars an hour, to each type that has none.
func (p *Provider) setPrices(ctx context.Context, file *config.File, hardware map[string]types.InstanceTypeInfo) {
	spot := p.currentSpotPrices(ctx, file, hardware)
	for name, nodeType := range file.Config.GetNodeTypes() {
		if nodeType.PricePerHour != nil {
			continue
		}
		launch, size := file.Launch[name], policy.Price(nodeType)
		if info, known := hardware[instanceType(launch)]; known {
			// The machine costs the same, whatever part of it the file offers to Ray.
			size = policy.Price(&apiv1.NodeType{Resources: detectResources(info)})
		}
		price, source := estimate(userdata.IsSpot(launch), size, spot[instanceType(launch)])
		nodeType.PricePerHour, nodeType.PriceSource = new(math.Round(price*1e6)/1e6), source
	}
}

// estimate takes 0 for a spot price that is unknown.
func estimate(isSpot bool, size, spot float64) (price float64, source string) {
	switch {
	case isSpot && spot > 0:
		return spot, sourceHistory
	case isSpot:
		return size * assumedSpotShare, sourceAssumed
	case size < spot*minOnDemandPremium:
		return spot * minOnDemandPremium, sourceRaised
	}
	return size, config.PriceFromSize
}

// currentSpotPrices returns prices by instance type, if the file has a spot type. When EC2 fails, the last ones stand.
func (p *Provider) currentSpotPrices(
	ctx context.Context, file *config.File, hardware map[string]types.InstanceTypeInfo,
) map[string]float64 {
	wanted, anySpot := map[types.InstanceType]bool{}, false
	for _, name := range userdata.Launchable(file) {
		anySpot = anySpot || userdata.IsSpot(file.Launch[name])
		if info, known := hardware[instanceType(file.Launch[name])]; known && file.Config.GetNodeTypes()[name].PricePerHour == nil {
			wanted[info.InstanceType] = true
		}
	}
	if !anySpot || len(wanted) == 0 {
		return nil
	}
	prices, err := p.fetchSpotPrices(ctx, slices.Sorted(maps.Keys(wanted)), zones(file))
	if err != nil {
		warnf(file, file.Provider.Line, "spot prices are old or estimated, since DescribeSpotPriceHistory failed: %v", classify(err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.spotPrices, prices)
	return maps.Clone(p.spotPrices)
}

// fetchSpotPrices returns the mean of the newest price in each of the zones, or in every zone if none is named.
func (p *Provider) fetchSpotPrices(
	ctx context.Context, instanceTypes []types.InstanceType, zones []string,
) (map[string]float64, error) {
	newest := map[[2]string]types.SpotPrice{}
	pages := ec2.NewDescribeSpotPriceHistoryPaginator(p.ec2, &ec2.DescribeSpotPriceHistoryInput{
		InstanceTypes: instanceTypes, ProductDescriptions: []string{"Linux/UNIX"}, StartTime: new(time.Now()),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, entry := range page.SpotPriceHistory {
			zone := sdk.ToString(entry.AvailabilityZone)
			key := [2]string{string(entry.InstanceType), zone}
			if (len(zones) == 0 || slices.Contains(zones, zone)) && !sdk.ToTime(entry.Timestamp).Before(sdk.ToTime(newest[key].Timestamp)) {
				newest[key] = entry
			}
		}
	}
	// Whole millionths add up the same in any order, so that an unchanged market gives an unchanged config.
	sums, counts := map[string]float64{}, map[string]float64{}
	for key, entry := range newest {
		if price, err := strconv.ParseFloat(sdk.ToString(entry.SpotPrice), 64); err == nil && price > 0 && price < maxSpotPrice {
			sums[key[0]] += math.Round(price * 1e6)
			counts[key[0]]++
		}
	}
	for name := range sums {
		sums[name] /= counts[name] * 1e6
	}
	return sums, nil
}
