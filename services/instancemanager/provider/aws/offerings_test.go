package aws

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"buf.build/go/protovalidate"
	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// shop is a Region with the zones a and b. A subnet's id begins with its zone. Only zone a offers g6.big.
type shop struct {
	market
	infos        []types.InstanceTypeInfo
	reservations []types.CapacityReservation
	template     types.ResponseLaunchTemplateData
	// fails has the error of each call that has one.
	fails map[string]error
	list  *priceList
}

func newShop() *shop {
	s := &shop{fails: map[string]error{}, list: &priceList{prices: map[string]string{"g5.small": "1", "g6.small": "0.8", "g6.big": "4", "g5g.small": "0.4"}}}
	s.add("g5.small", 4, "A10G", 1, "x86_64", "on-demand", "spot")
	s.add("g6.small", 4, "L4", 1, "x86_64", "on-demand", "spot")
	s.add("g6.big", 48, "RTX PRO", 4, "x86_64", "on-demand")
	s.add("g5g.small", 4, "T4g", 1, "arm64", "on-demand", "spot")
	s.add("small", 2, "", 0, "x86_64", "on-demand", "spot")
	s.list.prices["small"] = "0.1"
	return s
}

func (s *shop) add(name string, cpus int32, gpu string, gpus int32, architecture types.ArchitectureType, classes ...types.UsageClassType) {
	s.infos = append(s.infos, types.InstanceTypeInfo{
		InstanceType: types.InstanceType(name), VCpuInfo: &types.VCpuInfo{DefaultVCpus: &cpus}, MemoryInfo: &types.MemoryInfo{SizeInMiB: new(int64(cpus) * 10 << 10)},
		ProcessorInfo: &types.ProcessorInfo{SupportedArchitectures: []types.ArchitectureType{architecture}}, SupportedUsageClasses: classes,
		GpuInfo:     &types.GpuInfo{Gpus: []types.GpuDeviceInfo{{Name: &gpu, Count: &gpus, MemoryInfo: &types.GpuDeviceMemoryInfo{SizeInMiB: new(gpus * 24 << 10)}}}},
		NetworkInfo: &types.NetworkInfo{EfaSupported: new(gpus > 1)},
	})
}

func (s *shop) reserve(id, instanceType, zone string, free, total int32, change func(*types.CapacityReservation)) {
	r := types.CapacityReservation{
		CapacityReservationId: &id, InstanceType: &instanceType, AvailabilityZone: &zone, AvailableInstanceCount: &free, TotalInstanceCount: &total,
		State: "active", InstancePlatform: "Linux/UNIX", Tenancy: "default", InstanceMatchCriteria: "targeted",
	}
	if change != nil {
		change(&r)
	}
	s.reservations = append(s.reservations, r)
}

func blockUntil(end time.Time) func(*types.CapacityReservation) {
	return func(r *types.CapacityReservation) { r.ReservationType, r.EndDate = "capacity-block", &end }
}

func (s *shop) DescribeInstanceTypes(_ context.Context, in *ec2.DescribeInstanceTypesInput, _ ...func(*ec2.Options)) (*ec2.DescribeInstanceTypesOutput, error) {
	infos := slices.DeleteFunc(slices.Clone(s.infos), func(info types.InstanceTypeInfo) bool {
		return !slices.ContainsFunc(in.Filters[0].Values, func(pattern string) bool {
			matches, _ := path.Match(pattern, string(info.InstanceType))
			return matches && !strings.Contains(pattern, "[")
		})
	})
	return &ec2.DescribeInstanceTypesOutput{InstanceTypes: infos}, s.fails["types"]
}

func (s *shop) DescribeInstanceTypeOfferings(_ context.Context, in *ec2.DescribeInstanceTypeOfferingsInput, _ ...func(*ec2.Options)) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
	reply := &ec2.DescribeInstanceTypeOfferingsOutput{}
	for _, name := range in.Filters[0].Values {
		for _, zone := range []string{"a", "b"} {
			if name != "g6.big" || zone == "a" {
				reply.InstanceTypeOfferings = append(reply.InstanceTypeOfferings, types.InstanceTypeOffering{InstanceType: types.InstanceType(name), Location: &zone})
			}
		}
	}
	return reply, s.fails["offerings"]
}

