//go:build e2e

package aws

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// gpuFamilies is a cluster whose one type is a g5.xlarge as written. Its image cannot boot on g5g, which is ARM.
func (c *cloud) gpuFamilies(markets string) string {
	return c.configWith("", offering("gpu", "instance_types: [g5.*, g6.*, g5g.*], markets: ["+markets+"]"), "gpu g5.xlarge")
}

func gpus(count int64) *apiv1.Request {
	return &apiv1.Request{Resources: map[string]float64{"GPU": 1}, Count: &count}
}

func (ts *tickscale) offerings(t *testing.T) map[string]*apiv1.Offering {
	t.Helper()
	return ts.await(t, "the config", raytest.Fresh).GetConfig().GetNodeTypes()["gpu"].GetOfferings()
}

// settleAs checks the workers by offering, both in the ledger and by what the cloud says that each machine is.
func (ts *tickscale) settleAs(t *testing.T, want raytest.Counts) {
	t.Helper()
	total := 0
	for _, count := range want {
		total += count
	}
	ts.settle(t, total)
	inLedger, inCloud := raytest.Counts{}, raytest.Counts{}
	for _, node := range raytest.Workers(ts.await(t, "the workers", raytest.Fresh)) {
		inLedger[node.GetInstance().GetOffering()]++
	}
	for _, instance := range ts.cloud.running(t, types.Filter{Name: new("instance-id"), Values: ts.cloud.workerIDs(t)}) {
		market := "on-demand/" + *instance.Placement.AvailabilityZone
		if reservation := ts.cloud.reservationOf(*instance.InstanceId); reservation != "" {
			market = "reserved/" + reservation
		} else if instance.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
			market = "spot/" + *instance.Placement.AvailabilityZone
		}
		inCloud[string(instance.InstanceType)+"/"+market]++
	}
	if !maps.Equal(inLedger, want) || !maps.Equal(inCloud, want) {
		t.Fatalf("the ledger has %v and the cloud %v, want %v", inLedger, inCloud, want)
	}
}

func testCheapestOffering(t *testing.T, c *cloud) {
	ts := c.up(t, c.gpuFamilies("spot, on-demand"))
	want := map[string]string{}
	for _, pool := range must(c.moto.client.DescribeInstanceTypeOfferings(t.Context(), &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: types.LocationTypeAvailabilityZone,
		Filters:      []types.Filter{{Name: new("instance-type"), Values: slices.Collect(maps.Keys(listPrices))}},
	}))(t).InstanceTypeOfferings {
		name := string(pool.InstanceType)
		if zone := slices.Index(c.moto.zones, *pool.Location); zone >= 0 && (strings.HasPrefix(name, "g5.") || strings.HasPrefix(name, "g6.")) {
			want[name+"/on-demand/"+*pool.Location] = fmt.Sprintf("%.5f AWS price list false", listPrices[name])
			want[name+"/spot/"+*pool.Location] = fmt.Sprintf("%.5f spot price history false", listPrices[name]*spotShares[zone])
		}
	}
	prices := func() map[string]string {
		got := map[string]string{}
		for name, o := range ts.offerings(t) {
			got[name] = fmt.Sprintf("%.5f %s %v", o.GetPricePerHour(), o.GetPriceSource(), o.GetPriceGuessed())
		}
		return got
	}
	if got := prices(); len(want) < 64 || !maps.Equal(got, want) {
		t.Fatalf("the offerings are %v, want %v", got, want)
	}
	pages := len(c.received("GetProducts"))
	if pages < 4 {
		t.Errorf("the prices came in %d pages", pages)
	}
	large := ts.offerings(t)["g6.12xlarge/spot/"+c.moto.zones[0]]
	if has := large.GetResources(); has["CPU"] != 48 || has["GPU"] != 4 || has["accelerator_type:L4"] != 1 || large.GetGpuMemory() < 20<<30 {
		t.Errorf("a g6.12xlarge is %v", large)
	}
	if status := ts.status(t); !strings.Contains(status, `"g5g.*"`) {
		t.Errorf("status does not warn of the pattern that the image rules out:\n%s", status)
	}

	// One task fits the smallest machine. The other needs an A10G and 16 CPUs, and must not be interrupted.
	choosy := &apiv1.Request{
		Resources: map[string]float64{"GPU": 1, "CPU": 16},
		Selector:  map[string]string{"ray.io/accelerator-type": "A10G", "ray.io/market-type": "on-demand", "ray.io/availability-zone": c.moto.zones[1]},
	}
	ts.want(t, demand(gpus(1), choosy))
	bought := raytest.Counts{"g6.xlarge/spot/" + c.moto.zones[2]: 1, "g5.4xlarge/on-demand/" + c.moto.zones[1]: 1}
	ts.settleAs(t, bought)

	ts.Stop()
	c.set(faults{pricing: "AccessDeniedException", refuse: func(form url.Values) *reply {
		if form.Get("Action") == "DescribeSpotPriceHistory" {
			return refusal(http.StatusForbidden, "UnauthorizedOperation", "The right has gone")
		}
		return nil
	}})
	ts.Process = ts.Again()
	ts.await(t, "the new process's config", warns("ec2:DescribeSpotPriceHistory"))
	if got := prices(); !maps.Equal(got, want) || len(c.received("GetProducts")) != pages {
		t.Errorf("after a restart, and %d more pages, the offerings are %v", len(c.received("GetProducts"))-pages, got)
	}
}

