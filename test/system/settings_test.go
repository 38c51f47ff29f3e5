package system

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const clusterName = "system"

// Most runs have shorter time-outs than the defaults, so that each runs out many times.
const (
	idleTimeout    = 20 * time.Second
	requestTimeout = 90 * time.Second
	joinTimeout    = 3 * time.Minute
	drainTimeout   = 45 * time.Second
)

type timeouts struct{ idle, request, join, drain time.Duration }

func (s *settings) timeouts() timeouts {
	if s.defaultTimeouts {
		return timeouts{5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour}
	}
	return timeouts{idleTimeout, requestTimeout, joinTimeout, drainTimeout}
}

// convergesWithin is the time that promise 5 states for these settings.
func (s *settings) convergesWithin() time.Duration {
	if t := s.timeouts(); s.defaultTimeouts {
		return convergesWithin + t.idle + t.request + t.join + t.drain + longestBoot
	}
	return convergesWithin
}

// The node types with a part of their own in the checks.
const (
	// metered alone has the resource "slot", and has no other, so a story knows how many machines its work needs.
	metered = "metered"
	// reserved and plain differ only in price and priority.
	reserved, plain = "reserved", "plain"
	// broken is the cheapest, and never gives a node.
	broken = "broken"
	// shrunken may join with fewer CPUs than the config says.
	shrunken = "large"
)

const (
	slotsPerNode = 4
	shrunkenCPUs = 12
	groupSize    = 2
	headroomCPUs = 2
	minimumCPUs  = 4
	noCap        = 1e9
)

type amounts = map[string]float64

// nodeType is a type as the config file spells it.
type nodeType struct {
	Name       string            `json:"-"`
	Removed    bool              `json:"-"`
	Resources  amounts           `json:"resources"`
	Labels     map[string]string `json:"labels,omitempty"`
	Price      float64           `json:"price_per_hour"`
	Min        int               `json:"min_workers"`
	Max        int               `json:"max_workers"`
	Priority   int               `json:"priority"`
	GroupSize  int               `json:"group_size,omitempty"`
	NodeConfig map[string]int    `json:"node_config,omitempty"`

	Offerings    *struct{} `json:"offerings,omitempty"`
	MaxSpotShare float64   `json:"max_spot_share,omitempty"`
}

// settings is the operator's config.
type settings struct {
	revision       int
	maxWorkers     int
	upscalingSpeed float64 // 0 for no limit, and so for the next three
	priceCap       float64
	headroom       int
	budget         int
	drift          string
	period         *period
	types          []nodeType

	defaultTimeouts bool
	moves           bool // the framework lists work, and consolidation moves it
}

// period is a schedule that holds once in a run.
type period struct {
	startMinute, minutes int
	minSmall, headroom   int
	priceCap             float64
}

func catalogue() []nodeType {
	zone := func(name string) map[string]string { return map[string]string{"zone": name} }
	return []nodeType{
		{Name: "small", Resources: amounts{"CPU": 4}, Labels: zone("a"), Price: 0.2, Max: 8},
		{Name: metered, Resources: amounts{"slot": slotsPerNode}, Price: 0.1, Max: 16},
		{Name: shrunken, Resources: amounts{"CPU": 16}, Labels: zone("b"), Price: 0.7, Max: 4},
		{Name: "gpu", Resources: amounts{"CPU": 8, "GPU": 2}, Labels: zone("a"), Price: 1, Max: 4},
		{Name: "gpu-big", Resources: amounts{"CPU": 16, "GPU": 4}, Labels: zone("c"), Price: 2.4, Max: 2},
		{Name: "slice", Resources: amounts{"TPU": 4}, Price: 0.8, Max: 3 * groupSize, GroupSize: groupSize},
		{Name: reserved, Resources: amounts{"licence": 1}, Price: 0.5, Max: 2, Priority: 1},
		{Name: plain, Resources: amounts{"licence": 1}, Price: 0.3, Max: 4},
	}
}

func brokenType() nodeType {
	return nodeType{Name: broken, Resources: amounts{"CPU": 8}, Labels: map[string]string{"zone": "z"}, Price: 0.05, Max: 3}
}

func (s *settings) nodeType(name string) *nodeType {
	return &s.types[slices.IndexFunc(s.types, func(t nodeType) bool { return t.Name == name })]
}

func (s *settings) hasOfferings() bool {
	return slices.ContainsFunc(s.types, func(t nodeType) bool { return t.Offerings != nil })
}

