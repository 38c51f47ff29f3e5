package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// maxOfferings is the API's limit for one type.
const maxOfferings = 5000

// An offering's labels. Ray has names for all but the instance type.
const (
	labelInstanceType = "tickscale.io/instance-type"
	labelMarket       = "ray.io/market-type"
	labelZone         = "ray.io/availability-zone"
	labelAccelerator  = "ray.io/accelerator-type"
)

// notInLabel matches what Ray does not allow in a label's value, such as the spaces in some GPUs' names.
var notInLabel = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// offeringName takes the zone as the place, or the reservation's id.
func offeringName(instanceType string, market apiv1.Offering_Market, place string) string {
	return instanceType + "/" + config.MarketName(market) + "/" + place
}

// expansion turns one node type into its offerings: first all that could be launched, and then, once their prices are
// known, those that the type accepts.
type expansion struct {
	// file gets the warnings.
	file *config.File
	name string
	// written is the type before anything was filled in.
	written  *apiv1.NodeType
	node     *nodeConfig
	hardware hardware
	image    types.Image
	// zones has the subnets to choose from in each.
	zones map[string][]string

	offerings map[string]*apiv1.Offering
	// whyNone is the cause that took the last of them away.
	whyNone string
}

func (e *expansion) warnf(format string, args ...any) {
	warnf(e.file, e.file.Launch[e.name].Line, "node type %s %s", e.name, fmt.Sprintf(format, args...))
}

func (e *expansion) blame(left int, format string, args ...any) {
	if left == 0 && e.whyNone == "" {
		e.whyNone = fmt.Sprintf(format, args...)
	}
}

// list finds the offerings, without their prices.
func (e *expansion) list(ctx context.Context, l *lookups) (err *callError) {
	if e.node, err = l.withTemplate(ctx, e.node); err != nil {
		return err
	}
	if err := e.locate(ctx, l); err != nil {
		return err
	}
	matching := e.matching()
	suitable := e.suitable(matching)
	offered, err := l.pools(ctx, suitable)
	if err != nil {
		return err
	}
	e.offerings = map[string]*apiv1.Offering{}
	markets, inZones := e.markets(), 0
	for _, name := range suitable {
		for zone := range e.zones {
			if !offered[pool{name, zone}] {
				continue
			}
			inZones++
			for _, market := range markets {
				if slices.Contains(e.hardware[name].SupportedUsageClasses, types.UsageClassType(config.MarketName(market))) {
					e.offerings[offeringName(name, market, zone)] = e.offering(name, market, zone)
				}
			}
		}
	}
	e.blame(inZones, "EC2 does not offer %s in %s", render.List(suitable, 5), render.List(sortedKeys(e.zones), 5))
	if !slices.Contains(markets, apiv1.Offering_RESERVED) {
		e.warnOfReservations(ctx, l, suitable)
	} else if err := e.addReservations(ctx, l, suitable); err != nil {
		return err
	}
	if slices.Equal(markets, []apiv1.Offering_Market{apiv1.Offering_RESERVED}) {
		named := ""
		if e.namedReservation() != "" {
			named = "CapacityReservationSpecification, "
		}
		e.blame(len(e.offerings), "no active reservation matches its %sinstance types, zones, platform and tenancy", named)
	}
	e.blame(len(e.offerings), "EC2 does not sell %s in its markets", render.List(suitable, 5))
	return nil
}

// locate finds the type's image and zones.
func (e *expansion) locate(ctx context.Context, l *lookups) (err *callError) {
	if e.image, err = l.image(ctx, sdk.ToString(e.node.ImageId)); err != nil {
		return err
	}
	if own := architecturesOf(e.hardware[string(e.node.InstanceType)]); e.image.Architecture == "" && len(own) > 0 {
		e.image.Architecture = types.ArchitectureValues(own[0])
		e.warnf("is taken to have an image for %s, as %s needs, since EC2 does not describe its ImageId", own[0], e.node.InstanceType)
	}
	var unknown []string
	if e.zones, unknown, err = l.zones(ctx, e.file, e.node); err != nil {
		return err
	}
	if len(unknown) > 0 {
		e.warnf("has no offerings in %s, which EC2 does not know", render.List(unknown, 5))
	}
	e.blame(len(e.zones), "it has no subnet in any zone")
	return nil
}

