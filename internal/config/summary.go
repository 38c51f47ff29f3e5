package config

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// PriceFromSize is the `price_source` of a price that is estimated from a type's resources.
const PriceFromSize = "size"

// PriceSource says where a type's price came from.
func PriceSource(nodeType *apiv1.NodeType) string {
	if nodeType != nil && nodeType.PricePerHour != nil {
		return cmp.Or(nodeType.GetPriceSource(), PriceFromConfig)
	}
	return cmp.Or(nodeType.GetPriceSource(), PriceFromSize)
}

// Summary is what a file means, under the keys of the cluster YAML and with the defaults filled in.
// It holds no secret. Its JSON is what `tickscale check` prints; a limit that is null is no limit.
type Summary struct {
	ClusterName        string                 `json:"cluster_name"`
	Provider           ProviderSummary        `json:"provider"`
	MaxWorkers         *int64                 `json:"max_workers"`
	HeadNodeType       string                 `json:"head_node_type"`
	IdleTimeoutMinutes IdleTime               `json:"idle_timeout_minutes"`
	UpscalingSpeed     *float64               `json:"upscaling_speed"`
	NodeTypes          map[string]TypeSummary `json:"available_node_types"`
	MaxPricePerHour    *float64               `json:"max_price_per_hour"`
	MaxBusyDraining    *int64                 `json:"max_busy_draining"`
	ReplaceDrifted     string                 `json:"replace_drifted"`
	Headroom           []HeadroomSummary      `json:"headroom"`
	Schedules          []ScheduleSummary      `json:"schedules"`
	// Timeouts has only those that the file sets.
	Timeouts map[string]string `json:"timeouts"`
	Warnings []Warning         `json:"warnings"`
}

