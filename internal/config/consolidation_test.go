package config_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func withConsolidation(setting string) (*config.File, error) {
	return config.Parse("c.yaml", []byte("max_workers: 1\navailable_node_types: {a: {resources: {CPU: 1}}}\n"+
		"metadata:\n  tickscale:\n    consolidation: "+setting))
}

func TestConsolidationSettings(t *testing.T) {
	for setting, text := range map[string]string{
		"{mode: off}":                "mode: OFF", // YAML's false
		"move":                       "mode: MOVE",
		"{mode: Move, min_age: 45s}": "mode: MOVE min_age{seconds: 45}",
		"{payback: 1h, restart_time: 30s, max_nodes: 2, large_idle_timeout: 1m}": "payback{seconds: 3600} restart_time{seconds: 30} " +
			"max_nodes: 2 large_idle_timeout{seconds: 60}",
		"{windows: [{cron: '0 1 * * *', duration: 4h}]}": "windows{cron: '0 1 * * *' duration{seconds: 14400}}",
	} {
		want := &apiv1.Consolidation{}
		if err := prototext.Unmarshal([]byte(text), want); err != nil {
			t.Fatal(err)
		}
		if file, err := withConsolidation(setting); err != nil {
			t.Errorf("%s: %v", setting, err)
		} else if got := file.Config.GetConsolidation(); !proto.Equal(got, want) {
			t.Errorf("%s = %v, want %v", setting, got, want)
		}
	}
	for setting, cause := range map[string]string{
		"{mode: on}": "off, advise or move", "{mode: advice}": "did you mean advise", "{min_age: soon}": "min_age",
		"{windows: [{cron: nightly, duration: 4h}]}": "cron",
	} {
		if _, err := withConsolidation(setting); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want %q", setting, err, cause)
		}
	}
}
