package schedule

import (
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func officeConfig(t *testing.T) *apiv1.Config {
	t.Helper()
	config := &apiv1.Config{}
	if err := prototext.Unmarshal([]byte(`
		node_types {key: "gpu" value {min_workers: 1}} max_price_per_hour: 10 headroom {count: 2}
		schedules {cron: "0 8 * * mon-fri" time_zone: "Europe/Berlin" duration {seconds: 36000}
			min_workers {key: "gpu" value: 4} min_workers {key: "gone" value: 1} max_price_per_hour: 50}
		schedules {cron: "0 12 * * *" time_zone: "Europe/Berlin" duration {seconds: 3600} min_workers {key: "gpu" value: 2} headroom {count: 0}}
		schedules {cron: "TZ=broken" duration {seconds: 3600} max_price_per_hour: 0}`), config); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestApply(t *testing.T) {
	for _, tc := range []struct {
		name, at string
		workers  int64
		limit    float64
		headroom int
	}{
		{"just before the start", "2026-01-05T06:59:59Z", 1, 10, 1},
		{"at the start", "2026-01-05T07:00:00Z", 4, 50, 1},
		{"the later schedule wins", "2026-01-05T11:30:00Z", 2, 50, 0},
		{"just before the end", "2026-01-05T16:59:59.5Z", 4, 50, 1},
		{"at the end", "2026-01-05T17:00:00Z", 1, 10, 1},
		{"on Saturday", "2026-01-10T09:00:00Z", 1, 10, 1},
		{"an hour earlier in summer", "2026-07-06T06:00:00Z", 4, 50, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			now, err := time.Parse(time.RFC3339, tc.at)
			if err != nil {
				t.Fatal(err)
			}
			config := officeConfig(t)
			got := Apply(config, now)
			if got.GetNodeTypes()["gpu"].GetMinWorkers() != tc.workers || got.GetMaxPricePerHour() != tc.limit ||
				len(got.GetHeadroom()) != tc.headroom || len(got.GetNodeTypes()) != 1 || got.GetSchedules()[0].GetActive() != (tc.limit == 50) {
				t.Errorf("config = %v", got)
			}
			if !proto.Equal(config, officeConfig(t)) {
				t.Errorf("the argument was changed to %v", config)
			}
			if (got == config) != (tc.workers == 1) {
				t.Errorf("returned its argument: %v", got == config)
			}
		})
	}
}

func TestChecks(t *testing.T) {
	for expression, valid := range map[string]bool{"@daily": true, "0 0 29 2 *": true, "0 0 30 2 *": false, "@every 1h": false, "TZ=UTC": false, "": false} {
		if err := CheckCron(expression); (err == nil) != valid {
			t.Errorf("cron %q: %v", expression, err)
		}
	}
	for zone, valid := range map[string]bool{"": true, "Asia/Tokyo": true, "Local": false, "Tokyo": false} {
		if err := CheckZone(zone); (err == nil) != valid {
			t.Errorf("zone %q: %v", zone, err)
		}
	}
}