func (s *shop) DescribeSubnets(context.Context, *ec2.DescribeSubnetsInput, ...func(*ec2.Options)) (*ec2.DescribeSubnetsOutput, error) {
	reply := &ec2.DescribeSubnetsOutput{}
	for _, id := range []string{"b1", "a2", "a1"} {
		reply.Subnets = append(reply.Subnets, types.Subnet{SubnetId: &id, AvailabilityZone: new(id[:1])})
	}
	return reply, s.fails["subnets"]
}

func (s *shop) DescribeImages(_ context.Context, in *ec2.DescribeImagesInput, _ ...func(*ec2.Options)) (*ec2.DescribeImagesOutput, error) {
	architecture, known := map[string]types.ArchitectureValues{"ami-1": "x86_64", "ami-arm": "arm64"}[in.ImageIds[0]]
	if !known {
		return nil, &smithy.GenericAPIError{Code: "InvalidAMIID.NotFound"}
	}
	return &ec2.DescribeImagesOutput{Images: []types.Image{{Architecture: architecture}}}, nil
}

func (s *shop) DescribeLaunchTemplateVersions(context.Context, *ec2.DescribeLaunchTemplateVersionsInput, ...func(*ec2.Options)) (*ec2.DescribeLaunchTemplateVersionsOutput, error) {
	return &ec2.DescribeLaunchTemplateVersionsOutput{LaunchTemplateVersions: []types.LaunchTemplateVersion{{LaunchTemplateData: &s.template}}}, s.fails["template"]
}

func (s *shop) DescribeCapacityReservations(context.Context, *ec2.DescribeCapacityReservationsInput, ...func(*ec2.Options)) (*ec2.DescribeCapacityReservationsOutput, error) {
	return &ec2.DescribeCapacityReservationsOutput{CapacityReservations: s.reservations}, s.fails["reservations"]
}

// GetGroupsForCapacityReservation has only cr-block in the group arn:team.
func (s *shop) GetGroupsForCapacityReservation(_ context.Context, in *ec2.GetGroupsForCapacityReservationInput, _ ...func(*ec2.Options)) (*ec2.GetGroupsForCapacityReservationOutput, error) {
	groups := []types.CapacityReservationGroup{{}, {GroupArn: new("arn:all")}}
	if *in.CapacityReservationId == "cr-block" {
		groups = append(groups, types.CapacityReservationGroup{GroupArn: new("arn:team")})
	}
	return &ec2.GetGroupsForCapacityReservationOutput{CapacityReservationGroups: groups}, s.fails["groups"]
}

func (s *shop) DescribeSpotPriceHistory(context.Context, *ec2.DescribeSpotPriceHistoryInput, ...func(*ec2.Options)) (*ec2.DescribeSpotPriceHistoryOutput, error) {
	entry := func(name types.InstanceType, zone, price string) types.SpotPrice {
		return types.SpotPrice{InstanceType: name, AvailabilityZone: &zone, SpotPrice: &price}
	}
	return &ec2.DescribeSpotPriceHistoryOutput{SpotPriceHistory: []types.SpotPrice{
		entry("g5.small", "a", "0.4"), entry("g5.small", "b", "0.5"), entry("g6.small", "b", "0.3"),
	}}, nil
}

func (s *shop) provider() *Provider { return priced(s, s.list, Options{HeadAddress: "10.0.0.1:6379"}) }

const inSubnets = "ImageId: ami-1, SubnetIds: [a1, b1, a2]"

// choosy returns a file whose type w is a g5.small as written, and accepts what the filter says.
func choosy(t *testing.T, nodeConfig, filter, more string, others ...string) *config.File {
	t.Helper()
	return parse(t, append(others, fmt.Sprintf("w: {node_config: {InstanceType: g5.small, %s}, %s}\nmetadata: {tickscale: {node_types: {w: {offerings: {%s}}}}}",
		nodeConfig, more, filter))...)
}

func offeringsOf(file *config.File) map[string]*apiv1.Offering {
	return file.Config.GetNodeTypes()["w"].GetOfferings()
}

