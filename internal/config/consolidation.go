package config

import (
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/config/tree"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var (
	consolidationKeys = []string{"mode", "min_age", "payback", "restart_time", "max_nodes", "windows", "large_idle_timeout"}
	windowKeys        = []string{"name", "cron", "time_zone", "duration"}
)

func readConsolidation(f field) *apiv1.Consolidation {
	if f.is(tree.Text) || f.is(tree.Bool) {
		return &apiv1.Consolidation{Mode: readMode(f)}
	}
	f.warnOfUnknownKeys(consolidationKeys)
	duration := func(key string) *durationpb.Duration {
		if setting := f.get(key); setting.present() {
			return durationpb.New(setting.duration())
		}
		return nil
	}
	c := &apiv1.Consolidation{
		MinAge: duration("min_age"), Payback: duration("payback"), RestartTime: duration("restart_time"),
		LargeIdleTimeout: duration("large_idle_timeout"),
	}
	if mode := f.get("mode"); mode.present() {
		c.Mode = readMode(mode)
	}
	if limit := f.get("max_nodes"); limit.present() {
		c.MaxNodes = new(limit.count(maxCount))
	}
	for _, window := range f.get("windows").atMost(maxListedItems).items() {
		window.warnOfUnknownKeys(windowKeys)
		c.Windows = append(c.Windows, readPeriod(window))
	}
	return c
}

func readMode(f field) apiv1.Consolidation_Mode {
	if f.is(tree.Bool) && !f.isTrue() {
		return apiv1.Consolidation_OFF // YAML reads a bare `off` as false
	}
	word := f.written()
	mode := apiv1.Consolidation_Mode(apiv1.Consolidation_Mode_value[strings.ToUpper(word)])
	if mode == apiv1.Consolidation_UNSPECIFIED {
		f.failf("must be off, advise or move, not %s%s", quote(word), suggestion(word, []string{"off", "advise", "move"}))
	}
	return mode
}
