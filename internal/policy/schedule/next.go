package schedule

import (
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// NextChange returns the first time after now at which a schedule may begin or end, or zero if none ever does.
func NextChange(config *apiv1.Config, now time.Time) time.Time {
	var first time.Time
	for _, s := range config.GetSchedules() {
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
