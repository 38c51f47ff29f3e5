//go:build e2e

package aws

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// listPrices are the proxy's on-demand prices, since moto has none.
var listPrices = map[string]float64{
	"c5.large": 0.085, "m5.large": 0.096, "m5.xlarge": 0.192, "r5.large": 0.126, "g4dn.12xlarge": 3.912, "inf2.24xlarge": 6.49, "p4d.24xlarge": 21.958,
	"g5.xlarge": 1.006, "g5.2xlarge": 1.212, "g5.4xlarge": 1.624, "g5.8xlarge": 2.448,
	"g5.12xlarge": 5.672, "g5.16xlarge": 4.096, "g5.24xlarge": 8.144, "g5.48xlarge": 16.288,
	"g6.xlarge": 0.8048, "g6.2xlarge": 0.9776, "g6.4xlarge": 1.3232, "g6.8xlarge": 2.0144,
	"g6.12xlarge": 4.6016, "g6.16xlarge": 3.3968, "g6.24xlarge": 6.6752, "g6.48xlarge": 13.3504,
}

// spotShares are the spot prices as shares of those, by zone. The last zone is the cheapest.
var spotShares = []float64{0.32, 0.31, 0.3}

// product is one entry of the price list, in the Pricing API's form.
type product struct {
	attributes map[string]string
	price      float64
}

// products returns the price list. Beside each price that a worker pays are dearer ones that differ in one attribute.
func products() (all []product) {
	for _, name := range slices.Sorted(maps.Keys(listPrices)) {
		plain := map[string]string{
			"instanceType": name, "regionCode": region, "operatingSystem": "Linux", "tenancy": "Shared", "preInstalledSw": "NA",
			"capacitystatus": "Used", "marketoption": "OnDemand", "servicecode": "AmazonEC2", "licenseModel": "No License required",
		}
		all = append(all, product{plain, listPrices[name]})
		for _, change := range [][2]string{
			{"regionCode", "sa-east-1"}, {"operatingSystem", "Windows"}, {"tenancy", "Dedicated"}, {"preInstalledSw", "SQL Web"},
			{"capacitystatus", "UnusedCapacityReservation"}, {"marketoption", "CapacityBlock"},
		} {
			other := maps.Clone(plain)
			other[change[0]] = change[1]
			all = append(all, product{other, 2 * listPrices[name]})
		}
	}
	return all
}

func (p product) String() string {
	attributes, _ := json.Marshal(p.attributes)
	term := func(code string, price float64) string {
		return fmt.Sprintf(`{"SKU.%[1]s": {"priceDimensions": {"SKU.%[1]s.6YS6EN2CT7": {"unit": "Hrs", "beginRange": "0", "endRange": "Inf",
			"description": "An hour", "appliesTo": [], "rateCode": "SKU.%[1]s.6YS6EN2CT7", "pricePerUnit": {"USD": "%.10[2]f"}}},
			"sku": "SKU", "effectiveDate": "2025-01-01T00:00:00Z", "offerTermCode": %[1]q, "termAttributes": {}}}`, code, price)
	}
	return fmt.Sprintf(`{"product": {"productFamily": "Compute Instance", "attributes": %s, "sku": "SKU"}, "serviceCode": "AmazonEC2",
		"terms": {"OnDemand": %s, "Reserved": %s}, "version": "20250101000000", "publicationDate": "2025-01-01T00:00:00Z"}`,
		attributes, term("JRTCKXETXF", p.price), term("4NA7Y494T4", p.price/2))
}

