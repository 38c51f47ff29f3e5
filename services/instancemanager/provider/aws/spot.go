package aws

import (
	"context"
	"slices"
	"strconv"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// fetchSpot returns the newest price in each zone, for each instance type that was answered in full, also with an error.
func fetchSpot(ctx context.Context, api ec2API, instanceTypes []string) (map[string]spotQuote, error) {
	quotes := map[string]spotQuote{}
	for names := range slices.Chunk(instanceTypes, maxFilterValues) {
		input := &ec2.DescribeSpotPriceHistoryInput{ProductDescriptions: []string{linuxPlatform}, StartTime: new(time.Now())}
		for _, name := range names {
			input.InstanceTypes = append(input.InstanceTypes, types.InstanceType(name))
		}
		history, err := collect(ctx, ec2.NewDescribeSpotPriceHistoryPaginator(api, input),
			func(page *ec2.DescribeSpotPriceHistoryOutput) []types.SpotPrice { return page.SpotPriceHistory })
		if err != nil {
			return quotes, err
		}
		for _, name := range names {
			quotes[name] = spotQuote{ByZone: map[string]float64{}, At: time.Now()}
		}
		slices.SortStableFunc(history, func(a, b types.SpotPrice) int { return sdk.ToTime(a.Timestamp).Compare(sdk.ToTime(b.Timestamp)) })
		for _, entry := range history {
			price, err := strconv.ParseFloat(sdk.ToString(entry.SpotPrice), 64)
			if quote, asked := quotes[string(entry.InstanceType)]; asked && err == nil && isPrice(price) {
				quote.ByZone[sdk.ToString(entry.AvailabilityZone)] = price
			}
		}
	}
	return quotes, nil
}