func TestAPatternExpandsToWhatCanBeLaunched(t *testing.T) {
	file := choosy(t, inSubnets, "instance_types: ['G[56]*'], markets: [spot, on-demand]",
		"price_per_hour: 0.9, resources: {CPU: 3, memory: 0, 'accelerator_type:A10G': 1, object_store_memory: 100000000, licence: 2}")
	p := newShop().provider()
	done := configure(t, p, file)
	wantWarnings(t, done)
	got := map[string]string{}
	for name, o := range offeringsOf(done) {
		got[name] = describePrice(o.GetPricePerHour(), o.GetPriceSource(), o.GetPriceGuessed())
	}
	if diff := cmp.Diff(map[string]string{
		"g5.small/on-demand/a": "0.9 config", "g5.small/on-demand/b": "0.9 config",
		"g5.small/spot/a": "0.4 spot price history", "g5.small/spot/b": "0.5 spot price history", "g6.small/spot/b": "0.3 spot price history",
		"g6.small/on-demand/a": "0.8 AWS price list", "g6.small/on-demand/b": "0.8 AWS price list", "g6.big/on-demand/a": "4 AWS price list",
	}, got); diff != "" {
		t.Errorf("offerings (-want +got):\n%s", diff)
	}
	want := &apiv1.Offering{
		InstanceType: "g6.big", Market: apiv1.Offering_ON_DEMAND, Zone: "a", PricePerHour: new(4.0), PriceSource: "AWS price list",
		Quota: "on-demand G and VT", Accelerator: "RTX PRO", GpuMemory: 96 << 30, Parameters: map[string]string{"subnets": "a1,a2"},
		Resources: map[string]float64{"CPU": 48, "memory": 0, "GPU": 4, "accelerator_type:RTX PRO": 1, "licence": 2},
		Labels: map[string]string{
			"tickscale.io/instance-type": "g6.big", "ray.io/market-type": "on-demand", "ray.io/availability-zone": "a", "ray.io/accelerator-type": "RTX-PRO",
		},
	}
	if big := offeringsOf(done)["g6.big/on-demand/a"]; !proto.Equal(big, want) {
		t.Errorf("got %v, want %v", big, want)
	}
	if own := offeringsOf(done)["g5.small/spot/a"].GetResources(); own["CPU"] != 3 || own["object_store_memory"] != 1e8 {
		t.Errorf("the instance type as written has %v", own)
	}
	if w := done.Config.GetNodeTypes()["w"]; !w.GetOfferingsListed() || !w.GetAllOrNothing() || len(offeringsOf(file)) > 0 {
		t.Errorf("the type is %v, and the argument has %v", w, offeringsOf(file))
	}
	if again := configure(t, p, file); !proto.Equal(again.Config, done.Config) {
		t.Error("an unchanged market gave another config")
	}
}

