package aws

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

func marketOf(market types.MarketType) apiv1.Offering_Market {
	switch market {
	case types.MarketTypeSpot:
		return apiv1.Offering_SPOT
	case types.MarketTypeCapacityBlock:
		return apiv1.Offering_RESERVED
	}
	return apiv1.Offering_ON_DEMAND
}

func (n *nodeConfig) reservations() *types.CapacityReservationSpecification {
	return cmp.Or(n.CapacityReservationSpecification, &types.CapacityReservationSpecification{})
}

// market is the one in which the type is bought as written.
func (n *nodeConfig) market() apiv1.Offering_Market {
	market := marketOf(n.templateMarket)
	if n.InstanceMarketOptions != nil {
		market = marketOf(n.InstanceMarketOptions.MarketType)
	}
	reserved := n.reservations().CapacityReservationTarget != nil ||
		n.reservations().CapacityReservationPreference == types.CapacityReservationPreferenceCapacityReservationsOnly
	if reserved && market == apiv1.Offering_ON_DEMAND {
		return apiv1.Offering_RESERVED
	}
	return market
}

func (n *nodeConfig) target() *types.CapacityReservationTarget {
	return cmp.Or(n.reservations().CapacityReservationTarget, &types.CapacityReservationTarget{})
}

// reservationID returns the one reservation that the node_config names, or "".
func (n *nodeConfig) reservationID() string { return sdk.ToString(n.target().CapacityReservationId) }

// reservationGroup returns the ARN of the group of reservations that the node_config names, or "".
func (n *nodeConfig) reservationGroup() string {
	return sdk.ToString(n.target().CapacityReservationResourceGroupArn)
}

func (n *nodeConfig) avoidsReservations() bool {
	return n.reservations().CapacityReservationPreference == types.CapacityReservationPreferenceNone
}

func (n *nodeConfig) tenancy() types.Tenancy {
	return cmp.Or(cmp.Or(n.Placement, &types.Placement{}).Tenancy, types.TenancyDefault)
}

// maxSpotPrice is the node_config's MaxPrice, above which EC2 would refuse.
func (n *nodeConfig) maxSpotPrice() float64 {
	if market := n.InstanceMarketOptions; market != nil && market.SpotOptions != nil {
		if price, err := strconv.ParseFloat(sdk.ToString(market.SpotOptions.MaxPrice), 64); err == nil {
			return price
		}
	}
	return math.Inf(1)
}

// listingOf is nil for a call that buys a type as written.
func listingOf(file *config.File, call provider.Call) *apiv1.Offering {
	return policy.Offering{Type: call.NodeType, Name: call.Offering}.Listing(file.Config)
}

// buy puts an offering's instance type and market in place of those that are written.
func (n *nodeConfig) buy(nodeType *apiv1.NodeType, listing *apiv1.Offering, parameters map[string]string) {
	if wanted := types.InstanceType(listing.GetInstanceType()); wanted != n.InstanceType {
		n.InstanceType, n.CpuOptions = wanted, nil // a count of cores fits one size
	}
	written, writtenOptions := n.market(), n.InstanceMarketOptions
	n.InstanceMarketOptions = nil
	switch market := policy.MarketOf(listing); {
	case market == apiv1.Offering_SPOT:
		n.InstanceMarketOptions, n.CapacityReservationSpecification = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot}, nil
		if written == apiv1.Offering_SPOT && writtenOptions != nil {
			n.InstanceMarketOptions = writtenOptions
		} else {
			n.InstanceInitiatedShutdownBehavior = "" // a one-time spot machine cannot stop
		}
	case market == apiv1.Offering_RESERVED:
		n.CapacityReservationSpecification = &types.CapacityReservationSpecification{
			CapacityReservationTarget: &types.CapacityReservationTarget{CapacityReservationId: new(parameters[paramReservation])},
		}
		if parameters[paramReclaim] != "" {
			n.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeCapacityBlock}
		}
	case parameters[paramEntersOpen] != "": // as written
	case written == apiv1.Offering_RESERVED || slices.Contains(nodeType.GetAccepts().GetMarkets(), apiv1.Offering_RESERVED):
		// The type's reservations are offerings of their own, whose room and price are counted.
		n.CapacityReservationSpecification = &types.CapacityReservationSpecification{CapacityReservationPreference: types.CapacityReservationPreferenceNone}
	}
}

// offeringOf names what an instance is, whoever launched it. It is "" if its type has no offerings.
func offeringOf(config *apiv1.Config, instance types.Instance) string {
	nodeType, name := config.GetNodeTypes()[tagValue(instance.Tags, tagNodeType)], string(instance.InstanceType)
	zone := sdk.ToString(cmp.Or(instance.Placement, &types.Placement{}).AvailabilityZone)
	reserved := offeringName(name, apiv1.Offering_RESERVED, sdk.ToString(instance.CapacityReservationId))
	switch {
	case !policy.HasOfferings(nodeType) || name == "" || zone == "":
		return ""
	case instance.InstanceLifecycle == types.InstanceLifecycleTypeSpot:
		return offeringName(name, apiv1.Offering_SPOT, zone)
	case instance.CapacityReservationId != nil && (nodeType.GetOfferings()[reserved] != nil || tagValue(instance.Tags, tagOffering) == reserved):
		return reserved
	}
	return offeringName(name, apiv1.Offering_ON_DEMAND, zone)
}
