package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const (
	linuxPlatform = "Linux/UNIX"
	// leastBlockUse is how long a capacity block must have left before its workers drain, to be worth a launch.
	// The list may be ten minutes old, and a worker takes some more to start.
	leastBlockUse = 30 * time.Minute
)

// reservations returns the active capacity reservations and blocks that the account may use.
func (l *lookups) reservations(ctx context.Context) ([]types.CapacityReservation, *callError) {
	return ask(l, "ec2:DescribeCapacityReservations", nil, 0, func() ([]types.CapacityReservation, error) {
		input := &ec2.DescribeCapacityReservationsInput{Filters: []types.Filter{filter("state", string(types.CapacityReservationStateActive))}}
		return collect(ctx, ec2.NewDescribeCapacityReservationsPaginator(l.ec2, input),
			func(page *ec2.DescribeCapacityReservationsOutput) []types.CapacityReservation {
				return page.CapacityReservations
			})
	})
}

// inGroup says whether a reservation is in the resource group with this ARN. Every one is in the group "".
func (l *lookups) inGroup(ctx context.Context, id, arn string) (bool, *callError) {
	if arn == "" {
		return true, nil
	}
	groups, err := ask(l, "ec2:GetGroupsForCapacityReservation", []string{id}, 0, func() ([]types.CapacityReservationGroup, error) {
		groups, err := collect(ctx, ec2.NewGetGroupsForCapacityReservationPaginator(l.ec2, &ec2.GetGroupsForCapacityReservationInput{CapacityReservationId: &id}),
			func(page *ec2.GetGroupsForCapacityReservationOutput) []types.CapacityReservationGroup {
				return page.CapacityReservationGroups
			})
		if hasCode(err, "InvalidCapacityReservationId") { // it has ended since it was listed
			return nil, nil
		}
		return groups, err
	})
	return slices.ContainsFunc(groups, func(group types.CapacityReservationGroup) bool { return sdk.ToString(group.GroupArn) == arn }), err
}

// tenant is a node type in a reservation.
type tenant struct{ nodeType, reservation string }

// tenants counts the cluster's workers in reservations. It is asked after the reservations, so that a launch in between
// counts twice rather than not at all: one refusal costs less than a reservation that idles.
func (l *lookups) tenants(ctx context.Context, cluster string) (map[tenant]int64, *callError) {
	return ask(l, "ec2:DescribeInstances", []string{cluster}, 0, func() (map[tenant]int64, error) {
		instances, err := describeInstances(ctx, l.ec2, filter("tag:"+tagCluster, cluster), filter("instance-state-name", "pending", "running", "shutting-down"))
		counts := map[tenant]int64{}
		for _, instance := range instances {
			if is(kindWorker, cluster, instance) && instance.CapacityReservationId != nil {
				counts[tenant{tagValue(instance.Tags, tagNodeType), *instance.CapacityReservationId}]++
			}
		}
		return counts, err
	})
}

// admits says whether a reservation takes a type's machines, whatever their instance type and zone. One that its owner
// may take back is left alone, since no worker would drain for that.
func admits(r types.CapacityReservation, node *nodeConfig, image types.Image) bool {
	placement := cmp.Or(node.Placement, &types.Placement{})
	inGroup := r.PlacementGroupArn == nil || strings.HasSuffix(*r.PlacementGroupArn, "/"+sdk.ToString(placement.GroupName))
	platform := cmp.Or(sdk.ToString(image.PlatformDetails), linuxPlatform)
	id := sdk.ToString(r.CapacityReservationId)
	return r.State == types.CapacityReservationStateActive && !sdk.ToBool(r.Interruptible) && r.OutpostArn == nil && inGroup &&
		strings.TrimSuffix(platform, " Linux") == strings.TrimSuffix(string(r.InstancePlatform), " Linux") && // as in Ubuntu Pro Linux
		string(node.tenancy()) == string(cmp.Or(r.Tenancy, types.CapacityReservationTenancyDefault)) &&
		id == cmp.Or(node.reservationID(), id)
}

func isBlock(r types.CapacityReservation) bool {
	return r.ReservationType == types.CapacityReservationTypeCapacityBlock
}

// reclaimOf is when EC2 begins to end a block's machines. It is zero for any other reservation, whose machines go on running.
func reclaimOf(r types.CapacityReservation) time.Time {
	if !isBlock(r) {
		return time.Time{}
	}
	return earlier(sdk.ToTime(r.EndDate), reclaimLead)
}

// roomIn is how many workers a type can have in a reservation, with those that it has there.
func roomIn(r types.CapacityReservation, own int64) int64 {
	free := int64(max(0, sdk.ToInt32(r.AvailableInstanceCount)))
	return max(own, min(free+own, int64(sdk.ToInt32(r.TotalInstanceCount))))
}
