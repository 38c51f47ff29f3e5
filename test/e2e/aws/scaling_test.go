//go:build e2e

package aws

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// holdReplies keeps back the reply to each launch until the returned function is called, or the test ends.
func holdReplies(t *testing.T) (hold func(url.Values) bool, release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return func(url.Values) bool { <-released; return true }, release
}

// launches returns one parameter of each launch of an instance type so far.
func (c *cloud) launches(instanceType, parameter string) (values []string) {
	for _, call := range c.received("RunInstances") {
		if call.form.Get("InstanceType") == instanceType {
			values = append(values, call.form.Get(parameter))
		}
	}
	return values
}

func distinct(values []string) int { return len(slices.Compact(slices.Sorted(slices.Values(values)))) }

// The file has no prices: spot is the cheaper by what EC2 says.
func testStockOut(t *testing.T, c *cloud) {
	c.set(faults{stock: map[string]int{"c5.large": 0}})
	ts := c.up(t, c.config("spot c5.large", "on-demand m5.large"))
	if status := ts.status(t); !strings.Contains(status, "spot price history") || !strings.Contains(status, "AWS price list") {
		t.Errorf("status does not say where the prices came from:\n%s", status)
	}

	ts.want(t, demand(wholeNodes(2)))
	var refused uint64
	for _, node := range ts.await(t, "the fallback", requested("on-demand")).GetNodes() {
		if node.GetState() == apiv1.Node_ALLOCATION_FAILED {
			refused = max(refused, node.GetInstance().GetStateTick())
		}
	}
	// REQUESTED may last for one tick only, so the history is asked rather than the watch.
	if err := requested("on-demand")(ts.at(t, refused+3)); refused == 0 || err != nil {
		t.Errorf("the fallback was not requested within 3 ticks of the last refusal, in tick %d: %v", refused, err)
	}
	ts.want(t, demand(wholeNodes(3)))
	ts.settleAt(t, raytest.Counts{"on-demand": 3})

	c.set(faults{})
	ts.await(t, "the rest to end", resting("spot", false))
	if subnets := c.launches("c5.large", "SubnetId"); !slices.Equal(subnets, c.moto.subnets) || distinct(c.launches("c5.large", "ClientToken")) != len(subnets) {
		t.Errorf("the sold-out type was tried in %v, want once in each of %v, with a token for each", subnets, c.moto.subnets)
	}
	ts.want(t, demand(wholeNodes(5)))
	ts.settleAt(t, raytest.Counts{"on-demand": 3, "spot": 2})
}

func testEqualTypes(t *testing.T, c *cloud) {
	const equal = " price_per_hour: 1, resources: {CPU: 2, memory: 1000000000}"
	c.set(faults{stock: map[string]int{"r5.large": 0}})
	ts := c.up(t, c.config("a m5.large"+equal, "b c5.large"+equal, "failing r5.large labels: {kind: r},"+equal))
	pinned := wholeNodes(1)
	pinned.Selector = map[string]string{"kind": "r"}
	ts.want(t, demand(pinned))
	ts.await(t, "the failure", resting("failing", true))
	ts.want(t, demand())
	c.set(faults{})
	ts.await(t, "the rest to end", resting("failing", false))

	ts.want(t, demand(wholeNodes(24)))
	if got := ts.settle(t, 24); min(got["a"], got["b"]) <= got["failing"] || min(got["a"], got["b"]) < 8 {
		t.Errorf("the launch was shared as %v", got)
	}
}

func testLostReply(t *testing.T, c *cloud) {
	var replies atomic.Int32
	c.set(faults{late: true, beforeReply: func(url.Values) bool { return replies.Add(1) > 2 }})
	ts := c.up(t, c.config("worker m5.large"))
	ts.want(t, demand(wholeNodes(3)))
	c.awaitMore(t, "RunInstances", 3)
	// Machines that these lists lack are not gone, and must not be replaced.
	c.awaitMore(t, "DescribeInstances", len(c.received("DescribeInstances"))+2)
	c.reveal()
	ts.settleAt(t, raytest.Counts{"worker": 3})
	if tokens := c.launches("m5.large", "ClientToken"); distinct(tokens) != 1 {
		t.Errorf("the attempts had the tokens %v, want one", tokens)
	}
}

func (c *cloud) awaitMore(t *testing.T, action string, count int) {
	t.Helper()
	harness.Eventually(t, patience, fmt.Sprint(count, " calls of ", action), func() error {
		if got := len(c.received(action)); got < count {
			return fmt.Errorf("there were %d", got)
		}
		return nil
	})
}