// ProviderSummary is a provider without its settings.
type ProviderSummary struct {
	Type      string `json:"type"`
	Address   string `json:"address,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Route says what launches the workers, and why. The caller fills it in.
	Route string `json:"route,omitempty"`
}

// TypeSummary is one node type.
type TypeSummary struct {
	Resources    map[string]float64 `json:"resources"`
	Labels       map[string]string  `json:"labels"`
	MinWorkers   int64              `json:"min_workers"`
	MaxWorkers   *int64             `json:"max_workers"`
	IdleTimeoutS *IdleTime          `json:"idle_timeout_s,omitempty"`
	// PricePerHour is nil where only the cloud can say.
	PricePerHour *float64 `json:"price_per_hour"`
	PriceSource  string   `json:"price_source"`
	Priority     int64    `json:"priority"`
	GroupSize    int64    `json:"group_size"`
	LaunchDigest string   `json:"launch_digest"`
	// PriceGuessed says that the offline commands have no real price for the type, or for one of its offerings.
	PriceGuessed bool           `json:"price_guessed"`
	Offerings    *FilterSummary `json:"offerings,omitempty"`
	// OfferingCount is nil until the provider has listed the type's offerings.
	OfferingCount *int     `json:"offering_count,omitempty"`
	MaxSpotShare  *float64 `json:"max_spot_share,omitempty"`
}

// FilterSummary is which offerings a type accepts.
type FilterSummary struct {
	InstanceTypes   []string `json:"instance_types,omitempty"`
	Markets         []string `json:"markets,omitempty"`
	Accelerators    []string `json:"accelerators,omitempty"`
	MinGPUMemory    float64  `json:"min_gpu_memory,omitempty"`
	MinCPUs         float64  `json:"min_cpus,omitempty"`
	MaxCPUs         *float64 `json:"max_cpus,omitempty"`
	MaxPricePerHour *float64 `json:"max_price_per_hour,omitempty"`
}

// HeadroomSummary is room to keep free.
type HeadroomSummary struct {
	Resources map[string]float64 `json:"resources"`
	Count     int64              `json:"count"`
	Selector  map[string]string  `json:"selector,omitempty"`
}

// ScheduleSummary is one schedule.
type ScheduleSummary struct {
	Name            string            `json:"name,omitempty"`
	Cron            string            `json:"cron"`
	TimeZone        string            `json:"time_zone,omitempty"`
	Duration        string            `json:"duration"`
	MinWorkers      map[string]int64  `json:"min_workers,omitempty"`
	Headroom        []HeadroomSummary `json:"headroom,omitzero"`
	MaxPricePerHour *float64          `json:"max_price_per_hour,omitempty"`
}

// IdleTime is an idle time-out, written as a number of its key's unit, or as "Infinity" for never.
type IdleTime struct {
	Duration, Unit time.Duration
}

// MarshalJSON implements json.Marshaler.
func (t IdleTime) MarshalJSON() ([]byte, error) {
	if t.Duration >= Never {
		return json.Marshal("Infinity")
	}
	return json.Marshal(float64(t.Duration) / float64(t.Unit))
}

// Summary says what the file means.
func (f *File) Summary() Summary {
	config := f.Config
	s := Summary{
		ClusterName:        config.GetClusterName(),
		Provider:           ProviderSummary{Type: f.Provider.Type, Address: f.Provider.Address, Namespace: f.Provider.Namespace},
		MaxWorkers:         config.MaxWorkers,
		HeadNodeType:       config.GetHeadNodeType(),
		IdleTimeoutMinutes: IdleTime{config.GetIdleTimeout().AsDuration(), time.Minute},
		UpscalingSpeed:     config.UpscalingSpeed,
		NodeTypes:          map[string]TypeSummary{},
		MaxPricePerHour:    config.MaxPricePerHour,
		MaxBusyDraining:    config.MaxBusyDraining,
		ReplaceDrifted:     "never",
		Headroom:           summarizeHeadroom(config.GetHeadroom()),
		Schedules:          []ScheduleSummary{},
		Timeouts:           f.summarizeTimeouts(),
		Warnings:           append([]Warning{}, f.Warnings...),
	}
	if drift := config.GetReplaceDrifted(); drift != apiv1.Config_UNSPECIFIED {
		s.ReplaceDrifted = strings.ToLower(drift.String())
	}
	for name, nodeType := range config.GetNodeTypes() {
		s.NodeTypes[name] = f.summarizeType(name, nodeType)
	}
	for _, schedule := range config.GetSchedules() {
		summary := ScheduleSummary{
			Name: schedule.GetName(), Cron: schedule.GetCron(), TimeZone: schedule.GetTimeZone(),
			Duration: FormatDuration(schedule.GetDuration().AsDuration()), MinWorkers: schedule.GetMinWorkers(), MaxPricePerHour: schedule.MaxPricePerHour,
		}
		if len(schedule.GetHeadroom()) > 0 {
			summary.Headroom = summarizeHeadroom(schedule.GetHeadroom())
		}
		s.Schedules = append(s.Schedules, summary)
	}
	return s
}

func (f *File) summarizeType(name string, nodeType *apiv1.NodeType) TypeSummary {
	s := TypeSummary{
		Resources: nonNil(nodeType.GetResources()), Labels: nonNil(nodeType.GetLabels()),
		MinWorkers: nodeType.GetMinWorkers(), MaxWorkers: nodeType.MaxWorkers,
		PricePerHour: new(policy.Price(nodeType)), PriceSource: nodeType.GetPriceSource(),
		Priority: nodeType.GetPriority(), GroupSize: max(nodeType.GetGroupSize(), 1), LaunchDigest: nodeType.GetLaunchDigest(),
		PriceGuessed: slices.ContainsFunc(policy.OfferingsOf(f.Config, name), func(o policy.Offering) bool { return o.PriceIsGuessed(f.Config) }),
		MaxSpotShare: nodeType.MaxSpotShare,
	}
	if filter := nodeType.GetAccepts(); filter != nil {
		s.Offerings = &FilterSummary{
			InstanceTypes: filter.GetInstanceTypes(), Markets: MarketNames(filter.GetMarkets()), Accelerators: filter.GetAccelerators(),
			MinGPUMemory: filter.GetMinGpuMemory(), MinCPUs: filter.GetMinCpus(), MaxCPUs: filter.MaxCpus, MaxPricePerHour: filter.MaxPricePerHour,
		}
	}
	if policy.HasOfferings(nodeType) {
		s.OfferingCount = new(len(nodeType.GetOfferings()))
	}
	switch {
	case nodeType.PricePerHour != nil:
	case f.Provider.Catalog != "":
		s.PricePerHour, s.PriceSource = nil, f.Provider.Catalog
	default:
		s.PriceSource = PriceFromSize
	}
	if idle := nodeType.GetIdleTimeout(); idle != nil {
		s.IdleTimeoutS = &IdleTime{idle.AsDuration(), time.Second}
	}
	return s
}

func summarizeHeadroom(requests []*apiv1.Request) []HeadroomSummary {
	summaries := []HeadroomSummary{}
	for _, request := range requests {
		if request.GetCount() > 0 {
			summaries = append(summaries, HeadroomSummary{nonNil(request.GetResources()), request.GetCount(), request.GetSelector()})
		}
	}
	return summaries
}

func (f *File) summarizeTimeouts() map[string]string {
	timeouts, summary := f.Config.GetTimeouts(), map[string]string{}
	for key, timeout := range map[string]*durationpb.Duration{
		"request": timeouts.GetRequest(), "join": timeouts.GetJoin(), "drain_answer": timeouts.GetDrainAnswer(),
		"drain": timeouts.GetDrain(), "terminate": timeouts.GetTerminate(),
	} {
		if timeout != nil {
			summary[key] = FormatDuration(timeout.AsDuration())
		}
	}
	if f.Provider.HasPods {
		summary["unschedulable"] = FormatDuration(f.UnschedulableWait)
		summary["quota"] = FormatDuration(f.QuotaWait)
	}
	return summary
}

// FormatDuration writes a time as one would in a config: 10m rather than 10m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

func nonNil[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}