func warns(text string) func(*apiv1.Snapshot) error {
	return func(snapshot *apiv1.Snapshot) error {
		if !slices.ContainsFunc(snapshot.GetWarnings(), func(w *apiv1.Warning) bool { return strings.Contains(w.GetMessage(), text) }) {
			return fmt.Errorf("the warnings are %v", snapshot.GetWarnings())
		}
		return nil
	}
}

// By size, a g5.xlarge and a g6.xlarge cost the same. Spot's history tells them apart.
func testNoRightToPrices(t *testing.T, c *cloud) {
	c.set(faults{pricing: "AccessDeniedException"})
	ts := c.up(t, c.gpuFamilies("on-demand"))
	ts.await(t, "the line to add", warns(`{"Effect": "Allow", "Action": "pricing:GetProducts", "Resource": "*"}`))
	for name, o := range ts.offerings(t) {
		if !o.GetPriceGuessed() {
			t.Errorf("the price of %s passes as real: %v", name, o)
		}
	}
	ts.want(t, demand(gpus(1)))
	c.awaitMore(t, "RunInstances", 1)
	if first := c.received("RunInstances")[0].form; first.Get("InstanceType") != "g6.xlarge" || isSpot(first) {
		t.Errorf("the first launch is of a %s, spot %v", first.Get("InstanceType"), isSpot(first))
	}
}

// By size, eight A100s cost less than eight L4s.
func testPlanOffline(t *testing.T, c *cloud) {
	config := harness.WriteFile(t, "cluster.yaml", c.configWith("", offering("gpu", "instance_types: [g5.*]"), "gpu g5.xlarge", "a100 p4d.24xlarge", "l4 g6.48xlarge"))
	saved := filepath.Join(t.TempDir(), "offerings.json")
	listed := harness.Run(t, harness.Command([]string{"AWS_ENDPOINT_URL=" + c.url}, harness.Binary(t), "offerings", config, "--save", saved))
	if !strings.Contains(listed, "g5.48xlarge") || !strings.Contains(listed, "16.29") || len(c.received("RunInstances")) > 0 {
		t.Errorf("the list is:\n%s", listed)
	}
	plan := harness.Run(t, harness.Tickscale(t, "plan", "--config", config, "--offerings", saved, "--demand", "GPU=8 x1", "--demand", "GPU=1,CPU=4 x1"))
	if !strings.Contains(plan, "1 x l4: ") || !strings.Contains(plan, "1 x gpu@g5.xlarge/on-demand/") || strings.Contains(plan, "guess") {
		t.Errorf("the plan is:\n%s", plan)
	}
}

func testSpotSoldOut(t *testing.T, c *cloud) { fallBackToOnDemand(t, c, soldOut) }

func testSpotOverQuota(t *testing.T, c *cloud) {
	fallBackToOnDemand(t, c, func(url.Values) *reply {
		return refusal(http.StatusBadRequest, "MaxSpotInstanceCountExceeded", "Max spot instance count exceeded")
	})
}

