package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
)

// maxSubnetsInZone keeps an offering's list of subnets within the size of a parameter.
const maxSubnetsInZone = 16

// withTemplate returns a node_config with what it leaves to its launch template, as far as that decides what can be bought.
// The result is for reading, and not for a launch.
func (l *lookups) withTemplate(ctx context.Context, node *nodeConfig) (*nodeConfig, *callError) {
	named := node.LaunchTemplate
	if named == nil {
		return node, nil
	}
	version := cmp.Or(sdk.ToString(named.Version), "$Default")
	subject := []string{sdk.ToString(named.LaunchTemplateId), sdk.ToString(named.LaunchTemplateName), version}
	data, err := ask(l, "ec2:DescribeLaunchTemplateVersions", subject, 0, func() (types.ResponseLaunchTemplateData, error) {
		reply, err := l.ec2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
			LaunchTemplateId: named.LaunchTemplateId, LaunchTemplateName: named.LaunchTemplateName, Versions: []string{version}, ResolveAlias: new(true),
		})
		if err != nil || len(reply.LaunchTemplateVersions) == 0 || reply.LaunchTemplateVersions[0].LaunchTemplateData == nil {
			return types.ResponseLaunchTemplateData{}, err
		}
		return *reply.LaunchTemplateVersions[0].LaunchTemplateData, nil
	})
	if err != nil {
		return nil, err
	}
	whole := new(*node)
	whole.ImageId = cmp.Or(node.ImageId, data.ImageId)
	if data.InstanceMarketOptions != nil {
		whole.templateMarket = data.InstanceMarketOptions.MarketType
	}
	if spec := data.CapacityReservationSpecification; spec != nil && node.CapacityReservationSpecification == nil {
		whole.CapacityReservationSpecification = &types.CapacityReservationSpecification{CapacityReservationPreference: spec.CapacityReservationPreference}
		if to := spec.CapacityReservationTarget; to != nil {
			whole.CapacityReservationSpecification.CapacityReservationTarget = &types.CapacityReservationTarget{
				CapacityReservationId: to.CapacityReservationId, CapacityReservationResourceGroupArn: to.CapacityReservationResourceGroupArn,
			}
		}
	}
	if at := data.Placement; at != nil && node.Placement == nil {
		whole.Placement = &types.Placement{AvailabilityZone: at.AvailabilityZone, Tenancy: at.Tenancy, GroupName: at.GroupName, GroupId: at.GroupId}
	}
	if len(node.NetworkInterfaces)+len(node.SubnetIds) == 0 && node.SubnetId == nil {
		for _, card := range data.NetworkInterfaces {
			whole.NetworkInterfaces = append(whole.NetworkInterfaces, types.InstanceNetworkInterfaceSpecification{
				SubnetId: card.SubnetId, InterfaceType: card.InterfaceType, NetworkCardIndex: card.NetworkCardIndex,
			})
		}
	}
	return whole, nil
}

// image has no architecture if EC2 does not show it, as when it is deregistered or named by an SSM parameter.
func (l *lookups) image(ctx context.Context, id string) (types.Image, *callError) {
	return ask(l, "ec2:DescribeImages", []string{id}, factsLast, func() (types.Image, error) {
		if !strings.HasPrefix(id, "ami-") {
			return types.Image{}, nil
		}
		reply, err := l.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
		switch {
		case hasCode(err, "InvalidAMIID"), err == nil && len(reply.Images) == 0:
			return types.Image{}, nil
		case err != nil:
			return types.Image{}, err
		}
		return reply.Images[0], nil
	})
}

