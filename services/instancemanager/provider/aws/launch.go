package aws

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws/userdata"
)

// A call's stored parameters.
const (
	paramSubnet   = "subnet"
	paramZone     = "zone"
	paramHead     = "head_ip"
	paramUserData = "user_data_sha256"
	// paramCount is the most machines to ask for, once EC2 has refused more.
	paramCount = "max_count"
	// paramOverQuota is the fewest machines that a quota is known to refuse.
	paramOverQuota = "over_quota"
	// paramSoldOut is EC2's word of a stock-out in an earlier subnet.
	paramSoldOut = "sold_out"
	// paramReclaim is when EC2 begins to end the machines of the type's capacity block.
	paramReclaim = "reclaimed_at"
	// paramReservation is the reservation that an offering stands for.
	paramReservation = "reservation"
	// paramEntersOpen lets on-demand machines into open reservations, since those could not be read.
	paramEntersOpen = "enters_open"
	// paramSubnets is an offering's alone: the subnets in its zone, with commas between them.
	paramSubnets = "subnets"
)

// Prepare implements provider.Preparer. A call starts in the type's first subnet, as Ray's does, which
// keeps workers close.
func (p *Provider) Prepare(cluster provider.Cluster, nodeType string) map[string]string {
	return p.PrepareOffering(cluster, nodeType, "")
}

// PrepareOffering implements provider.OfferingPreparer.
func (p *Provider) PrepareOffering(cluster provider.Cluster, nodeType, offering string) map[string]string {
	node, err := readNodeConfig(cluster.File, nodeType)
	if err != nil {
		return nil // Launch reports it
	}
	parameters := map[string]string{paramHead: p.headIP(cluster.File)}
	call := provider.Call{NodeType: nodeType, Offering: offering, Parameters: parameters}
	if name, places := placesOf(cluster.File, node, call); len(places) > 0 {
		parameters[name] = places[0]
	}
	for _, name := range []string{paramReservation, paramReclaim, paramEntersOpen} {
		if value := listingOf(cluster.File, call).GetParameters()[name]; value != "" {
			parameters[name] = value
		}
	}
	if at := p.reclaimTime(node); !at.IsZero() && offering == "" {
		parameters[paramReclaim] = at.UTC().Format(time.RFC3339)
	}
	if data, err := userdata.BuildFor(cluster.File, nodeType, factsOf(call)); err == nil {
		digest := sha256.Sum256(data)
		parameters[paramUserData] = hex.EncodeToString(digest[:])
	}
	return parameters
}

// Launch implements provider.Provider with one RunInstances.
func (p *Provider) Launch(ctx context.Context, cluster provider.Cluster, call provider.Call) (provider.Outcome, error) {
	input, err := runInput(cluster.File, call)
	if err != nil {
		return p.refuseUnlessStarted(ctx, cluster, call, call.Refuse(apiv1.Failure_CONFIGURATION, err.Error())), nil
	}
	if at := drainTime(reclaimAt(call.Parameters)); !at.IsZero() && time.Now().After(at) {
		return p.refuseUnlessStarted(ctx, cluster, call, call.Refuse(apiv1.Failure_STOCK_OUT, "its capacity block is ending, or has ended")), nil
	}
	// The SDK would send a stock-out three times. The instance-manager repeats what should be repeated.
	reply, err := p.ec2.RunInstances(ctx, input, func(o *ec2.Options) { o.Retryer = sdk.NopRetryer{} })
	if err == nil && len(reply.Instances) == 0 {
		err = errors.New("EC2's reply names no instance")
	}
	if err == nil {
		return p.answerLaunch(cluster, call, reply.Instances), nil
	}
	switch failure := classify(err); {
	case hasCode(err, "Idempotent"):
		return p.recoverCall(ctx, cluster, call, err)
	case failure.Class == apiv1.Failure_CONFIGURATION && isDenial(err):
		return p.refuseUnlessStarted(ctx, cluster, call, call.Refuse(failure.Class, failure.Message)), nil
	case failure.Class == apiv1.Failure_CONFIGURATION:
		return p.refuseUnlessStarted(ctx, cluster, call, afterRefusal(cluster.File, call, failure)), nil
	case policy.Final(failure.Class):
		return afterRefusal(cluster.File, call, failure), nil
	default:
		return provider.Outcome{}, failure
	}
}

// answerLaunch answers a call that started something.
func (p *Provider) answerLaunch(cluster provider.Cluster, call provider.Call, instances []types.Instance) provider.Outcome {
	// The rest is asked for in the same subnet, under a new token. A refusal then moves it on.
	outcome := p.answer(cluster, call, instances, apiv1.Failure_STOCK_OUT)
	if len(instances) < len(call.Keys) {
		outcome.RetryParameters = afterPartialFill(call, len(instances))
	}
	return outcome
}

