package aws

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// market answers launches with the code that refuse gives, and otherwise in full.
type market struct {
	catalogue
	refuse   func(subnet string, count int) (code string)
	blockEnd time.Time
	asked    []string
	userData string
	least    int32
}

func (m *market) RunInstances(_ context.Context, in *ec2.RunInstancesInput, _ ...func(*ec2.Options)) (*ec2.RunInstancesOutput, error) {
	m.asked, m.userData, m.least = append(m.asked, fmt.Sprint(*in.SubnetId, *in.MaxCount)), *in.UserData, *in.MinCount
	if code := m.refuse(*in.SubnetId, int(*in.MaxCount)); code != "" {
		return nil, &smithyhttp.ResponseError{
			Response: &smithyhttp.Response{Response: &http.Response{StatusCode: http.StatusBadRequest}}, Err: &smithy.GenericAPIError{Code: code},
		}
	}
	reply := &ec2.RunInstancesOutput{}
	for i := range *in.MaxCount {
		reply.Instances = append(reply.Instances, types.Instance{InstanceId: new(fmt.Sprint(*in.ClientToken, "/", i)), AmiLaunchIndex: &i})
	}
	return reply, nil
}

func (m *market) DescribeCapacityReservations(context.Context, *ec2.DescribeCapacityReservationsInput, ...func(*ec2.Options)) (*ec2.DescribeCapacityReservationsOutput, error) {
	if m.blockEnd.IsZero() {
		return nil, errors.New("not allowed")
	}
	return &ec2.DescribeCapacityReservationsOutput{CapacityReservations: []types.CapacityReservation{{EndDate: &m.blockEnd}}}, nil
}

func threeSubnets(t *testing.T, nodeConfig, more string) *config.File {
	t.Helper()
	return parse(t, "w: {node_config: {InstanceType: small, ImageId: ami-1, SubnetIds: [a, b, c], "+nodeConfig+"}, "+more+"}")
}

// buy follows a launch through its retries, and returns the calls, how many started, and why the others did not.
func (m *market) buy(t *testing.T, file *config.File, count int) string {
	t.Helper()
	return m.follow(t, newProvider(m, "r", Options{HeadAddress: "10.0.0.1:6379"}), file, provider.Call{}, count)
}

// follow is buy with calls that are like the given one.
func (m *market) follow(t *testing.T, p *Provider, file *config.File, like provider.Call, count int) string {
	t.Helper()
	cluster := provider.Cluster{File: configure(t, p, file)}
	started, parameters := 0, p.PrepareOffering(cluster, "w", like.Offering)
	for len(m.asked) < 32 {
		call := provider.NewCall(fmt.Sprint("call-", len(m.asked)), "w", count, parameters)
		call.Offering, call.AllOrNothing = like.Offering, like.AllOrNothing
		outcome, err := p.Launch(t.Context(), cluster, call)
		if err != nil {
			t.Fatal(err)
		}
		var failure *apiv1.Failure
		before := started
		for _, result := range outcome.Results {
			if failure = result.GetFailure(); failure == nil {
				started++
			}
		}
		count -= started - before
		class := failure.GetClass()
		if parameters = outcome.RetryParameters; parameters == nil || class != apiv1.Failure_ZONE && class != apiv1.Failure_STOCK_OUT {
			code, _, _ := strings.Cut(failure.GetMessage(), ":")
			return strings.TrimSpace(fmt.Sprintln(m.asked, started, class, code))
		}
	}
	return "no end"
}

