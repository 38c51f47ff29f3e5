package schedule

import (
	"slices"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// NextChange returns the first time after now at which a schedule may begin or end, or zero if none ever does.
func NextChange(config *apiv1.Config, now time.Time) time.Time {
	return NextEdge(config.GetSchedules(), now)
}

// AnyHolds says whether a time falls into a period of one of some schedules.
func AnyHolds(schedules []*apiv1.Schedule, now time.Time) bool {
	return slices.ContainsFunc(schedules, func(s *apiv1.Schedule) bool { return isActive(s, now) })
}

// NextEdge is NextChange for any list of schedules.
func NextEdge(schedules []*apiv1.Schedule, now time.Time) time.Time {
	var first time.Time
	for _, s := range schedules {
		starts, err := parseCron(s.GetCron())
		if err != nil {
			continue
		}
		zone, err := loadZone(s.GetTimeZone())
		if err != nil {
			continue
		}
		lasts := s.GetDuration().AsDuration()
		next := starts.Next(now.Add(-lasts).In(zone))
		if next.IsZero() {
			continue
		}
		if !next.After(now) { // it is active
			next = next.Add(lasts)
		}
		if first.IsZero() || next.Before(first) {
			first = next
		}
	}
	return first
}