func TestWhatNarrowsTheOfferings(t *testing.T) {
	const g, spot = "instance_types: [g*]", ", InstanceMarketOptions: {MarketType: spot, SpotOptions: {MaxPrice: '0.45'}}"
	for _, tc := range []struct{ nodeConfig, filter, want, warning string }{
		{inSubnets, "min_cpus: 1", "g5.small/on-demand/a g5.small/on-demand/b", ""},
		{inSubnets + spot, "instance_types: [g5.*, g6.*]", "g5.small/spot/a g6.small/spot/b", ""},
		{inSubnets, g + ", accelerators: [l4]", "g6.small/on-demand/a g6.small/on-demand/b", ""},
		{inSubnets, g + ", min_gpu_memory: 40Gi", "g6.big/on-demand/a", ""},
		{"ImageId: ami-1, SubnetId: b1", g + ", max_price_per_hour: 0.9", "g6.small/on-demand/b", ""},
		{"ImageId: ami-arm", g, "g5g.small/on-demand/a g5g.small/on-demand/b", ""},
		{"ImageId: ami-arm, Placement: {AvailabilityZone: b}", g, "g5g.small/on-demand/b", ""},
		{"ImageId: ami-1, NetworkInterfaces: [{SubnetId: a2, InterfaceType: efa}]", g, "g6.big/on-demand/a", ""},
		{"LaunchTemplate: {LaunchTemplateName: t}", g + ", markets: [spot, on-demand]", "g5g.small/spot/b", "can only be bought as spot"},
		{"ImageId: ami-gone, SubnetId: b1", g, "g5.small/on-demand/b g6.small/on-demand/b", "is taken to have an image for x86_64"},
		{"ImageId: ami-1, SubnetIds: [gone, b1]", "min_cpus: 1", "g5.small/on-demand/b", "has no offerings in gone"},
		{inSubnets, "instance_types: [g6.big, g7.*]", "g6.big/on-demand/a", `gets nothing from "g7.*", which no instance type`},
		{inSubnets, "instance_types: [g6.big, g5g.*]", "g6.big/on-demand/a", `gets nothing from "g5g.*", on which its x86_64 image cannot boot`},
		{inSubnets, "instance_types: [g7.*]", "", `is not launched: no instance type in the Region matches "g7.*"`},
		{inSubnets, "instance_types: [g5g.*]", "", "is not launched: its x86_64 image cannot boot on g5g.small"},
		{inSubnets, g + ", min_cpus: 64", "", "is not launched: its limits on accelerators, GPU memory and CPUs rule out g5.small"},
		{"ImageId: ami-1, SubnetId: b1", "instance_types: [g6.big]", "", "is not launched: EC2 does not offer g6.big in b"},
		{inSubnets, "instance_types: [g6.big], markets: [spot]", "", "is not launched: EC2 does not sell g6.big in its markets"},
		{"ImageId: ami-1, SubnetId: a1", "instance_types: [g6.small], markets: [spot]", "", "is not launched: EC2 quotes no spot price"},
		{inSubnets, "markets: [reserved]", "", "is not launched: no active reservation matches"},
		{inSubnets, g + ", max_price_per_hour: 0.1", "", "is not launched: the cheapest costs 0.8 an hour (AWS price list)"},
	} {
		t.Run(tc.nodeConfig+" "+tc.filter, func(t *testing.T) {
			s := newShop()
			s.template = types.ResponseLaunchTemplateData{
				ImageId: new("ami-arm"), InstanceMarketOptions: &types.LaunchTemplateInstanceMarketOptions{MarketType: "spot"},
				NetworkInterfaces: []types.LaunchTemplateInstanceNetworkInterfaceSpecification{{SubnetId: new("b1")}},
			}
			done := configure(t, s.provider(), choosy(t, tc.nodeConfig, tc.filter, ""))
			if got := strings.Join(sortedKeys(offeringsOf(done)), " "); got != tc.want || !done.Config.GetNodeTypes()["w"].GetOfferingsListed() {
				t.Errorf("the offerings are %q, want %q", got, tc.want)
			}
			wantWarnings(t, done, distinct([]string{tc.warning})...)
		})
	}
}

func TestWhenALookUpFails(t *testing.T) {
	for call, action := range map[string]string{"subnets": "ec2:DescribeSubnets", "offerings": "ec2:DescribeInstanceTypeOfferings"} {
		synctest.Test(t, func(t *testing.T) {
			s, file := newShop(), choosy(t, inSubnets, "instance_types: [g6.*]", "")
			p := s.provider()
			s.fails[call] = &smithy.GenericAPIError{Code: "UnauthorizedOperation"}
			denied := configure(t, p, file)
			wantWarnings(t, denied, `is launched only as written, since AWS denies `+action+` (UnauthorizedOperation): add {"Effect": "Allow", "Action": "`+action)
			if denied.Config.GetNodeTypes()["w"].GetOfferingsListed() {
				t.Error("a missing right stops the type from being launched")
			}
			s.fails[call] = errors.New("reset")
			if _, err := p.Configure(t.Context(), file); err == nil {
				t.Error("a passing error gave a config without offerings, which would stand for ten minutes")
			}
			clear(s.fails)
			first := configure(t, p, file)
			time.Sleep(2 * time.Hour)
			s.fails[call] = errors.New("reset")
			kept := configure(t, p, file)
			wantWarnings(t, kept, "EC2's last answer stands, since "+action+" failed: reset")
			if !proto.Equal(kept.Config, first.Config) || len(offeringsOf(kept)) != 3 {
				t.Errorf("after a passing error the offerings are %v", offeringsOf(kept))
			}
		})
	}
}