// getProducts is the Pricing API, with short pages. Its calls are recorded like EC2's.
func (p *proxy) getProducts(w http.ResponseWriter, r *http.Request) {
	const pageSize = 5
	var request struct {
		ServiceCode, NextToken string
		Filters                []struct{ Type, Field, Value string }
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	p.mu.Lock()
	fault := p.faults.pricing
	p.calls = append(p.calls, call{form: url.Values{"Action": {"GetProducts"}, "NextToken": {request.NextToken}}})
	p.mu.Unlock()
	if err != nil || request.ServiceCode != "AmazonEC2" {
		fault = "InvalidParameterException"
	}
	if w.Header().Set("Content-Type", "application/x-amz-json-1.1"); fault != "" {
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(map[string]string{"__type": fault, "Message": "The call is refused"})
		return
	}
	found := products()
	for _, filter := range request.Filters {
		values := []string{filter.Value}
		if filter.Type == "ANY_OF" {
			values = strings.Split(filter.Value, ",")
		}
		found = slices.DeleteFunc(found, func(p product) bool { return !slices.Contains(values, p.attributes[filter.Field]) })
	}
	from, _ := strconv.Atoi(request.NextToken)
	page, list := map[string]any{"FormatVersion": "aws_v1"}, []string{}
	for _, product := range found[from:min(from+pageSize, len(found))] {
		list = append(list, product.String())
	}
	if page["PriceList"] = list; from+pageSize < len(found) {
		page["NextToken"] = strconv.Itoa(from + pageSize)
	}
	_ = json.NewEncoder(w).Encode(page)
}

// spotHistory stands in for moto's, which has one price for all.
func (p *proxy) spotHistory(form url.Values) reply {
	var items strings.Builder
	for i := 1; form.Has(fmt.Sprint("InstanceType.", i)); i++ {
		name := form.Get(fmt.Sprint("InstanceType.", i))
		for z, zone := range p.moto.zones {
			fmt.Fprintf(&items, "<item><instanceType>%s</instanceType><productDescription>Linux/UNIX</productDescription><spotPrice>%f</spotPrice>"+
				"<timestamp>%s</timestamp><availabilityZone>%s</availabilityZone></item>",
				name, listPrices[name]*spotShares[z], time.Now().UTC().Format(time.RFC3339), zone)
		}
	}
	return reply{http.StatusOK, "<DescribeSpotPriceHistoryResponse><spotPriceHistorySet>" + items.String() + "</spotPriceHistorySet></DescribeSpotPriceHistoryResponse>"}
}

// reservation is an open capacity reservation.
type reservation struct {
	id, instanceType string
	zone             int
	free, total      int
}

const reservationTarget = "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId"

func (p *proxy) reserve(id, instanceType string, zone, count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reservations = append(p.reservations, &reservation{id, instanceType, zone, count, count})
}

func (p *proxy) describeReservations() reply {
	var items strings.Builder
	for _, r := range p.reservations {
		fmt.Fprintf(&items, "<item><capacityReservationId>%s</capacityReservationId><instanceType>%s</instanceType><availabilityZone>%s</availabilityZone>"+
			"<availableInstanceCount>%d</availableInstanceCount><totalInstanceCount>%d</totalInstanceCount><instancePlatform>Linux/UNIX</instancePlatform>"+
			"<tenancy>default</tenancy><state>active</state><instanceMatchCriteria>open</instanceMatchCriteria></item>",
			r.id, r.instanceType, p.moto.zones[r.zone], r.free, r.total)
	}
	return reply{http.StatusOK, "<DescribeCapacityReservationsResponse><capacityReservationSet>" + items.String() + "</capacityReservationSet></DescribeCapacityReservationsResponse>"}
}

func isSpot(form url.Values) bool { return form.Get("InstanceMarketOptions.MarketType") == "spot" }

// reservationFor returns the reservation that a launch names, or the open one that it enters unasked, or nil.
func (p *proxy) reservationFor(form url.Values) (*reservation, *reply) {
	for _, r := range p.reservations {
		fits := r.instanceType == form.Get("InstanceType") && p.moto.subnets[r.zone] == form.Get("SubnetId") && !isSpot(form)
		unasked := !form.Has(reservationTarget) && form.Get("CapacityReservationSpecification.CapacityReservationPreference") != "none"
		if fits && (unasked || r.id == form.Get(reservationTarget)) {
			return r, nil
		}
	}
	if form.Has(reservationTarget) {
		return nil, refusal(http.StatusBadRequest, "InvalidParameterValue", "The launch does not match the reservation")
	}
	return nil, nil
}

func (p *proxy) reservationOf(instanceID string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reservedBy[instanceID]
}
