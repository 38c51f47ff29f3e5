package aws

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// catalogue answers the calls that only read. The others are tested against an emulator, in test/e2e/aws.
type catalogue struct {
	ec2API
	instances           []types.Instance
	typesErr, pricesErr error
}

func (c *catalogue) DescribeInstances(context.Context, *ec2.DescribeInstancesInput, ...func(*ec2.Options)) (*ec2.DescribeInstancesOutput, error) {
	return &ec2.DescribeInstancesOutput{Reservations: []types.Reservation{{Instances: c.instances}}}, nil
}

func (c *catalogue) DescribeInstanceTypes(context.Context, *ec2.DescribeInstanceTypesInput, ...func(*ec2.Options)) (*ec2.DescribeInstanceTypesOutput, error) {
	info := func(name types.InstanceType, cpus int32, gib int64) types.InstanceTypeInfo {
		return types.InstanceTypeInfo{InstanceType: name, VCpuInfo: &types.VCpuInfo{DefaultVCpus: &cpus}, MemoryInfo: &types.MemoryInfo{SizeInMiB: new(gib << 10)}}
	}
	large := info("large", 100, 1000)
	large.GpuInfo = &types.GpuInfo{Gpus: []types.GpuDeviceInfo{{Name: new("H100"), Count: new(int32(8))}}}
	return &ec2.DescribeInstanceTypesOutput{InstanceTypes: []types.InstanceTypeInfo{info("small", 2, 10), info("rare", 4, 20), large}}, c.typesErr
}

func (c *catalogue) DescribeSpotPriceHistory(context.Context, *ec2.DescribeSpotPriceHistoryInput, ...func(*ec2.Options)) (*ec2.DescribeSpotPriceHistoryOutput, error) {
	entry := func(name types.InstanceType, zone, price string, at int64) types.SpotPrice {
		return types.SpotPrice{InstanceType: name, AvailabilityZone: &zone, SpotPrice: &price, Timestamp: new(time.Unix(at, 0))}
	}
	return &ec2.DescribeSpotPriceHistoryOutput{SpotPriceHistory: []types.SpotPrice{
		entry("small", "a", "0.03", 2), entry("small", "a", "9", 1), entry("small", "b", "0.05", 1), entry("small", "elsewhere", "9", 1), entry("large", "a", "40", 1),
	}}, c.pricesErr
}

// parse takes node types in YAML's flow style, one a line.
func parse(t *testing.T, nodeTypes ...string) *config.File {
	t.Helper()
	file, err := config.Parse("c.yaml", []byte(`cluster_name: c
max_workers: 10
provider: {type: aws, region: r, availability_zone: "a, b", cache_stopped_nodes: false}
head_node_type: head
available_node_types:
  head: {node_config: {InstanceType: small}}
  `+strings.Join(nodeTypes, "\n  ")))
	if err != nil {
		t.Fatal(err)
	}
	file.Warnings = nil // only the provider's are of interest
	return file
}

func typeOf(name, instanceType, more string) string {
	market := ""
	if strings.HasPrefix(name, "spot") {
		market = "InstanceMarketOptions: {MarketType: spot}"
	}
	return fmt.Sprintf("%s: {node_config: {InstanceType: %s, ImageId: ami-1, %s}, %s}", name, instanceType, market, more)
}

