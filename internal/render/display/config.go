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
		if t.PricePerHour != nil {
			price = fmt.Sprintf("%s (%s)", render.Number(math.Round(*t.PricePerHour*1e4)/1e4), t.PriceSource)
		}
		idle := describeIdle(policy.IdleTimeout(f.Config, name))
		rows = append(rows, []string{title, fmt.Sprint(t.MinWorkers), describeLimit(t.MaxWorkers), idle, price, describeOffer(t, f.Provider.Catalog)})
	}
	return rows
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