func TestWhatIsTriedAfterARefusal(t *testing.T) {
	const mismatch = "InvalidParameterValue"
	bySubnet := func(codes map[string]string) func(string, int) string {
		return func(subnet string, _ int) string { return codes[subnet] }
	}
	above := func(most int, code string) func(string, int) string {
		return func(_ string, count int) string {
			if count > most {
				return code
			}
			most -= count
			return ""
		}
	}
	for _, tc := range []struct {
		name, more string
		refuse     func(string, int) string
		want       string
	}{
		{"a reservation in the last subnet", "", bySubnet(map[string]string{"a": mismatch, "b": "InvalidSubnetID.NotFound"}), "[a12 b12 c12] 12 UNSPECIFIED"},
		{
			"a full reservation is the cause", "", bySubnet(map[string]string{"a": mismatch, "b": "ReservationCapacityExceeded", "c": mismatch}),
			"[a12 b12 c12] 0 STOCK_OUT ReservationCapacityExceeded",
		},
		{"a mistake is one everywhere", "", above(0, "InvalidAMIID.NotFound"), "[a12 b12 c12] 0 CONFIGURATION InvalidAMIID.NotFound"},
		{"no right", "", above(0, "UnauthorizedOperation"), "[a12] 0 CONFIGURATION UnauthorizedOperation"},
		{"no volumes", "", above(0, "InsufficientVolumeCapacity"), "[a12 b12 c12] 0 STOCK_OUT InsufficientVolumeCapacity"},
		{"a quota with room", "", above(4, "VcpuLimitExceeded"), "[a12 a1 a5 a2 a1 a1] 4 QUOTA VcpuLimitExceeded"},
		{"a quota with none", "", above(0, "ResourceCountExceeded"), "[a12 a1] 0 QUOTA ResourceCountExceeded"},
		{"a quota with room for most", "", above(9, "VcpuLimitExceeded"), "[a12 a1 a5 a3 a1] 9 QUOTA VcpuLimitExceeded"},
		{"a quota splits no group", "group_size: 4", above(3, "VcpuLimitExceeded"), "[a12 a4] 0 QUOTA VcpuLimitExceeded"},
		{"stock for one group", "group_size: 4", above(7, "InsufficientInstanceCapacity"), "[a12 b12 c12 a4 a4 b4 c4] 4 STOCK_OUT InsufficientInstanceCapacity"},
	} {
		if got := (&market{refuse: tc.refuse}).buy(t, threeSubnets(t, "", tc.more), 12); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestCapacityBlock(t *testing.T) {
	file := threeSubnets(t, "InstanceMarketOptions: {MarketType: capacity-block}, "+
		"CapacityReservationSpecification: {CapacityReservationTarget: {CapacityReservationId: cr-1}}", "")
	none := func(string, int) string { return "" }

	m := &market{refuse: none, blockEnd: time.Now().Add(time.Hour)}
	m.buy(t, file, 1)
	script, _ := base64.StdEncoding.DecodeString(m.userData)
	if want := fmt.Sprintf("block=(%d %d)\n", m.blockEnd.Unix()-40*60, m.blockEnd.Unix()-30*60); !strings.Contains(string(script), want) {
		t.Errorf("the user data lacks %q", want)
	}
	m = &market{refuse: none, blockEnd: time.Now().Add(39 * time.Minute)}
	if got := m.buy(t, file, 1); got != "[] 0 STOCK_OUT its capacity block is ending, or has ended" {
		t.Errorf("in the block's last minutes: %s", got)
	}
	if w := configure(t, newProvider(&market{}, "r", Options{}), file).Warnings; !strings.Contains(fmt.Sprint(w), "may not drain") {
		t.Errorf("with the end unknown, the warnings are %v", w)
	}
}

// graveyard has one worker, which EC2 ended at launch.
type graveyard struct {
	ec2API
	code string
}

func (g graveyard) DescribeInstances(_ context.Context, in *ec2.DescribeInstancesInput, _ ...func(*ec2.Options)) (*ec2.DescribeInstancesOutput, error) {
	for _, f := range in.Filters {
		if values := strings.Join(f.Values, " "); sdk.ToString(f.Name) != "tag:"+tagCluster && !strings.Contains(values, "terminated") && values != "i-1" {
			return &ec2.DescribeInstancesOutput{}, nil
		}
	}
	return &ec2.DescribeInstancesOutput{Reservations: []types.Reservation{{Instances: []types.Instance{{
		InstanceId: new("i-1"), State: &types.InstanceState{Name: "terminated"}, StateReason: &types.StateReason{Code: &g.code, Message: &g.code},
		Tags: []types.Tag{{Key: new(tagCluster), Value: new("c")}, {Key: new(tagKind), Value: new("worker")}},
	}}}}}, nil
}

func TestAMachineEndedAtLaunchIsListedWithItsCauseWhileExpected(t *testing.T) {
	for code, class := range map[string]apiv1.Failure_Class{
		"Server.InsufficientInstanceCapacity": apiv1.Failure_STOCK_OUT, "Client.VolumeLimitExceeded": apiv1.Failure_QUOTA,
		"Client.InternalError": apiv1.Failure_CONFIGURATION, "Server.InternalError": apiv1.Failure_LOST,
	} {
		p, cluster := newProvider(graveyard{code: code}, "r", Options{}), provider.Cluster{File: threeSubnets(t, "", "")}
		if listing, err := p.List(t.Context(), cluster); err != nil || len(listing.Machines) > 0 {
			t.Errorf("unexpected, it is listed as %v (%v)", listing.Machines, err)
		}
		cluster.Expected = &provider.MachineIDs{IDs: []string{"i-1"}}
		listing, err := p.List(t.Context(), cluster)
		if err != nil || len(listing.Machines) != 1 {
			t.Fatalf("the list is %v (%v)", listing.Machines, err)
		}
		if m := listing.Machines[0]; m.GetStatus() != apiv1.Machine_TERMINATING || m.GetFailure().GetClass() != class || !strings.Contains(m.GetFailure().GetMessage(), code) {
			t.Errorf("%s is listed as %v", code, m)
		}
	}
}