func configure(t *testing.T, p *Provider, file *config.File) *config.File {
	t.Helper()
	done, err := p.Configure(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	return done
}

func TestResourcesFollowRaysRules(t *testing.T) {
	file := parse(t, typeOf("gpu", "large", "resources: {CPU: 90, licence: 1}"), typeOf("typo", "lrage", "resources: {CPU: 1}"))
	done := configure(t, priced(&catalogue{}, &priceList{prices: map[string]string{"small": "1", "large": "2"}}, Options{}), file)
	for name, want := range map[string]map[string]float64{
		"head": {"CPU": 2},
		"gpu":  {"CPU": 90, "memory": 700 << 30, "GPU": 8, "accelerator_type:H100": 1, "licence": 1},
		"typo": {"CPU": 1},
	} {
		got := done.Config.GetNodeTypes()[name]
		if diff := cmp.Diff(want, got.GetResources()); diff != "" || got.GetLaunchDigest() != file.Config.GetNodeTypes()[name].GetLaunchDigest() {
			t.Errorf("%s has digest %s and resources (-want +got):\n%s", name, got.GetLaunchDigest(), diff)
		}
	}
	if w := done.Warnings; len(w) != 1 || w[0].Line != 8 || !strings.Contains(w[0].Message, "does not offer") {
		t.Errorf("warnings = %v", w)
	}
	if len(file.Config.GetNodeTypes()["gpu"].GetResources()) != 2 || len(file.Warnings) > 0 {
		t.Error("the argument was changed")
	}
}

func TestAFailedLookUp(t *testing.T) {
	file := parse(t, typeOf("w", "small", "resources: {CPU: 1}"))
	if _, err := newProvider(&catalogue{typesErr: errors.New("reset")}, "r", Options{}).Configure(t.Context(), file); err == nil {
		t.Error("a passing error gave a config without resources, which would stand for ten minutes")
	}
	denied := &catalogue{typesErr: &smithy.GenericAPIError{Code: "UnauthorizedOperation"}}
	if done := configure(t, newProvider(denied, "r", Options{}), file); !strings.Contains(fmt.Sprint(done.Warnings), "UnauthorizedOperation") {
		t.Errorf("warnings = %v", done.Warnings)
	}
}

func TestNodeConfigsThatCannotWork(t *testing.T) {
	const base = "InstanceType: small, ImageId: ami-1, "
	for nodeConfig, cause := range map[string]string{
		"ImageId: ami-1":                             "InstanceType: is missing",
		"InstanceType: small":                        "ray_bootstrap_config.yaml",
		"InstanceType: small, ImageId: latest_dlami": "ray_bootstrap_config.yaml",
		base + "Placement: {Zone: hunter2}":          `no parameter "Zone"`,
		base + "EbsOptimized: hunter2":               "takes EbsOptimized as bool",
		base + "InstanceMarketOptions: {SpotOptions: {SpotInstanceType: persistent}}":                         "one-time",
		base + "TagSpecifications: [{ResourceType: instance, Tags: [{Key: ray-cluster-name, Value: other}]}]": "ray-cluster-name",
	} {
		refusal, ok := errors.AsType[*config.Error](check(parse(t, "w: {node_config: {"+nodeConfig+"}}")))
		if !ok || refusal.Line != 7 || !strings.Contains(refusal.Message, cause) || strings.Contains(refusal.Message, "hunter2") {
			t.Errorf("%s: error = %v, want %q", nodeConfig, refusal, cause)
		}
	}
}

// walk returns the request for each place in which a type is tried.
func walk(t *testing.T, nodeConfig, more string) (inputs []*ec2.RunInstancesInput) {
	t.Helper()
	file := parse(t, "w: {node_config: {InstanceType: small, ImageId: ami-1, "+nodeConfig+"}, "+more+"}")
	parameters := newProvider(nil, "r", Options{HeadAddress: "10.0.0.1:6379"}).Prepare(provider.Cluster{File: file}, "w")
	for parameters != nil && len(inputs) < 10 {
		call := provider.NewCall("call", "w", 4, parameters)
		input, err := runInput(file, call)
		if err != nil {
			t.Fatal(err)
		}
		inputs, parameters = append(inputs, input), afterRefusal(file, call, &provider.Error{Class: apiv1.Failure_ZONE}).RetryParameters
	}
	return inputs
}

func TestPlaces(t *testing.T) {
	for nodeConfig, want := range map[string]string{
		"SubnetIds: [s1, s2, s1], SecurityGroupIds: [g]": "s1 [g];s2 [g];",
		"SubnetId: s":                      "s [];",
		"Placement: {AvailabilityZone: c}": "c [];",
		"":                                 "a [];b [];",
		"NetworkInterfaces: [{SubnetId: s}], SubnetIds: [s, s2], SecurityGroupIds: [g]": " [];",
	} {
		got := ""
		for _, input := range walk(t, nodeConfig, "") {
			if input.Placement != nil {
				got += sdk.ToString(input.Placement.AvailabilityZone)
			}
			got += fmt.Sprint(sdk.ToString(input.SubnetId), " ", input.SecurityGroupIds, ";")
		}
		if got != want {
			t.Errorf("%s is tried in %q, want %q", nodeConfig, got, want)
		}
	}
}

func TestRequest(t *testing.T) {
	input := walk(t, `BlockDeviceMappings: [{Ebs: {VolumeSize: 256}}], MaxCount: 99, TagSpecifications: [
    {ResourceType: volume, Tags: [{Key: a, Value: b}]}, {ResourceType: instance, Tags: [{Key: Name, Value: mine}]}]`, "")[0]
	tags := input.TagSpecifications[0].Tags
	got := fmt.Sprintln(*input.ClientToken, *input.MinCount, *input.MaxCount, *input.BlockDeviceMappings[0].Ebs.VolumeSize, input.InstanceInitiatedShutdownBehavior,
		tagValue(tags, "ray-cluster-name"), tagValue(tags, "ray-node-type"), tagValue(tags, "ray-user-node-type"), tagValue(tags, "Name"), input.TagSpecifications[1].ResourceType)
	if want := "call 1 4 256 terminate c worker w mine volume\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if grouped := walk(t, "", "group_size: 2")[0]; *grouped.MinCount != 4 {
		t.Errorf("groups may be filled in part: MinCount is %d", *grouped.MinCount)
	}
}

