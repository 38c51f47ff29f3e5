package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"
	"golang.org/x/sync/errgroup"
)

const (
	// typesPerQuery keeps a filter's value within the API's 1,024 characters.
	typesPerQuery  = 40
	queriesAtOnce  = 4
	productsInPage = 100
)

// pricingRegion returns the nearest Region with a Pricing endpoint in the same partition, or "" if there is none.
func pricingRegion(region string) string {
	for _, endpoint := range [][2]string{
		{"us-gov-", ""}, {"us-iso-", "us-iso-east-1"}, {"us-isob-", "us-isob-east-1"}, {"us-isof-", "us-isof-south-1"},
		{"eu-isoe-", "eu-isoe-west-1"}, {"eusc-", "eusc-de-east-1"}, {"cn-", "cn-northwest-1"}, {"eu-", "eu-central-1"}, {"ap-", "ap-south-1"},
	} {
		if strings.HasPrefix(region, endpoint[0]) {
			return endpoint[1]
		}
	}
	return "us-east-1"
}

// fetchOnDemand returns a quote for each instance type that was answered in full, also with an error.
func fetchOnDemand(
	ctx context.Context, api pricing.GetProductsAPIClient, region string, instanceTypes []string,
) (map[string]onDemandQuote, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(queriesAtOnce)
	var mu sync.Mutex
	quotes := map[string]onDemandQuote{}
	for names := range slices.Chunk(instanceTypes, typesPerQuery) {
		group.Go(func() error {
			prices := map[string]float64{}
			for pages := pricing.NewGetProductsPaginator(api, productsQuery(region, names)); pages.HasMorePages(); {
				page, err := pages.NextPage(ctx)
				if err != nil {
					return err
				}
				for _, product := range page.PriceList {
					name, price := parseProduct(product)
					prices[name] = max(prices[name], price) // of two, the one that cannot break a limit on price
				}
			}
			mu.Lock()
			defer mu.Unlock()
			for _, name := range names {
				quotes[name] = onDemandQuote{Price: prices[name], At: time.Now()}
			}
			return nil
		})
	}
	return quotes, group.Wait()
}

// productsQuery leaves out the products for other systems, licences, dedicated hosts, reservations and capacity blocks.
func productsQuery(region string, instanceTypes []string) *pricing.GetProductsInput {
	filters := []pricingtypes.Filter{
		{Type: pricingtypes.FilterTypeAnyOf, Field: new("instanceType"), Value: new(strings.Join(instanceTypes, ","))},
	}
	for _, term := range [][2]string{
		{"regionCode", region}, {"operatingSystem", "Linux"}, {"tenancy", "Shared"}, {"preInstalledSw", "NA"},
		{"capacitystatus", "Used"}, {"marketoption", "OnDemand"},
	} {
		filters = append(filters, pricingtypes.Filter{Type: pricingtypes.FilterTypeTermMatch, Field: &term[0], Value: &term[1]})
	}
	return &pricing.GetProductsInput{
		ServiceCode: new("AmazonEC2"), FormatVersion: new("aws_v1"), Filters: filters, MaxResults: new(int32(productsInPage)),
	}
}

// parseProduct reads one entry of a price list, which is JSON in a string. It returns 0 if there is no hourly price.
func parseProduct(text string) (instanceType string, price float64) {
	var entry struct {
		Product struct{ Attributes struct{ InstanceType string } }
		Terms   struct {
			OnDemand map[string]struct {
				PriceDimensions map[string]struct {
					Unit         string
					PricePerUnit struct{ USD, CNY string } // China's Regions quote spot in yuan too
				}
			}
		}
	}
	if json.Unmarshal([]byte(text), &entry) != nil {
		return "", 0
	}
	for _, term := range entry.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			amount, err := strconv.ParseFloat(cmp.Or(dimension.PricePerUnit.USD, dimension.PricePerUnit.CNY), 64)
			if err == nil && isPrice(amount) && dimension.Unit == "Hrs" {
				price = max(price, amount)
			}
		}
	}
	return entry.Product.Attributes.InstanceType, price
}