func TestTooManyOfferingsAreCutToTheLimit(t *testing.T) {
	s := newShop()
	for i := range 1300 {
		name := fmt.Sprint("m7i-flex.", i, "xlarge")
		s.add(name, 2, "", 0, "x86_64", "on-demand", "spot")
		s.list.prices[name] = fmt.Sprint(i + 1)
	}
	done := configure(t, s.provider(), choosy(t, inSubnets, "instance_types: [m*], markets: [spot, on-demand]", ""))
	wantWarnings(t, done, "has 5200 offerings, of which the 5000")
	if all := offeringsOf(done); len(all) != 5000 || all["m7i-flex.1249xlarge/on-demand/a"] == nil || all["m7i-flex.1250xlarge/spot/a"] != nil {
		t.Errorf("%d are left, and not the cheapest of each market", len(all))
	}
	if err := protovalidate.Validate(done.Config); err != nil {
		t.Error(err)
	}
}

func worker(nodeType, instanceType, zone, reservation string) types.Instance {
	instance := types.Instance{
		InstanceId: new(nodeType + instanceType + zone + reservation), InstanceType: types.InstanceType(instanceType), Placement: &types.Placement{AvailabilityZone: &zone},
		Tags: []types.Tag{{Key: new(tagCluster), Value: new("c")}, {Key: new(tagKind), Value: new("worker")}, {Key: new(tagNodeType), Value: &nodeType}},
	}
	if reservation != "" {
		instance.CapacityReservationId = &reservation
	}
	return instance
}

func reservedShop() *shop {
	s := newShop()
	s.reserve("cr-open", "g5.small", "b", 2, 9, func(r *types.CapacityReservation) { r.InstanceMatchCriteria = "open" })
	s.reserve("cr-block", "g6.big", "a", 4, 4, blockUntil(time.Now().Add(2*time.Hour).Truncate(time.Second)))
	s.reserve("cr-ending", "g6.big", "a", 4, 4, blockUntil(time.Now().Add(65*time.Minute)))
	s.reserve("cr-elsewhere", "g5.small", "c", 1, 1, nil)
	s.reserve("cr-other-type", "small", "a", 1, 1, nil)
	s.reserve("cr-windows", "g5.small", "a", 1, 1, func(r *types.CapacityReservation) { r.InstancePlatform = "Windows" })
	s.reserve("cr-dedicated", "g5.small", "a", 1, 1, func(r *types.CapacityReservation) { r.Tenancy = "dedicated" })
	s.reserve("cr-lent", "g5.small", "a", 1, 1, func(r *types.CapacityReservation) { r.Interruptible = new(true) })
	s.reserve("cr-grouped", "g5.small", "a", 1, 1, func(r *types.CapacityReservation) { r.PlacementGroupArn = new("arn:placement-group/g") })
	s.instances = []types.Instance{worker("w", "g5.small", "b", "cr-open"), worker("other", "g5.small", "b", "cr-open")}
	return s
}

func TestReservations(t *testing.T) {
	reserved := func(s *shop, nodeConfig, filter string, warnings ...string) (got []string) {
		done := configure(t, s.provider(), choosy(t, inSubnets+nodeConfig, "instance_types: [g*], "+filter, "price_per_hour: 0"))
		wantWarnings(t, done, warnings...)
		for _, name := range sortedKeys(offeringsOf(done)) {
			if o := offeringsOf(done)[name]; o.GetMarket() == apiv1.Offering_RESERVED {
				got = append(got, fmt.Sprintf("%s in %s for %v x%d%s", name, o.GetZone(), *o.PricePerHour, o.GetMaxWorkers(), o.GetQuota()))
			}
		}
		return got
	}
	open, block := "g5.small/reserved/cr-open in b for 0 x3", "g6.big/reserved/cr-block in a for 0 x4"
	if got := reserved(reservedShop(), "", "markets: [reserved, on-demand]"); !slices.Equal(got, []string{open, block}) {
		t.Errorf("got %q", got)
	}
	named := ", CapacityReservationSpecification: {CapacityReservationTarget: {CapacityReservationId: cr-open}}"
	if got := reserved(reservedShop(), named, ""); !slices.Equal(got, []string{open}) {
		t.Errorf("with one named, got %q", got)
	}
	if got := reserved(reservedShop(), "", "", "may run in the open reservation cr-open"); len(got) > 0 {
		t.Errorf("without the market, got %q", got)
	}

	const group = ", CapacityReservationSpecification: {CapacityReservationTarget: {CapacityReservationResourceGroupArn: 'arn:%s'}}"
	if got := reserved(reservedShop(), fmt.Sprintf(group, "team"), ""); !slices.Equal(got, []string{block}) {
		t.Errorf("with a group named, got %q", got)
	}
	templated := reservedShop()
	templated.template.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationResponse{
		CapacityReservationTarget: &types.CapacityReservationTargetResponse{CapacityReservationId: new("cr-open")},
	}
	if got := reserved(templated, ", LaunchTemplate: {LaunchTemplateName: t}", ""); !slices.Equal(got, []string{open}) {
		t.Errorf("with one named in the template, got %q", got)
	}
	reserved(reservedShop(), fmt.Sprintf(group, "empty"), "markets: [reserved, on-demand]", "gets nothing from arn:empty")
	reserved(reservedShop(), fmt.Sprintf(group, "empty"), "", "no active reservation matches its CapacityReservationSpecification, instance types")
	reserved(reservedShop(), named, "markets: [on-demand]", "has no offering in cr-open, which its CapacityReservationSpecification names")
}

