// Package schedule applies the settings that hold only for a time.
//
// It is pure: the time is handed in, and a config is never changed in place.
// The time zone database is built in, so it also works in an empty container.
package schedule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for hosts without a zone database

	"github.com/robfig/cron/v3"

	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Apply returns the config as it holds at the given time: each schedule is marked active or not, and the
// active ones override the other fields, in order. It returns its argument when that changes nothing.
// The result shares memory with the argument. A schedule that does not parse is never active.
func Apply(config *apiv1.Config, now time.Time) *apiv1.Config {
	applied := config
	for i, s := range config.GetSchedules() {
		active := isActive(s, now)
		if !active && !s.GetActive() {
			continue
		}
		if applied == config {
			applied = shallow.Copy(config)
			applied.Schedules = slices.Clone(config.GetSchedules())
			applied.NodeTypes = maps.Clone(config.GetNodeTypes())
		}
		applied.Schedules[i] = shallow.Copy(s)
		applied.Schedules[i].Active = active
		if active {
			override(applied, s)
		}
	}
	return applied
}

// CheckCron says what is wrong with a cron expression, if anything.
func CheckCron(expression string) error {
	starts, err := parseCron(expression)
	if err != nil {
		return err
	}
	// The library looks five years ahead, which from here takes in a 29 February.
	if starts.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return errors.New("it names a day that does not exist")
	}
	return nil
}

// CheckZone says what is wrong with the name of a time zone, if anything.
func CheckZone(name string) error {
	_, err := loadZone(name)
	return err
}

func isActive(s *apiv1.Schedule, now time.Time) bool {
	starts, err := parseCron(s.GetCron())
	if err != nil {
		return false
	}
	zone, err := loadZone(s.GetTimeZone())
	if err != nil {
		return false
	}
	start := starts.Next(now.Add(-s.GetDuration().AsDuration()).In(zone))
	return !start.IsZero() && !start.After(now)
}

func override(config *apiv1.Config, s *apiv1.Schedule) {
	for name, workers := range s.GetMinWorkers() {
		if nodeType := config.GetNodeTypes()[name]; nodeType != nil {
			config.NodeTypes[name] = shallow.Copy(nodeType)
			config.NodeTypes[name].MinWorkers = new(workers)
		}
	}
	if len(s.GetHeadroom()) > 0 {
		config.Headroom = slices.DeleteFunc(slices.Clone(s.GetHeadroom()), func(r *apiv1.Request) bool {
			return r != nil && r.Count != nil && r.GetCount() == 0
		})
	}
	if s.MaxPricePerHour != nil {
		config.MaxPricePerHour = s.MaxPricePerHour
	}
}

func parseCron(expression string) (cron.Schedule, error) {
	expression = strings.TrimSpace(expression)
	switch {
	case strings.Contains(expression, "TZ="):
		return nil, errors.New("the zone belongs in time_zone")
	case strings.HasPrefix(expression, "@every"):
		return nil, errors.New("@every has no fixed start")
	}
	return cron.ParseStandard(expression)
}

// zones remembers the zones that loaded, since loading one reads and parses a file.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	cached, _ := zones.Load(name)
	if zone, ok := cached.(*time.Location); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local { // "Local" would differ from one replica to the next
		return nil, fmt.Errorf("%q is not an IANA time zone, such as Europe/Berlin", name)
	}
	zones.Store(name, zone)
	return zone, nil
}