// fallBackToOnDemand wants 20 GPUs, with every one of some 48 spot pools refusing.
func fallBackToOnDemand(t *testing.T, c *cloud, refuse func(url.Values) *reply) {
	const mostCalls, longest, wanted = 12, 10 * time.Second, 20
	c.set(faults{refuse: func(form url.Values) *reply {
		if isSpot(form) {
			return refuse(form)
		}
		return nil
	}})
	ts := c.up(t, c.gpuFamilies("spot, on-demand"))
	began := time.Now()
	ts.want(t, demand(gpus(wanted)))
	snapshot := ts.await(t, "the machines", func(snapshot *apiv1.Snapshot) error {
		started := slices.DeleteFunc(raytest.Workers(snapshot), func(n *apiv1.Node) bool { return n.GetInstance().GetMachineId() == "" })
		if len(started) != wanted {
			return fmt.Errorf("%d have started, after %d calls", len(started), len(c.received("RunInstances")))
		}
		return nil
	})
	calls := c.received("RunInstances")
	first := slices.IndexFunc(calls, func(c call) bool { return !isSpot(c.form) })
	took := calls[first].at.Sub(began)
	t.Logf("on-demand was requested by call %d of %d, %v after the demand", first+1, len(calls), took.Round(time.Millisecond))
	if first == 0 || first+1 > mostCalls || took > longest {
		t.Errorf("want spot first, and on-demand within %d calls and %v", mostCalls, longest)
	}
	for _, node := range raytest.Workers(snapshot) {
		if name := node.GetInstance().GetOffering(); !strings.HasPrefix(name, "g6.xlarge/on-demand/") {
			t.Errorf("%s was bought, which is not the cheapest on demand", name)
		}
	}
}

// The reservation is open and of a dearer instance type than the cheapest.
func testReservationGoesFirst(t *testing.T, c *cloud) {
	c.reserve("cr-1", "g5.xlarge", 1, 2)
	ts := c.up(t, c.gpuFamilies("reserved, spot, on-demand"))
	ts.want(t, demand(gpus(1)))
	c.awaitMore(t, "RunInstances", 1)
	if first := c.received("RunInstances")[0].form; first.Get(reservationTarget) != "cr-1" || first.Get("SubnetId") != c.moto.subnets[1] {
		t.Errorf("the first launch is into %q in %s", first.Get(reservationTarget), first.Get("SubnetId"))
	}
	ts.want(t, demand(gpus(3)))
	ts.settleAs(t, raytest.Counts{"g5.xlarge/reserved/cr-1": 2, "g6.xlarge/spot/" + c.moto.zones[2]: 1})
	if calls := c.received("RunInstances"); slices.ContainsFunc(calls, func(c call) bool { return c.status != http.StatusOK }) {
		t.Errorf("a launch was refused, so the reservation's room was miscounted")
	}

	// A process with an empty store finds the full reservation's workers, and what each of them is.
	ts.Stop()
	ts = c.up(t, c.gpuFamilies("reserved, spot, on-demand"))
	if room := ts.offerings(t)["g5.xlarge/reserved/cr-1"].GetMaxWorkers(); room != 2 {
		t.Errorf("the full reservation holds %d workers", room)
	}
	harness.Eventually(t, patience, "the workers to be adopted", func() error {
		snapshot, _ := ts.follower.Latest()
		got := raytest.Counts{}
		for _, node := range raytest.Workers(snapshot) {
			got[node.GetInstance().GetOffering()]++
		}
		if got["g5.xlarge/reserved/cr-1"] != 2 || got["g6.xlarge/spot/"+c.moto.zones[2]] != 1 {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
}

// Each of two zones has most of the gang, and only the dearest has all of it.
func testGangInOneZone(t *testing.T, c *cloud) {
	c.set(faults{zoneStock: map[string]int{c.moto.subnets[1]: 3, c.moto.subnets[2]: 3}})
	ts := c.up(t, c.configWith("", offering("gpu", "instance_types: [g6.xlarge], markets: [spot]"), "gpu g5.xlarge"))
	ts.want(t, &apiv1.DemandSection{Gangs: []*apiv1.Gang{{Id: "g", Strategy: apiv1.Gang_STRICT_SPREAD, Bundles: []*apiv1.Request{gpus(4)}}}})
	ts.settleAs(t, raytest.Counts{"g6.xlarge/spot/" + c.moto.zones[0]: 4})
	if least, most := c.launches("g6.xlarge", "MinCount"), c.launches("g6.xlarge", "MaxCount"); !slices.Equal(least, []string{"4", "4", "4"}) || !slices.Equal(most, least) {
		t.Errorf("the calls asked for at least %v and at most %v, want all four once in each zone", least, most)
	}
}