func TestReservationsThatMayNotBeReadAreStillUsed(t *testing.T) {
	const named = ", CapacityReservationSpecification: {CapacityReservationTarget: {CapacityReservationResourceGroupArn: 'arn:team'}}"
	s := reservedShop()
	for _, tc := range [][2]string{{"groups", "ec2:GetGroupsForCapacityReservation"}, {"reservations", "ec2:DescribeCapacityReservations"}} {
		s.fails[tc[0]] = &smithy.GenericAPIError{Code: "UnauthorizedOperation"}
		done := configure(t, s.provider(), choosy(t, inSubnets+named, "instance_types: [g*]", ""))
		wantWarnings(t, done, "is launched only as written, since AWS denies "+tc[1])
	}

	p := s.provider()
	file := choosy(t, inSubnets, "markets: [reserved, on-demand]", "")
	blind := provider.Cluster{File: configure(t, p, file)}
	wantWarnings(t, blind.File, "enters only open ones, at the on-demand price, since AWS denies ec2:DescribeCapacityReservations")
	call := provider.NewCall("call", "w", 1, p.PrepareOffering(blind, "w", "g5.small/on-demand/b"))
	call.Offering = "g5.small/on-demand/b"
	clear(s.fails)
	for _, file := range []*config.File{blind.File, configure(t, p, file)} { // a repeat stays the same once the right is granted
		if in, err := runInput(file, call); err != nil || in.CapacityReservationSpecification != nil {
			t.Errorf("the machine is kept out of open reservations, or %v", err)
		}
	}
}