func TestList(t *testing.T) {
	instance := func(id, cluster, kind string, state types.InstanceStateName, reason string) types.Instance {
		return types.Instance{
			InstanceId: &id, PrivateIpAddress: new("ip-of-" + id), State: &types.InstanceState{Name: state}, StateReason: &types.StateReason{Code: &reason},
			Tags: []types.Tag{{Key: new(tagCluster), Value: &cluster}, {Key: new(tagKind), Value: &kind}},
		}
	}
	cloud := &catalogue{instances: []types.Instance{
		instance("new", "c", "worker", "pending", ""),
		instance("new", "c", "worker", "pending", ""), // pages are not stable
		instance("taken", "c", "worker", "shutting-down", "Server.SpotInstanceTermination"),
		instance("ended", "c", "worker", "shutting-down", "Client.UserInitiatedShutdown"),
		instance("cached", "c", "worker", "stopped", ""),
		instance("foreign", "c2", "worker", "running", ""),
		instance("old-head", "c", "head", "stopped", ""),
	}}
	p, cluster := newProvider(cloud, "r", Options{HeadAddress: "127.0.0.1:6379"}), provider.Cluster{File: parse(t, typeOf("w", "small", ""))}
	list := func() (got []string) {
		listing, err := p.List(t.Context(), cluster)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range listing.Machines {
			got = append(got, fmt.Sprint(m.GetId(), " ", m.GetStatus() == apiv1.Machine_TERMINATING, " ", m.GetFailure().GetClass()))
		}
		for _, w := range listing.Warnings {
			got = append(got, w.GetCode())
		}
		return append(got, p.Prepare(cluster, "w")[paramHead])
	}
	want := []string{"new false UNSPECIFIED", "taken true INTERRUPTED", "ended true UNSPECIFIED", "workers_stopped"}
	if diff := cmp.Diff(append(want, "head_unknown", ""), list()); diff != "" {
		t.Errorf("without a head (-want +got):\n%s", diff)
	}
	cloud.instances = append(cloud.instances, instance("head", "c", "head", "running", ""))
	if diff := cmp.Diff(append(want, "ip-of-head"), list()); diff != "" {
		t.Errorf("with a head (-want +got):\n%s", diff)
	}
}