func testKillBeforeRecord(t *testing.T, c *cloud) {
	hold, release := holdReplies(t)
	c.set(faults{late: true, beforeReply: hold})
	ts := c.up(t, c.config("worker m5.large"))
	ts.want(t, demand(wholeNodes(4)))
	c.awaitMore(t, "RunInstances", 1)
	ts.Kill()
	release()
	first := c.workerIDs(t)

	ts.Process = ts.Again()
	c.awaitMore(t, "RunInstances", 2) // no list shows the machines, so only the token can prevent a second set
	c.reveal()
	ts.settleAt(t, raytest.Counts{"worker": 4})
	if now := c.workerIDs(t); !slices.Equal(now, first) {
		t.Errorf("the workers are %v, but the first call started %v", now, first)
	}
	for _, call := range c.received("RunInstances") {
		if call.status != http.StatusOK {
			t.Errorf("the repeat was not the same request: status %d", call.status)
		}
	}
}

func testPartialFill(t *testing.T, c *cloud) {
	c.set(faults{stock: map[string]int{"c5.large": 7}})
	ts := c.up(t, c.config("cheap c5.large price_per_hour: 1", "dear m5.large price_per_hour: 2"))
	ts.want(t, demand(wholeNodes(8)))
	ts.settleAt(t, raytest.Counts{"cheap": 7, "dear": 1})
	asked := c.launches("c5.large", "MaxCount")
	if !slices.Equal(asked, []string{"8", "1", "1", "1"}) || distinct(c.launches("c5.large", "ClientToken")) != len(asked) {
		t.Errorf("the cheap type was asked for %v, want 8 and then the last one in each zone, each with a token of its own", asked)
	}
}

func testConfigurationError(t *testing.T, c *cloud) {
	config := c.config("broken c5.large price_per_hour: 1", "sound m5.large price_per_hour: 2")
	for _, subnet := range c.moto.subnets {
		config = strings.Replace(config, subnet, subnet+"f", 1)
	}
	ts := c.up(t, config)
	ts.want(t, demand(wholeNodes(1)))
	ts.settleAt(t, raytest.Counts{"sound": 1})
	if status := ts.status(t); !strings.Contains(status, "InvalidSubnetID.NotFound") {
		t.Errorf("status lacks EC2's words:\n%s", status)
	}
	if tried := c.launches("c5.large", "SubnetId"); len(tried) != len(c.moto.subnets) {
		t.Errorf("the broken type was tried in %v, want once in each subnet", tried)
	}
}

func testReservationInLastSubnet(t *testing.T, c *cloud) {
	c.set(faults{refuse: func(form url.Values) *reply {
		if form.Get("InstanceType") == "c5.large" && form.Get("SubnetId") != c.moto.subnets[len(c.moto.subnets)-1] {
			return refusal(http.StatusBadRequest, "InvalidParameterValue", "the reservation is in another zone")
		}
		return nil
	}})
	ts := c.up(t, c.config("reserved c5.large price_per_hour: 0", "other m5.large price_per_hour: 2"))
	ts.want(t, demand(wholeNodes(2)))
	ts.settleAt(t, raytest.Counts{"reserved": 2})
}

func testEndedAtLaunch(t *testing.T, c *cloud) {
	c.set(faults{endAtLaunch: map[string]string{"c5.large": "Client.VolumeLimitExceeded"}})
	ts := c.up(t, c.config("doomed c5.large price_per_hour: 1", "sound m5.large price_per_hour: 2"))
	ts.want(t, demand(wholeNodes(1)))
	ts.settleAt(t, raytest.Counts{"sound": 1})
	if status := ts.status(t); !strings.Contains(status, "Client.VolumeLimitExceeded") {
		t.Errorf("status lacks EC2's words:\n%s", status)
	}
}

// The quota refuses a whole call that would go over it.
func testQuota(t *testing.T, c *cloud) {
	left := 4
	c.set(faults{refuse: func(form url.Values) *reply {
		if count, _ := strconv.Atoi(form.Get("MaxCount")); form.Get("InstanceType") == "c5.large" {
			if count > left {
				return refusal(http.StatusBadRequest, "VcpuLimitExceeded", "over the limit")
			}
			left -= count
		}
		return nil
	}})
	ts := c.up(t, c.config("cheap c5.large price_per_hour: 1", "spot-dear m5.large price_per_hour: 2"))
	ts.want(t, demand(wholeNodes(10)))
	ts.settleAt(t, raytest.Counts{"cheap": 4, "spot-dear": 6})
}