// zones returns where a type may be launched, with the subnets to choose from in each zone, and the subnets that EC2 lacks.
func (l *lookups) zones(ctx context.Context, file *config.File, node *nodeConfig) (found map[string][]string, unknown []string, _ *callError) {
	found = map[string][]string{}
	ids, named := node.subnets(), zones(file)
	if node.zone() != "" {
		named = []string{node.zone()}
	}
	if len(ids) == 0 && len(named) > 0 {
		for _, zone := range named {
			found[zone] = nil
		}
		return found, nil, nil
	}
	// A filter, unlike a list of ids, does not fail for one that is gone.
	which := filter("default-for-az", "true")
	if len(ids) > 0 {
		which = filter("subnet-id", ids[:min(len(ids), maxFilterValues)]...)
	}
	subnets, err := ask(l, "ec2:DescribeSubnets", which.Values, factsLast, func() ([]types.Subnet, error) {
		return collect(ctx, ec2.NewDescribeSubnetsPaginator(l.ec2, &ec2.DescribeSubnetsInput{Filters: []types.Filter{which}}),
			func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
	})
	if err != nil {
		return nil, nil, err
	}
	zoneOf := map[string]string{}
	for _, subnet := range subnets {
		zone := sdk.ToString(subnet.AvailabilityZone)
		if zoneOf[sdk.ToString(subnet.SubnetId)] = zone; len(ids) == 0 {
			found[zone] = nil
		}
	}
	for _, id := range ids {
		switch zone := zoneOf[id]; {
		case zone == "":
			unknown = append(unknown, id)
		case zone == cmp.Or(node.zone(), zone) && len(found[zone]) < maxSubnetsInZone:
			found[zone] = append(found[zone], id)
		}
	}
	return found, unknown, nil
}

// pool is an instance type in a zone.
type pool struct{ instanceType, zone string }

// pools returns the zones of the Region that offer some instance types.
func (l *lookups) pools(ctx context.Context, instanceTypes []string) (map[pool]bool, *callError) {
	return ask(l, "ec2:DescribeInstanceTypeOfferings", instanceTypes, factsLast, func() (map[pool]bool, error) {
		offered := map[pool]bool{}
		for names := range slices.Chunk(instanceTypes, maxFilterValues) {
			input := &ec2.DescribeInstanceTypeOfferingsInput{
				LocationType: types.LocationTypeAvailabilityZone, Filters: []types.Filter{filter("instance-type", names...)}, MaxResults: new(int32(pageSize)),
			}
			entries, err := collect(ctx, ec2.NewDescribeInstanceTypeOfferingsPaginator(l.ec2, input),
				func(page *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
					return page.InstanceTypeOfferings
				})
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				offered[pool{string(entry.InstanceType), sdk.ToString(entry.Location)}] = true
			}
		}
		return offered, nil
	})
}

// boots says whether an image can start on an instance type.
func boots(image types.Image, info types.InstanceTypeInfo) bool {
	if !slices.Contains(architecturesOf(info), types.ArchitectureType(image.Architecture)) {
		return false
	}
	needed := image.BootMode == types.BootModeValuesUefi || image.BootMode == types.BootModeValuesLegacyBios
	return !needed || len(info.SupportedBootModes) == 0 || slices.Contains(info.SupportedBootModes, types.BootModeType(image.BootMode))
}

func architecturesOf(info types.InstanceTypeInfo) []types.ArchitectureType {
	if info.ProcessorInfo == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(info.ProcessorInfo.SupportedArchitectures), func(a types.ArchitectureType) bool { return a == types.ArchitectureTypeI386 })
}

// takesInterfaces says whether an instance type has the network cards and the EFA that a node_config asks for.
func takesInterfaces(node *nodeConfig, info types.InstanceTypeInfo) bool {
	network := cmp.Or(info.NetworkInfo, &types.NetworkInfo{})
	return !slices.ContainsFunc(node.NetworkInterfaces, func(card types.InstanceNetworkInterfaceSpecification) bool {
		return strings.HasPrefix(sdk.ToString(card.InterfaceType), "efa") && !sdk.ToBool(network.EfaSupported) ||
			sdk.ToInt32(card.NetworkCardIndex) >= max(1, sdk.ToInt32(network.MaximumNetworkCards))
	})
}
