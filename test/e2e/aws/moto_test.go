//go:build e2e

package aws

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/test/internal/harness"
)

const region = "us-east-1"

// moto is the emulator. Its client goes past every proxy, so it tells what really exists.
type moto struct {
	url     string
	client  *ec2.Client
	subnets []string
	zones   []string // of the subnets
	image   string

	turn sync.Mutex
	// instanceTypes has the reply to each question about them, for which moto takes long.
	instanceTypes sync.Map
}

func startMoto(t *testing.T) *moto {
	address := harness.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	harness.Start(t, "moto", harness.Command(nil, harness.Tool(t, "moto", "moto_server"), "-H", host, "-p", port)).AwaitPort(address)
	m := &moto{url: "http://" + address}
	m.client = ec2.New(ec2.Options{
		Region: region, BaseEndpoint: &m.url, HTTPClient: m,
		Credentials: sdk.CredentialsProviderFunc(func(context.Context) (sdk.Credentials, error) {
			return sdk.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
	m.survey(t)
	return m
}

// reset empties moto, whose lists get slower with every instance that it has ever had. No case may be running.
func (m *moto) reset(t *testing.T) {
	response, err := http.Post(m.url+"/moto-api/reset", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	m.survey(t)
}

// survey picks three subnets and an image.
func (m *moto) survey(t *testing.T) {
	m.subnets, m.zones = nil, nil
	for _, subnet := range must(m.client.DescribeSubnets(t.Context(), nil))(t).Subnets[:3] {
		m.subnets, m.zones = append(m.subnets, *subnet.SubnetId), append(m.zones, *subnet.AvailabilityZone)
	}
	images := must(m.client.DescribeImages(t.Context(), nil))(t).Images
	m.image = *images[slices.IndexFunc(images, func(image types.Image) bool {
		return image.Architecture == types.ArchitectureValuesX8664 && image.Platform == ""
	})].ImageId
}

// Do sends one request at a time, since moto does not guard its state.
func (m *moto) Do(request *http.Request) (*http.Response, error) {
	m.turn.Lock()
	defer m.turn.Unlock()
	return http.DefaultClient.Do(request)
}

func must[V any](value V, err error) func(testing.TB) V {
	return func(t testing.TB) V {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// cloud is one cluster's view of EC2.
type cloud struct {
	*proxy
	url  string
	name string
}

func (m *moto) newCloud(t *testing.T, name string) *cloud {
	p := newProxy(m)
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	return &cloud{proxy: p, url: server.URL, name: name}
}

// config is a cluster as `ray up` completes it. Each type is given as NAME INSTANCE-TYPE, and then further keys in YAML's flow style.
func (c *cloud) config(types ...string) string {
	return c.configWith("", "", types...)
}

func (c *cloud) configWith(providerKeys, topLevel string, types ...string) string {
	text := fmt.Sprintf(`cluster_name: %s
provider: {type: aws, region: %s, cache_stopped_nodes: false, %s}
max_workers: 100
upscaling_speed: 1000
head_node_type: head
%s
available_node_types:
`, c.name, region, providerKeys, topLevel)
	for _, nodeType := range append(types, "head m5.large") {
		parts := append(strings.SplitN(nodeType, " ", 3), "")
		market := ""
		if strings.HasPrefix(parts[0], "spot") {
			market = "InstanceMarketOptions: {MarketType: spot}"
		}
		text += fmt.Sprintf("  %s: {node_config: {InstanceType: %s, ImageId: %s, SubnetIds: [%s], %s}, %s}\n",
			parts[0], parts[1], c.moto.image, strings.Join(c.moto.subnets, ", "), market, parts[2])
	}
	return text
}

// offering returns the top-level key that gives a node type offerings.
func offering(nodeType, filter string) string {
	return fmt.Sprintf("metadata: {tickscale: {node_types: {%s: {offerings: {%s}}}}}\n", nodeType, filter)
}

// plant starts a machine behind tickscale's back.
func (c *cloud) plant(t *testing.T, cluster, kind, nodeType string) types.Instance {
	t.Helper()
	var tags []types.Tag
	for key, value := range map[string]string{"ray-cluster-name": cluster, "ray-node-type": kind, "ray-user-node-type": nodeType} {
		tags = append(tags, types.Tag{Key: &key, Value: &value})
	}
	return must(c.moto.client.RunInstances(t.Context(), &ec2.RunInstancesInput{
		ImageId: &c.moto.image, InstanceType: types.InstanceTypeM5Large, MinCount: new(int32(1)), MaxCount: new(int32(1)),
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: tags}},
	}))(t).Instances[0]
}

// workers returns the node type of each of the cluster's workers that runs.
func (c *cloud) workers(t *testing.T) map[string]string {
	t.Helper()
	workers := map[string]string{}
	for _, instance := range c.running(t, types.Filter{Name: new("tag:ray-cluster-name"), Values: []string{c.name}}) {
		tags := map[string]string{}
		for _, tag := range instance.Tags {
			tags[*tag.Key] = *tag.Value
		}
		if tags["ray-node-type"] == "worker" {
			workers[*instance.InstanceId] = tags["ray-user-node-type"]
		}
	}
	return workers
}

func (c *cloud) workerIDs(t *testing.T) []string { return slices.Sorted(maps.Keys(c.workers(t))) }

func (c *cloud) running(t *testing.T, filter types.Filter) (instances []types.Instance) {
	t.Helper()
	filters := []types.Filter{filter, {Name: new("instance-state-name"), Values: []string{"pending", "running"}}}
	for _, reservation := range must(c.moto.client.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{Filters: filters}))(t).Reservations {
		instances = append(instances, reservation.Instances...)
	}
	return instances
}

func (c *cloud) userData(t *testing.T, id string) string {
	t.Helper()
	reply := must(c.moto.client.DescribeInstanceAttribute(t.Context(), &ec2.DescribeInstanceAttributeInput{
		InstanceId: &id, Attribute: types.InstanceAttributeNameUserData,
	}))(t)
	return string(must(base64.StdEncoding.DecodeString(*reply.UserData.Value))(t))
}