// file spells the config with one type a line, last, so that a file cut at the end of a line is valid and lacks types.
func (s *settings) file() []byte {
	var b strings.Builder
	line := func(given bool, format string, args ...any) {
		if given {
			fmt.Fprintf(&b, format+"\n", args...)
		}
	}
	line(true, "# revision %d\ncluster_name: %s\nprovider: {type: remote, address: 'simulator:1'}", s.revision, clusterName)
	line(true, "max_workers: %d", s.maxWorkers)
	line(!s.defaultTimeouts, "idle_timeout_minutes: %g", idleTimeout.Minutes())
	line(!s.defaultTimeouts, "timeouts: {request: %v, join: %v, drain_answer: 15s, drain: %v, terminate: 1m}",
		requestTimeout, joinTimeout, drainTimeout)
	line(s.upscalingSpeed > 0, "upscaling_speed: %g", s.upscalingSpeed)
	line(s.priceCap > 0, "max_price_per_hour: %g", s.priceCap)
	line(s.headroom > 0, "headroom: [{resources: {CPU: %d}, count: %d}]", headroomCPUs, s.headroom)
	line(s.budget > 0, "max_busy_draining: %d", s.budget)
	line(s.drift != "", "replace_drifted: %s", s.drift)
	line(s.moves, "consolidation: {mode: move, min_age: %v, restart_time: %v}", minAge, s.restartTime())
	if p := s.period; p != nil {
		// Virtual time starts at midnight UTC, which is 05:30 in this zone.
		line(true, "schedules:\n- cron: '%d 5 * * *'\n  time_zone: Asia/Kolkata\n  duration: %dm", 30+p.startMinute, p.minutes)
		line(true, "  min_workers: {small: %d}", p.minSmall)
		line(p.headroom > 0, "  headroom: [{resources: {CPU: %d}, count: %d}]", headroomCPUs, p.headroom)
		line(p.priceCap > 0, "  max_price_per_hour: %g", p.priceCap)
	}
	line(true, "head_node_type: head\navailable_node_types:\n  head: {resources: {head: 1}}")
	for _, t := range s.types {
		spelt, _ := json.Marshal(t)
		line(!t.Removed, "  %s: %s", t.Name, spelt)
	}
	return []byte(b.String())
}

// rules is what a stored config demands at one time. It works out the schedule by itself, to check the product's.
type rules struct {
	*apiv1.Config
	period *period // nil unless it holds
}

func (r rules) maxOf(name string) int { return int(r.GetNodeTypes()[name].GetMaxWorkers()) }

func (r rules) minOf(name string) int {
	if r.period != nil && name == "small" {
		return min(r.period.minSmall, r.maxOf(name))
	}
	return int(r.GetNodeTypes()[name].GetMinWorkers())
}

// price is what a machine costs. One whose type or offering has left the config keeps the price in its record, if any.
func (r rules) price(in *record) (price float64, known bool) {
	t, offering := r.GetNodeTypes()[in.GetNodeType()], in.GetInstance().GetOffering()
	if listing := t.GetOfferings()[offering]; listing != nil {
		return listing.GetPricePerHour(), true
	}
	if t != nil && offering == "" {
		return t.GetPricePerHour(), true
	}
	return in.price, in.price > 0
}

func (r rules) priceCap() float64 {
	switch {
	case r.period != nil && r.period.priceCap > 0:
		return r.period.priceCap
	case r.MaxPricePerHour != nil:
		return r.GetMaxPricePerHour()
	}
	return noCap
}

func (r rules) headroom() int {
	switch {
	case r.period != nil && r.period.headroom > 0:
		return r.period.headroom
	case len(r.GetHeadroom()) > 0:
		return int(r.GetHeadroom()[0].GetCount())
	}
	return 0
}

func (p *period) holds(elapsed time.Duration) bool {
	return p != nil && int(elapsed.Minutes()) >= p.startMinute && int(elapsed.Minutes()) < p.startMinute+p.minutes
}

var listPrices = func() map[string]float64 {
	prices := map[string]float64{}
	for _, t := range append(catalogue(), brokenType()) {
		prices[t.Name] = t.Price
	}
	return prices
}()

// sameButForPrices says whether two configs differ in nothing else than the prices and offerings of their types.
func sameButForPrices(a, b *apiv1.Config) bool {
	a, b = withoutOfferings(a), withoutOfferings(b)
	for _, config := range []*apiv1.Config{a, b} {
		for _, t := range config.GetNodeTypes() {
			t.PricePerHour = nil
		}
	}
	return proto.Equal(a, b)
}
