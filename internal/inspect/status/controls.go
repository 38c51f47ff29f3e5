package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

func controls(snapshot *apiv1.Snapshot) *apiv1.Controls {
	config := snapshot.GetConfig()
	if config == nil {
		return nil
	}
	minimum, _ := listed(snapshot.GetMinimum())
	return &apiv1.Controls{
		MaxWorkers:      config.MaxWorkers,
		MaxPricePerHour: config.MaxPricePerHour,
		Headroom:        config.GetHeadroom(),
		Minimum:         minimum,
		Schedules:       config.GetSchedules(),
		MaxBusyDraining: config.MaxBusyDraining,
		BusyDraining:    proto.Int64(policy.GateOf(snapshot).Draining),
		ReplaceDrifted:  config.GetReplaceDrifted(),
	}
}

// DescribeControls returns a line for each control that is in use.
func DescribeControls(status *apiv1.Status) []string {
	c := status.GetControls()
	if c == nil {
		return nil
	}
	var lines []string
	if c.MaxPricePerHour != nil {
		lines = append(lines, fmt.Sprintf("price cap: %s of %s an hour", render.Money(status.GetPricePerHour()), render.Money(c.GetMaxPricePerHour())))
	}
	if len(c.GetHeadroom()) > 0 {
		lines = append(lines, "headroom: "+DescribeRequests(c.GetHeadroom()))
	}
	if len(c.GetMinimum()) > 0 {
		lines = append(lines, "minimum asked by the framework: "+DescribeRequests(c.GetMinimum()))
	}
	if c.MaxBusyDraining != nil {
		lines = append(lines, fmt.Sprintf("disruption budget: %d of %s draining", c.GetBusyDraining(), render.Plural(c.GetMaxBusyDraining(), "busy node")))
	}
	for _, line := range []string{describePriorities(status), describeDrift(status)} {
		if line != "" {
			lines = append(lines, line)
		}
	}
	for _, active := range []bool{true, false} {
		for _, schedule := range c.GetSchedules() {
			if schedule.GetActive() == active {
				lines = append(lines, describeSchedule(schedule))
			}
		}
	}
	return lines
}

func describePriorities(status *apiv1.Status) string {
	types := slices.DeleteFunc(slices.Clone(status.GetNodeTypes()), func(t *apiv1.TypeStatus) bool { return t.GetPriority() == 0 })
	if len(types) == 0 {
		return ""
	}
	slices.SortStableFunc(types, func(a, b *apiv1.TypeStatus) int { return cmp.Compare(b.GetPriority(), a.GetPriority()) })
	var parts []string
	for _, t := range types {
		parts = append(parts, fmt.Sprintf("%s %d", t.GetName(), t.GetPriority()))
	}
	return "priority, ahead of price: " + render.List(parts, 5)
}

func describeDrift(status *apiv1.Status) string {
	var drifted int64
	for _, t := range status.GetNodeTypes() {
		drifted += t.GetDrifted()
	}
	line := "drift: " + render.Plural(drifted, "node") + " with old launch settings; "
	switch drift := status.GetControls().GetReplaceDrifted(); {
	case drift == apiv1.Config_WHEN_IDLE:
		return line + "replaced when idle"
	case drift == apiv1.Config_WITHIN_BUDGET:
		return line + "replaced even if busy, within the disruption budget"
	case drifted > 0:
		return line + "not replaced unless replace_drifted is set"
	default:
		return ""
	}
}

func describeSchedule(schedule *apiv1.Schedule) string {
	var sets []string
	for _, name := range slices.Sorted(maps.Keys(schedule.GetMinWorkers())) {
		sets = append(sets, fmt.Sprintf("min_workers of %s %d", name, schedule.GetMinWorkers()[name]))
	}
	// A schedule turns headroom off with a count of 0.
	if kept := slices.DeleteFunc(slices.Clone(schedule.GetHeadroom()), func(r *apiv1.Request) bool { return resources.Count(r) == 0 }); len(kept) > 0 {
		sets = append(sets, "headroom "+DescribeRequests(kept))
	} else if len(schedule.GetHeadroom()) > 0 {
		sets = append(sets, "no headroom")
	}
	if schedule.MaxPricePerHour != nil {
		sets = append(sets, "price cap "+render.Money(schedule.GetMaxPricePerHour()))
	}
	state := "not active"
	if schedule.GetActive() {
		state = "active"
	}
	return fmt.Sprintf("%s (%s): at %q %s for %s, %s", strings.TrimSpace("schedule "+schedule.GetName()), state,
		schedule.GetCron(), cmp.Or(schedule.GetTimeZone(), "UTC"), render.Duration(schedule.GetDuration().AsDuration()), cmp.Or(render.List(sets, 5), "no change"))
}
