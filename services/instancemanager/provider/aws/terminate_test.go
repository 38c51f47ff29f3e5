package aws

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// guarded has 200 workers, and refuses any call that would end one of the first so many.
type guarded struct {
	catalogue
	provider      *Provider
	ids           []string
	denied, calls int
}

func newGuarded(denied int) *guarded {
	g := &guarded{denied: denied}
	g.provider = newProvider(g, "r", Options{})
	for i := range 200 {
		id := fmt.Sprintf("i-%03d", i)
		g.ids = append(g.ids, id)
		g.instances = append(g.instances, types.Instance{
			InstanceId: &id, Tags: []types.Tag{{Key: new(tagCluster), Value: new("c")}, {Key: new(tagKind), Value: new("worker")}},
		})
	}
	return g
}

func (g *guarded) TerminateInstances(_ context.Context, in *ec2.TerminateInstancesInput, _ ...func(*ec2.Options)) (*ec2.TerminateInstancesOutput, error) {
	g.calls++
	if slices.Min(in.InstanceIds) > g.ids[g.denied-1] {
		return &ec2.TerminateInstancesOutput{}, nil
	}
	return nil, &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: &http.Response{StatusCode: http.StatusForbidden}},
		Err:      &smithy.GenericAPIError{Code: "UnauthorizedOperation"},
	}
}

// left asks for the machines to be ended, and returns those that were not.
func (g *guarded) left(t *testing.T, cluster provider.Cluster, ids []string) []string {
	t.Helper()
	failed, err := g.provider.Terminate(t.Context(), cluster, ids)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(maps.Keys(failed))
}

func TestABlanketRefusalToTerminateCostsFewCalls(t *testing.T) {
	cloud := newGuarded(200)
	if left := cloud.left(t, provider.Cluster{File: parse(t)}, cloud.ids); len(left) != 200 || cloud.calls > 25 {
		t.Errorf("%d machines are left after %d calls", len(left), cloud.calls)
	}
}

func TestMachinesThatCannotBeEndedShieldNoOthers(t *testing.T) {
	cluster := provider.Cluster{File: parse(t)}
	for denied, tries := range map[int]int{1: 1, 100: 20} {
		cloud := newGuarded(denied)
		left := cloud.ids
		for ; tries > 0 && len(left) > denied; tries-- {
			left = cloud.left(t, cluster, left)
		}
		if !slices.Equal(left, cloud.ids[:denied]) {
			t.Errorf("with %d denied, %d are left", denied, len(left))
		}
	}
}
