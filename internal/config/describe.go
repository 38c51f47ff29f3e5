package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Describe writes the file's Summary for a person, without the warnings.
func (f *File) Describe(w io.Writer) error {
	s := f.Summary()
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	rows := slices.Concat(settingRows(s), [][]string{{}}, f.typeRows(s))
	if lacking, ok := errors.AsType[*Error](f.CheckProvider()); ok {
		rows = append(rows, nil, []string{"For `tickscale up`, " + lacking.Message + "."})
	}
	for _, row := range rows {
		for i, cell := range row {
			row[i] = render.Clean(cell)
		}
		if _, err := fmt.Fprintln(table, strings.Join(row, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

func settingRows(s Summary) [][]string {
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

func (f *File) typeRows(s Summary) [][]string {
	if len(s.NodeTypes) == 0 {
		return [][]string{{"The node types come from the live RayCluster."}}
	}
	rows := [][]string{{"NODE TYPE", "MIN", "MAX", "IDLE", "PRICE/H", "RESOURCES"}}
	for _, name := range slices.Sorted(maps.Keys(s.NodeTypes)) {
		t := s.NodeTypes[name]
		title, price := name, "from "+t.PriceSource
		if name == s.HeadNodeType {
			title += " (head)"
		}
		if t.PricePerHour != nil {
			price = fmt.Sprintf("%s (%s)", formatNumber(math.Round(*t.PricePerHour*1e4)/1e4), t.PriceSource)
		}
		idle := describeIdle(plan.IdleTimeout(f.Config, name))
		rows = append(rows, []string{title, fmt.Sprint(t.MinWorkers), describeLimit(t.MaxWorkers), idle, price, f.describeOffer(t)})
	}
	return rows
}

func (f *File) describeOffer(t TypeSummary) string {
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
	if f.Provider.Type == ProviderAWS && len(t.Resources) == 0 {
		offer = "from EC2"
	} else if f.Provider.Type == ProviderAWS {
		offer += ", the rest from EC2"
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

func describeSchedule(s ScheduleSummary) string {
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

func describeHeadroom(headroom []HeadroomSummary) string {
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
	return formatNumber(float64(*limit))
}

func describeIdle(timeout time.Duration) string {
	if timeout >= Never {
		return "never"
	}
	return FormatDuration(timeout)
}