// runInput depends on nothing but its arguments, so that a repeat is the identical request.
func runInput(file *config.File, call provider.Call) (*ec2.RunInstancesInput, error) {
	node, err := readNodeConfig(file, call.NodeType)
	if err != nil {
		return nil, err
	}
	if call.Parameters[paramHead] == "" {
		return nil, errors.New("the head's address is unknown, since no running instance is tagged as this cluster's head: set provider.head_ip")
	}
	nodeType, isSpot := file.Config.GetNodeTypes()[call.NodeType], userdata.IsSpot(file.Launch[call.NodeType])
	if listing := listingOf(file, call); listing != nil {
		node.buy(nodeType, listing, call.Parameters)
		isSpot = policy.IsSpot(listing)
	} else if call.Offering != "" {
		return nil, fmt.Errorf("the offering %s is no longer listed", call.Offering)
	}
	data, err := userdata.BuildFor(file, call.NodeType, factsOf(call))
	if err != nil {
		return nil, err
	}
	node.place(call.Parameters)
	input := &node.RunInstancesInput
	input.ClientToken = &call.ID
	input.MinCount, input.MaxCount = new(int32(1)), new(int32(countOf(call)))
	if call.AllOrNothing || nodeType.GetGroupSize() > 1 { // a partial fill could split a group
		input.MinCount = input.MaxCount
	}
	input.UserData = new(base64.StdEncoding.EncodeToString(data))
	input.TagSpecifications = mergeTags(workerTags(file.Config, call), input.TagSpecifications)
	if input.InstanceInitiatedShutdownBehavior == "" && !isSpot {
		input.InstanceInitiatedShutdownBehavior = types.ShutdownBehaviorTerminate // or a failed worker would stay, stopped
	}
	return input, nil
}

func factsOf(call provider.Call) userdata.Facts {
	at := reclaimAt(call.Parameters)
	return userdata.Facts{HeadIP: call.Parameters[paramHead], Offering: call.Offering, DrainAt: drainTime(at), ReclaimAt: at}
}

// recoverCall answers a call whose token EC2 has seen before but will not replay: the config has changed since the
// first attempt, or a machine has ended.
func (p *Provider) recoverCall(
	ctx context.Context, cluster provider.Cluster, call provider.Call, cause error,
) (provider.Outcome, error) {
	instances, err := p.startedBy(ctx, cluster, call)
	switch {
	case err != nil:
		return provider.Outcome{}, provider.Errorf(apiv1.Failure_UNKNOWN_OUTCOME, "%v", err)
	case len(instances) > 0:
		return p.answerFound(cluster, call, instances), nil
	}
	return provider.Outcome{}, provider.Errorf(apiv1.Failure_UNKNOWN_OUTCOME, "%v; its machines are not listed", classify(cause))
}

// refuseUnlessStarted returns the refusal, unless an earlier attempt of the same call got through.
func (p *Provider) refuseUnlessStarted(
	ctx context.Context, cluster provider.Cluster, call provider.Call, refusal provider.Outcome,
) provider.Outcome {
	// If the search fails as well, the refusal is the better answer: it tells the operator what to fix.
	if instances, _ := p.startedBy(ctx, cluster, call); len(instances) > 0 {
		return p.answerFound(cluster, call, instances)
	}
	return refusal
}

func (p *Provider) startedBy(
	ctx context.Context, cluster provider.Cluster, call provider.Call,
) ([]types.Instance, error) {
	instances, err := p.describe(ctx, filter("tag:"+tagCall, call.ID))
	return slices.DeleteFunc(instances, func(i types.Instance) bool { return !is(kindWorker, cluster.Name(), i) }), err
}

// answerFound answers from a search, which may lag: while the launch is recent, a key without a machine stays open.
func (p *Provider) answerFound(
	cluster provider.Cluster, call provider.Call, instances []types.Instance,
) provider.Outcome {
	outcome := p.answer(cluster, call, instances, apiv1.Failure_UNFILLED)
	if time.Since(sdk.ToTime(instances[0].LaunchTime)) < listLag {
		outcome.Results = slices.DeleteFunc(outcome.Results, func(r *apiv1.LaunchResult) bool { return r.GetMachine() == nil })
	}
	return outcome
}

// answer gives each instance the key at its launch index, which is also how a list finds the key.
// The other keys fail with the given class.
func (p *Provider) answer(
	cluster provider.Cluster, call provider.Call, instances []types.Instance, rest apiv1.Failure_Class,
) provider.Outcome {
	p.remember(cluster.Name(), instances)
	unfilled := fmt.Sprintf("EC2 had capacity for %d of %d instances", len(instances), len(call.Keys))
	outcome := call.Refuse(rest, unfilled)
	// A reply need not repeat the tags.
	tags := workerTags(cluster.File.Config, call)
	for _, instance := range instances {
		i := int(sdk.ToInt32(instance.AmiLaunchIndex))
		if i < 0 || i >= len(call.Keys) || outcome.Results[i].GetMachine() != nil {
			i = slices.IndexFunc(outcome.Results, func(r *apiv1.LaunchResult) bool { return r.GetMachine() == nil })
		}
		if i < 0 {
			break // more than were asked for: a list will show them, and they are adopted
		}
		if tagValue(instance.Tags, tagCall) == "" {
			instance.Tags = tags
		}
		instance.AmiLaunchIndex = new(int32(i))
		outcome.Results[i] = provider.Started(call.Keys[i], machine(instance, call.Offering))
	}
	return outcome
}

func (p *Provider) remember(cluster string, instances []types.Instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.launched, func(_ string, record launchRecord) bool { return time.Since(record.at) > listLag })
	for _, instance := range instances {
		p.launched[sdk.ToString(instance.InstanceId)] = launchRecord{cluster, time.Now()}
	}
}

// justLaunched says whether this process launched the machine so recently that EC2 may deny it exists.
func (p *Provider) justLaunched(cluster, id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	record, ok := p.launched[id]
	return ok && record.cluster == cluster && time.Since(record.at) <= listLag
}
