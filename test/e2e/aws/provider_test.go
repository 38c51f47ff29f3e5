//go:build e2e

package aws

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
)

// subject is the provider, in the test's own process.
type subject struct {
	*aws.Provider
	cluster provider.Cluster
}

func open(t *testing.T, text string) subject {
	t.Helper()
	file := must(config.Parse("cluster.yaml", []byte(text)))(t)
	return subject{must(aws.New(t.Context(), file, aws.Options{HeadAddress: "10.0.0.1:6379"}))(t), provider.Cluster{File: file}}
}

func (s subject) call(id string, size int) provider.Call {
	return provider.NewCall(id, "worker", size, s.Prepare(s.cluster, "worker"))
}

func (s subject) launch(t *testing.T, id string, size int) (ids []string) {
	t.Helper()
	for _, result := range must(s.Launch(t.Context(), s.cluster, s.call(id, size)))(t).Results {
		if result.GetMachine() == nil {
			t.Fatalf("no machine: %v", result)
		}
		ids = append(ids, result.GetMachine().GetId())
	}
	return ids
}

func refuseLaunches(r *reply) faults {
	return faults{refuse: func(form url.Values) *reply {
		if form.Get("Action") == "RunInstances" {
			return r
		}
		return nil
	}}
}

func testConformance(t *testing.T, c *cloud) {
	text := c.config("worker m5.large", "slice m5.large group_size: 2")
	for _, nodeType := range []string{"worker", "slice"} {
		providertest.Test(t, providertest.Subject{
			Open: func() (provider.Provider, error) { return open(t, text).Provider, nil }, File: open(t, text).cluster.File, NodeType: nodeType,
		})
	}
}

func testErrorClasses(t *testing.T, c *cloud) {
	s := open(t, c.config("worker m5.large"))
	for i, tc := range []struct {
		status   int
		code     string
		class    apiv1.Failure_Class
		nextZone bool
	}{
		{500, "InsufficientInstanceCapacity", apiv1.Failure_STOCK_OUT, true},
		{400, "SpotMaxPriceTooLow", apiv1.Failure_STOCK_OUT, true},
		{400, "Unsupported", apiv1.Failure_ZONE, true},
		{400, "InsufficientFreeAddressesInSubnet", apiv1.Failure_ZONE, true},
		{400, "VcpuLimitExceeded", apiv1.Failure_QUOTA, false},
		{503, "RequestLimitExceeded", apiv1.Failure_THROTTLED, false},
		{500, "InternalError", apiv1.Failure_UNKNOWN_OUTCOME, false},
		{500, "SomethingNew", apiv1.Failure_UNKNOWN_OUTCOME, false},
		{403, "UnauthorizedOperation", apiv1.Failure_CONFIGURATION, false},
		{400, "InvalidParameterValue", apiv1.Failure_ZONE, true},
		{500, "InsufficientVolumeCapacity", apiv1.Failure_STOCK_OUT, true},
	} {
		c.set(refuseLaunches(refusal(tc.status, tc.code, "the cloud's words")))
		outcome, err := s.Launch(t.Context(), s.cluster, s.call(fmt.Sprint("errors-", i), 1))
		got := &apiv1.Failure{Class: provider.ClassOf(err), Message: fmt.Sprint(err)}
		if err == nil {
			got = outcome.Results[0].GetFailure()
		}
		if got.GetClass() != tc.class || got.GetMessage() != tc.code+": the cloud's words" {
			t.Errorf("%s gave %v, want class %v", tc.code, got, tc.class)
		}
		if next := outcome.RetryParameters["subnet"]; tc.nextZone && next != c.moto.subnets[1] || !tc.nextZone && next != "" {
			t.Errorf("%s is to be tried again in subnet %q", tc.code, next)
		}
		if sent := len(c.received("RunInstances")); sent != i+1 {
			t.Fatalf("after %s, %d calls made %d requests: the SDK tried again", tc.code, i+1, sent)
		}
	}
}

func testFailedPage(t *testing.T, c *cloud) {
	s := open(t, c.config("worker m5.large"))
	for i := range 7 {
		s.launch(t, fmt.Sprint("page-", i), 1)
	}
	if listing := must(s.List(t.Context(), s.cluster))(t); len(listing.Machines) != 7 || len(c.received("DescribeInstances")) < 2 {
		t.Errorf("%d machines in %d pages, want 7 in several", len(listing.Machines), len(c.received("DescribeInstances")))
	}
	c.set(faults{refuse: func(form url.Values) *reply {
		if form.Has("NextToken") {
			return refusal(http.StatusBadRequest, "InvalidPaginationToken", "it has expired")
		}
		return nil
	}})
	if listing, err := s.List(t.Context(), s.cluster); err == nil || len(listing.Machines) > 0 {
		t.Errorf("a failed page gave %d machines and the error %v", len(listing.Machines), err)
	}
}

func testTerminate(t *testing.T, c *cloud) {
	s := open(t, c.config("worker m5.large"))
	ours := s.launch(t, "terminate", 5)
	protected, unseen := ours[0], ours[1]
	var others []string
	for _, tags := range [][2]string{{c.name, "head"}, {c.name, "unmanaged"}, {c.name + "-other", "worker"}} {
		others = append(others, *c.plant(t, tags[0], tags[1], "worker").InstanceId)
	}
	if listing := must(s.List(t.Context(), s.cluster))(t); len(listing.Machines) != len(ours) {
		t.Errorf("the list has more than our workers: %v", listing.Machines)
	}
	c.hide(unseen)
	c.set(faults{refuse: func(form url.Values) *reply {
		if form.Get("Action") == "TerminateInstances" && strings.Contains(form.Encode(), protected) {
			return refusal(http.StatusBadRequest, "OperationNotPermitted", "it is protected")
		}
		return nil
	}})

	failed := must(s.Terminate(t.Context(), s.cluster, slices.Concat(others, ours, []string{"i-0123456789abcdef0"})))(t)
	staying := slices.Sorted(slices.Values(append(others, protected, unseen)))
	if got := slices.Sorted(maps.Keys(failed)); !slices.Equal(got, staying) {
		t.Errorf("failed = %v, want %v", failed, staying)
	}
	var left []string
	for _, instance := range c.running(t, types.Filter{Name: new("instance-id"), Values: slices.Concat(others, ours)}) {
		left = append(left, *instance.InstanceId)
	}
	if slices.Sort(left); !slices.Equal(left, staying) {
		t.Errorf("%v still run, want %v", left, staying)
	}
}

// A restart may find an edited config, so that the repeat of a call is no longer the same request.
func testRepeatUnderNewConfig(t *testing.T, c *cloud) {
	c.set(faults{late: true})
	ids := open(t, c.config("worker m5.large")).launch(t, "repeat", 2)
	edited := open(t, c.config("worker m5.xlarge"))
	if _, err := edited.Launch(t.Context(), edited.cluster, edited.call("repeat", 2)); err == nil || provider.ClassOf(err) != apiv1.Failure_UNKNOWN_OUTCOME {
		t.Errorf("while the machines are out of sight, the error is %v", err)
	}
	c.reveal()
	if again := edited.launch(t, "repeat", 2); !slices.Equal(again, ids) || len(c.workers(t)) != 2 {
		t.Errorf("the repeat answered %v, the first call %v, and there are %v", again, ids, c.workers(t))
	}
}
