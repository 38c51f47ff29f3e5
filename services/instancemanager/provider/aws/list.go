package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

const (
	// listLag is how long AWS says that a new instance may stay out of sight.
	listLag  = 5 * time.Minute
	pageSize = 1000
)

// List implements provider.Provider. Like Ray, it does not count a stopped instance as a worker.
func (p *Provider) List(ctx context.Context, cluster provider.Cluster) (provider.Listing, error) {
	instances, err := p.describe(ctx, filter("tag:"+tagCluster, cluster.Name()),
		filter("instance-state-name", "pending", "running", "shutting-down", "stopping", "stopped"))
	if err != nil {
		return provider.Listing{}, err
	}
	unlisted, err := p.describeUnlisted(ctx, cluster, instances)
	if err != nil {
		return provider.Listing{}, err
	}
	instances = append(instances, unlisted...)
	var listing provider.Listing
	var head types.Instance
	stopped := 0
	for _, instance := range instances {
		switch state := stateOf(instance); {
		case is(kindHead, cluster.Name(), instance):
			if state == types.InstanceStateNameRunning && !sdk.ToTime(instance.LaunchTime).Before(sdk.ToTime(head.LaunchTime)) {
				head = instance
			}
		case !is(kindWorker, cluster.Name(), instance):
		case state == types.InstanceStateNameStopping, state == types.InstanceStateNameStopped:
			stopped++
		default:
			listing.Machines = append(listing.Machines, machine(instance, offeringOf(cluster.File.Config, instance)))
		}
	}
	if address := sdk.ToString(head.PrivateIpAddress); address != "" {
		p.mu.Lock()
		p.taggedHead = address
		p.mu.Unlock()
	}
	listing.Warnings = p.warnings(cluster, stopped)
	return listing, nil
}

// describeUnlisted looks for the expected machines among those that have ended, for the sake of their cause.
// EC2 may end a machine at launch, before any list has shown it. Other ended ones stay out of the list: they linger for an hour.
func (p *Provider) describeUnlisted(
	ctx context.Context, cluster provider.Cluster, listed []types.Instance,
) (ended []types.Instance, err error) {
	missing := make(map[string]bool, len(cluster.Expected.All()))
	for _, id := range cluster.Expected.All() {
		missing[id] = true
	}
	for _, instance := range listed {
		delete(missing, sdk.ToString(instance.InstanceId))
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(missing)), maxFilterValues-1) {
		found, err := p.describe(ctx, filter("instance-id", ids...), filter("instance-state-name", "terminated"))
		if err != nil {
			return nil, err
		}
		ended = append(ended, found...)
	}
	return ended, nil
}

func (p *Provider) warnings(cluster provider.Cluster, stopped int) []*apiv1.Warning {
	var warnings []*apiv1.Warning
	if stopped > 0 {
		warnings = append(warnings, &apiv1.Warning{Code: "workers_stopped", Message: fmt.Sprintf(
			"%d of the cluster's workers are stopped. tickscale neither restarts nor ends them, and their disks cost money: terminate them yourself", stopped)})
	}
	if p.headIP(cluster.File) == "" {
		warnings = append(warnings, &apiv1.Warning{Code: "head_unknown", Message: "no running instance is tagged as this cluster's head, " +
			"and --ray gives no address that another machine can reach, so no worker is launched: check cluster_name, or set provider.head_ip"})
	}
	return warnings
}

// describe returns every matching instance once, or an error if any page fails.
func (p *Provider) describe(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	instances, err := describeInstances(ctx, p.ec2, filters...)
	if err != nil {
		return nil, fmt.Errorf("DescribeInstances: %w", classify(err))
	}
	return instances, nil
}

func describeInstances(ctx context.Context, api ec2API, filters ...types.Filter) ([]types.Instance, error) {
	var instances []types.Instance
	seen := map[string]bool{}
	pages := ec2.NewDescribeInstancesPaginator(api, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(pageSize))})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				if id := sdk.ToString(instance.InstanceId); !seen[id] {
					seen[id] = true
					instances = append(instances, instance)
				}
			}
		}
	}
	return instances, nil
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

func stateOf(instance types.Instance) types.InstanceStateName {
	if instance.State == nil {
		return types.InstanceStateNamePending
	}
	return instance.State.Name
}

func isEnding(instance types.Instance) bool {
	return stateOf(instance) == types.InstanceStateNameShuttingDown || stateOf(instance) == types.InstanceStateNameTerminated
}

func machine(instance types.Instance, offering string) *apiv1.Machine {
	m := &apiv1.Machine{
		Id:           sdk.ToString(instance.InstanceId),
		NodeType:     tagValue(instance.Tags, tagNodeType),
		Address:      sdk.ToString(instance.PrivateIpAddress),
		LaunchDigest: tagValue(instance.Tags, tagDigest),
		Offering:     offering,
	}
	if call := tagValue(instance.Tags, tagCall); call != "" {
		index := int(sdk.ToInt32(instance.AmiLaunchIndex))
		m.Key = provider.Key(call, index)
		if size, _ := strconv.Atoi(tagValue(instance.Tags, tagGroupSize)); size > 1 {
			m.Group = provider.Key(call, index-index%size)
		}
	}
	switch {
	case isEnding(instance):
		m.Status, m.Failure = apiv1.Machine_TERMINATING, endCause(instance.StateReason)
	case stateOf(instance) == types.InstanceStateNameRunning:
		m.Status = apiv1.Machine_INSTALLING
	}
	return m
}

// endCause is nil for an instance that someone terminated.
func endCause(reason *types.StateReason) *apiv1.Failure {
	if reason == nil {
		return nil
	}
	code, message := sdk.ToString(reason.Code), sdk.ToString(reason.Message)
	switch {
	case strings.HasPrefix(code, "Server.SpotInstance"):
		return &apiv1.Failure{Class: apiv1.Failure_INTERRUPTED, Message: message}
	case code == "Server.InsufficientInstanceCapacity":
		return &apiv1.Failure{Class: apiv1.Failure_STOCK_OUT, Message: message}
	case code == "Client.VolumeLimitExceeded":
		return &apiv1.Failure{Class: apiv1.Failure_QUOTA, Message: message}
	case code == "Client.InternalError", code == "Client.InvalidSnapshot.NotFound":
		return &apiv1.Failure{Class: apiv1.Failure_CONFIGURATION, Message: message + "; check the volumes' snapshots, and the right to use their KMS key"}
	case code == "Client.InstanceInitiatedShutdown":
		return &apiv1.Failure{Class: apiv1.Failure_LOST, Message: message + "; a worker does that when a command fails: see its console output"}
	case code == "" || code == "Client.UserInitiatedShutdown":
		return nil
	}
	return &apiv1.Failure{Class: apiv1.Failure_LOST, Message: message}
}
