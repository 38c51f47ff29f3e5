// Package aws is the provider for EC2. It takes the config that `ray up` leaves on the head.
//
// A call's id is its client token, and all that may vary between two attempts is in the call's stored parameters, so a
// repeat starts nothing new. Machines carry Ray's own tags, and only one tagged as a worker of this cluster is listed
// or ended. What the provider remembers only saves calls, or makes it wait for a machine that EC2 does not show yet. A
// new process needs none of it.
package aws

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/pricing"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// maxBatch is the size of launch that AWS suggests.
const maxBatch = 100

// Options are what the config does not say.
type Options struct {
	// HeadAddress is the GCS's HOST:PORT. Workers use its host if no running instance is tagged as the head.
	HeadAddress string
	// DataDir is where prices are kept across a restart, if it is not "". A dry run only reads them.
	DataDir string
	DryRun  bool
	// Log may be nil.
	Log *slog.Logger
}

// ec2API is all that the provider calls in EC2, and so what its IAM policy must allow.
type ec2API interface {
	ec2.DescribeInstancesAPIClient
	ec2.DescribeInstanceTypesAPIClient
	ec2.DescribeSpotPriceHistoryAPIClient
	ec2.DescribeCapacityReservationsAPIClient
	ec2.GetGroupsForCapacityReservationAPIClient
	ec2.DescribeInstanceTypeOfferingsAPIClient
	ec2.DescribeSubnetsAPIClient
	ec2.DescribeImagesAPIClient
	ec2.DescribeLaunchTemplateVersionsAPIClient
	RunInstances(context.Context, *ec2.RunInstancesInput, ...func(*ec2.Options)) (*ec2.RunInstancesOutput, error)
	TerminateInstances(context.Context, *ec2.TerminateInstancesInput, ...func(*ec2.Options)) (*ec2.TerminateInstancesOutput, error)
}

// Provider launches and ends EC2 instances in one Region.
type Provider struct {
	ec2        ec2API
	pricing    pricing.GetProductsAPIClient // nil in a partition without one
	region     string
	headHost   string
	pricesPath string // where prices are written, or ""
	log        *slog.Logger

	// configuring is held for a whole Configure, which no launch waits for.
	configuring     sync.Mutex
	answers         map[question]answer
	prices          *priceBook
	pricingTimedOut time.Time

	mu         sync.Mutex
	taggedHead string
	launched   map[string]launchRecord
	refusedAt  map[string]time.Time // when EC2 last refused to end just this machine
	blockEnds  map[string]time.Time // by reservation
}

// launchRecord says that this process launched a machine, which EC2 may not show yet.
type launchRecord struct {
	cluster string
	at      time.Time
}

var _ interface {
	provider.Provider
	provider.Preparer
	provider.OfferingPreparer
	provider.Capable
	provider.Configurer
} = (*Provider)(nil)

// New checks the file and sets up the SDK, without a call to AWS.
// For a file that cannot work it returns a *config.Error.
func New(ctx context.Context, file *config.File, opts Options) (*Provider, error) {
	if err := check(file); err != nil {
		return nil, err
	}
	settings, err := sdkconfig.LoadDefaultConfig(ctx, sdkconfig.WithRegion(file.Provider.Text("region")), credentialsFrom(file))
	if err != nil {
		return nil, fmt.Errorf("load the AWS settings: %w", err)
	}
	if settings.Region == "" {
		return nil, file.Errorf(file.Provider.Line, "provider.region is missing: name the cluster's Region, such as us-west-2")
	}
	p := newProvider(ec2.NewFromConfig(settings), settings.Region, opts)
	if region := pricingRegion(settings.Region); region != "" {
		p.pricing = pricing.NewFromConfig(settings, func(o *pricing.Options) { o.Region = region })
	}
	return p, nil
}

func newProvider(api ec2API, region string, opts Options) *Provider {
	host, _, err := net.SplitHostPort(opts.HeadAddress)
	if err != nil {
		host = opts.HeadAddress
	}
	p := &Provider{
		ec2: api, region: region, headHost: host, refusedAt: map[string]time.Time{},
		launched: map[string]launchRecord{}, answers: map[question]answer{}, prices: newPriceBook(region),
		blockEnds: map[string]time.Time{}, log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)),
	}
	if opts.DataDir != "" {
		path := priceBookPath(opts.DataDir)
		if p.prices, err = readPriceBook(path, region); err != nil {
			p.log.Warn("could not read the stored prices, so they are asked for again", "file", path, "error", err)
		}
		if !opts.DryRun {
			p.pricesPath = path
		}
	}
	return p
}

// credentialsFrom honours Ray's `provider.aws_credentials`. Without it, the SDK's standard chain applies.
func credentialsFrom(file *config.File) func(*sdkconfig.LoadOptions) error {
	return func(options *sdkconfig.LoadOptions) error {
		written, _ := file.Provider.Settings["aws_credentials"].(map[string]any)
		text := func(key string) string { value, _ := written[key].(string); return value }
		keys := sdk.Credentials{AccessKeyID: text("aws_access_key_id"), SecretAccessKey: text("aws_secret_access_key"), SessionToken: text("aws_session_token")}
		if keys.HasKeys() {
			options.Credentials = sdk.CredentialsProviderFunc(func(context.Context) (sdk.Credentials, error) { return keys, nil })
		}
		return nil
	}
}

// Capabilities implements provider.Capable.
func (*Provider) Capabilities() provider.Capabilities {
	return provider.Capabilities{MaxBatch: maxBatch, Keyed: true, ListLag: listLag}
}

// MaxBatch implements provider.Batcher.
func (*Provider) MaxBatch() int { return maxBatch }

// headIP is the address at which workers reach the head, or "" if none is known.
func (p *Provider) headIP(file *config.File) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	host := p.headHost
	if address, _ := netip.ParseAddr(host); host == "localhost" || address.IsLoopback() {
		host = "" // a worker would look for the head on itself
	}
	return cmp.Or(file.Provider.Text("head_ip"), p.taggedHead, host)
}
