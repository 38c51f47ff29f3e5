package aws

import (
	"context"
	"errors"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// maxFilterValues is EC2's limit for one call.
const maxFilterValues = 200

var (
	errNotOurs    = errors.New("it is not tagged as a worker of this cluster, so it is left alone")
	errNotYetSeen = errors.New("it is new, and EC2 does not show it yet")
)

// Terminate implements provider.Provider. It reads each machine's tags first, so that no id can end another's machine.
func (p *Provider) Terminate(ctx context.Context, cluster provider.Cluster, machineIDs []string) (map[string]error, error) {
	failed := map[string]error{}
	for ids := range slices.Chunk(machineIDs, maxFilterValues) {
		p.terminate(ctx, p.ownWorkers(ctx, cluster.Name(), ids, failed), failed)
	}
	return failed, nil
}

// ownWorkers returns the ids that are left to end. A filter, unlike a list of ids, does not fail on an unknown one.
func (p *Provider) ownWorkers(ctx context.Context, cluster string, ids []string, failed map[string]error) []string {
	instances, err := p.describe(ctx, filter("instance-id", ids...))
	if err != nil {
		failAll(failed, ids, err)
		return nil
	}
	var own []string
	visible := map[string]bool{}
	for _, instance := range instances {
		id := sdk.ToString(instance.InstanceId)
		visible[id] = true
		switch {
		case !slices.Contains(ids, id), isEnding(instance):
		case is(kindWorker, cluster, instance), p.justLaunched(cluster, id) && len(instance.Tags) == 0:
			own = append(own, id)
		default:
			failed[id] = errNotOurs
		}
	}
	for _, id := range ids {
		if !visible[id] && p.justLaunched(cluster, id) {
			own = append(own, id)
		}
	}
	return own
}

// terminate halves a batch that is refused, since one unknown or protected instance fails all of it.
func (p *Provider) terminate(ctx context.Context, ids []string, failed map[string]error) {
	if len(ids) == 0 {
		return
	}
	_, err := p.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
	switch {
	case err == nil:
	case len(ids) > 1 && classify(err).Class == apiv1.Failure_CONFIGURATION:
		p.terminate(ctx, ids[:len(ids)/2], failed)
		p.terminate(ctx, ids[len(ids)/2:], failed)
	case !hasCode(err, "InvalidInstanceID.NotFound"):
		failAll(failed, ids, classify(err))
	default: // it was listed or launched a moment ago, so it is not gone
		failAll(failed, ids, errNotYetSeen)
	}
}

func failAll(failed map[string]error, ids []string, err error) {
	for _, id := range ids {
		failed[id] = err
	}
}
