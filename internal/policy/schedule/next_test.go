package schedule_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/policy/schedule"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func TestNextChangeVisitsEveryBeginningAndEnd(t *testing.T) {
	config := &apiv1.Config{Schedules: []*apiv1.Schedule{
		{Cron: "0 9 * * *", TimeZone: "Europe/Berlin", Duration: durationpb.New(90 * time.Minute)},
		{Cron: "0 9 * * *", Duration: durationpb.New(time.Hour)},
		{Cron: "nonsense"},
	}}
	now := time.Date(2025, time.January, 6, 0, 0, 0, 0, time.UTC)
	var got []string
	for range 5 {
		now = schedule.NextChange(config, now)
		got = append(got, now.UTC().Format("2 15:04"))
	}
	if want := []string{"6 08:00", "6 09:00", "6 09:30", "6 10:00", "7 08:00"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if next := schedule.NextChange(&apiv1.Config{}, now); !next.IsZero() {
		t.Errorf("with no schedule, got %v", next)
	}
}
