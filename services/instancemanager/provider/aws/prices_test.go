package aws

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
)

// priceList is the Pricing API, with one product to a page.
type priceList struct {
	prices map[string]string
	err    error
	hangs  bool
	calls  atomic.Int32
}

func product(instanceType, unit, pricePerUnit string) string {
	return fmt.Sprintf(`{"product": {"attributes": {"instanceType": %q}}, "terms": {
		"Reserved": {"S.R": {"priceDimensions": {"S.R.D": {"unit": "Hrs", "pricePerUnit": {"USD": "999"}}}}},
		"OnDemand": {"S.O": {"priceDimensions": {"S.O.D": {"unit": %q, "pricePerUnit": {%s}}}}}}}`, instanceType, unit, pricePerUnit)
}

func (l *priceList) GetProducts(ctx context.Context, in *pricing.GetProductsInput, _ ...func(*pricing.Options)) (*pricing.GetProductsOutput, error) {
	if l.calls.Add(1); l.hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if len(*in.Filters[0].Value) > 1024 {
		return nil, errors.New("the filter is too long")
	}
	names, page := strings.Split(*in.Filters[0].Value, ","), &pricing.GetProductsOutput{}
	at, _ := strconv.Atoi(sdk.ToString(in.NextToken))
	if price, listed := l.prices[names[at]]; listed {
		page.PriceList = []string{product(names[at], "Hrs", fmt.Sprintf(`"USD": %q`, price))}
	}
	if at+1 < len(names) {
		page.NextToken = new(strconv.Itoa(at + 1))
	}
	return page, l.err
}

func priced(api ec2API, list *priceList, opts Options) *Provider {
	p := newProvider(api, "r", opts)
	p.pricing = list
	return p
}

func describePrice(price float64, source string, guessed bool) string {
	if guessed {
		return fmt.Sprint("~", price, " ", source)
	}
	return fmt.Sprint(price, " ", source)
}

func wantPrices(t *testing.T, file *config.File, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for name := range want {
		nodeType := file.Config.GetNodeTypes()[name]
		got[name] = describePrice(nodeType.GetPricePerHour(), nodeType.GetPriceSource(), nodeType.GetPriceGuessed())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("prices (-want +got):\n%s", diff)
	}
}

// wantWarnings checks that there is one warning for each text, in order.
func wantWarnings(t *testing.T, file *config.File, texts ...string) {
	t.Helper()
	for i, text := range texts {
		if i >= len(file.Warnings) || !strings.Contains(file.Warnings[i].Message, text) {
			t.Errorf("warning %d lacks %q: %v", i, text, file.Warnings)
		}
	}
	if len(file.Warnings) > len(texts) {
		t.Errorf("more warnings than expected: %v", file.Warnings)
	}
}

func everyKind(t *testing.T) *config.File {
	return parse(t, typeOf("spot-small", "small", ""), typeOf("small", "small", "resources: {CPU: 0}"), typeOf("spot-large", "large", ""),
		typeOf("large", "large", ""), typeOf("spot-rare", "rare", ""), typeOf("rare", "rare", ""), typeOf("spot-priced", "small", "price_per_hour: 7"),
		"alone: {node_config: {InstanceType: small, ImageId: ami-1, Placement: {Tenancy: dedicated}}}")
}

func fullList() *priceList {
	return &priceList{prices: map[string]string{"small": "0.0960000000", "large": "98.32", "rare": "0.3"}}
}

func TestQuotedPricesStandWhenAWSFailsAndAcrossARestart(t *testing.T) {
	want := map[string]string{
		"head": "0.096 AWS price list", "small": "0.096 AWS price list", "large": "98.32 AWS price list", "spot-priced": "7 config",
		"spot-small": "0.04 spot price history", "spot-large": "40 spot price history", "spot-rare": "~0.15 AWS price list, halved for spot",
		"alone": "~0.096 AWS price list, for shared hardware",
	}
	cloud, opts := &catalogue{}, Options{DataDir: t.TempDir()}
	p := priced(cloud, fullList(), opts)
	done := configure(t, p, everyKind(t))
	wantPrices(t, done, want)
	wantWarnings(t, done)

	cloud.pricesErr = errors.New("reset")
	for _, p := range []*Provider{p, priced(cloud, &priceList{err: errors.New("reset")}, opts)} {
		done = configure(t, p, everyKind(t))
		wantPrices(t, done, want)
		wantWarnings(t, done, "spot prices are old or guessed")
	}
}

func TestWithoutTheRightPricesAreGuessedFromSpot(t *testing.T) {
	list := &priceList{err: &smithy.GenericAPIError{Code: "AccessDeniedException"}}
	p := priced(&catalogue{}, list, Options{})
	done := configure(t, p, everyKind(t))
	wantPrices(t, done, map[string]string{
		"small": "~0.08 spot price history, raised for on-demand", "large": "~80 spot price history, raised for on-demand",
		"rare": "~0.23 size", "spot-rare": "~0.115 size, halved for spot", "spot-small": "0.04 spot price history",
	})
	wantWarnings(t, done, `add {"Effect": "Allow", "Action": "pricing:GetProducts", "Resource": "*"} to the policy`)

	list.prices, list.err = map[string]string{"small": "0.1", "large": "90"}, nil
	done = configure(t, p, everyKind(t))
	wantPrices(t, done, map[string]string{"small": "0.1 AWS price list", "rare": "~0.23 size"})
	wantWarnings(t, done, "the on-demand price of rare is a guess")
}

func TestOnDemandIsRenewedDailyAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		list := fullList()
		p := priced(&catalogue{}, list, Options{})
		configure(t, p, everyKind(t))
		list.prices["small"] = "0.2"
		time.Sleep(23 * time.Hour)
		wantPrices(t, configure(t, p, everyKind(t)), map[string]string{"small": "0.096 AWS price list"})
		time.Sleep(2 * time.Hour)
		wantPrices(t, configure(t, p, everyKind(t)), map[string]string{"small": "0.2 AWS price list"})

		delete(list.prices, "small")
		time.Sleep(25 * time.Hour)
		wantPrices(t, configure(t, p, everyKind(t)), map[string]string{"small": "0.2 AWS price list"})

		list.err = errors.New("reset")
		time.Sleep(31 * 24 * time.Hour)
		done := configure(t, p, everyKind(t))
		wantPrices(t, done, map[string]string{"small": "~0.2 AWS price list, out of date"})
		wantWarnings(t, done, "on-demand prices are not renewed")
	})
}

func TestAPricingAPIThatHangsIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := priced(&catalogue{}, &priceList{hangs: true}, Options{}), time.Now()
		for range 2 {
			wantWarnings(t, configure(t, p, everyKind(t)), "did not answer within 8s")
		}
		if waited := time.Since(began); waited != 8*time.Second {
			t.Errorf("two configs waited for %v", waited)
		}
	})
}

func TestStoredPrices(t *testing.T) {
	fixture, err := os.ReadFile("testdata/prices-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	edit := func(old, with string) string { return strings.Replace(string(fixture), old, with, 1) }
	stored := map[string]string{"small": "0.096 AWS price list", "spot-small": "0.032 spot price history"}
	none := map[string]string{"small": "~0.115 size", "spot-small": "~0.0575 size, halved for spot"}
	for content, want := range map[string]map[string]string{
		string(fixture): stored, string(fixture[:90]): none, "null": none, `{"version": 1, "region": "r"}`: none,
		edit(`"version": 1`, `"version": 2`): none, edit(`"r"`, `"elsewhere"`): none,
		edit("0.096", "-1"): {"small": "~0.064 spot price history, raised for on-demand"},
	} {
		synctest.Test(t, func(t *testing.T) { // whose clock starts when the fixture was written
			dir := t.TempDir()
			path := filepath.Join(dir, "aws", "prices.json")
			if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
				t.Fatal(err)
			}
			down := errors.New("down")
			wantPrices(t, configure(t, priced(&catalogue{pricesErr: down}, &priceList{err: down}, Options{DataDir: dir}), everyKind(t)), want)

			configure(t, priced(&catalogue{}, fullList(), Options{DataDir: dir, DryRun: true}), everyKind(t))
			if after, _ := os.ReadFile(path); string(after) != content {
				t.Errorf("a dry run wrote %s", after)
			}
		})
	}
}

func TestParseProduct(t *testing.T) {
	for text, want := range map[string]float64{
		product("x", "Hrs", `"USD": "1.0060000000"`): 1.006, product("x", "Hrs", `"CNY": "7.5"`): 7.5,
		product("x", "Hrs", `"USD": "0.0000000000"`): 0, product("x", "Hrs", `"USD": "NaN"`): 0, product("x", "Hrs", `"USD": "1e99"`): 0,
		product("x", "GB-Mo", `"USD": "1"`): 0, product("x", "Hrs", `"USD": 1`): 0, "[": 0, "null": 0,
	} {
		if _, got := parseProduct(text); got != want {
			t.Errorf("%s costs %v, want %v", text, got, want)
		}
	}
}

func TestPricingRegion(t *testing.T) {
	for region, want := range map[string]string{
		"us-west-2": "us-east-1", "sa-east-1": "us-east-1", "eu-west-1": "eu-central-1", "ap-northeast-1": "ap-south-1",
		"cn-north-1": "cn-northwest-1", "eu-isoe-west-1": "eu-isoe-west-1", "us-isob-east-1": "us-isob-east-1", "us-gov-west-1": "",
	} {
		if got := pricingRegion(region); got != want {
			t.Errorf("%s asks in %q, want %q", region, got, want)
		}
	}
}

func TestALocalZonesOnDemandPriceIsAGuess(t *testing.T) {
	book := &priceBook{OnDemand: map[string]onDemandQuote{"g6.xlarge": {Price: 0.8, At: time.Now()}}}
	for zone, want := range map[string]bool{"us-west-2a": false, "us-gov-west-1a": false, "us-west-2-lax-1a": true} {
		if q := book.quote(types.InstanceTypeInfo{InstanceType: "g6.xlarge"}, &nodeConfig{}, false, []string{zone}); q.guessed != want || q.price != 0.8 {
			t.Errorf("%s: %+v", zone, q)
		}
	}
}
