package aws

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

const (
	// maxFilterValues is EC2's limit for one call.
	maxFilterValues = 200
	// maxRefusals in a row stop the halving of a batch, since with a missing permission every half fails.
	// A single bad machine causes at most 9 in a row.
	maxRefusals = 16
	// refusalMemory is how long a machine that EC2 refused to end is tried after all the others.
	refusalMemory = time.Hour
)

var (
	errNotOurs    = errors.New("it is not tagged as a worker of this cluster, so it is left alone")
	errNotYetSeen = errors.New("it is new, and EC2 does not show it yet")
)

// Terminate implements provider.Provider. It reads each machine's tags first, so that no id can end another's machine.
func (p *Provider) Terminate(
	ctx context.Context, cluster provider.Cluster, machineIDs []string,
) (map[string]error, error) {
	failed := map[string]error{}
	for ids := range slices.Chunk(machineIDs, maxFilterValues) {
		own := p.ownWorkers(ctx, cluster.Name(), ids, failed)
		p.putRefusedLast(own)
		p.terminate(ctx, own, failed, 0)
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

// putRefusedLast has a search that was cut short go on with other machines.
func (p *Provider) putRefusedLast(ids []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.refusedAt, func(_ string, at time.Time) bool { return time.Since(at) > refusalMemory })
	slices.SortStableFunc(ids, func(a, b string) int { return p.refusedAt[a].Compare(p.refusedAt[b]) })
}

// terminate halves a batch that is refused, since one unknown or protected instance fails all of it.
// It takes and returns the number of calls that have failed in a row.
func (p *Provider) terminate(ctx context.Context, ids []string, failed map[string]error, refusals int) int {
	if len(ids) == 0 {
		return refusals
	}
	_, err := p.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
	if err == nil {
		return 0
	}
	refusals++
	switch refused := classify(err).Class == apiv1.Failure_CONFIGURATION; {
	case refused && len(ids) == 1:
		p.mu.Lock()
		p.refusedAt[ids[0]] = time.Now()
		p.mu.Unlock()
	case refused && refusals < maxRefusals:
		refusals = p.terminate(ctx, ids[:len(ids)/2], failed, refusals)
		return p.terminate(ctx, ids[len(ids)/2:], failed, refusals)
	}
	if hasCode(err, "InvalidInstanceID.NotFound") { // it was listed or launched a moment ago, so it is not gone
		failAll(failed, ids, errNotYetSeen)
	} else {
		failAll(failed, ids, classify(err))
	}
	return refusals
}

func failAll(failed map[string]error, ids []string, err error) {
	for _, id := range ids {
		failed[id] = err
	}
}