// matching returns the instance types that the type names, and warns of a name that finds none.
func (e *expansion) matching() []string {
	patterns := e.written.GetAccepts().GetInstanceTypes()
	if len(patterns) == 0 {
		patterns = []string{string(e.node.InstanceType)}
	}
	found, all := map[string]bool{}, sortedKeys(e.hardware)
	var unknown, unbootable []string
	for _, pattern := range patterns {
		matches, bootable := false, false
		for _, name := range all {
			if policy.MatchesAny([]string{pattern}, name) {
				found[name], matches, bootable = true, true, bootable || boots(e.image, e.hardware[name])
			}
		}
		if !matches {
			unknown = append(unknown, strconv.Quote(pattern))
		} else if !bootable {
			unbootable = append(unbootable, strconv.Quote(pattern))
		}
	}
	e.blame(len(found), "no instance type in the Region matches %s", render.List(unknown, 5))
	if len(unknown)+len(unbootable) < len(patterns) { // or else the warning for the whole type says it
		if len(unknown) > 0 {
			e.warnf("gets nothing from %s, which no instance type in the Region matches", render.List(unknown, 5))
		}
		if len(unbootable) > 0 {
			e.warnf("gets nothing from %s, on which its %s image cannot boot", render.List(unbootable, 5), e.image.Architecture)
		}
	}
	return sortedKeys(found)
}

// suitable keeps the instance types that the type could run on, and would accept at some price.
func (e *expansion) suitable(names []string) []string {
	keep := func(test func(types.InstanceTypeInfo) bool, cause string) {
		before := render.List(names, 5)
		names = slices.DeleteFunc(names, func(name string) bool { return !test(e.hardware[name]) })
		e.blame(len(names), "%s %s", cause, before)
	}
	keep(func(info types.InstanceTypeInfo) bool { return boots(e.image, info) }, "its "+cmp.Or(string(e.image.Architecture), "unknown")+" image cannot boot on")
	keep(func(info types.InstanceTypeInfo) bool { return takesInterfaces(e.node, info) }, "its NetworkInterfaces do not fit")
	anyMarket := apiv1.Offering_ON_DEMAND
	if markets := e.written.GetAccepts().GetMarkets(); len(markets) > 0 {
		anyMarket = markets[0]
	}
	keep(func(info types.InstanceTypeInfo) bool {
		return policy.AcceptsAtSomePrice(e.written, e.offering(string(info.InstanceType), anyMarket, ""))
	}, "its limits on accelerators, GPU memory and CPUs rule out")
	return names
}

// markets returns those that the type accepts. A launch cannot undo its template's market.
func (e *expansion) markets() []apiv1.Offering_Market {
	markets := e.written.GetAccepts().GetMarkets()
	if len(markets) == 0 {
		return []apiv1.Offering_Market{e.node.market()}
	}
	if fixed := marketOf(e.node.templateMarket); fixed != apiv1.Offering_ON_DEMAND && !slices.Equal(markets, []apiv1.Offering_Market{fixed}) {
		e.warnf("can only be bought as %s, since its launch template says so: take InstanceMarketOptions out of the template", config.MarketName(fixed))
		return slices.DeleteFunc(slices.Clone(markets), func(market apiv1.Offering_Market) bool { return market != fixed })
	}
	return markets
}

func (e *expansion) offering(instanceType string, market apiv1.Offering_Market, zone string) *apiv1.Offering {
	info, asWritten := e.hardware[instanceType], instanceType == string(e.node.InstanceType)
	o := &apiv1.Offering{
		InstanceType: instanceType, Market: market, Zone: zone, Quota: quotaOf(instanceType, market),
		Resources: resourcesOn(info, e.written.GetResources(), asWritten), Accelerator: acceleratorOf(info), GpuMemory: gpuMemoryOf(info),
		Labels:     map[string]string{labelInstanceType: instanceType, labelMarket: config.MarketName(market), labelZone: zone},
		Parameters: map[string]string{},
	}
	if _, own := e.written.GetLabels()[labelAccelerator]; o.Accelerator != "" && (!own || !asWritten) {
		o.Labels[labelAccelerator] = notInLabel.ReplaceAllString(o.Accelerator, "-")
	}
	if subnets := e.zones[zone]; len(subnets) > 0 {
		o.Parameters[paramSubnets] = strings.Join(subnets, ",")
	} else {
		o.Parameters[paramZone] = zone
	}
	return o
}

