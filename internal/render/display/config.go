package display

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Config says what a file means, without its warnings. A note, unless it is empty, comes last.
func Config(f *config.File, note string) string {
	s := f.Summary()
	page := render.NewPage(0)
	page.Table(make([]render.Column, 2), settingRows(s))
	page.Break()
	if len(s.NodeTypes) == 0 {
		page.Text(0, "The node types come from the live RayCluster.")
	} else {
		page.Table([]render.Column{
			{Title: "NODE TYPE"}, {Title: "MIN"}, {Title: "MAX"}, {Title: "IDLE"}, {Title: "PRICE/H"}, {Title: "RESOURCES"},
		}, typeRows(f, s))
	}
	if note != "" {
		page.Heading("%s", note)
	}
	return page.String()
}

func settingRows(s config.Summary) [][]string {
	var rows [][]string
	add := func(name, value string) {
		if value != "" {
			rows = append(rows, []string{name, value})
		}
	}
	add("Cluster", s.ClusterName)
	add("Provider", strings.TrimSpace(s.Provider.Type+" "+s.Provider.Address))
	add("Namespace", s.Provider.Namespace)
	add("Max workers", describeLimit(s.MaxWorkers))
	add("Idle time-out", describeIdle(s.IdleTimeoutMinutes.Duration))
	add("Upscaling speed", describeLimit(s.UpscalingSpeed))
	if s.MaxPricePerHour != nil {
		add("Price cap", describeLimit(s.MaxPricePerHour)+" an hour")
	}
	add("Headroom", describeHeadroom(s.Headroom))
	if s.MaxBusyDraining != nil {
		add("Busy nodes draining", "at most "+describeLimit(s.MaxBusyDraining))
	}
	if s.ReplaceDrifted != "never" {
		add("Replace drifted", s.ReplaceDrifted)
	}
	for _, name := range slices.Sorted(maps.Keys(s.NodeTypes)) {
		if t := s.NodeTypes[name]; t.Offerings != nil && t.MaxSpotShare != nil {
			add("Offerings of "+name, fmt.Sprintf("%s; at most %.4g%% spot", describeFilter(t.Offerings), 100**t.MaxSpotShare))
		} else if t.Offerings != nil {
			add("Offerings of "+name, describeFilter(t.Offerings))
		}
	}
	add("Time-outs", describePairs(s.Timeouts, " "))
	for _, schedule := range s.Schedules {
		add(strings.TrimSpace("Schedule "+schedule.Name), describeSchedule(schedule))
	}
	return rows
}

func typeRows(f *config.File, s config.Summary) (rows [][]string) {
	for _, name := range slices.Sorted(maps.Keys(s.NodeTypes)) {
		t := s.NodeTypes[name]
		title, price := name, "from "+t.PriceSource
		if name == s.HeadNodeType {
			title += " (head)"
		}
		switch {
		case t.OfferingCount != nil:
			price = describeOfferingPrices(f.Config, name)
		case t.PricePerHour != nil:
			price = fmt.Sprintf("%s (%s)", render.Number(math.Round(*t.PricePerHour*1e4)/1e4), t.PriceSource)
		}
		if t.PriceGuessed && policy.MaxWorkers(f.Config, name) > 0 && (t.PricePerHour != nil || t.OfferingCount != nil) {
			price = strings.TrimSuffix(price, ")") + ", guessed)"
		}
		unasked := f.Provider.Catalog
		if f.Completed && t.PriceSource != unasked {
			unasked = ""
		}
		idle := describeIdle(policy.IdleTimeout(f.Config, name))
		rows = append(rows, []string{title, fmt.Sprint(t.MinWorkers), describeLimit(t.MaxWorkers), idle, price, describeOffer(t, unasked)})
	}
	return rows
}

func describeOfferingPrices(cluster *apiv1.Config, name string) string {
	var prices []float64
	for _, offering := range policy.OfferingsOf(cluster, name) {
		prices = append(prices, offering.Price(cluster))
	}
	if len(prices) == 0 {
		return "- (no offerings)"
	}
	return fmt.Sprintf("%s (%s)", render.MoneyRange(slices.Min(prices), slices.Max(prices)), render.Plural(len(prices), "offering"))
}

func describeFilter(f *config.FilterSummary) string {
	var parts []string
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	for _, names := range [][]string{f.InstanceTypes, f.Markets, f.Accelerators} {
		add(len(names) > 0, strings.Join(names, " or "))
	}
	add(f.MinGPUMemory > 0, "at least "+resources.FormatQuantity("memory", f.MinGPUMemory)+" a GPU")
	add(f.MinCPUs > 0, "at least "+render.Number(f.MinCPUs)+" CPU")
	add(f.MaxCPUs != nil, "at most "+describeLimit(f.MaxCPUs)+" CPU")
	add(f.MaxPricePerHour != nil, "at most "+describeLimit(f.MaxPricePerHour)+" an hour")
	return cmp.Or(strings.Join(parts, ", "), "as in node_config")
}

func describeOffer(t config.TypeSummary, catalog string) string {
	var amounts []string // zeros too, which Describe leaves out
	for _, name := range slices.Sorted(maps.Keys(t.Resources)) {
		if t.Resources[name] == 0 {
			amounts = append(amounts, "0 "+name)
		}
	}
	if len(amounts) == 0 || len(amounts) < len(t.Resources) {
		amounts = append(amounts, resources.Describe(t.Resources))
	}
	offer := strings.Join(amounts, ", ")
	if catalog != "" && len(t.Resources) == 0 {
		offer = "from " + catalog
	} else if catalog != "" {
		offer += ", the rest from " + catalog
	}
	if len(t.Labels) > 0 {
		offer += "; labels " + describePairs(t.Labels, "=")
	}
	if t.GroupSize > 1 {
		offer += fmt.Sprintf("; in groups of %d", t.GroupSize)
	}
	if t.Priority != 0 {
		offer += fmt.Sprintf("; priority %d", t.Priority)
	}
	return offer
}

func describeSchedule(s config.ScheduleSummary) string {
	var changes []string
	if len(s.MinWorkers) > 0 {
		changes = append(changes, "min_workers "+describePairs(s.MinWorkers, "="))
	}
	if s.Headroom != nil {
		changes = append(changes, "headroom "+cmp.Or(describeHeadroom(s.Headroom), "none"))
	}
	if s.MaxPricePerHour != nil {
		changes = append(changes, "price cap "+describeLimit(s.MaxPricePerHour))
	}
	return fmt.Sprintf("for %s from %q %s: %s", s.Duration, s.Cron, cmp.Or(s.TimeZone, "UTC"), strings.Join(changes, "; "))
}

func describeHeadroom(headroom []config.HeadroomSummary) string {
	parts := make([]string, len(headroom))
	for i, h := range headroom {
		parts[i] = fmt.Sprintf("%d x (%s)", h.Count, resources.DescribeRequest(&apiv1.Request{Resources: h.Resources, Selector: h.Selector}))
	}
	return strings.Join(parts, ", ")
}

func describePairs[V any](pairs map[string]V, separator string) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		parts = append(parts, fmt.Sprintf("%s%s%v", key, separator, pairs[key]))
	}
	return strings.Join(parts, ", ")
}

func describeLimit[N int64 | float64](limit *N) string {
	if limit == nil {
		return "no limit"
	}
	return render.Number(float64(*limit))
}

func describeIdle(timeout time.Duration) string {
	if timeout >= config.Never {
		return "never"
	}
	return config.FormatDuration(timeout)
}
