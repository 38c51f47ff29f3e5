package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// onDemandRenewal is how long an on-demand price is not asked for again. Spot is asked for each time.
	onDemandRenewal = 24 * time.Hour
	// pricesTimeout is the longest that a config waits for prices. A private network may not reach the Pricing API.
	pricesTimeout = 8 * time.Second
	// pricingPause spares each edit of the config the wait for a Pricing API that does not answer.
	pricingPause = 5 * time.Minute
	// A price that could not be renewed for this long is only a guess.
	onDemandExpiry, spotExpiry = 30 * 24 * time.Hour, 24 * time.Hour

	// assumedSpotShare estimates one market's price from the other's.
	assumedSpotShare = 0.5
	// minOnDemandPremium keeps an estimate for on-demand above spot in every zone.
	minOnDemandPremium = 1.25

	sourceList        = "AWS price list"
	sourceHistory     = "spot price history"
	sourceReservation = "reservation"
)

// quote is the price of one machine for an hour.
type quote struct {
	price   float64
	source  string
	guessed bool
}

func (q quote) guess(factor float64, how string) quote {
	return quote{q.price * factor, q.source + ", " + how, true}
}

func (q quote) rounded() quote { return quote{math.Round(q.price*1e6) / 1e6, q.source, q.guessed} }

func (q quote) unlessOlder(at time.Time, expiry time.Duration) quote {
	if time.Since(at) > expiry {
		return q.guess(1, "out of date")
	}
	return q
}

// onDemand is the list price. Without one, spot tells more than size, which takes every GPU for a modest one.
func (b *priceBook) onDemand(info types.InstanceTypeInfo, zones []string) quote {
	name := string(info.InstanceType)
	if listed := b.OnDemand[name]; listed.Price > 0 {
		return quote{price: listed.Price, source: sourceList}.unlessOlder(listed.At, onDemandExpiry)
	}
	if spot := b.Spot[name].in(zones); len(spot) > 0 {
		return quote{max(mean(spot)/assumedSpotShare, slices.Max(spot)*minOnDemandPremium), sourceHistory + ", raised for on-demand", true}
	}
	// The machine costs the same, whatever part of it the file offers to Ray.
	return quote{policy.Price(&apiv1.NodeType{Resources: detectResources(info)}), config.PriceFromSize, true}
}

// spot is the mean price in some zones, or in all if none is named.
func (b *priceBook) spot(info types.InstanceTypeInfo, zones []string) quote {
	history := b.Spot[string(info.InstanceType)]
	if prices := history.in(zones); len(prices) > 0 {
		return quote{price: mean(prices), source: sourceHistory}.unlessOlder(history.At, spotExpiry)
	}
	return b.onDemand(info, zones).guess(assumedSpotShare, "halved for spot")
}

// lacksPool says that EC2 sells an instance type as spot in other zones, and not in this one.
func (b *priceBook) lacksPool(instanceType, zone string) bool {
	prices := b.Spot[instanceType].ByZone
	return len(prices) > 0 && prices[zone] == 0
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// quote prices a machine. The zones narrow what is taken from spot's history.
func (b *priceBook) quote(info types.InstanceTypeInfo, node *nodeConfig, isSpot bool, zones []string) quote {
	q := b.onDemand(info, zones)
	if isSpot {
		q = b.spot(info, zones)
	}
	if !isSpot && slices.ContainsFunc(zones, outsideTheRegion) {
		q = q.guess(1, "for the Region")
	}
	if node.tenancy() != types.TenancyDefault {
		q = q.guess(1, "for shared hardware")
	}
	return q.rounded()
}

// outsideTheRegion says whether a zone has prices of its own, as the Local Zone us-west-2-lax-1a has. Its name goes on
// after the Region's number.
func outsideTheRegion(zone string) bool {
	number := strings.IndexAny(zone, "0123456789")
	return number >= 0 && strings.Contains(zone[number:], "-")
}

// wanted has the instance types whose prices a config needs.
type wanted struct{ onDemand, spot map[string]bool }

func (w wanted) add(instanceType string, isSpot bool) {
	if isSpot {
		w.spot[instanceType] = true
	} else {
		w.onDemand[instanceType] = true
	}
}

// renewPrices brings the book up to date as far as AWS answers in time, and warns of the rest.
func (p *Provider) renewPrices(ctx context.Context, file *config.File, want wanted) {
	ctx, cancel := context.WithTimeout(ctx, pricesTimeout)
	defer cancel()
	unlisted := func() []string {
		return slices.DeleteFunc(sortedKeys(want.onDemand), func(name string) bool { return p.prices.OnDemand[name].Price > 0 })
	}
	due := slices.DeleteFunc(sortedKeys(want.onDemand), func(name string) bool {
		return time.Since(p.prices.OnDemand[name].At).Abs() < onDemandRenewal
	})
	// Spot is asked for meanwhile, also where it may have to stand in for a list price.
	spot := slices.Compact(slices.Sorted(slices.Values(append(unlisted(), sortedKeys(want.spot)...))))
	var history map[string]spotQuote
	var spotErr error
	var asking sync.WaitGroup
	asking.Go(func() { history, spotErr = fetchSpot(ctx, p.ec2, spot) })
	listed, listErr := p.askPricing(ctx, due)
	asking.Wait()
	// A list that leaves out a known price does not replace it with a guess. It is asked for again, and expires in time.
	maps.DeleteFunc(listed, func(name string, q onDemandQuote) bool { return q.Price == 0 && p.prices.OnDemand[name].Price > 0 })
	maps.Copy(p.prices.OnDemand, listed)
	maps.Copy(p.prices.Spot, history)

	guessed := unlisted()
	switch {
	case listErr != nil && len(guessed) > 0:
		warnf(file, file.Provider.Line, "on-demand prices are guesses, since %v", listErr)
	case listErr != nil:
		warnf(file, file.Provider.Line, "on-demand prices are not renewed, since %v", listErr)
	case len(guessed) > 0:
		warnf(file, file.Provider.Line, "the on-demand price of %s is a guess, since AWS's price list has none for %s", render.List(guessed, 5), p.region)
	}
	if spotErr != nil && len(want.spot)+len(guessed) > 0 {
		warnf(file, file.Provider.Line, "spot prices are old or guessed, since %v", failedCall("ec2:DescribeSpotPriceHistory", spotErr))
	}
	if p.pricesPath != "" && len(listed)+len(history) > 0 {
		if err := p.prices.write(p.pricesPath); err != nil {
			p.log.WarnContext(ctx, "could not store the prices, so a restart will ask for them again", "error", err)
		}
	}
}

func (p *Provider) askPricing(ctx context.Context, instanceTypes []string) (map[string]onDemandQuote, error) {
	switch {
	case len(instanceTypes) == 0:
		return nil, nil
	case p.pricing == nil:
		return nil, fmt.Errorf("the partition of %s has no Pricing API: write price_per_hour", p.region)
	}
	unanswered := fmt.Errorf("the Pricing API in %s did not answer within %v", pricingRegion(p.region), pricesTimeout)
	if time.Since(p.pricingTimedOut) < pricingPause {
		return nil, unanswered
	}
	quotes, err := fetchOnDemand(ctx, p.pricing, p.region, instanceTypes)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		p.pricingTimedOut = time.Now()
		return quotes, unanswered
	case err != nil:
		return quotes, failedCall("pricing:GetProducts", err)
	}
	return quotes, nil
}