// usableReservations returns those that take the type, and that its node_config does not rule out.
func (e *expansion) usableReservations(ctx context.Context, l *lookups, suitable []string) (usable []types.CapacityReservation, _ *callError) {
	reservations, err := l.reservations(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range reservations {
		_, inZones := e.zones[sdk.ToString(r.AvailabilityZone)]
		ending := isBlock(r) && time.Until(drainTime(reclaimOf(r))) < leastBlockUse
		if !inZones || ending || !slices.Contains(suitable, sdk.ToString(r.InstanceType)) || !admits(r, e.node, e.image) {
			continue
		}
		if member, err := l.inGroup(ctx, sdk.ToString(r.CapacityReservationId), e.node.reservationGroup()); err != nil {
			return nil, err
		} else if member {
			usable = append(usable, r)
		}
	}
	return usable, nil
}

// namedReservation is the reservation or the group that the type names, or "".
func (e *expansion) namedReservation() string {
	return cmp.Or(e.node.reservationID(), e.node.reservationGroup())
}

// addReservations adds an offering for each usable reservation. If they may not be read, what is paid for must not
// idle: a type that is written for a reservation fails, and so is launched as written, and any other enters the open ones.
func (e *expansion) addReservations(ctx context.Context, l *lookups, suitable []string) *callError {
	reservations, err := e.usableReservations(ctx, l, suitable)
	switch {
	case err != nil && (!err.denied() || e.node.market() == apiv1.Offering_RESERVED):
		return err
	case err != nil:
		e.warnf("lists no reservation, and enters only open ones, at the on-demand price, since %v", err)
		for _, o := range e.offerings {
			if o.GetMarket() == apiv1.Offering_ON_DEMAND {
				o.Parameters[paramEntersOpen] = "true"
			}
		}
	case len(reservations) == 0 && e.namedReservation() != "" && len(e.offerings) > 0: // or else the warning for the whole type says it
		e.warnf("gets nothing from %s, which has no active reservation for its instance types, zones, platform and tenancy", e.namedReservation())
	}
	for _, r := range reservations {
		tenants, err := l.tenants(ctx, e.file.Config.GetClusterName())
		if err != nil {
			return err
		}
		id, instanceType := sdk.ToString(r.CapacityReservationId), sdk.ToString(r.InstanceType)
		o := e.offering(instanceType, apiv1.Offering_RESERVED, sdk.ToString(r.AvailabilityZone))
		o.MaxWorkers, o.Parameters[paramReservation] = new(roomIn(r, tenants[tenant{e.name, id}])), id
		if isBlock(r) {
			o.Parameters[paramReclaim] = reclaimOf(r).UTC().Format(time.RFC3339)
		}
		e.offerings[offeringName(instanceType, apiv1.Offering_RESERVED, id)] = o
	}
	return nil
}

// warnOfReservations is for a type that does not accept the market, yet names a reservation or may enter an open one.
func (e *expansion) warnOfReservations(ctx context.Context, l *lookups, suitable []string) {
	const advice = "add reserved to its markets, so that it goes first"
	if named := e.namedReservation(); named != "" {
		e.warnf("has no offering in %s, which its CapacityReservationSpecification names: %s", named, advice)
		return
	}
	onDemand := func(o *apiv1.Offering) bool { return o.GetMarket() == apiv1.Offering_ON_DEMAND }
	if e.node.avoidsReservations() || !slices.ContainsFunc(slices.Collect(maps.Values(e.offerings)), onDemand) {
		return
	}
	reservations, _ := e.usableReservations(ctx, l, suitable) // a failure costs only this hint
	var entered []string
	for _, r := range reservations {
		if r.InstanceMatchCriteria == types.InstanceMatchCriteriaOpen {
			entered = append(entered, sdk.ToString(r.CapacityReservationId))
		}
	}
	if slices.Sort(entered); len(entered) > 0 {
		e.warnf("may run in the open reservation %s, and is priced as on-demand there: %s", render.List(entered, 5), advice)
	}
}

// hasWrittenPrice is true for the instance type and market as written, if the file prices the type.
func (e *expansion) hasWrittenPrice(o *apiv1.Offering) bool {
	return e.written.PricePerHour != nil && o.GetInstanceType() == string(e.node.InstanceType) && o.GetMarket() == e.node.market()
}

func (e *expansion) addWanted(want wanted) {
	for _, o := range e.offerings {
		if o.GetMarket() != apiv1.Offering_RESERVED && !e.hasWrittenPrice(o) {
			want.add(o.GetInstanceType(), policy.IsSpot(o))
		}
	}
}

// finish prices the offerings, and gives the type those that it accepts.
func (e *expansion) finish(book *priceBook) {
	maps.DeleteFunc(e.offerings, func(_ string, o *apiv1.Offering) bool {
		return policy.IsSpot(o) && !e.hasWrittenPrice(o) && book.lacksPool(o.GetInstanceType(), o.GetZone())
	})
	e.blame(len(e.offerings), "EC2 quotes no spot price in its zones")
	cheapest := quote{price: maxPrice}
	for _, name := range sortedKeys(e.offerings) {
		o := e.offerings[name]
		q := e.quote(book, o)
		o.PricePerHour, o.PriceSource, o.PriceGuessed = &q.price, q.source, q.guessed
		if q.price < cheapest.price {
			cheapest = q
		}
	}
	if note := catalog.GuessedOut(e.written, e.offerings); note != "" {
		e.warnf("%s", note)
	}
	maps.DeleteFunc(e.offerings, func(_ string, o *apiv1.Offering) bool {
		return !policy.Accepts(e.written, o) || policy.IsSpot(o) && !o.GetPriceGuessed() && o.GetPricePerHour() > e.node.maxSpotPrice()
	})
	e.blame(len(e.offerings), "the cheapest costs %v an hour (%s), which is over its highest price", cheapest.price, cheapest.source)
	if len(e.offerings) == 0 {
		e.warnf("has no offerings, and is not launched: %s", e.whyNone)
	}
	e.trim()
	nodeType := e.file.Config.GetNodeTypes()[e.name]
	nodeType.Offerings, nodeType.OfferingsListed = e.offerings, true
}

func (e *expansion) quote(book *priceBook, o *apiv1.Offering) quote {
	switch info := e.hardware[o.GetInstanceType()]; {
	case e.hasWrittenPrice(o):
		return quote{price: e.written.GetPricePerHour(), source: e.written.GetPriceSource()}
	case o.GetMarket() == apiv1.Offering_RESERVED:
		return quote{source: sourceReservation}
	case policy.IsSpot(o):
		return book.quote(info, e.node, true, []string{o.GetZone()})
	default:
		return book.quote(info, e.node, false, sortedKeys(e.zones))
	}
}

// trim drops the offerings that are dearest for their size, from each market in turn so that each is left some.
func (e *expansion) trim() {
	if len(e.offerings) <= maxOfferings {
		return
	}
	e.warnf("has %d offerings, of which the %d that cost least for their size are used: narrow it", len(e.offerings), maxOfferings)
	forSize := map[string]float64{}
	for name, o := range e.offerings {
		forSize[name] = o.GetPricePerHour() / policy.Price(&apiv1.NodeType{Resources: detectResources(e.hardware[o.GetInstanceType()])})
	}
	names := sortedKeys(e.offerings)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(forSize[a], forSize[b]) })
	rank, counts := map[string]int{}, map[apiv1.Offering_Market]int{}
	for _, name := range names {
		market := e.offerings[name].GetMarket()
		rank[name], counts[market] = counts[market], counts[market]+1
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank[a], rank[b]) })
	for _, name := range names[maxOfferings:] {
		delete(e.offerings, name)
	}
}