func TestListNamesTheOfferingOfAnyWorker(t *testing.T) {
	s := reservedShop()
	s.instances = append(s.instances, worker("w", "g6.small", "a", ""), worker("w", "g5.small", "a", "cr-unlisted"), worker("w", "g6.small", "b", ""))
	s.instances[4].InstanceLifecycle = "spot"
	p := s.provider()
	listing, err := p.List(t.Context(), provider.Cluster{File: configure(t, p, choosy(t, inSubnets, "markets: [reserved, on-demand]", ""))})
	var got []string
	for _, m := range listing.Machines {
		got = append(got, m.GetOffering())
	}
	if want := []string{"g5.small/reserved/cr-open", "", "g6.small/on-demand/a", "g5.small/on-demand/a", "g6.small/spot/b"}; !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestTheRequestForAnOffering(t *testing.T) {
	s := reservedShop()
	p, end := s.provider(), s.reservations[1].EndDate.Unix()
	const spot = ", CpuOptions: {CoreCount: 1}, InstanceMarketOptions: {MarketType: spot, SpotOptions: {MaxPrice: '2'}}"
	for _, tc := range []struct{ nodeConfig, offering, want, script string }{
		{inSubnets, "g6.small/spot/b", "g6.small b1 spot", "spot=true"},
		{inSubnets, "g6.small/spot/b", "g6.small b1 spot", `"ray.io/availability-zone":"b","ray.io/market-type":"spot","team":"x"`},
		{inSubnets + spot, "g5.small/spot/a", "g5.small a1 spot 2 cores", "RAY_NODE_TYPE_NAME=w"},
		{inSubnets + spot, "g6.big/on-demand/a", "g6.big a1 none terminate", "spot=false"},
		{"ImageId: ami-1", "g6.big/on-demand/a", "g6.big a none terminate", `RAY_OVERRIDE_RESOURCES={"CPU":48,"GPU":4,`},
		{"ImageId: ami-1, NetworkInterfaces: [{DeviceIndex: 0}]", "g6.small/spot/b", "g6.small b spot", "spot=true"},
		{"ImageId: ami-1, SubnetId: b1", "g6.small/on-demand/b", "g6.small b1 none terminate", "RAY_CLOUD_INSTANCE_TYPE_NAME=g6.small"},
		{inSubnets + spot, "g5.small/reserved/cr-open", "g5.small b1 cr-open cores terminate", `"ray.io/market-type":"reserved"`},
		{inSubnets, "g6.big/reserved/cr-block", "g6.big a1 capacity-block cr-block terminate", fmt.Sprintf("block=(%d %d)", end-40*60, end-30*60)},
	} {
		cluster := provider.Cluster{File: configure(t, p, choosy(t, tc.nodeConfig, "instance_types: [g*], markets: [reserved, spot, on-demand]", "labels: {team: x}"))}
		call := provider.NewCall("call", "w", 2, p.PrepareOffering(cluster, "w", tc.offering))
		call.Offering = tc.offering
		in, err := runInput(cluster.File, call)
		if err != nil {
			t.Fatal(err)
		}
		node := nodeConfig{RunInstancesInput: *in}
		parts := []string{string(in.InstanceType), sdk.ToString(in.SubnetId), node.zone()}
		if market := in.InstanceMarketOptions; market != nil {
			if parts = append(parts, string(market.MarketType)); market.SpotOptions != nil {
				parts = append(parts, *market.SpotOptions.MaxPrice)
			}
		}
		if parts = append(parts, string(node.reservations().CapacityReservationPreference), node.reservationID()); in.CpuOptions != nil {
			parts = append(parts, "cores")
		}
		got := strings.Join(distinct(append(parts, string(in.InstanceInitiatedShutdownBehavior))), " ")
		script, _ := base64.StdEncoding.DecodeString(*in.UserData)
		if got != tc.want || !strings.Contains(string(script), tc.script) || tagValue(in.TagSpecifications[0].Tags, tagOffering) != tc.offering {
			t.Errorf("%s is asked for as %q, want %q and a script with %s:\n%.900s", tc.offering, got, tc.want, tc.script, script)
		}
	}
}

func TestWhatFollowsTheRefusalOfAnOfferingOrAGang(t *testing.T) {
	for _, tc := range []struct {
		offering string
		gang     bool
		code     string
		want     string
	}{
		{"g6.big/on-demand/a", false, "InsufficientInstanceCapacity", "[a112] 0 STOCK_OUT InsufficientInstanceCapacity"},
		{"g6.big/on-demand/a", false, "InsufficientFreeAddressesInSubnet", "[a112 a212] 0 ZONE InsufficientFreeAddressesInSubnet"},
		{"g6.big/on-demand/a", false, "VcpuLimitExceeded", "[a112 a11] 0 QUOTA VcpuLimitExceeded"},
		{"g6.big/on-demand/a", true, "VcpuLimitExceeded", "[a112] 0 QUOTA VcpuLimitExceeded"},
		{"", true, "InsufficientInstanceCapacity", "[a112 b112 a212] 0 STOCK_OUT InsufficientInstanceCapacity"},
	} {
		s := newShop()
		s.refuse = func(string, int) string { return tc.code }
		call := provider.Call{Offering: tc.offering, AllOrNothing: tc.gang}
		if got := s.follow(t, s.provider(), choosy(t, inSubnets, "instance_types: [g6.*]", ""), call, 12); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
		if want := map[bool]int32{false: 1, true: 12}[tc.gang]; s.least != want {
			t.Errorf("%+v: MinCount is %d", tc, s.least)
		}
	}
}

func TestAUsedUpQuotaNamesThePlainTypesThatShareIt(t *testing.T) {
	file := configure(t, newShop().provider(), choosy(t, inSubnets, "markets: [spot, on-demand]", "",
		typeOf("g", "g6.big", ""), typeOf("spot-g", "g6.small", ""), typeOf("spot-g2", "g5.small", ""), typeOf("spot-cpu", "small", "")))
	for _, tc := range []struct {
		nodeType, offering, code string
		size                     int
		want                     string
	}{
		{"spot-g", "", "MaxSpotInstanceCountExceeded", 1, "[spot-g2]"},
		{"w", "g5.small/spot/a", "MaxSpotInstanceCountExceeded", 1, "[spot-g spot-g2]"},
		{"w", "g5.small/on-demand/a", "VcpuLimitExceeded", 1, "[g]"},
		{"w", "g5.small/on-demand/a", "VcpuLimitExceeded", 8, "[]"}, // a gang that is too large says nothing of one machine
		{"spot-g", "", "VolumeLimitExceeded", 1, "[]"},
	} {
		call := provider.NewCall("call", tc.nodeType, tc.size, nil)
		call.Offering, call.AllOrNothing = tc.offering, true
		outcome := afterRefusal(file, call, classify(&smithy.GenericAPIError{Code: tc.code}))
		if got := fmt.Sprint(outcome.Results[0].GetFailure().GetSharedWith()); got != tc.want {
			t.Errorf("%+v: shared with %s", tc, got)
		}
	}
}

func TestQuotaOf(t *testing.T) {
	for instanceType, want := range map[string]string{
		"m5.large": "Standard", "im4gn.large": "Standard", "d3.xlarge": "Standard", "t3.nano": "Standard", "dl1.24xlarge": "DL", "inf2.xlarge": "Inf",
		"trn1.2xlarge": "Trn", "gr6.4xlarge": "G and VT", "vt1.3xlarge": "G and VT", "p4d.24xlarge": "P", "p5en.48xlarge": "P5", "p": "P",
		"u-6tb1.metal": "High Memory", "x2idn.metal": "X", "": "Standard",
	} {
		if got := quotaOf(instanceType, apiv1.Offering_SPOT); got != "spot "+want {
			t.Errorf("%s counts against %q, want %q", instanceType, got, want)
		}
	}
	if got := quotaOf("p5.48xlarge", apiv1.Offering_ON_DEMAND); got != "on-demand P" {
		t.Errorf("an on-demand p5 counts against %q", got)
	}
}

func TestRaysProviderGetsPricesButNoOfferings(t *testing.T) {
	file := choosy(t, inSubnets, "instance_types: [g6.*]", "")
	done, err := lister{newShop().provider()}.Configure(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	wantPrices(t, done, map[string]string{"w": "1 AWS price list"})
	wantWarnings(t, done, "node type w is launched only as written")
	if w := done.Config.GetNodeTypes()["w"]; w.GetOfferingsListed() || w.GetAllOrNothing() || file.Config.GetNodeTypes()["w"].GetAccepts() == nil {
		t.Errorf("the type is %v", w)
	}
}

func TestAGuessThatRulesOfferingsOutIsNamed(t *testing.T) {
	s := newShop()
	delete(s.list.prices, "g5.small")
	done := configure(t, s.provider(), choosy(t, "ImageId: ami-1, SubnetId: a1", "markets: [spot, on-demand], max_price_per_hour: 0.6", ""))
	if got := strings.Join(sortedKeys(offeringsOf(done)), " "); got != "g5.small/spot/a" {
		t.Errorf("the offerings are %q", got)
	}
	wantWarnings(t, done, "the on-demand price of g5.small is a guess", "goes without g5.small/on-demand/a, since a guessed price is over")
}

func TestATypeIsPricedInItsLaunchTemplatesMarket(t *testing.T) {
	s := newShop()
	s.template.InstanceMarketOptions = &types.LaunchTemplateInstanceMarketOptions{MarketType: "spot"}
	price := func(warnings ...string) string {
		done := configure(t, s.provider(), parse(t, "w: {node_config: {InstanceType: g6.small, LaunchTemplate: {LaunchTemplateName: t}}}"))
		wantWarnings(t, done, warnings...)
		w := done.Config.GetNodeTypes()["w"]
		return describePrice(w.GetPricePerHour(), w.GetPriceSource(), w.GetPriceGuessed())
	}
	if got := price(); got != "0.3 spot price history" {
		t.Errorf("the price is %s", got)
	}
	s.fails["template"] = &smithy.GenericAPIError{Code: "UnauthorizedOperation"}
	if got, want := price("AWS denies ec2:DescribeLaunchTemplateVersions"), describePrice(0.8, "AWS price list, without its launch template", true); got != want {
		t.Errorf("with no right to read the template, the price is %s, want %s", got, want)
	}
}
