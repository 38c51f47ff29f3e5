//go:build e2e

package launcher

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// startMoto returns the URL of a proxy that sends one request at a time, since moto does not guard its state.
// The instance type c5.large is sold out there, and the price list may not be read.
func startMoto(t *testing.T) string {
	address := harness.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	harness.Start(t, "moto", harness.Command(nil, harness.Tool(t, "moto", "moto_server"), "-H", host, "-p", port)).AwaitPort(address)
	var turn sync.Mutex
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		form, _ := io.ReadAll(r.Body) // moto refuses a request that was cut off
		if r.Body = io.NopCloser(bytes.NewReader(form)); bytes.Contains(form, []byte("InstanceType=c5.large")) {
			http.Error(w, "<Response><Errors><Error><Code>InsufficientInstanceCapacity</Code><Message>Sold out.</Message></Error></Errors></Response>", 500)
			return
		}
		if r.Header.Get("X-Amz-Target") == "AWSPriceListService.GetProducts" { // as for the role that `ray up` makes
			http.Error(w, `{"__type": "AccessDeniedException"}`, http.StatusBadRequest)
			return
		}
		turn.Lock()
		defer turn.Unlock()
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// testAWS has a file with a mount, whose one machine is stopped when it is idle and then started again.
func (c *cluster) testAWS(t *testing.T) {
	endpoint := startMoto(t)
	client := ec2.New(ec2.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
	subnets, err := client.DescribeSubnets(t.Context(), nil)
	check(t, err)
	instances := func() (states []string) {
		out, err := client.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{Filters: []types.Filter{
			{Name: new("tag:ray-cluster-name"), Values: []string{"aws"}}, {Name: new("tag:ray-node-type"), Values: []string{"worker"}},
		}})
		check(t, err)
		for _, reservation := range out.Reservations {
			for _, instance := range reservation.Instances {
				states = append(states, string(instance.State.Name))
			}
		}
		return states
	}
	ts := startTickscale(t, c.with(append(sdk(t, "moto"), "AWS_ENDPOINT_URL="+endpoint)...), c.config(t, "aws")+fmt.Sprintf(`
provider: {type: aws, region: us-east-1}
available_node_types:
  head: {node_config: {InstanceType: m5.large}}
  worker: {resources: {CPU: 1}, node_config: {InstanceType: m5.large, ImageId: ami-12c6146b, SubnetIds: [%s]}}
  cheap: {resources: {CPU: 1}, price_per_hour: 0.000001, node_config: {InstanceType: c5.large, ImageId: ami-12c6146b, SubnetIds: [%[1]s]}}
file_mounts: {~/aws.txt: %s}
setup_commands: ["cat ~/aws.txt >>~/aws-setups"]
`, *subnets.Subnets[0].SubnetId, harness.WriteFile(t, "aws.txt", "once\n")))

	var machines []string
	for _, name := range []string{"new", "restarted"} {
		c.driver.Tasks(t, name, 1, oneCPU)
		machines = append(machines, c.driver.AwaitStarted(t, 1, name)...)
		snapshot := ts.AwaitWorkers(t, raytest.Counts{"worker": 1})
		if memory := snapshot.GetConfig().GetNodeTypes()["worker"].GetResources()["memory"]; memory == 0 {
			t.Error("EC2's catalogue has not given the type its memory")
		}
		wantText(t, "the cheap type's state", fmt.Sprint(snapshot.GetTypeStates()["cheap"]), "STOCK_OUT", "Sold out.")
		awaitSetUp(t, ts, machines[0])
		awaitEqual(t, "the instances", instances, "running")
		c.driver.Finish(t, name)
		awaitEqual(t, "the instances", instances, "stopped")
	}
	c.wantStarts(t, machines[0], machines[0])
	if setups := read(c.host.path("aws-setups")); setups != "once\n" {
		t.Errorf("the set-ups wrote %q, but a machine that was stopped needs no second one", setups)
	}
}
